/* The constants of one vehicle, which the generated cw_model.c defines. */
#ifndef CW_PROFILE_H
#define CW_PROFILE_H

#include "cw_checks.h"
#include "cw_model.h"

/* The bits in the result of an ID's checks. */
#define CW_TRIP_CHECKSUM 0U
#define CW_TRIP_COUNTER 1U
#define CW_TRIP_CALM 2U   /* a bit changed that rarely does */
#define CW_TRIP_SIGNAL 4U /* the first of CW_MAX_SIGNALS */
#define CW_MAX_SIGNALS 12U

#define CW_TRIP(bit, tripped) ((tripped) ? (1U << (bit)) : 0U)

#define CW_LENGTH_REMOTE 9U /* the bit of `lengths` that allows remote requests */

/* An ID's checks compare the payload `now` with its last trusted one, and return CW_TRIP bits. */
typedef uint32_t cw_checks(const cw_detector *detector, const uint64_t *before, uint64_t now);
#define CW_CHECKS(name)                                                                                      \
    static uint32_t name(CW_UNUSED const cw_detector *detector, CW_UNUSED const uint64_t *before,            \
                         CW_UNUSED uint64_t now)

typedef struct {
    uint32_t id;
    uint32_t period_us; /* for an event-driven ID, its usual gap */
    uint32_t jitter_us; /* how far from its slot a frame is still on the beat */
    cw_checks *checks;
    uint32_t min_gap_us;   /* the timing baseline flags a shorter gap */
    uint16_t lengths;      /* bit n allows n bytes */
    uint16_t silence_ms;   /* overdue after this long; 0 if the ID may stop */
    uint16_t first_signal; /* in cw_signals */
    uint8_t flood_limit;   /* event-driven IDs: the most frames in a window; 0 for a periodic ID */
} cw_profile;

extern const cw_profile cw_profiles[CW_ID_COUNT];
extern const cw_signal cw_signals[];
extern const uint8_t cw_index_by_hash[1U << CW_HASH_BITS];

/* The learned scorer; a model without one scores zero. */
uint32_t cw_score(const uint8_t features[CW_FEATURE_COUNT]);

#endif
