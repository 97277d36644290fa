/* The path of one frame. Nearly every frame is on the beat and trips no check, and leaves early. */
#include "cw_alarms.h"
#include "cw_features.h"
#include "cw_judge.h"

#define CW_GRACE_US 1000000U                     /* ECUs that have just woken send start-up values */
#define CW_BUS_PAUSE_US (CW_BUS_SILENCE_US / 5U) /* a logger may have lost any ID's frame in such a gap */
#define CW_STUDIES_EVERY_FRAME ((CW_SCORER == CW_SCORER_MODEL) || CW_READS(CW_FEATURE_WINDOW_COUNT))
#define CW_SWEEP_US (CW_ROUND_US / (CW_ID_COUNT + 1U))

void cw_init(cw_detector *detector, cw_mode mode) {
    uint8_t *const bytes = (uint8_t *)detector;
    for (uint32_t offset = 0U; offset < sizeof(*detector); offset++) {
        bytes[offset] = 0U;
    }
    detector->bus.mode = (uint8_t)mode;
}

const uint8_t *cw_features(const cw_detector *detector) {
    return detector->bus.features.values;
}

CW_INLINE uint64_t cw_payload(const cw_frame *frame) {
    return ((uint64_t)frame->data[1] << 32) | frame->data[0];
}

CW_INLINE bool cw_has_known_length(const cw_profile *profile, const cw_frame *frame) {
    const uint32_t bit = (frame->remote != 0U) ? CW_LENGTH_REMOTE : frame->length;
    return (((uint32_t)profile->lengths >> bit) & 1U) != 0U;
}

CW_INLINE bool cw_is_baseline(const cw_bus *bus) {
    return (CW_SCORER == CW_SCORER_TIMING) || (bus->mode == CW_MODE_TIMING);
}

/* Notice start-up, a pause or a silence of the bus, and the end of the grace that follows waking. */
CW_RARE void cw_wake(cw_bus *bus, uint32_t now_us) {
    const uint32_t gap_us = (bus->started != 0U) ? (now_us - bus->last_us) : UINT32_MAX;
    if (gap_us > CW_BUS_PAUSE_US) {
        bus->resumed_us = now_us;
    }
    if (gap_us > CW_BUS_SILENCE_US) {
        bus->woke_us = now_us;
        bus->settled = 0U;
        cw_forget_stirs(bus, now_us);
    }
    bus->started = 1U;
    bus->settled |= (uint8_t)((now_us - bus->woke_us) > CW_GRACE_US);
}

CW_INLINE bool cw_asks_scorer(const cw_bus *bus, const cw_findings *findings) {
    const bool in_doubt = (CW_SCORER == CW_SCORER_HYBRID) && findings->doubtful;
    return in_doubt || ((CW_SCORER == CW_SCORER_MODEL) && !cw_is_baseline(bus));
}

CW_INLINE uint32_t cw_decide(const cw_bus *bus, const cw_findings *findings) {
    if (cw_asks_scorer(bus, findings)) {
        return cw_score(bus->features.values);
    }
    return (findings->reason != CW_REASON_NONE) ? UINT8_MAX : 0U;
}

/* Write the verdict, and add any flag to the evidence against the ID. */
CW_INLINE void cw_pronounce(cw_bus *bus, cw_suspicion *suspicion, uint32_t period_us,
                            const cw_findings *findings, const cw_frame *frame, cw_verdict *verdict) {
    const uint8_t reason = (findings->reason != CW_REASON_NONE) ? findings->reason : CW_REASON_PATTERN;
    verdict->score = (uint8_t)cw_decide(bus, findings);
    verdict->flag = verdict->score >= CW_FLAG_SCORE;
    verdict->reason = (verdict->flag != 0U) ? reason : CW_REASON_NONE;
    verdict->convict_previous = findings->convict;
    const uint8_t charge = (verdict->flag != 0U) ? reason : findings->convict;
    if (charge != CW_REASON_NONE) {
        verdict->alarm =
            (uint8_t)cw_accuse(suspicion, cw_weight(bus, charge, period_us), period_us, frame->time_us);
        if (verdict->alarm == CW_ALARM_RAISED) {
            bus->raised_us = frame->time_us;
        }
        if (verdict->alarm != CW_ALARM_NONE) {
            verdict->alarm_reason = charge;
            verdict->alarm_check = (verdict->flag != 0U) ? findings->check : 0U;
            verdict->alarm_id = frame->id;
        }
    }
}

