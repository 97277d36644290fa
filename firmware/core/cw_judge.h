/* The rules for a frame of a known ID that is not plainly normal. */
#ifndef CW_JUDGE_H
#define CW_JUDGE_H

#include "cw_contest.h"
#include "cw_guards.h"

CW_INLINE void cw_claim_slot(const cw_profile *profile, cw_track *track, cw_findings *findings) {
    const cw_beat beat = findings->beat;
    track->owed = (uint8_t)cw_min(beat.slots - 1U, CW_MAX_OWED);
    track->holes = (beat.slots > 1U) ? CW_HOLE_ROUNDS : track->holes;
    if (CW_ADAPT && (beat.slots == 1U)) {
        cw_adapt(track, beat.error_us);
    }
    if (!cw_beyond(beat.error_us, profile->jitter_us)) {
        cw_claim_on_beat(track, beat.error_us, findings->now_us);
        return;
    }
    const uint32_t period_us = cw_period(profile, track);
    const bool hasty = cw_is_hasty(findings->gap_us, period_us);
    track->haste = hasty ? (uint8_t)cw_min(track->haste + 1U, CW_HASTE_LIMIT) : 0U;
    if (track->haste == CW_HASTE_LIMIT) {
        cw_object(findings, CW_REASON_EARLY, 0U);
    }
    cw_claim_off_beat(track, beat.error_us, findings->now_us);
}

/* The timing of a frame that has no rival. */
CW_INLINE void cw_judge_timing(const cw_profile *profile, cw_track *track, cw_findings *findings) {
    if (profile->flood_limit != 0U) {
        track->claim = CW_CLAIM_ON_BEAT;
        track->slot_us = findings->now_us;
        if (findings->count > profile->flood_limit) {
            cw_object(findings, CW_REASON_FLOOD, 0U);
        }
    } else if (findings->beat.slots != 0U) {
        cw_claim_slot(profile, track, findings);
    } else { /* it came on credit, and there is no telling which of the two was on time */
        track->miss_us = profile->period_us;
        findings->tripped &= ~(1U << CW_TRIP_COUNTER);
    }
}

/* A holder that was off the beat and odd may have slipped into an empty slot. */
CW_INLINE bool cw_may_undo(const cw_bus *bus, const cw_profile *profile, const cw_track *track,
                           const cw_findings *findings) {
    return (track->oddness >= CW_ODD_COUNT) && (track->closed == 0U) && cw_holder_strayed(profile, track) &&
           cw_differs_in_content(findings->tripped) && (findings->beat.slots <= 2U) && (bus->settled != 0U);
}

CW_RARE void cw_follow_oddity(cw_bus *bus, const cw_profile *profile, cw_track *track,
                              cw_findings *findings) {
    if ((findings->tripped != 0U) && (findings->beat.slots != CW_MAX_SLOTS)) {
        cw_notice_stir(bus, profile, track, findings->before ^ findings->now);
    }
    if (CW_HAS_SIGNALS) {
        cw_follow_latch(bus, profile, track, findings);
    }
    /* A counter that was excused is left alone until it finds its step again. After a contest, a miss only
     * shows that the loser had the count. */
    const bool was_excused =
        ((track->oddness >= CW_ODD_COUNT) != (track->closed != 0U)) || (track->claim == CW_CLAIM_WON);
    if (cw_tripped(findings, CW_TRIP_COUNTER) && !was_excused && !cw_is_excused(bus, track)) {
        cw_object(findings, CW_REASON_COUNTER, 0U);
    }
}

/* Make the frame its slot's holder. */
CW_INLINE void cw_accept(cw_bus *bus, const cw_profile *profile, cw_track *track, cw_findings *findings) {
    track->earlier = findings->before;
    track->payload = findings->now;
    if ((findings->tripped | track->latched) != 0U) {
        cw_follow_oddity(bus, profile, track, findings);
    }
    track->oddness = (uint8_t)cw_oddness_of(findings);
}

/* A rival is held against the same payload as the holder was. Returns whether it wins the slot. */
CW_INLINE bool cw_judge_rival(cw_bus *bus, const cw_profile *profile, cw_track *track,
                              cw_findings *findings) {
    if (track->earlier != findings->before) {
        findings->before = track->earlier;
        findings->tripped = profile->checks(findings->before, findings->now);
    }
    cw_weigh_trips(profile, track, findings);
    if (!cw_contest_slot(profile, track, findings)) {
        return false;
    }
    cw_accept(bus, profile, track, findings);
    return true;
}

/* A frame that goes back to the payload before the holder's convicts the holder. */
CW_INLINE void cw_judge_successor(cw_bus *bus, const cw_profile *profile, cw_track *track,
                                  cw_findings *findings) {
    if (!cw_differs_in_content(profile->checks(track->earlier, findings->now))) {
        findings->before = track->earlier;
        findings->tripped = 0U;
        findings->convict = CW_REASON_EARLY;
        track->latched = 0U;
    }
    cw_weigh_trips(profile, track, findings);
    cw_judge_timing(profile, track, findings);
    cw_accept(bus, profile, track, findings);
}

/* A frame pays for a guard, or for weighing a step and a second run of its checks, but never for both:
 * that keeps the worst case low. */
CW_INLINE void cw_judge(cw_detector *detector, const cw_profile *profile, cw_track *track,
                        cw_findings *findings) {
    cw_bus *const bus = &detector->bus;
    if (cw_tripped(findings, CW_TRIP_CHECKSUM)) {
        findings->tripped = 0U; /* the rest of the payload means nothing */
        cw_object(findings, CW_REASON_CHECKSUM, 0U);
        return;
    }
    findings->beat = cw_nearest_slot(track, cw_period(profile, track), findings->now_us, findings->gap_us);
    if ((findings->beat.slots == 0U) && (profile->flood_limit == 0U) &&
        !cw_use_credit(profile, track, findings)) {
        if (!cw_judge_rival(bus, profile, track, findings)) {
            return;
        }
    } else if (cw_may_undo(bus, profile, track, findings)) {
        cw_judge_successor(bus, profile, track, findings);
    } else if (((findings->tripped & CW_SIGNAL_TRIPS) != 0U) && !cw_guard_has_floor(track)) {
        cw_weigh_trips(profile, track, findings);
        cw_judge_timing(profile, track, findings);
        cw_accept(bus, profile, track, findings);
        (void)cw_call_guard(profile, track, findings);
    } else {
        findings->tripped &=
            ~((findings->beat.slots > 1U) ? (CW_SIGNAL_TRIPS | (1U << CW_TRIP_COUNTER)) : 0U);
        cw_judge_timing(profile, track, findings);
        cw_accept(bus, profile, track, findings);
        if (!cw_call_guard(profile, track, findings)) {
            cw_run_guard(detector, profile, track, findings);
        }
    }
    if (cw_latch_objects(track, findings->now_us)) {
        cw_object(findings, CW_REASON_JUMP, track->latched - 1U);
    }
    const bool odd = (findings->tripped != 0U) || (track->miss_us > profile->jitter_us);
    findings->doubtful = odd && (findings->reason == CW_REASON_NONE);
}

#endif
