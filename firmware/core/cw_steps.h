/* A closer look at a signal that moved beyond its step limit: has it really jumped? */
#ifndef CW_STEPS_H
#define CW_STEPS_H

#include "cw_findings.h"

#define CW_SIGNAL_TRIPS (CW_HAS_SIGNALS ? (((1U << CW_MAX_SIGNALS) - 1U) << CW_TRIP_SIGNAL) : 0U)

CW_INLINE uint32_t cw_first_jumper(const cw_findings *findings) {
    return cw_first_bit(findings->tripped >> CW_TRIP_SIGNAL);
}

/* How far a value lies outside an interval. */
CW_INLINE uint32_t cw_outside(int32_t value, int32_t low, int32_t high) {
    if (value < low) {
        return (uint32_t)(low - value);
    }
    return (value > high) ? (uint32_t)(value - high) : 0U;
}

CW_INLINE uint32_t cw_range(const cw_signal *signal) {
    return (uint32_t)(signal->high - signal->low);
}

CW_INLINE uint32_t cw_beyond_range(const cw_signal *signal, int32_t value) {
    return cw_outside(value, signal->low, signal->high);
}

CW_INLINE bool cw_is_resting(const cw_signal *signal, int32_t value) {
    return (value == signal->rests[0]) || (value == signal->rests[1]);
}

/* At the top of its field, where "not available" lives. */
CW_INLINE bool cw_is_at_top(const cw_signal *signal, int32_t value) {
    const int32_t top = (int32_t)1 << (signal->field.width - (signal->field.is_signed ? 1U : 0U));
    return value >= (top - (top / 32));
}

/* A step of about a power of two that exceeds the range is a total that wraps, or a flag above the signal. */
CW_INLINE bool cw_is_wrap(const cw_signal *signal, uint32_t step, uint32_t limit) {
    const uint32_t above = step + limit;
    const uint32_t below = step - limit - 1U;
    return (above > cw_range(signal)) && ((above ^ below) > below);
}

CW_INLINE bool cw_is_ordinary(const cw_signal *signal, int32_t from, int32_t to, uint32_t limit) {
    const uint32_t step = cw_distance(to - from);
    const uint32_t was_beyond = cw_beyond_range(signal, from);
    const bool comes_alive =
        (was_beyond > (cw_range(signal) / 8U)) && ((from == 0) || (cw_beyond_range(signal, to) < was_beyond));
    /* Where a signal has outgrown its training, so may its steps. */
    const uint32_t growth = 1U + (was_beyond / cw_range(signal));
    return comes_alive || ((step / growth) <= limit) || cw_is_wrap(signal, step, limit) ||
           cw_is_resting(signal, from) || cw_is_resting(signal, to);
}

CW_RARE void cw_weigh_step(const cw_profile *profile, const cw_track *track, cw_findings *findings) {
    const cw_signal *const signal = &cw_signals[profile->first_signal + cw_first_jumper(findings)];
    const int32_t from = cw_read_any(findings->before, &signal->field);
    const int32_t to = cw_read_any(findings->now, &signal->field);
    const uint32_t limit = signal->step_limit * ((findings->beat.slots == 0U) ? 1U : findings->beat.slots);
    if ((findings->beat.slots == CW_MAX_SLOTS) || (cw_distance(to - from) <= limit)) {
        findings->tripped &= ~CW_SIGNAL_TRIPS;
    } else {
        findings->from = from;
        findings->to = to;
        findings->excess = (cw_distance(to - from) * 16U) / signal->step_limit;
        /* After a stray frame, the way back is no jump, even if the way out was excused. */
        const bool back = !cw_beyond(to - cw_read_any(track->earlier, &signal->field), signal->step_limit);
        findings->jumped = !back && !cw_is_ordinary(signal, from, to, limit);
    }
}

/* Drop the trips that the slots since `before` explain, and weigh the first step that remains. */
CW_INLINE void cw_weigh_trips(const cw_profile *profile, const cw_track *track, cw_findings *findings) {
    if (findings->beat.slots > 1U) {
        findings->tripped &= ~(1U << CW_TRIP_COUNTER);
    }
    if ((findings->tripped & CW_SIGNAL_TRIPS) != 0U) {
        cw_weigh_step(profile, track, findings);
    }
}

#endif
