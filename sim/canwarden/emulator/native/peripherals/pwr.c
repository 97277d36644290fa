/* Power control (5): only the lock on the backup domain. */
#include "machine.h"

enum { CR = 0x0 };
enum { DBP = BIT(8) };

bool backup_domain_writable(machine *m) {
    if (!(m->pwr_cr & DBP)) {
        complain(m, "the RTC or RCC_BDCR was written before PWR_CR.DBP unlocked it");
    }
    return m->pwr_cr & DBP;
}

static uint32_t read_pwr(machine *m, uint32_t offset) {
    return offset == CR ? m->pwr_cr : 0;
}

static void write_pwr(machine *m, uint32_t offset, uint32_t value) {
    if (offset != CR || value & ~(uint32_t)DBP) {
        complain_unmodelled(m, "PWR", offset);
        return;
    }
    m->pwr_cr = value;
}

static void reset_pwr(machine *m) {
    m->pwr_cr = 0;
}

const peripheral pwr_model = {"PWR", 0x40007000U, 0x400, BUS_APB1, BIT(28), read_pwr, write_pwr, reset_pwr};
