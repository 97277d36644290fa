/* The real-time clock (18), on the 32.768 kHz crystal. Its count outlasts resets and power cuts. */
#include "machine.h"

enum { CRL = 0x04, PRLH = 0x08, PRLL = 0x0C, CNTH = 0x18, CNTL = 0x1C };
enum { RSF = BIT(3), CNF = BIT(4), RTOFF = BIT(5) };
enum { RTCSEL_LSE = 1, RTCEN = BIT(15) };

#define CRYSTAL_HZ 32768U
#define CRYSTAL_PERIOD (TICKS_PER_S / CRYSTAL_HZ)
#define WRITE_TIME (3 * CRYSTAL_PERIOD)
#define PRESCALER_AT_RESET 0x8000U
#define BKP_CLOCK BIT(27)

/* When its clock started or will start. */
static uint64_t clock_start(const machine *m) {
    bool chosen = m->rcc.bdcr & RTCEN && FIELD(m->rcc.bdcr, 8, 2) == RTCSEL_LSE;
    return chosen ? m->rcc.lse_ready : NEVER;
}

/* Whether the clock has run for `duration` since the moment. */
static bool has_run(const machine *m, uint64_t moment, uint64_t duration) {
    uint64_t start = clock_start(m) > moment ? clock_start(m) : moment;
    return start != NEVER && start + duration <= now(m);
}

void rtc_catch_up(machine *m) {
    rtc_state *rtc = &m->rtc;
    if (clock_start(m) > now(m)) {
        rtc->counted_time = now(m);
        return;
    }
    if (rtc->counted_time < clock_start(m)) {
        rtc->counted_time = clock_start(m);
    }
    uint64_t period = (rtc->prescaler + 1) * TICKS_PER_S / CRYSTAL_HZ;
    uint64_t counts = (now(m) - rtc->counted_time) / period;
    rtc->count += (uint32_t)counts;
    rtc->counted_time += counts * period;
}

static bool write_finished(const machine *m) {
    return m->rtc.write_started == NEVER || has_run(m, m->rtc.write_started, WRITE_TIME);
}

static uint32_t read_rtc(machine *m, uint32_t offset) {
    rtc_state *rtc = &m->rtc;
    bool in_step = has_run(m, rtc->sync_started, CRYSTAL_PERIOD);
    rtc->synchronised |= in_step;
    rtc_catch_up(m);
    uint32_t count =
        rtc->synchronised ? rtc->count : 0; /* after a reset the bus sees zero at first (18.3.3) */
    switch (offset) {
    case CRL:
        return rtc->crl | (in_step ? RSF : 0U) | (write_finished(m) ? RTOFF : 0U);
    case CNTH:
        return count >> 16;
    case CNTL:
        return count & UINT16_MAX;
    default:
        complain_unmodelled(m, "RTC", offset);
        return 0;
    }
}

/* New values take effect on leaving configuration mode (18.3.4). */
static void write_crl(machine *m, uint32_t value) {
    rtc_state *rtc = &m->rtc;
    rtc_catch_up(m);
    if (!(value & RSF) && has_run(m, rtc->sync_started, CRYSTAL_PERIOD)) {
        rtc->synchronised = true;
        rtc->sync_started = now(m);
    }
    if (value & CNF && !(rtc->crl & CNF)) {
        rtc->new_count = rtc->count;
        rtc->new_prescaler = rtc->prescaler;
    } else if (!(value & CNF) && rtc->crl & CNF) {
        rtc->count = rtc->new_count;
        rtc->prescaler = rtc->new_prescaler;
        rtc->counted_time = rtc->write_started = now(m);
    }
    rtc->crl = value & CNF;
}

static void set_half(uint32_t *word, bool high, uint32_t value) {
    *word = high ? (*word & UINT16_MAX) | value << 16 : (*word & ~(uint32_t)UINT16_MAX) | value;
}

static void write_rtc(machine *m, uint32_t offset, uint32_t value) {
    rtc_state *rtc = &m->rtc;
    value &= UINT16_MAX;
    if (!backup_domain_writable(m)) {
        return;
    }
    if (offset == CRL) {
        write_crl(m, value);
    } else if (offset != PRLH && offset != PRLL && offset != CNTH && offset != CNTL) {
        complain_unmodelled(m, "RTC", offset);
    } else if (!(rtc->crl & CNF) || !write_finished(m)) {
        complain(m, "RTC: the count or prescaler was written without CNF, or before RTOFF");
    } else if (offset >= CNTH) {
        set_half(&rtc->new_count, offset == CNTH, value);
    } else {
        set_half(&rtc->new_prescaler, offset == PRLH, offset == PRLH ? FIELD(value, 0, 4) : value);
    }
}

void rtc_reset_domain(machine *m) {
    m->rtc = (rtc_state){.prescaler = PRESCALER_AT_RESET, .write_started = NEVER};
    m->rcc.bdcr = 0;
    m->rcc.lse_ready = NEVER;
}

static void reset_rtc(machine *m) {
    m->rtc.crl = 0;
    m->rtc.synchronised = false;
    m->rtc.sync_started = now(m);
}

const peripheral rtc_model = {"RTC", 0x40002800U, 0x400, BUS_APB1, BKP_CLOCK, read_rtc, write_rtc, reset_rtc};
