/* What the detector remembers: a few words about the bus, and one track for each known ID. */
#ifndef CW_STATE_H
#define CW_STATE_H

#include <stdbool.h>
#include <stdint.h>

#include "canwarden/detector.h"

#define CW_STIR_COUNT 3     /* rare changes in this many IDs at once mean that the vehicle changes state */
#define CW_STRANGER_COUNT 8 /* unknown IDs share this many suspicions, however many there are */

/* The values of CW_SCORER in cw_model.h. */
#define CW_SCORER_TIMING 0 /* the baseline alone */
#define CW_SCORER_RULES 1
#define CW_SCORER_HYBRID 2 /* the rules, then cw_score for a frame that they leave in doubt */
#define CW_SCORER_MODEL 3  /* cw_score for every frame */

/* How the frame that holds an ID's current time slot arrived. */
typedef enum {
    CW_CLAIM_NONE = 0,
    CW_CLAIM_ON_BEAT = 1,
    CW_CLAIM_EARLY = 2,
    CW_CLAIM_LATE = 3,
    CW_CLAIM_WON = 4 /* from another frame */
} cw_claim;

/* What is odd about a payload, from the least to the most telling. */
typedef enum { CW_ODD_NOT = 0, CW_ODD_CALM = 1, CW_ODD_COUNT = 2, CW_ODD_STEP = 3 } cw_oddness;

/* Jumps, from the most like something that vehicles do to the least. */
typedef enum {
    CW_JUMP_ZERO = 0,   /* to or from zero, which most ECUs send for "off" */
    CW_JUMP_SLIGHT = 1, /* within twice the step limit */
    CW_JUMP_TO_TOP = 2, /* to "not available" */
    CW_JUMP_LARGE = 3,
    CW_JUMP_NONSENSE = 4 /* far outside anything that the signal can mean */
} cw_jump;

/* The evidence against one ID. */
typedef struct {
    uint32_t accused_us; /* when it last grew */
    uint16_t evidence;
    uint8_t alarming;
    uint8_t silent; /* rounds of the sweep in which the ID has been overdue */
} cw_suspicion;

typedef enum { CW_INQUIRY_NONE = 0, CW_INQUIRY_OPEN = 1, CW_INQUIRY_CALLED = 2 } cw_inquiry_phase;

/* An ID's guards take turns. One that finds something keeps the turn, and these counts, until it is over. */
typedef struct {
    uint16_t level; /* accumulated disagreement */
    uint16_t still; /* frames for which the signal has not moved */
    uint16_t mark;  /* what its witnesses said when it stopped */
} cw_inquiry;

/* What every frame touches comes first, and bytes that are cleared together lie together. */
typedef struct {
    uint64_t payload;  /* of the frame that holds the current slot */
    uint64_t earlier;  /* of the holder before */
    uint32_t last_us;  /* of the last frame, whatever became of it */
    uint32_t slot_us;  /* the time slot that was claimed last */
    uint32_t miss_us;  /* how far from that slot its holder arrived */
    uint8_t owed;      /* slots that went empty, and whose frames may still come late */
    uint8_t haste;     /* frames in a row that came much too soon */
    uint8_t oddness;   /* the holder's cw_oddness */
    uint8_t closed;    /* the ID's last frame was flagged, so it cannot be convicted again */
    uint8_t latched;   /* 1 + the index of a signal that jumped and has not come back, or 0 */
    uint8_t inquiring; /* a cw_inquiry_phase */
    uint8_t claim;     /* a cw_claim */
    int8_t trim;       /* adaptation: the period is longer by this many 1024ths */

    int32_t anchor;      /* the latched signal's value before its jump */
    uint32_t latched_us; /* when it jumped */
    uint32_t stirred_us; /* when one of the ID's rare bits last changed */
    cw_suspicion suspicion;
    cw_inquiry inquiry;
    uint16_t anchored;   /* a bit for each relation that has been seen to hold in the present state */
    uint16_t plain_form; /* 1 + the length that a plain frame must have, or 0 if none can be plain now */
    uint16_t rogue;      /* a digest of the last payload that was surely extra */
    uint16_t window;     /* the half window that counts[0] belongs to */
    uint8_t counts[2];   /* frames in that half window and in the one before */
    uint8_t spent;       /* spare frames used lately, in quarters */
    uint8_t holes;       /* not 0 for a while after a slot went empty */
    uint8_t jump;        /* the cw_jump that set the latch */
    uint8_t turn;        /* the index of a guard */
} cw_track;

typedef struct {
    uint8_t values[CW_FEATURE_COUNT];
} cw_feature_vector;

typedef struct {
    uint32_t last_us;                 /* of the last frame */
    uint32_t woke_us;                 /* of the first frame after start-up or a silent bus */
    uint32_t resumed_us;              /* of the first frame after the last pause */
    uint32_t swept_us;                /* when the sweep last looked at a track */
    uint32_t stirs_us[CW_STIR_COUNT]; /* when rare bits last changed in different IDs, the oldest first */
    uint32_t leapt_us;                /* when any signal last jumped */
    uint32_t raised_us;               /* when the last alarm was raised */
    uint8_t mode;                     /* a cw_mode */
    uint8_t started;                  /* there has been a frame */
    uint8_t settled;                  /* the grace after `woke_us` is over */
    uint8_t cursor;                   /* the track that the sweep looks at next */
    uint8_t overdue;                  /* silent IDs in this round of the sweep */
    uint8_t were_overdue;
    uint8_t described; /* `features` are those of the last frame */
    cw_feature_vector features;
    cw_suspicion strangers[CW_STRANGER_COUNT];
} cw_bus;

#endif
