/* From flags to alarms: evidence against an ID grows with each flag, and leaks away. */
#ifndef CW_EVIDENCE_H
#define CW_EVIDENCE_H

#include "cw_stir.h"

#define CW_ALARM_EVIDENCE 256U
#define CW_LEAK_BITS 15              /* one point in 33 ms */
#define CW_ALARM_HOLD_US 2000000U    /* an alarm ends this long, and two periods, after its last flag */
#define CW_FRAME_WEIGHT 48U          /* six odd frames make an alarm: clean buses have one now and then */
#define CW_SIGNAL_US_PER_POINT 2048U /* a signal must be wrong for half a second... */
#define CW_MAX_SIGNAL_WEIGHT 160U    /* ...and in two frames */
#define CW_GRACE_DISCOUNT 16U        /* on a bus that has just woken, only a flood makes an alarm */

CW_INLINE uint32_t cw_weight(const cw_bus *bus, uint32_t reason, uint32_t period_us) {
    const uint32_t for_signal = cw_min((period_us / CW_SIGNAL_US_PER_POINT) + 1U, CW_MAX_SIGNAL_WEIGHT);
    const uint32_t weight = (reason < CW_REASON_PATTERN) ? CW_FRAME_WEIGHT : for_signal;
    return (bus->settled != 0U) ? weight : (weight / CW_GRACE_DISCOUNT);
}

CW_INLINE void cw_let_lapse(cw_suspicion *suspicion, uint32_t period_us, uint32_t now_us) {
    if ((now_us - suspicion->accused_us) > (CW_ALARM_HOLD_US + (2U * period_us))) {
        suspicion->evidence = 0U;
        suspicion->alarming = 0U;
    }
}

CW_INLINE cw_alarm_phase cw_accuse(cw_bus *bus, cw_suspicion *suspicion, uint32_t reason,
                                   uint32_t period_us) {
    cw_let_lapse(suspicion, period_us, bus->last_us);
    const uint32_t leak = (bus->last_us - suspicion->accused_us) >> CW_LEAK_BITS;
    suspicion->accused_us = bus->last_us;
    if (suspicion->alarming != 0U) {
        return CW_ALARM_CONTINUES;
    }
    const uint32_t left = suspicion->evidence - cw_min(leak, suspicion->evidence);
    suspicion->evidence = (uint16_t)cw_min(left + cw_weight(bus, reason, period_us), CW_ALARM_EVIDENCE);
    if (suspicion->evidence < CW_ALARM_EVIDENCE) {
        return CW_ALARM_NONE;
    }
    suspicion->alarming = 1U;
    bus->raised_us = bus->last_us;
    return CW_ALARM_RAISED;
}

#endif
