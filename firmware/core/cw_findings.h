/* What the checks have found out about the frame in hand. */
#ifndef CW_FINDINGS_H
#define CW_FINDINGS_H

#include "cw_rhythm.h"

#define CW_MIXER 0x9E3779B1U /* multiplying by it spreads any word over the top bits */

typedef struct {
    uint64_t before; /* the payload that the frame was compared with */
    uint64_t now;
    uint32_t now_us;
    uint32_t gap_us;  /* since the ID's last frame */
    cw_beat beat;     /* event-driven IDs have no error */
    uint32_t count;   /* frames in the sliding window */
    uint32_t tripped; /* CW_TRIP bits that still stand after a closer look */
    uint32_t excess;  /* the step of the first tripped signal, in sixteenths of its limit */
    int32_t from;     /* its values, if `excess` is not zero */
    int32_t to;
    uint8_t reason;  /* the cw_reason of the first rule that the frame breaks */
    uint8_t check;   /* which check of that kind */
    uint8_t convict; /* the cw_reason against the ID's previous frame */
    bool jumped;     /* nothing in training excuses that step */
    bool doubtful;   /* it breaks no rule, but is off the beat or has an odd payload */
} cw_findings;

CW_INLINE void cw_object(cw_findings *findings, cw_reason reason, uint32_t check) {
    if (findings->reason == CW_REASON_NONE) {
        findings->reason = (uint8_t)reason;
        findings->check = (uint8_t)check;
    }
}

CW_INLINE bool cw_tripped(const cw_findings *findings, uint32_t bit) {
    return ((findings->tripped >> bit) & 1U) != 0U;
}

CW_INLINE uint32_t cw_count_bits(uint32_t word) {
    const uint32_t pairs = word - ((word >> 1) & 0x55555555U);
    const uint32_t nibbles = (pairs & 0x33333333U) + ((pairs >> 2) & 0x33333333U);
    return (((nibbles + (nibbles >> 4)) & 0x0F0F0F0FU) * 0x01010101U) >> 24;
}

CW_INLINE uint32_t cw_count_flips(uint64_t changed) {
    return cw_count_bits((uint32_t)changed) + cw_count_bits((uint32_t)(changed >> 32));
}

#if defined(__GNUC__)
#define CW_LOWEST_BIT(word) ((uint32_t)__builtin_ctz(word))
#else
#define CW_LOWEST_BIT(word) cw_count_bits(~(word) & ((word) - 1U))
#endif

/* The index of the lowest set bit, of which there must be one. */
CW_INLINE uint32_t cw_first_bit(uint32_t word) {
    return CW_LOWEST_BIT(word);
}

#endif
