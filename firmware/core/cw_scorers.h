/* The parts that generated scorers are made of. */
#ifndef CW_SCORERS_H
#define CW_SCORERS_H

#include "cw_features.h"

CW_INLINE bool cw_at_most(uint32_t feature, uint32_t threshold) {
    return feature <= threshold;
}

CW_INLINE int32_t cw_dot4(const int8_t *weights, const uint8_t *inputs) {
    return (weights[0] * inputs[0]) + (weights[1] * inputs[1]) + (weights[2] * inputs[2]) +
           (weights[3] * inputs[3]);
}

/* Scale an accumulator down to a byte. Cutting at zero is also the ReLU of a hidden unit. */
CW_INLINE int32_t cw_activate(int32_t sum, uint32_t shift) {
    return (sum < 0) ? 0 : (int32_t)cw_min((uint32_t)sum >> shift, UINT8_MAX);
}

CW_INLINE int32_t cw_hidden_unit(const uint8_t features[CW_FEATURE_COUNT],
                                 const int8_t weights[CW_FEATURE_COUNT], int32_t bias, uint32_t shift) {
    const int32_t low = cw_dot4(&weights[0], &features[0]) + cw_dot4(&weights[4], &features[4]);
    const int32_t high = cw_dot4(&weights[8], &features[8]) + cw_dot4(&weights[12], &features[12]);
    return cw_activate(bias + low + high, shift);
}

#endif
