/* Two frames in one time slot: is one of them extra, and which? */
#ifndef CW_CONTEST_H
#define CW_CONTEST_H

#include "cw_evidence.h"
#include "cw_steps.h"

#define CW_SPARE_ROUNDS 4U     /* rounds of the sweep that win back one spare frame */
#define CW_HOLE_ROUNDS 8U      /* rounds of the sweep for which an empty slot offsets an extra frame */
#define CW_FLIPS_PER_JITTER 8U /* what missing the slot by the ID's jitter weighs, in flipped bits */

CW_INLINE cw_oddness cw_oddness_of(const cw_findings *findings) {
    if ((findings->tripped & CW_SIGNAL_TRIPS) != 0U) {
        return CW_ODD_STEP;
    }
    if (cw_tripped(findings, CW_TRIP_COUNTER)) {
        return CW_ODD_COUNT;
    }
    return (findings->tripped != 0U) ? CW_ODD_CALM : CW_ODD_NOT;
}

/* After lost or extra frames a counter proves nothing, but the rest of the payload still does. */
CW_INLINE bool cw_differs_in_content(uint32_t tripped) {
    return (tripped & ~(1U << CW_TRIP_COUNTER)) != 0U;
}

CW_INLINE bool cw_holder_strayed(const cw_profile *profile, const cw_track *track) {
    return track->miss_us > cw_min(profile->jitter_us, profile->period_us / 4U);
}

/* Whether a second frame in the slot is in order. Slots that went empty may be made up for, straight away
 * or after a frame that was visibly held up; and some IDs have spare frames. */
CW_INLINE bool cw_use_credit(const cw_profile *profile, cw_track *track, const cw_findings *findings) {
    if ((track->suspicion.alarming != 0U) && cw_differs_in_content(findings->tripped)) {
        return false;
    }
    if ((track->owed != 0U) &&
        (cw_holder_strayed(profile, track) || (findings->gap_us < profile->jitter_us))) {
        track->owed--;
        return true;
    }
    if ((track->spent + CW_SPARE_ROUNDS) <= (CW_SPARE_ROUNDS * profile->spares)) {
        track->spent += CW_SPARE_ROUNDS;
        return true;
    }
    return false;
}

CW_INLINE uint16_t cw_digest(uint64_t payload) {
    const uint32_t mixed = ((uint32_t)payload * CW_MIXER) ^ (uint32_t)(payload >> 32);
    return (uint16_t)(((mixed + 1U) * CW_MIXER) >> 16);
}

CW_INLINE uint32_t cw_implausibility(const cw_profile *profile, uint32_t miss_us, uint64_t changed) {
    return ((miss_us * CW_FLIPS_PER_JITTER) / profile->jitter_us) + cw_count_flips(changed);
}

/* Both payloads have been held against the one from the slot before. */
CW_INLINE bool cw_wins_slot(const cw_profile *profile, const cw_track *track, const cw_findings *findings) {
    if (track->suspicion.alarming != 0U) {
        const bool holder_is_rogue = cw_digest(track->payload) == track->rogue;
        if (holder_is_rogue != (cw_digest(findings->now) == track->rogue)) {
            return holder_is_rogue;
        }
        /* An injector that answers each genuine frame is often nearer the slot, but it is always second. */
        if ((track->claim == CW_CLAIM_ON_BEAT) && (track->latched == 0U)) {
            return false;
        }
    }
    if (cw_oddness_of(findings) != track->oddness) {
        return cw_oddness_of(findings) < track->oddness;
    }
    return cw_implausibility(profile, cw_distance(findings->beat.error_us), findings->now ^ track->earlier) <
           cw_implausibility(profile, track->miss_us, track->payload ^ track->earlier);
}

/* Returns whether the newcomer is the genuine frame. */
CW_INLINE bool cw_contest_slot(const cw_profile *profile, cw_track *track, cw_findings *findings) {
    const uint32_t miss_us = cw_distance(findings->beat.error_us);
    track->haste = 0U;
    if (track->holes != 0U) {
        /* With a coarse or jittery clock, extra frames and empty slots come in turns. That is no attack. */
        track->suspicion.evidence -= (uint16_t)cw_min(track->suspicion.evidence, CW_FRAME_WEIGHT);
        track->holes = 0U;
    }
    if ((track->claim == CW_CLAIM_WON) && (track->closed != 0U) && (miss_us > (profile->period_us / 4U))) {
        track->rogue =
            cw_digest(findings->now); /* a fourth frame, far from the slot: a flood repeats itself */
    }
    if (!cw_wins_slot(profile, track, findings)) {
        cw_object(findings, CW_REASON_EARLY, 0U);
        return false;
    }
    findings->convict = (track->closed != 0U) ? CW_REASON_NONE : CW_REASON_EARLY;
    if (track->oddness == CW_ODD_STEP) {
        track->latched = 0U; /* the jump was the loser's */
    }
    track->miss_us = miss_us;
    track->claim = CW_CLAIM_WON;
    return true;
}

#endif
