/* The path of every frame: through the detector, and into the records that the slow work reads. */
#ifndef APP_MONITOR_H
#define APP_MONITOR_H

#include <stdint.h>

#include "canwarden/detector.h"

#define MONITOR_MARKED_FRAMES 1024U /* 48 ms of the shortest frames at 1 Mbit/s */
#define MONITOR_MARKS_PER_BYTE 4U
#define MONITOR_ALARMS 32U /* enough for all the IDs of a large ECU to fall silent at once */

typedef enum {
    BUS_LISTEN = 0,      /* the kit never drives the bus */
    BUS_ACKNOWLEDGE = 1, /* it acknowledges frames, as a lone adapter on a bench needs */
    BUS_OFF = 2          /* frames come over the UART */
} bus_role;

/* How a run is set up. This layout and the next are part of the serial protocol. */
typedef struct {
    uint32_t bitrate;
    uint8_t mode; /* a cw_mode */
    uint8_t bus;  /* a bus_role */
    uint8_t run;  /* the PC's name for the run; 0 for one that the kit began itself */
    uint8_t unused;
} settings;

typedef struct {
    uint32_t frame_index;
    uint32_t id;
    uint16_t check;
    uint8_t reason;
    uint8_t score;
    cw_frame frame; /* the one that raised it */
} alarm;

/* These start from zero with each run. */
typedef struct {
    uint32_t frames;
    uint32_t flagged;
    uint32_t alarms;
    uint32_t alarms_dropped;  /* raised while the queue was full */
    uint32_t id_digest;       /* of all IDs in order, to tell whether the kit saw what was sent */
    uint32_t max_core_cycles; /* of one cw_step, with any interrupt that fell within it */
    uint64_t core_cycles;
} monitor_counts;

typedef struct {
    monitor_counts counts;
    cw_verdict verdict; /* of the last frame */
    settings settings;
    uint32_t alarm_ticks_left; /* the alarm is on while this is not zero */
    /* Alarms are numbered from boot. One stays in the queue until the UART has taken it; the log and the
     * display read along, and hold nothing up. */
    uint32_t alarms_queued;
    uint32_t alarms_sent;
    /* Two bits a frame, by its index: its flag, and whether it convicts its ID's previous frame. */
    uint8_t marks[MONITOR_MARKED_FRAMES / MONITOR_MARKS_PER_BYTE];
    alarm alarms[MONITOR_ALARMS];
} monitor_state;

/* `canwarden build` defines these three in built_in.c. The rest of the kit is the same for every model. */
extern const settings boot_settings;
extern const uint32_t model_hash;
extern cw_detector detector;

extern monitor_state monitor;

void monitor_start(void);

/* Begin a new run: forget all traffic, and zero the counters. */
void monitor_restart(const settings *wanted);

/* Judge the oldest frame of the ring, which must hold one. There is no loop on this path. */
void judge_next_frame(void);

void monitor_tick(void);

/* The byte that holds a frame's mark. */
static inline uint8_t *monitor_marks(uint32_t index) {
    return &monitor.marks[index % MONITOR_MARKED_FRAMES / MONITOR_MARKS_PER_BYTE];
}

static inline const alarm *monitor_alarm(uint32_t number) {
    return &monitor.alarms[number % MONITOR_ALARMS];
}

#endif
