/* The features of a frame, each a byte. A build computes those in CW_FEATURES_READ alone. */
#ifndef CW_FEATURES_H
#define CW_FEATURES_H

#include "cw_findings.h"

typedef enum {
    CW_FEATURE_ID_INDEX,      /* in the model's table; 255 for an unknown ID */
    CW_FEATURE_GAP_DEVIATION, /* 128 + the gap less the period, in 128ths of the period */
    CW_FEATURE_WINDOW_COUNT,  /* frames of this ID in the last 66 to 131 ms */
    CW_FEATURE_CHANGED_BYTES, /* against the ID's payload before */
    CW_FEATURE_BIT_FLIPS,
    CW_FEATURE_PHASE_ERROR, /* 128 + the distance from the nearest slot, in 16ths of the ID's jitter */
    CW_FEATURE_SLOTS,       /* since the last claimed one */
    CW_FEATURE_EXTRA,       /* 255 if the frame breaks a timing rule */
    CW_FEATURE_MALFORMED,   /* 255 for an unknown ID, length or checksum */
    CW_FEATURE_MISCOUNTED,  /* 255 if a counter is out of sequence */
    CW_FEATURE_CALM_CHANGE, /* 255 if a bit changed that rarely does */
    CW_FEATURE_STEP,        /* a step beyond its limit, in 16ths of the limit */
    CW_FEATURE_IMPLAUSIBLE, /* 255 if a signal breaks a rule */
    CW_FEATURE_DOUBTFUL     /* 255 if it breaks no rule, but is off the beat or has an odd payload */
} cw_feature;

#define CW_UNKNOWN_INDEX 255U
#define CW_READS(feature) (((CW_FEATURES_READ >> (feature)) & 1U) != 0U)

CW_INLINE void cw_set_feature(cw_bus *bus, cw_feature feature, uint32_t value) {
    if (CW_READS(feature)) {
        bus->features.values[feature] = (uint8_t)cw_min(value, UINT8_MAX);
    }
}

/* Yes or no spans the whole byte, so that int8 weights suit these features and the others alike. */
CW_INLINE void cw_set_truth(cw_bus *bus, cw_feature feature, bool truth) {
    cw_set_feature(bus, feature, truth ? UINT8_MAX : 0U);
}

CW_INLINE uint32_t cw_count_bytes(uint32_t word) {
    const uint32_t top_bits = (((word & 0x7F7F7F7FU) + 0x7F7F7F7FU) | word) & 0x80808080U;
    return ((top_bits >> 7) * 0x01010101U) >> 24;
}

CW_INLINE void cw_describe_stranger(cw_bus *bus) {
    bus->features = (cw_feature_vector){{0U}};
    bus->described = 1U;
    cw_set_feature(bus, CW_FEATURE_ID_INDEX, CW_UNKNOWN_INDEX);
    cw_set_truth(bus, CW_FEATURE_MALFORMED, true);
}

CW_INLINE void cw_describe(cw_bus *bus, uint32_t index, const cw_findings *findings) {
    const cw_profile *const profile = &cw_profiles[index];
    const uint32_t low = (uint32_t)(findings->before ^ findings->now);
    const uint32_t high = (uint32_t)((findings->before ^ findings->now) >> 32);
    const uint32_t gap_us = cw_min(findings->gap_us, 2U * profile->period_us);
    const int32_t phase = 128 + ((findings->beat.error_us * 16) / (int32_t)profile->jitter_us);
    const uint8_t reason = findings->reason;
    bus->described = 1U;
    cw_set_feature(bus, CW_FEATURE_ID_INDEX, index);
    cw_set_feature(bus, CW_FEATURE_GAP_DEVIATION, (gap_us * 128U) / profile->period_us);
    cw_set_feature(bus, CW_FEATURE_WINDOW_COUNT, findings->count);
    cw_set_feature(bus, CW_FEATURE_CHANGED_BYTES, cw_count_bytes(low) + cw_count_bytes(high));
    cw_set_feature(bus, CW_FEATURE_BIT_FLIPS, cw_count_flips(findings->before ^ findings->now));
    cw_set_feature(bus, CW_FEATURE_PHASE_ERROR, (phase < 0) ? 0U : (uint32_t)phase);
    cw_set_feature(bus, CW_FEATURE_SLOTS, findings->beat.slots);
    cw_set_truth(bus, CW_FEATURE_EXTRA, (reason == CW_REASON_EARLY) || (reason == CW_REASON_FLOOD));
    cw_set_truth(bus, CW_FEATURE_MALFORMED, (reason == CW_REASON_LENGTH) || (reason == CW_REASON_CHECKSUM));
    cw_set_truth(bus, CW_FEATURE_MISCOUNTED, cw_tripped(findings, CW_TRIP_COUNTER));
    cw_set_truth(bus, CW_FEATURE_CALM_CHANGE, cw_tripped(findings, CW_TRIP_CALM));
    cw_set_feature(bus, CW_FEATURE_STEP, findings->excess);
    cw_set_truth(bus, CW_FEATURE_IMPLAUSIBLE, reason >= CW_REASON_JUMP);
    cw_set_truth(bus, CW_FEATURE_DOUBTFUL, findings->doubtful);
}

#endif