CW_RARE void cw_step_stranger(cw_bus *bus, const cw_frame *frame, cw_verdict *verdict) {
    const cw_findings findings = {.reason = CW_REASON_UNKNOWN_ID};
    cw_suspicion *const suspicion = &bus->strangers[(frame->id * CW_MIXER) >> 29];
    if (cw_asks_scorer(bus, &findings)) {
        cw_describe_stranger(bus);
    }
    cw_pronounce(bus, suspicion, 0U, &findings, frame, verdict);
}

CW_RARE void cw_step_closely(cw_detector *detector, uint32_t index, uint32_t tripped, const cw_frame *frame,
                             cw_verdict *verdict) {
    cw_bus *const bus = &detector->bus;
    const cw_profile *const profile = &cw_profiles[index];
    cw_track *const track = &detector->tracks[index];
    cw_findings findings = {.before = track->payload, .now = cw_payload(frame), .now_us = frame->time_us};
    findings.gap_us = (track->claim == CW_CLAIM_NONE) ? UINT32_MAX : (frame->time_us - track->last_us);
    track->last_us = frame->time_us;
    if (cw_is_baseline(bus)) {
        track->claim = CW_CLAIM_ON_BEAT;
        findings.reason = (findings.gap_us < profile->min_gap_us) ? CW_REASON_EARLY : CW_REASON_NONE;
    } else {
        if (CW_READS(CW_FEATURE_WINDOW_COUNT) || (profile->flood_limit != 0U)) {
            findings.count = cw_count_in_window(track, frame->time_us);
        }
        if (!cw_has_known_length(profile, frame)) {
            cw_object(&findings, CW_REASON_LENGTH, 0U);
        } else if (frame->remote == 0U) {
            findings.tripped = tripped;
            cw_judge(detector, profile, track, &findings);
        } else {
            /* a remote request has no payload, and is not part of the sender's rhythm */
        }
    }
    if (cw_asks_scorer(bus, &findings)) {
        cw_describe(bus, index, &findings);
    }
    cw_pronounce(bus, &track->suspicion, profile->period_us, &findings, frame, verdict);
    track->closed = verdict->flag;
}

/* The short way through cw_step_closely, for a frame in which it would find nothing. */
CW_INLINE bool cw_step_plainly(const cw_profile *profile, cw_track *track, const cw_frame *frame) {
    const int32_t error_us = (int32_t)(frame->time_us - track->slot_us - cw_period(profile, track));
    if (cw_beyond(error_us, profile->jitter_us) || (profile->flood_limit != 0U) || (frame->remote != 0U) ||
        !cw_has_known_length(profile, frame) || (track->claim == CW_CLAIM_NONE) || (track->latched != 0U) ||
        (track->inquiring != 0U) || cw_is_guards_turn(profile, track->last_us, frame->time_us)) {
        return false;
    }
    if (CW_ADAPT) {
        cw_adapt(track, error_us);
    }
    cw_claim_on_beat(track, error_us, frame->time_us);
    track->earlier = track->payload;
    track->payload = cw_payload(frame);
    track->last_us = frame->time_us;
    track->owed = 0U;
    track->oddness = CW_ODD_NOT;
    track->closed = 0U;
    return true;
}

void cw_step(cw_detector *detector, const cw_frame *frame, cw_verdict *verdict) {
    cw_bus *const bus = &detector->bus;
    *verdict = (cw_verdict){0};
    if (CW_UNLIKELY((bus->settled == 0U) || ((frame->time_us - bus->last_us) > CW_BUS_PAUSE_US))) {
        cw_wake(bus, frame->time_us);
    }
    bus->last_us = frame->time_us;

    const uint32_t index = cw_index_by_hash[(frame->id * CW_HASH_MULTIPLIER) >> (32U - CW_HASH_BITS)];
    const cw_profile *const profile = &cw_profiles[index];
    cw_track *const track = &detector->tracks[index];
    cw_forget_features(bus);
    if (CW_UNLIKELY(profile->id != frame->id)) {
        cw_step_stranger(bus, frame, verdict);
    } else if (cw_is_baseline(bus)) {
        cw_step_closely(detector, index, 0U, frame, verdict);
    } else {
        const uint32_t tripped = profile->checks(track->payload, cw_payload(frame));
        if (CW_UNLIKELY(CW_STUDIES_EVERY_FRAME || (tripped != 0U) ||
                        !cw_step_plainly(profile, track, frame))) {
            cw_step_closely(detector, index, tripped, frame, verdict);
        }
    }
    if (CW_UNLIKELY((bus->last_us - bus->swept_us) >= CW_SWEEP_US) && (verdict->alarm == CW_ALARM_NONE)) {
        cw_sweep(detector, verdict);
    }
}
