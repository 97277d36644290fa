/* When an ID's frames are due. A periodic ID has one time slot in each period, and one frame holds it. */
#ifndef CW_RHYTHM_H
#define CW_RHYTHM_H

#include "cw_profile.h"

#define CW_MAX_SLOTS 255U      /* stands for "so long ago that nothing follows from it" */
#define CW_STALE_US 60000000U  /* far short of the clock's wrap, far beyond any tracked period */
#define CW_MAX_OWED 64U        /* a stalled logger or gateway delivers this many frames at once */
#define CW_HASTE_LIMIT 4U      /* a shifted phase makes one short gap; this many make a new rate */
#define CW_HALF_WINDOW_BITS 16 /* the sliding window is two halves of 65.5 ms */
#define CW_PULL_BITS 3         /* a frame moves the phase by an eighth of its error */
#define CW_MAX_TRIM 127        /* adaptation moves a period by an eighth at most */

/* Where a frame falls in its ID's rhythm. */
typedef struct {
    uint32_t slots;   /* since the last claimed one: 1 as a rule, and 0 if that one is contested */
    int32_t error_us; /* from the nearest slot; negative if early */
} cw_beat;

CW_INLINE uint32_t cw_period(const cw_profile *profile, const cw_track *track) {
    const int32_t trim_us = CW_ADAPT ? ((int32_t)(profile->period_us >> 10) * track->trim) : 0;
    return profile->period_us + (uint32_t)trim_us;
}

CW_INLINE bool cw_is_hasty(uint32_t gap_us, uint32_t period_us) {
    return gap_us < (period_us - (period_us / 4U));
}

CW_INLINE cw_beat cw_nearest_slot(const cw_track *track, uint32_t period_us, uint32_t now_us,
                                  uint32_t gap_us) {
    const uint32_t since_us = now_us - track->slot_us;
    if ((track->claim == CW_CLAIM_NONE) || ((since_us + period_us) >= CW_STALE_US)) {
        return (cw_beat){CW_MAX_SLOTS, 0};
    }
    if ((since_us + period_us) < (period_us + period_us - (period_us / 2U))) {
        /* Two frames most of a period apart are not rivals: the phase was lost, and starts anew here. */
        return cw_is_hasty(gap_us, period_us) ? (cw_beat){0U, (int32_t)since_us} : (cw_beat){1U, 0};
    }
    const uint32_t slots = (since_us + (period_us / 2U)) / period_us;
    return (cw_beat){cw_min(slots, CW_MAX_SLOTS), (int32_t)(since_us - (slots * period_us))};
}

/* Pull the slot towards a frame that came on the beat. */
CW_INLINE void cw_claim_on_beat(cw_track *track, int32_t error_us, uint32_t now_us) {
    track->slot_us = now_us - (uint32_t)(error_us - (error_us >> CW_PULL_BITS));
    track->miss_us = cw_distance(error_us);
    track->claim = CW_CLAIM_ON_BEAT;
    track->haste = 0U;
}

/* One frame off the beat leaves the rhythm alone; a second on the same side moves it. */
CW_INLINE void cw_claim_off_beat(cw_track *track, int32_t error_us, uint32_t now_us) {
    const uint8_t side = (error_us < 0) ? CW_CLAIM_EARLY : CW_CLAIM_LATE;
    const bool moved = track->claim == side;
    track->slot_us = moved ? now_us : (now_us - (uint32_t)error_us);
    track->miss_us = cw_distance(error_us);
    track->claim = moved ? CW_CLAIM_ON_BEAT : side;
}

/* Nudge the period towards what an uncontested frame shows, within CW_MAX_TRIM. */
CW_INLINE void cw_adapt(cw_track *track, int32_t error_us) {
    if ((error_us > 0) && (track->trim < CW_MAX_TRIM)) {
        track->trim++;
    }
    if ((error_us < 0) && (track->trim > -CW_MAX_TRIM)) {
        track->trim--;
    }
}

/* Count this frame, and return the number in the last one to two half windows. */
CW_INLINE uint32_t cw_count_in_window(cw_track *track, uint32_t now_us) {
    const uint16_t window = (uint16_t)(now_us >> CW_HALF_WINDOW_BITS);
    if (window != track->window) {
        track->counts[1] = (window == (uint16_t)(track->window + 1U)) ? track->counts[0] : 0U;
        track->counts[0] = 0U;
        track->window = window;
    }
    track->counts[0] = (uint8_t)cw_min(track->counts[0] + 1U, UINT8_MAX);
    return cw_min((uint32_t)track->counts[0] + track->counts[1], UINT8_MAX);
}

#endif
