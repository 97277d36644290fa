/* TIM1 (14) as a free-running up-counter. Its channels and interrupts are not modelled. */
#include "machine.h"

enum { CR1 = 0x00, SR = 0x10, EGR = 0x14, CNT = 0x24, PSC = 0x28, ARR = 0x2C };
enum { CEN = BIT(0), URS = BIT(2), UIF = BIT(0), UG = BIT(0) };

/* The timer's clock is twice its bus's whenever that is divided (7.2). */
static uint64_t cycles_per_count(const machine *m) {
    uint32_t divider = m->rcc.hz[BUS_AHB] / m->rcc.hz[BUS_APB2];
    return (divider == 1 ? 1 : divider / 2) * (m->timer.active_prescaler + 1);
}

/* A new prescaler only takes effect here. */
static void update(timer_state *timer) {
    timer->count = 0;
    timer->active_prescaler = timer->prescaler;
}

static void catch_up(machine *m) {
    timer_state *timer = &m->timer;
    if (!(timer->cr1 & CEN) || !timer->reload) {
        timer->counted_cycle = m->time.cycles;
        return;
    }
    for (;;) {
        uint64_t period = cycles_per_count(m);
        uint64_t counts = (m->time.cycles - timer->counted_cycle) / period;
        uint32_t to_overflow = (timer->count > timer->reload ? UINT16_MAX : timer->reload) - timer->count + 1;
        if (counts < to_overflow) {
            timer->count += (uint32_t)counts;
            timer->counted_cycle += counts * period;
            return;
        }
        timer->counted_cycle += to_overflow * period;
        timer->updated = true;
        update(timer);
    }
}

static uint32_t read_timer(machine *m, uint32_t offset) {
    catch_up(m);
    switch (offset) {
    case CR1:
        return m->timer.cr1;
    case SR:
        return m->timer.updated ? UIF : 0;
    case CNT:
        return m->timer.count;
    case PSC:
        return m->timer.prescaler;
    case ARR:
        return m->timer.reload;
    default:
        complain_unmodelled(m, "TIM1", offset);
        return 0;
    }
}

static void write_timer(machine *m, uint32_t offset, uint32_t value) {
    timer_state *timer = &m->timer;
    catch_up(m);
    value &= UINT16_MAX;
    if (offset == CR1 && !(value & ~(uint32_t)(CEN | URS))) {
        timer->cr1 = value;
    } else if (offset == SR) {
        timer->updated = timer->updated && value & UIF;
    } else if (offset == EGR && value == UG) {
        timer->counted_cycle = m->time.cycles;
        timer->updated = timer->updated || !(timer->cr1 & URS);
        update(timer);
    } else if (offset == CNT) {
        timer->count = value;
    } else if (offset == PSC) {
        timer->prescaler = value;
    } else if (offset == ARR) {
        timer->reload = value;
    } else {
        complain_unmodelled(m, "TIM1", offset);
    }
}

static void reset_timer(machine *m) {
    m->timer = (timer_state){.reload = UINT16_MAX};
}

const peripheral timer_model = {"TIM1",  0x40012C00U, 0x400,       BUS_APB2,
                                BIT(11), read_timer,  write_timer, reset_timer};
