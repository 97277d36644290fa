/* The wait states of the chip's own flash (3.3.3). Programming it is not modelled. */
#include "machine.h"

enum { ACR = 0x0 };
enum { PRFTBE = BIT(4), PRFTBS = BIT(5), WRITABLE = 0x1F };

#define HZ_PER_WAIT_STATE 24000000U

void check_flash_latency(machine *m) {
    uint32_t wait_states = FIELD(m->flash_acr, 0, 3);
    if (m->rcc.system_hz > (wait_states + 1) * HZ_PER_WAIT_STATE) {
        complain(m, "FLASH: %u wait states are too few at %u Hz", wait_states, m->rcc.system_hz);
        cpu_hang(m);
    }
}

static uint32_t read_interface(machine *m, uint32_t offset) {
    if (offset != ACR) {
        complain_unmodelled(m, "FLASH", offset);
    }
    return m->flash_acr | ((m->flash_acr & PRFTBE) ? PRFTBS : 0);
}

static void write_interface(machine *m, uint32_t offset, uint32_t value) {
    if (offset != ACR || !(value & PRFTBE)) { /* the cycle model counts on the prefetch buffer */
        complain_unmodelled(m, "FLASH", offset);
        return;
    }
    m->flash_acr = value & WRITABLE;
    check_flash_latency(m);
}

static void reset_interface(machine *m) {
    m->flash_acr = PRFTBE;
}

const peripheral flash_interface_model = {"FLASH", 0x40022000U,    0x400,           BUS_AHB,
                                          0,       read_interface, write_interface, reset_interface};
