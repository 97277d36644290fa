/* A closer look at a payload that tripped a check. */
#ifndef CW_SIGNALS_H
#define CW_SIGNALS_H

#include "cw_findings.h"

#define CW_LATCH_US 30000000U /* a signal that stays away this long is believed */
#define CW_SIGNAL_TRIPS (((1U << CW_MAX_SIGNALS) - 1U) << CW_TRIP_SIGNAL)

CW_INLINE uint32_t cw_first_jumper(const cw_findings *findings) {
    return cw_first_bit(findings->tripped >> CW_TRIP_SIGNAL);
}

/* Excuse what the `span` slots since the trusted payload explain. */
CW_INLINE void cw_allow_for_span(const cw_profile *profile, cw_findings *findings, uint32_t span) {
    if (span > 1U) {
        findings->tripped &= ~(1U << CW_TRIP_COUNTER);
    }
    if ((findings->tripped & CW_SIGNAL_TRIPS) != 0U) {
        const cw_signal signal = cw_signals[profile->first_signal + cw_first_jumper(findings)];
        const int32_t from = cw_read(findings->before, signal.field);
        const uint32_t step = cw_distance(cw_travel(signal, from, cw_read(findings->now, signal.field)));
        if ((span >= CW_MAX_SLOTS) || (step <= (signal.step_limit * span))) {
            findings->tripped &= ~CW_SIGNAL_TRIPS;
        } else {
            findings->excess = (step * 16U) / signal.step_limit;
        }
    }
}

/* Hold a jump against the ID until the signal comes back. */
CW_INLINE void cw_follow_latch(const cw_profile *profile, cw_track *track, cw_findings *findings) {
    if (track->latched != 0U) {
        const cw_signal signal = cw_signals[profile->first_signal + track->latched - 1U];
        const int32_t value = cw_read(findings->now, signal.field);
        const int32_t previous = cw_read(findings->before, signal.field);
        const uint32_t away = cw_distance(cw_travel(signal, track->latch.anchor, value));
        const uint32_t was_away = cw_distance(cw_travel(signal, track->latch.anchor, previous));
        const bool jumped_back = (away + signal.step_limit) < was_away;
        if (jumped_back || (away <= signal.step_limit) ||
            ((findings->now_us - track->latch.since_us) > CW_LATCH_US)) {
            track->latched = 0U;
        }
    } else if ((findings->tripped & CW_SIGNAL_TRIPS) != 0U) {
        const uint32_t index = cw_first_jumper(findings);
        track->latched = (uint8_t)(index + 1U);
        track->latch.anchor = cw_read(findings->before, cw_signals[profile->first_signal + index].field);
        track->latch.since_us = findings->now_us;
    } else {
        /* nothing jumped, and nothing is held */
    }
    if (track->latched != 0U) {
        cw_object(findings, CW_REASON_JUMP, track->latched - 1U);
    }
}

#endif
