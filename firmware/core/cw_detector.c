/* The path of one frame. Nearly every frame is plain: it comes on the beat, trips no check, and leaves early.
 */
#include "cw_verdict.h"

/* A scorer that needs every frame's features leaves no frame plain. */
#define CW_STUDIES_EVERY_FRAME ((CW_SCORER == CW_SCORER_MODEL) || CW_READS(CW_FEATURE_WINDOW_COUNT))

void cw_init(cw_detector *detector, cw_mode mode) {
    uint8_t *const bytes = (uint8_t *)detector;
    for (uint32_t offset = 0U; offset < sizeof(*detector); offset++) {
        bytes[offset] = 0U;
    }
    detector->bus.mode = (uint8_t)mode;
}

const uint8_t *cw_features(const cw_detector *detector) {
    static const uint8_t none[CW_FEATURE_COUNT] = {0U};
    return (detector->bus.described != 0U) ? detector->bus.features.values : none;
}

CW_INLINE uint64_t cw_payload(const cw_frame *frame) {
    return ((uint64_t)frame->data[1] << 32) | frame->data[0];
}

/* The length, and whether it is a remote request, in one number. */
CW_INLINE uint32_t cw_form(const cw_frame *frame) {
    return frame->length | ((uint32_t)frame->remote << 8);
}

CW_INLINE bool cw_has_known_length(const cw_profile *profile, const cw_frame *frame) {
    const uint32_t bit = (frame->remote != 0U) ? CW_LENGTH_REMOTE : frame->length;
    return (((uint32_t)profile->lengths >> bit) & 1U) != 0U;
}

CW_RARE void cw_step_stranger(cw_bus *bus, const cw_frame *frame, cw_verdict *verdict) {
    const cw_findings findings = {.reason = CW_REASON_UNKNOWN_ID};
    if (cw_asks_scorer(bus, &findings)) {
        cw_describe_stranger(bus);
    }
    cw_pronounce(bus, &bus->strangers[(frame->id * CW_MIXER) >> 29], 0U, &findings, frame, verdict);
}

CW_RARE void cw_step_baseline(cw_bus *bus, const cw_profile *profile, cw_track *track, const cw_frame *frame,
                              cw_verdict *verdict) {
    const bool early =
        (track->claim != CW_CLAIM_NONE) && ((frame->time_us - track->last_us) < profile->min_gap_us);
    track->last_us = frame->time_us;
    track->claim = CW_CLAIM_ON_BEAT;
    if (early) {
        const cw_findings findings = {.reason = CW_REASON_EARLY};
        cw_pronounce(bus, &track->suspicion, profile->period_us, &findings, frame, verdict);
    }
}

CW_RARE void cw_step_closely(cw_detector *detector, uint32_t index, uint32_t tripped, const cw_frame *frame,
                             cw_verdict *verdict) {
    cw_bus *const bus = &detector->bus;
    const cw_profile *const profile = &cw_profiles[index];
    cw_track *const track = &detector->tracks[index];
    cw_findings findings = {.before = track->payload, .now = cw_payload(frame), .now_us = frame->time_us};
    findings.gap_us = (track->claim == CW_CLAIM_NONE) ? UINT32_MAX : (frame->time_us - track->last_us);
    track->last_us = frame->time_us;
    track->plain_form = 0U;
    if (CW_READS(CW_FEATURE_WINDOW_COUNT) || (profile->flood_limit != 0U)) {
        findings.count = cw_count_in_window(track, frame->time_us);
    }
    if (!cw_has_known_length(profile, frame)) {
        cw_object(&findings, CW_REASON_LENGTH, 0U);
    } else if (frame->remote == 0U) {
        findings.tripped = tripped;
        cw_judge(detector, profile, track, &findings);
        if (!CW_STUDIES_EVERY_FRAME && (track->claim != CW_CLAIM_NONE) &&
            ((track->latched | track->inquiring) == 0U)) {
            track->plain_form = (uint16_t)(1U + cw_form(frame));
        }
    } else {
        /* a remote request has no payload, and is not part of the sender's rhythm */
    }
    if (cw_asks_scorer(bus, &findings)) {
        cw_describe(bus, index, &findings);
    }
    cw_pronounce(bus, &track->suspicion, profile->period_us, &findings, frame, verdict);
    track->closed = verdict->flag;
}

