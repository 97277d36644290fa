/* What the detector remembers: a few words about the bus, and one track for each known ID. */
#ifndef CW_STATE_H
#define CW_STATE_H

#include <stdbool.h>
#include <stdint.h>

#include "canwarden/detector.h"

#define CW_STRANGER_COUNT 8 /* unknown IDs share this many suspicions, however many there are */

/* The values of CW_SCORER in cw_model.h. */
#define CW_SCORER_TIMING 0 /* the baseline alone */
#define CW_SCORER_RULES 1
#define CW_SCORER_HYBRID 2 /* the rules, then cw_score for a frame that they leave in doubt */
#define CW_SCORER_MODEL 3  /* cw_score for every frame */

/* How the frame that holds an ID's current time slot arrived. */
typedef enum { CW_CLAIM_NONE = 0, CW_CLAIM_ON_BEAT = 1, CW_CLAIM_EARLY = 2, CW_CLAIM_LATE = 3 } cw_claim;

/* The evidence against one ID. */
typedef struct {
    uint32_t accused_us; /* when it last grew */
    uint16_t evidence;
    uint8_t alarming;
    uint8_t silent; /* rounds of the sweep in which the ID has been overdue */
} cw_suspicion;

/* A signal that jumped and has not come back. */
typedef struct {
    int32_t anchor; /* its value before the jump */
    uint32_t since_us;
} cw_latch;

typedef struct {
    uint64_t payload;  /* of the last trusted frame */
    uint32_t last_us;  /* of the last frame, trusted or not */
    uint32_t slot_us;  /* the time slot that was claimed last */
    uint32_t miss_us;  /* how far from that slot its holder arrived */
    uint8_t claim;     /* a cw_claim */
    uint8_t owed;      /* slots that went empty, and whose frames may still come late */
    uint8_t haste;     /* frames in a row that came much too soon */
    uint8_t skipped;   /* slots since `payload` whose frames were not trusted */
    uint8_t doubted;   /* the holder's payload was odd */
    uint8_t closed;    /* the ID's last frame was flagged, so it cannot be convicted again */
    uint8_t latched;   /* 1 + the index of the signal in `latch`, or 0 */
    int8_t trim;       /* adaptation: the period is longer by this many 1024ths */
    uint16_t window;   /* the half window that counts[0] belongs to */
    uint8_t counts[2]; /* frames in that half window and in the one before */
    cw_latch latch;
    cw_suspicion suspicion;
} cw_track;

typedef struct {
    uint8_t values[CW_FEATURE_COUNT];
} cw_feature_vector;

typedef struct {
    cw_feature_vector features;
    uint32_t last_us;  /* of the last frame */
    uint32_t woke_us;  /* of the first frame after start-up or a silent bus */
    uint32_t swept_us; /* when the sweep last looked at a track */
    uint8_t mode;      /* a cw_mode */
    uint8_t started;   /* there has been a frame */
    uint8_t settled;   /* the grace after `woke_us` is over */
    uint8_t cursor;    /* the track that the sweep looks at next */
    uint8_t overdue;   /* silent IDs in this round of the sweep */
    uint8_t were_overdue;
    cw_suspicion strangers[CW_STRANGER_COUNT];
} cw_bus;

#endif
