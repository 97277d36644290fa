/* The system timer (ARMv7-M manual, B3.3). */
#include "machine.h"

enum { CSR = 0x0, RVR = 0x4, CVR = 0x8 };
enum { ENABLE = BIT(0), TICKINT = BIT(1), CLKSOURCE = BIT(2), COUNTFLAG = BIT(16) };

#define COUNTER_BITS 0xFFFFFFU
#define EXTERNAL_DIVIDER 8U /* the other clock source is HCLK / 8 */

static uint64_t cycles_per_count(const systick_state *systick) {
    return (systick->control & CLKSOURCE) ? 1 : EXTERNAL_DIVIDER;
}

static bool counting(const systick_state *systick) {
    return systick->control & ENABLE && systick->reload;
}

static uint32_t current_count(const machine *m) {
    const systick_state *systick = &m->systick;
    if (!counting(systick)) {
        return systick->stopped_at;
    }
    uint64_t count = (systick->zero_cycle - m->time.cycles) / cycles_per_count(systick);
    return count > COUNTER_BITS || count == systick->reload + 1 ? 0 : (uint32_t)count;
}

static void reach_zero(machine *m) {
    systick_state *systick = &m->systick;
    systick->control |= COUNTFLAG;
    if (systick->control & TICKINT) {
        nvic_set_pending(m, EXCEPTION_SYSTICK);
    }
    systick->zero_cycle += (systick->reload + 1) * cycles_per_count(systick);
    systick_schedule(m);
}

void systick_schedule(machine *m) {
    schedule(m, EVENT_SYSTICK, counting(&m->systick) ? time_of_cycle(m, m->systick.zero_cycle) : NEVER,
             reach_zero);
}

static uint32_t read_systick(machine *m, uint32_t offset) {
    uint32_t control = m->systick.control;
    switch (offset) {
    case CSR:
        m->systick.control &= ~(uint32_t)COUNTFLAG;
        return control;
    case RVR:
        return m->systick.reload;
    default:
        return current_count(m);
    }
}

static void write_systick(machine *m, uint32_t offset, uint32_t value) {
    systick_state *systick = &m->systick;
    uint32_t count = current_count(m);
    if (offset == CSR) {
        systick->control = (systick->control & COUNTFLAG) | (value & (ENABLE | TICKINT | CLKSOURCE));
    } else if (offset == RVR) {
        if (value > COUNTER_BITS) {
            complain(m, "SysTick: the reload value %u does not fit in 24 bits", value);
        }
        systick->reload = value & COUNTER_BITS;
    } else {
        count = 0;
        systick->control &= ~(uint32_t)COUNTFLAG;
    }
    systick->stopped_at = count;
    systick->zero_cycle = m->time.cycles + (count ? count : systick->reload + 1) * cycles_per_count(systick);
    systick_schedule(m);
}

static void reset_systick(machine *m) {
    m->systick = (systick_state){0};
    cancel(m, EVENT_SYSTICK);
}

const peripheral systick_model = {"SysTick", 0xE000E010U,  CVR + 4,       BUS_CORE,
                                  0,         read_systick, write_systick, reset_systick};
