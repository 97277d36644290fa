/* Chores that belong to no frame: noticing a silent bus, and looking at each ID in turn for what no frame
 * of its own will show. */
#ifndef CW_SWEEP_H
#define CW_SWEEP_H

#include "cw_evidence.h"

#define CW_ROUND_US 250000U /* the sweep looks at every ID in this time */
#define CW_SWEEP_US (CW_ROUND_US / (CW_ID_COUNT + 1U))
#define CW_SILENT_ROUNDS 3U                      /* time to see whether the whole vehicle is going to sleep */
#define CW_GRACE_US 1000000U                     /* ECUs that have just woken send start-up values */
#define CW_BUS_PAUSE_US (CW_BUS_SILENCE_US / 5U) /* a logger may have lost any ID's frame in such a gap */

CW_INLINE bool cw_is_baseline(const cw_bus *bus) {
    return (CW_SCORER == CW_SCORER_TIMING) || (bus->mode == CW_MODE_TIMING);
}

/* Notice start-up, a pause or a silence of the bus, and the end of the grace that follows waking. */
CW_INLINE void cw_follow_bus(cw_bus *bus, uint32_t now_us) {
    const uint32_t gap_us = (bus->started != 0U) ? (now_us - bus->last_us) : UINT32_MAX;
    if (CW_UNLIKELY(gap_us > CW_BUS_PAUSE_US)) {
        bus->started = 1U;
        bus->resumed_us = now_us;
        if (gap_us > CW_BUS_SILENCE_US) {
            bus->woke_us = now_us;
            bus->settled = 0U;
            cw_forget_stirs(bus, now_us);
        }
    } else if ((now_us - bus->woke_us) > CW_GRACE_US) {
        bus->settled = 1U;
    } else {
        /* the grace goes on, or the clock has come round to `woke_us` again */
    }
}

CW_INLINE bool cw_is_overdue(const cw_bus *bus, const cw_profile *profile, const cw_track *track) {
    return ((bus->last_us - track->last_us) > (profile->silence_ms * 1000U)) && (profile->silence_ms != 0U) &&
           (track->claim != CW_CLAIM_NONE) && !cw_is_baseline(bus);
}

CW_INLINE void cw_notice_silence(cw_bus *bus, const cw_profile *profile, cw_suspicion *suspicion,
                                 cw_verdict *verdict) {
    cw_alarm_phase phase = CW_ALARM_CONTINUES;
    bus->overdue++;
    if (suspicion->silent < CW_SILENT_ROUNDS) {
        const bool switching_off = cw_is_stirred(bus, CW_STIR_COUNT) || (bus->were_overdue > CW_MAX_OVERDUE);
        const bool listening =
            (bus->settled != 0U) && ((bus->last_us - bus->resumed_us) > (profile->silence_ms * 1000U));
        suspicion->silent = listening ? (uint8_t)(suspicion->silent + 1U) : 0U;
        suspicion->alarming = (suspicion->silent == CW_SILENT_ROUNDS) && !switching_off;
        phase = CW_ALARM_RAISED;
    }
    if (suspicion->alarming != 0U) {
        suspicion->accused_us = bus->last_us;
        verdict->alarm = (uint8_t)phase;
        verdict->alarm_reason = CW_REASON_SILENT;
        verdict->alarm_id = profile->id;
    }
}

/* Keep a time in the past from coming round again as the clock wraps. */
CW_INLINE void cw_age(const cw_bus *bus, uint32_t *time_us) {
    *time_us = bus->last_us - cw_min(bus->last_us - *time_us, 2U * CW_STALE_US);
}

CW_INLINE void cw_finish_round(cw_bus *bus) {
    cw_let_lapse(&bus->strangers[(bus->last_us >> 16) % CW_STRANGER_COUNT], 0U, bus->last_us);
    cw_age(bus, &bus->resumed_us);
    cw_age(bus, &bus->leapt_us);
    cw_age(bus, &bus->raised_us);
    cw_age(bus, &bus->stirs_us[0]);
    cw_age(bus, &bus->stirs_us[1]);
    cw_age(bus, &bus->stirs_us[2]);
    bus->were_overdue = bus->overdue;
    bus->overdue = 0U;
    bus->cursor = 0U;
}

/* Old suspicions are dropped here too, before the clock can wrap around to them. */
CW_INLINE void cw_sweep(cw_detector *detector, cw_verdict *verdict) {
    cw_bus *const bus = &detector->bus;
    bus->swept_us = bus->last_us;
    if (CW_UNLIKELY(bus->cursor >= CW_ID_COUNT)) {
        cw_finish_round(bus);
        return;
    }
    const cw_profile *const profile = &cw_profiles[bus->cursor];
    cw_track *const track = &detector->tracks[bus->cursor];
    bus->cursor++;
    track->holes -= (track->holes != 0U) ? 1U : 0U;
    track->spent -= (track->spent != 0U) ? 1U : 0U;
    cw_let_lapse(&track->suspicion, profile->period_us, bus->last_us);
    if (CW_UNLIKELY(cw_is_overdue(bus, profile, track))) {
        cw_notice_silence(bus, profile, &track->suspicion, verdict);
    } else {
        track->suspicion.silent = 0U;
    }
}

#endif
