/* From flags to alarms: evidence against an ID grows with each flag, and leaks away. */
#ifndef CW_ALARMS_H
#define CW_ALARMS_H

#include "cw_stir.h"

#define CW_ALARM_EVIDENCE 256U
#define CW_LEAK_BITS 15              /* one point in 33 ms */
#define CW_ALARM_HOLD_US 2000000U    /* an alarm ends this long, and two periods, after its last flag */
#define CW_FRAME_WEIGHT 48U          /* six odd frames make an alarm: clean buses have one now and then */
#define CW_SIGNAL_US_PER_POINT 2000U /* a signal must be wrong for 0.5 s... */
#define CW_MAX_SIGNAL_WEIGHT 160U    /* ...and in two frames */
#define CW_GRACE_DISCOUNT 16U        /* on a bus that has just woken, only a flood makes an alarm */
#define CW_ROUND_US 250000U          /* the sweep looks at every ID in this time */
#define CW_SILENT_ROUNDS 3U          /* time to see whether the whole vehicle is going to sleep */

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

CW_INLINE cw_alarm_phase cw_accuse(cw_suspicion *suspicion, uint32_t weight, uint32_t period_us,
                                   uint32_t now_us) {
    cw_let_lapse(suspicion, period_us, now_us);
    const uint32_t leak = (now_us - suspicion->accused_us) >> CW_LEAK_BITS;
    const uint32_t left = suspicion->evidence - cw_min(leak, suspicion->evidence);
    suspicion->evidence = (uint16_t)cw_min(left + weight, CW_ALARM_EVIDENCE);
    suspicion->accused_us = now_us;
    if (suspicion->alarming != 0U) {
        return CW_ALARM_CONTINUES;
    }
    suspicion->alarming = suspicion->evidence == CW_ALARM_EVIDENCE;
    return (suspicion->alarming != 0U) ? CW_ALARM_RAISED : CW_ALARM_NONE;
}

CW_INLINE bool cw_is_overdue(const cw_bus *bus, const cw_profile *profile, const cw_track *track) {
    if ((profile->silence_ms == 0U) || (track->claim == CW_CLAIM_NONE) || (bus->settled == 0U)) {
        return false;
    }
    const uint32_t quiet_us = cw_min(bus->last_us - track->last_us, bus->last_us - bus->resumed_us);
    return quiet_us > (profile->silence_ms * 1000U);
}

CW_INLINE void cw_notice_silence(cw_bus *bus, const cw_profile *profile, cw_track *track,
                                 cw_verdict *verdict) {
    cw_suspicion *const suspicion = &track->suspicion;
    if (!cw_is_overdue(bus, profile, track)) {
        suspicion->silent = 0U;
        return;
    }
    bus->overdue++;
    if (suspicion->silent < CW_SILENT_ROUNDS) {
        const bool switching_off = cw_is_stirred(bus, CW_STIR_COUNT) || (bus->were_overdue > CW_MAX_OVERDUE);
        suspicion->silent++;
        suspicion->alarming = (suspicion->silent == CW_SILENT_ROUNDS) && !switching_off;
        verdict->alarm = (suspicion->alarming != 0U) ? CW_ALARM_RAISED : CW_ALARM_NONE;
    } else {
        verdict->alarm = (suspicion->alarming != 0U) ? CW_ALARM_CONTINUES : CW_ALARM_NONE;
    }
    if (verdict->alarm != CW_ALARM_NONE) {
        suspicion->accused_us = bus->last_us;
        verdict->alarm_reason = CW_REASON_SILENT;
        verdict->alarm_id = profile->id;
    }
}

/* Keep a time in the past from coming round again as the clock wraps. */
CW_INLINE void cw_age(const cw_bus *bus, uint32_t *time_us) {
    *time_us = bus->last_us - cw_min(bus->last_us - *time_us, 2U * CW_STALE_US);
}

/* Look at one ID in turn, for what no frame of its own will show: that it has stopped. Old suspicions are
 * dropped here too, before the clock can wrap around to them. */
CW_RARE void cw_sweep(cw_detector *detector, cw_verdict *verdict) {
    cw_bus *const bus = &detector->bus;
    const uint32_t index = bus->cursor;
    bus->swept_us = bus->last_us;
    if (index < CW_ID_COUNT) {
        cw_track *const track = &detector->tracks[index];
        track->spent -= (track->spent != 0U) ? 1U : 0U;
        cw_let_lapse(&track->suspicion, cw_profiles[index].period_us, bus->last_us);
        if ((CW_SCORER != CW_SCORER_TIMING) && (bus->mode == CW_MODE_LEARNED)) {
            cw_notice_silence(bus, &cw_profiles[index], track, verdict);
        }
        bus->cursor++;
    } else {
        cw_let_lapse(&bus->strangers[(bus->last_us >> 16) % CW_STRANGER_COUNT], 0U, bus->last_us);
        cw_age(bus, &bus->resumed_us);
        bus->were_overdue = bus->overdue;
        bus->overdue = 0U;
        bus->cursor = 0U;
    }
}

#endif
