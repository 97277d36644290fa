/* The remapping of pins (9.3). Each peripheral reads its own bits of MAPR. */
#include "machine.h"

enum { MAPR = 0x4 };
enum { SWJ_FULL = 0, SWJ_SWD_ONLY = 2, SWJ_OFF = 4, SWJ_BITS = 7 << 24 };

bool afio_is_debug_pin(const machine *m, unsigned pin) {
    uint32_t port = FIELD(m->afio_mapr, 24, 3);
    switch (pin) {
    case PIN('B', 4):
        return port == SWJ_FULL;
    case PIN('A', 15):
    case PIN('B', 3):
        return port < SWJ_SWD_ONLY;
    case PIN('A', 13):
    case PIN('A', 14):
        return port < SWJ_OFF;
    default:
        return false;
    }
}

static uint32_t read_afio(machine *m, uint32_t offset) {
    if (offset != MAPR) {
        complain_unmodelled(m, "AFIO", offset);
    }
    return m->afio_mapr & ~(uint32_t)SWJ_BITS; /* those cannot be read back */
}

static void write_afio(machine *m, uint32_t offset, uint32_t value) {
    if (offset != MAPR) {
        complain_unmodelled(m, "AFIO", offset);
        return;
    }
    m->afio_mapr = value;
}

static void reset_afio(machine *m) {
    m->afio_mapr = 0;
}

const peripheral afio_model = {"AFIO", 0x40010000U, 0x400,      BUS_APB2,
                               BIT(0), read_afio,   write_afio, reset_afio};