/* The timing of a plain frame: on the beat or, for an event-driven ID, far from a flood. */
CW_INLINE bool cw_keeps_time(const cw_profile *profile, cw_track *track, uint32_t now_us) {
    if (CW_UNLIKELY(profile->flood_limit != 0U)) {
        const bool few = ((uint32_t)track->counts[0] + track->counts[1]) < profile->flood_limit;
        if (few) {
            (void)cw_count_in_window(track, now_us);
            track->slot_us = now_us;
        }
        return few;
    }
    const int32_t error_us = (int32_t)(now_us - track->slot_us - cw_period(profile, track));
    if (CW_UNLIKELY(cw_beyond(error_us, profile->jitter_us))) {
        return false;
    }
    if (CW_ADAPT) {
        cw_adapt(track, error_us);
    }
    cw_claim_on_beat(track, error_us, now_us);
    return true;
}

/* The short way through cw_step_closely, for a frame that tripped no check. Returns whether it applies. */
CW_INLINE bool cw_step_plainly(const cw_profile *profile, cw_track *track, const cw_frame *frame) {
    if (CW_UNLIKELY((track->plain_form != (1U + cw_form(frame))) ||
                    cw_is_guards_turn(profile, track->last_us, frame->time_us) ||
                    !cw_keeps_time(profile, track, frame->time_us))) {
        return false;
    }
    track->earlier = track->payload;
    track->payload = cw_payload(frame);
    track->last_us = frame->time_us;
    track->owed = 0U;
    track->haste = 0U;
    track->oddness = CW_ODD_NOT;
    track->closed = 0U;
    return true;
}

/* With `sweeps`, a frame that needs no closer look also pays for the sweep. No frame pays for both. */
CW_INLINE void cw_dispatch(cw_detector *detector, const cw_frame *frame, cw_verdict *verdict, bool sweeps) {
    const uint32_t index = cw_index_by_hash[(frame->id * CW_HASH_MULTIPLIER) >> (32U - CW_HASH_BITS)];
    const cw_profile *const profile = &cw_profiles[index];
    cw_track *const track = &detector->tracks[index];
    *verdict = (cw_verdict){0};
    detector->bus.last_us = frame->time_us;
    detector->bus.described = 0U;
    if (CW_UNLIKELY(profile->id != frame->id)) {
        cw_step_stranger(&detector->bus, frame, verdict);
    } else if (CW_UNLIKELY(cw_is_baseline(&detector->bus))) {
        cw_step_baseline(&detector->bus, profile, track, frame, verdict);
    } else {
        const uint32_t tripped = profile->checks(track->payload, cw_payload(frame));
        if (CW_UNLIKELY((tripped != 0U) || !cw_step_plainly(profile, track, frame))) {
            cw_step_closely(detector, index, tripped, frame, verdict);
            if (!CW_STUDIES_EVERY_FRAME) {
                return;
            }
        }
    }
    if (sweeps && (verdict->alarm == CW_ALARM_NONE)) {
        cw_sweep(detector, verdict);
    }
}

CW_RARE void cw_step_with_chores(cw_detector *detector, const cw_frame *frame, cw_verdict *verdict) {
    cw_follow_bus(&detector->bus, frame->time_us);
    cw_dispatch(detector, frame, verdict, true);
}

void cw_step(cw_detector *detector, const cw_frame *frame, cw_verdict *verdict) {
    /* The sweep is due after any pause of the bus too, so this one test stands for all the chores. */
    if (CW_UNLIKELY((frame->time_us - detector->bus.swept_us) >= CW_SWEEP_US)) {
        cw_step_with_chores(detector, frame, verdict);
    } else {
        cw_dispatch(detector, frame, verdict, false);
    }
}
