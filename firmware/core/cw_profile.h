/* The constants of one vehicle, which the generated cw_model.c defines. */
#ifndef CW_PROFILE_H
#define CW_PROFILE_H

#include "cw_checks.h"
#include "cw_model.h"

/* The bits in the result of an ID's checks. */
#define CW_TRIP_CHECKSUM 0U
#define CW_TRIP_COUNTER 1U
#define CW_TRIP_CALM 2U   /* a bit changed that mostly rests */
#define CW_TRIP_SIGNAL 4U /* the first of CW_MAX_SIGNALS: it moved beyond its limit */
#define CW_TRIP_FLAG 16U  /* the first of CW_MAX_LINKS: a linked flag flipped */
#define CW_MAX_SIGNALS 12U
#define CW_MAX_LINKS 4U

#define CW_TRIP(bit, tripped) ((tripped) ? (1U << (bit)) : 0U)

#define CW_LENGTH_REMOTE 9U /* the bit of `lengths` that allows remote requests */

/* An ID's checks compare the payload `now` with one from before, and return CW_TRIP bits. */
typedef uint32_t cw_checks(uint64_t before, uint64_t now);
#define CW_CHECKS(name) static uint32_t name(CW_UNUSED uint64_t before, CW_UNUSED uint64_t now)

/* A number that cannot move far between two frames. */
typedef struct {
    cw_field field;
    uint32_t step_limit;
    int32_t low; /* the range seen in training */
    int32_t high;
    int32_t rests[2]; /* values such as "not available", which it may jump to and from */
} cw_signal;

/* A field in the latest payload of some ID. */
typedef struct {
    cw_field field;
    uint32_t track;
    uint32_t fresh_us; /* an older payload says nothing */
} cw_source;

/* A signal that predicts another as `offset + value * gain / 65536`. */
typedef struct {
    cw_source source;
    uint32_t anchor_bit; /* of its own relation, if it has one */
    int32_t gain;
    int32_t offset;
} cw_witness;

/* The guard of the signal with the same index in its ID. */
typedef struct {
    cw_witness witnesses[2]; /* the same twice, if there is only one */
    uint32_t slack;          /* how far the signal may be from their predictions */
    uint16_t patience;       /* frames at twice the slack that it takes to object */
    uint16_t still_limit;    /* frames for which it may rest while they move */
} cw_relation;

/* A small code whose value tells the state of a flag. Bit n of each mask is for the value n. */
typedef struct {
    cw_source source;
    uint16_t says_off;
    uint16_t says_on;
} cw_voter;

/* The guard of a flag. */
typedef struct {
    cw_voter voters[3]; /* spare ones have empty masks */
    uint16_t lead;      /* frames for which the flag may be ahead of the voters */
    uint16_t lag;       /* frames for which it may be behind them; 0 for any number */
    uint8_t bit;
} cw_link;

typedef struct {
    uint32_t id;
    uint32_t period_us; /* for an event-driven ID, its usual gap */
    uint32_t jitter_us; /* how far from its slot a frame is still on the beat */
    cw_checks *checks;
    uint32_t rare_bits[2]; /* they only change when the vehicle changes state */
    uint32_t min_gap_us;   /* the timing baseline flags a shorter gap */
    uint16_t lengths;      /* bit n allows n bytes */
    uint16_t silence_ms;   /* overdue after this long; 0 if the ID may stop */
    uint16_t first_signal; /* in cw_signals */
    uint16_t first_relation;
    uint16_t first_link;
    uint8_t relation_count; /* the ID's guards are its relations, then its links */
    uint8_t guard_count;
    uint8_t spares;      /* extra frames that a periodic ID may send in a burst, as some do on a change */
    uint8_t flood_limit; /* event-driven IDs: the most frames in a window; 0 for a periodic ID */
} cw_profile;

extern const cw_profile cw_profiles[CW_ID_COUNT];
extern const cw_signal cw_signals[];
extern const cw_relation cw_relations[];
extern const cw_link cw_links[];
extern const uint8_t cw_index_by_hash[1U << CW_HASH_BITS];

/* The learned scorer; a model without one scores zero. */
uint32_t cw_score(const uint8_t features[CW_FEATURE_COUNT]);

#endif
