/* canwarden's detector: give it every frame of one classic CAN bus, in order, and it judges each.
 *
 * The core is portable C99 with no hardware, heap, floating point or global state. The caller supplies
 * the time and the memory. `canwarden build` writes the two files that hold one vehicle's model:
 * cw_model.c, to compile beside cw_detector.c, and cw_model.h, which completes `cw_detector` and defines
 * CW_MODEL_HASH.
 *
 *     #include "cw_model.h"
 *
 *     static cw_detector detector;
 *     cw_init(&detector, CW_MODE_LEARNED);
 *     ...
 *     cw_verdict verdict;
 *     cw_step(&detector, &frame, &verdict);
 *     if (verdict.alarm == CW_ALARM_RAISED) { show(verdict.alarm_id, verdict.alarm_reason); }
 */
#ifndef CANWARDEN_DETECTOR_H
#define CANWARDEN_DETECTOR_H

#include <stdint.h>

#define CW_ID_EXTENDED 0x80000000U /* set in a 29-bit ID */
#define CW_FLAG_SCORE 128          /* a frame is flagged from this score up */
#define CW_FEATURE_COUNT 16

/* One received frame. */
typedef struct {
    uint32_t time_us; /* from any free-running clock; it may wrap around */
    uint32_t id;      /* 11 bits, or 29 bits with CW_ID_EXTENDED */
    uint32_t data[2]; /* byte 0 is the low byte of data[0]; zero past `length` and in a remote frame */
    uint8_t length;   /* 0 to 8 */
    uint8_t remote;   /* 1 for a remote request, else 0 */
} cw_frame;

/* Why a frame was flagged or an alarm raised. The kit's event log stores these numbers: only append. */
typedef enum {
    CW_REASON_NONE = 0,
    CW_REASON_UNKNOWN_ID = 1, /* the ID was not in training */
    CW_REASON_LENGTH = 2,     /* the ID never had this length, or was never a remote request */
    CW_REASON_EARLY = 3,      /* an extra frame, outside the ID's rhythm */
    CW_REASON_FLOOD = 4,      /* far more frames than the ID ever sent */
    CW_REASON_COUNTER = 5,    /* the rolling counter is out of sequence */
    CW_REASON_CHECKSUM = 6,   /* the checksum is wrong */
    CW_REASON_SILENT = 7,     /* a periodic ID has stopped; it only ever comes as an alarm */
    CW_REASON_PATTERN = 8,    /* the learned scorer objects, and no single check does */
    CW_REASON_JUMP = 9,       /* a signal moved further than it can */
    CW_REASON_RELATION = 10,  /* a signal has parted from the signals that predict it */
    CW_REASON_LINK = 11,      /* a flag disagrees with the other IDs that follow the same state */
    CW_REASON_FROZEN = 12     /* a signal that never rests has stopped moving */
} cw_reason;

/* A flag marks one frame; an alarm is what a person sees. Each ID has at most one alarm at a time. */
typedef enum {
    CW_ALARM_NONE = 0,
    CW_ALARM_RAISED = 1,   /* a new alarm starts */
    CW_ALARM_CONTINUES = 2 /* this frame extends an alarm that was raised before */
} cw_alarm_phase;

/* The judgement of one frame. Every member is written by each step; those that do not apply are zero. */
typedef struct {
    uint8_t score;            /* 0 to 255: how much the frame looks like an attack */
    uint8_t flag;             /* 1 if score >= CW_FLAG_SCORE, else 0 */
    uint8_t reason;           /* the cw_reason for the flag */
    uint8_t convict_previous; /* a cw_reason: the previous frame of this ID turns out to be an attack */
    uint8_t alarm;            /* a cw_alarm_phase */
    uint8_t alarm_reason;     /* a cw_reason */
    uint16_t alarm_check;     /* which of that ID's checks of this kind objects, in the model file's order */
    uint32_t alarm_id;        /* the frame's own ID, except for CW_REASON_SILENT */
} cw_verdict;

typedef enum {
    CW_MODE_LEARNED = 0, /* all of the model */
    CW_MODE_TIMING = 1   /* the plain baseline: an unknown ID, or a gap far shorter than the period */
} cw_mode;

/* All the state. cw_model.h gives its size. */
typedef struct cw_detector cw_detector;

/* Forget all traffic. Costs time in proportion to the size of the state. */
void cw_init(cw_detector *detector, cw_mode mode);

/* Judge the next frame. Costs constant time: there is no loop or recursion on its path. */
void cw_step(cw_detector *detector, const cw_frame *frame, cw_verdict *verdict);

/* The CW_FEATURE_COUNT features that the scorer was given for the last frame. Those that it does not
 * read are zero, and so are all if the rules settled the frame without it. */
const uint8_t *cw_features(const cw_detector *detector);

#endif
