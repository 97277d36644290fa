/* Guards hold a signal or a flag against what other messages say. They are too dear for every frame, so
 * an ID's guards take turns, one in each tick, and only one that has found something sees every frame. */
#ifndef CW_GUARDS_H
#define CW_GUARDS_H

#include "cw_relations.h"

#define CW_TICK_BITS 17            /* 131 ms */
#define CW_MODE_CHANGE_US 5000000U /* a flag that flips along with others may be this far ahead */

CW_INLINE bool cw_is_guards_turn(const cw_profile *profile, uint32_t last_us, uint32_t now_us) {
    return (profile->guard_count != 0U) && (((last_us ^ now_us) >> CW_TICK_BITS) != 0U);
}

/* 1 if the voter says on, -1 if it says off, and 0 if it does not know. */
CW_INLINE int32_t cw_vote(const cw_detector *detector, const cw_track *accused, const cw_voter *voter) {
    const uint32_t code = (uint32_t)cw_read_source(detector, &voter->source);
    const uint32_t on = ((uint32_t)voter->says_on >> code) & 1U;
    const uint32_t off = ((uint32_t)voter->says_off >> code) & 1U;
    return cw_can_testify(detector, accused, &voter->source) ? ((int32_t)on - (int32_t)off) : 0;
}

/* One voter alone may be the forged one, or may be feedback that follows a forged flag. */
CW_INLINE bool cw_is_outvoted(const cw_detector *detector, const cw_track *track, const cw_link *link) {
    const int32_t votes = cw_vote(detector, track, &link->voters[0]) +
                          cw_vote(detector, track, &link->voters[1]) +
                          cw_vote(detector, track, &link->voters[2]);
    return (((track->payload >> link->bit) & 1U) != 0U) ? (votes <= -2) : (votes >= 2);
}

/* The level counts down the frames that an outvoted flag has left. Returns whether the guard keeps its turn.
 */
CW_RARE bool cw_guard_flag(const cw_detector *detector, const cw_profile *profile, cw_track *track,
                           cw_findings *findings) {
    const uint32_t index = (uint32_t)track->turn - profile->relation_count;
    const cw_link *const link = &cw_links[profile->first_link + index];
    const bool excused = cw_is_unsteady(&detector->bus) && (track->suspicion.alarming == 0U);
    if (excused || ((track->inquiry.level | link->lag) == 0U) || !cw_is_outvoted(detector, track, link)) {
        return false;
    }
    if (track->inquiry.level == 0U) {
        track->inquiry.level = link->lag;
    } else if (track->inquiry.level > 1U) {
        track->inquiry.level--;
    } else {
        cw_object(findings, CW_REASON_LINK, index);
    }
    return true;
}

/* A guard that was called, or has found a disagreement, comes before any step of a signal. */
CW_INLINE bool cw_guard_has_floor(const cw_track *track) {
    return (track->inquiring == CW_INQUIRY_CALLED) || (track->inquiry.level != 0U);
}

CW_RARE void cw_give_turn(const cw_profile *profile, cw_track *track, const cw_findings *findings,
                          uint32_t turn) {
    track->turn = (uint8_t)turn;
    track->inquiring = CW_INQUIRY_CALLED;
    track->inquiry.still = 0U;
    if (turn >= profile->relation_count) {
        const uint32_t lead = cw_links[profile->first_link + turn - profile->relation_count].lead;
        const uint32_t mode_change = cw_min(CW_MODE_CHANGE_US / profile->period_us, UINT16_MAX - 1U);
        track->inquiry.level = (uint16_t)(1U + (cw_tripped(findings, CW_TRIP_CALM) ? mode_change : lead));
    } else if (!findings->jumped) {
        track->anchored &= (uint16_t)~(1U << turn); /* after an ordinary leap it must be seen to hold again */
    } else {
        /* its witnesses will say whether the jump was real */
    }
}

/* The guard of a signal that stepped too far, or of a flag that flipped, does not wait for its turn: it
 * gets the next frame. Returns whether one was called. */
CW_INLINE bool cw_call_guard(const cw_profile *profile, cw_track *track, const cw_findings *findings) {
    const uint32_t related = (findings->tripped >> CW_TRIP_SIGNAL) & ((1U << profile->relation_count) - 1U);
    const uint32_t called = related | ((findings->tripped >> CW_TRIP_FLAG) << profile->relation_count);
    if ((called == 0U) || cw_guard_has_floor(track)) {
        return false;
    }
    cw_give_turn(profile, track, findings, cw_first_bit(called));
    return true;
}

CW_INLINE void cw_run_guard(const cw_detector *detector, const cw_profile *profile, cw_track *track,
                            cw_findings *findings) {
    const uint32_t last_us = findings->now_us - findings->gap_us;
    if ((track->inquiring != CW_INQUIRY_NONE) || cw_is_guards_turn(profile, last_us, findings->now_us)) {
        const bool found = (track->turn < profile->relation_count)
                               ? (CW_HAS_RELATIONS && cw_guard_signal(detector, profile, track, findings))
                               : (CW_HAS_LINKS && cw_guard_flag(detector, profile, track, findings));
        track->inquiring = found ? CW_INQUIRY_OPEN : CW_INQUIRY_NONE;
        if (!found) {
            track->inquiry = (cw_inquiry){0};
            track->turn = (uint8_t)(((track->turn + 1U) < profile->guard_count) ? (track->turn + 1U) : 0U);
        }
    }
}

#endif
