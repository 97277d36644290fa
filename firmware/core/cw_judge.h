/* The rules for a frame of a known ID that is not plainly normal. */
#ifndef CW_JUDGE_H
#define CW_JUDGE_H

#include "cw_signals.h"

/* Make this frame's payload the one that the next is compared with. */
CW_INLINE void cw_trust(const cw_bus *bus, const cw_profile *profile, cw_track *track,
                        cw_findings *findings) {
    if (bus->settled != 0U) {
        cw_follow_latch(profile, track, findings);
    } else {
        track->latched = 0U;
    }
    track->payload = findings->now;
    track->skipped = 0U;
}

/* Two frames in one slot: one of them is extra. Returns whether the newcomer is the genuine one. */
CW_INLINE bool cw_wins_slot(const cw_track *track, const cw_findings *findings) {
    const bool odd = findings->tripped != 0U;
    const bool closer = cw_distance(findings->beat.error_us) < track->miss_us;
    if (track->skipped != 0U) {
        /* both were compared with the same trusted payload */
        return (odd == (track->doubted != 0U)) ? closer : !odd;
    }
    if (odd) {
        return track->doubted != 0U; /* it differs from the holder, so it undoes whatever that did */
    }
    /* An injector that answers each genuine frame is often nearer the slot, but always second. */
    return closer && ((track->claim != CW_CLAIM_ON_BEAT) || (track->suspicion.alarming == 0U));
}

CW_INLINE bool cw_contest_slot(cw_track *track, cw_findings *findings) {
    track->haste = 0U;
    if (!cw_wins_slot(track, findings)) {
        cw_object(findings, CW_REASON_EARLY, 0U);
        return false;
    }
    findings->convict = (track->closed != 0U) ? CW_REASON_NONE : CW_REASON_EARLY;
    if (track->skipped == 0U) {
        findings->tripped = 0U; /* they were raised against the loser's payload */
    }
    track->miss_us = cw_distance(findings->beat.error_us);
    track->claim = CW_CLAIM_ON_BEAT;
    return true;
}

/* Take a free slot. Returns false for a lone early frame: the genuine one may be yet to come. */
CW_INLINE bool cw_claim_slot(const cw_profile *profile, cw_track *track, cw_findings *findings) {
    const cw_beat beat = findings->beat;
    track->owed = (uint8_t)cw_min(beat.slots - 1U, CW_MAX_OWED);
    if (CW_ADAPT && (beat.slots == 1U)) {
        cw_adapt(track, beat.error_us);
    }
    if (!cw_beyond(beat.error_us, profile->jitter_us)) {
        cw_claim_on_beat(track, beat.error_us, findings->now_us);
        return true;
    }
    const uint32_t period_us = cw_period(profile, track);
    const bool hasty = findings->gap_us < (period_us - (period_us / 4U));
    track->haste = hasty ? (uint8_t)cw_min(track->haste + 1U, CW_HASTE_LIMIT) : 0U;
    if (track->haste == CW_HASTE_LIMIT) {
        cw_object(findings, CW_REASON_EARLY, 0U);
    }
    cw_claim_off_beat(track, beat.error_us, findings->now_us);
    return (track->claim != CW_CLAIM_EARLY) || (beat.slots > 1U);
}

/* Returns whether the frame's timing lets it be trusted. */
CW_INLINE bool cw_judge_timing(const cw_profile *profile, cw_track *track, cw_findings *findings) {
    if (profile->flood_limit != 0U) {
        track->claim = CW_CLAIM_ON_BEAT;
        track->slot_us = findings->now_us;
        if (findings->count > profile->flood_limit) {
            cw_object(findings, CW_REASON_FLOOD, 0U);
        }
        return true;
    }
    if (findings->beat.slots != 0U) {
        return cw_claim_slot(profile, track, findings);
    }
    if (track->owed != 0U) {
        track->owed--;
        findings->tripped &= ~(1U << CW_TRIP_COUNTER);
        return true;
    }
    return cw_contest_slot(track, findings);
}

CW_INLINE void cw_judge(const cw_bus *bus, const cw_profile *profile, cw_track *track,
                        cw_findings *findings) {
    if (cw_tripped(findings, CW_TRIP_CHECKSUM)) {
        findings->tripped = 0U; /* the rest of the payload means nothing */
        cw_object(findings, CW_REASON_CHECKSUM, 0U);
        return;
    }
    findings->beat = cw_nearest_slot(track, cw_period(profile, track), findings->now_us);
    const uint32_t span = cw_min(findings->beat.slots + track->skipped, CW_MAX_SLOTS);
    cw_allow_for_span(profile, findings, span);
    const bool trusted = cw_judge_timing(profile, track, findings);
    if (trusted) {
        if (cw_tripped(findings, CW_TRIP_COUNTER)) {
            cw_object(findings, CW_REASON_COUNTER, 0U);
        }
        cw_trust(bus, profile, track, findings);
    } else if (findings->beat.slots != 0U) {
        track->skipped = (uint8_t)span;
    } else {
        return; /* it lost the slot, whose holder stays */
    }
    track->doubted = findings->tripped != 0U;
    findings->doubtful = (findings->reason == CW_REASON_NONE) && (!trusted || (findings->tripped != 0U));
}

#endif
