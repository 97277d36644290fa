/* The cycle counter (ARMv7-M manual, C1.8), and the debug bit that keeps it running in sleep (31.16). */
#include "machine.h"

enum { CTRL = 0x0, CYCCNT = 0x4, DBGMCU_CR = 0x4 };
enum { CTRL_CYCCNTENA = BIT(0), DEMCR_TRCENA = BIT(24), DBG_SLEEP = BIT(0) };

#define FOUR_COMPARATORS 0x40000000U

void dwt_catch_up(machine *m) {
    dwt_state *dwt = &m->dwt;
    if (m->nvic.demcr & DEMCR_TRCENA && dwt->control & CTRL_CYCCNTENA) {
        uint64_t slept = (dwt->dbgmcu_cr & DBG_SLEEP) ? 0 : m->cpu.sleep_cycles - dwt->counted_sleep;
        dwt->count += (uint32_t)(m->time.cycles - dwt->counted_cycles - slept);
    }
    dwt->counted_cycles = m->time.cycles;
    dwt->counted_sleep = m->cpu.sleep_cycles;
}

static uint32_t read_dwt(machine *m, uint32_t offset) {
    dwt_catch_up(m);
    return offset == CTRL ? FOUR_COMPARATORS | m->dwt.control : m->dwt.count;
}

static void write_dwt(machine *m, uint32_t offset, uint32_t value) {
    dwt_catch_up(m);
    if (!(m->nvic.demcr & DEMCR_TRCENA)) {
        complain(m, "DWT was written before DEMCR.TRCENA was set");
    } else if (offset == CTRL) {
        m->dwt.control = value & CTRL_CYCCNTENA;
    } else {
        m->dwt.count = value;
    }
}

/* An erratum makes the identity code read as zero without a debugger. */
static uint32_t read_dbgmcu(machine *m, uint32_t offset) {
    return offset == DBGMCU_CR ? m->dwt.dbgmcu_cr : 0;
}

static void write_dbgmcu(machine *m, uint32_t offset, uint32_t value) {
    dwt_catch_up(m);
    if (offset == DBGMCU_CR) {
        m->dwt.dbgmcu_cr = value;
    }
}

static void reset_dwt(machine *m) {
    m->dwt = (dwt_state){0};
}

const peripheral dwt_model = {"DWT", 0xE0001000U, CYCCNT + 4, BUS_CORE, 0, read_dwt, write_dwt, reset_dwt};
const peripheral dbgmcu_model = {"DBGMCU", 0xE0042000U, DBGMCU_CR + 4, BUS_CORE,
                                 0,        read_dbgmcu, write_dbgmcu,  reset_dwt};
