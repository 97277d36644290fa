/* Guards hold a signal or a flag against what other messages say. They are too dear for every frame, so
 * an ID's guards take turns, one in each tick, and only one that has found something sees every frame. */
#ifndef CW_GUARDS_H
#define CW_GUARDS_H

#include "cw_relations.h"

#define CW_TICK_BITS 17            /* 131 ms */
#define CW_MODE_CHANGE_US 5000000U /* a flag that flips along with others may be this far ahead */

CW_INLINE bool cw_is_guards_turn(const cw_profile *profile, uint32_t last_us, uint32_t now_us) {
    return (((last_us ^ now_us) >> CW_TICK_BITS) != 0U) && (profile->guard_count != 0U);
}

/* 1 if the voter says on, -1 if it says off, and 0 if it does not know. */
CW_INLINE int32_t cw_vote(const cw_detector *detector, const cw_track *accused, const cw_voter *voter) {
    const uint32_t code = (uint32_t)cw_read_any(detector->tracks[voter->track].payload, &voter->field);
    const uint32_t on = ((uint32_t)voter->says_on >> code) & 1U;
    const uint32_t off = ((uint32_t)voter->says_off >> code) & 1U;
    return cw_can_testify(detector, accused, voter->track) ? ((int32_t)on - (int32_t)off) : 0;
}

/* One voter alone may be the forged one, or may be feedback that follows a forged flag. */
CW_INLINE bool cw_is_outvoted(const cw_detector *detector, const cw_track *track, const cw_link *link) {
    const int32_t votes = cw_vote(detector, track, &link->voters[0]) +
                          cw_vote(detector, track, &link->voters[1]) +
                          cw_vote(detector, track, &link->voters[2]);
    return (((track->payload >> link->bit) & 1U) != 0U) ? (votes <= -2) : (votes >= 2);
}

/* Returns whether the guard has found something, and keeps its turn. */
CW_INLINE bool cw_guard_flag(const cw_detector *detector, const cw_profile *profile, cw_track *track,
                             cw_findings *findings) {
    const uint32_t index = (uint32_t)track->turn - profile->relation_count;
    const cw_link *const link = &cw_links[profile->first_link + index];
    const bool excused = cw_is_unsteady(&detector->bus) && (track->suspicion.alarming == 0U);
    if (excused || !cw_is_outvoted(detector, track, link)) {
        return false;
    }
    if (track->inquiry.level == 0U) { /* it counts down the frames that the flag has left */
        const bool flipped = cw_tripped(findings, CW_TRIP_FLAG + index);
        if (!flipped && (link->lag == 0U)) {
            return false;
        }
        const uint32_t lead = cw_tripped(findings, CW_TRIP_CALM)
                                  ? cw_min(CW_MODE_CHANGE_US / profile->period_us, UINT16_MAX - 1U)
                                  : link->lead;
        track->inquiry.level = (uint16_t)(1U + (flipped ? lead : link->lag));
    }
    if (track->inquiry.level > 1U) {
        track->inquiry.level--;
    } else {
        cw_object(findings, CW_REASON_LINK, index);
    }
    return true;
}

/* The guard of a signal that jumped, or of a flag that flipped, does not wait for its turn. */
CW_INLINE bool cw_call_guard(const cw_profile *profile, cw_track *track, const cw_findings *findings) {
    const uint32_t related = (findings->tripped >> CW_TRIP_SIGNAL) & ((1U << profile->relation_count) - 1U);
    const uint32_t called = related | ((findings->tripped >> CW_TRIP_FLAG) << profile->relation_count);
    const bool keeps_turn = (track->inquiry.level != 0U) || (((called >> track->turn) & 1U) != 0U);
    if ((called != 0U) && !keeps_turn) {
        track->turn = (uint8_t)cw_first_bit(called);
        track->inquiry.still = 0U;
    }
    return called != 0U;
}

CW_INLINE void cw_run_guard(const cw_detector *detector, const cw_profile *profile, cw_track *track,
                            cw_findings *findings) {
    const bool called = cw_call_guard(profile, track, findings);
    const uint32_t last_us = findings->now_us - findings->gap_us;
    if (called || (track->inquiring != 0U) || cw_is_guards_turn(profile, last_us, findings->now_us)) {
        track->inquiring = (track->turn < profile->relation_count)
                               ? cw_guard_signal(detector, profile, track, findings)
                               : cw_guard_flag(detector, profile, track, findings);
        if (track->inquiring == 0U) {
            track->inquiry = (cw_inquiry){0};
            track->turn = (uint8_t)(((track->turn + 1U) < profile->guard_count) ? (track->turn + 1U) : 0U);
        }
    }
}

#endif
