/* The bxCAN controller, as a receiver: nothing here can send a frame. Its interrupts stamp each frame and
 * put it in a ring, and the main loop takes it from there. */
#ifndef BOARD_CAN_H
#define BOARD_CAN_H

#include <stdbool.h>
#include <stdint.h>

#include "board/cpu.h"
#include "canwarden/detector.h"

/* 1.5 ms of the shortest frames at 1 Mbit/s, which is several times the longest tick's work. */
#define CAN_RING_FRAMES 32U

typedef struct {
    uint32_t fifo_overruns; /* times that the controller had no room; each lost one frame or more */
    uint32_t ring_drops;    /* frames that the ring had no room for */
    uint32_t both_fifos;    /* times that both FIFOs held frames, whose order is then unknown */
    uint32_t bus_errors;
} can_counts;

typedef struct {
    volatile uint32_t put;
    volatile uint32_t taken;
    cw_frame frames[CAN_RING_FRAMES];
} can_frame_ring;

extern volatile can_counts can_counters;
extern can_frame_ring can_ring;

/* Set up the pins, filters and interrupts, and stay off the bus. */
void can_start(void);

bool can_supports(uint32_t bitrate);

/* Leave the bus, once the frame in progress has ended. Empties the ring and zeroes the counters. */
void can_leave(void);

/* Join the bus, when it is next idle. Without `acknowledge`, the controller never drives it. */
void can_join(uint32_t bitrate, bool acknowledge);

/* Finish a can_join that a jammed bus has held up. */
void can_tick(void);

/* False while the controller still waits for an idle bus, or has seen too many errors of late. */
bool can_is_healthy(void);

/* Put a frame from elsewhere in the ring. Only while off the bus, with the ring empty. */
void can_inject(const cw_frame *frame);

void can_rx0_handler(void);
void can_rx1_handler(void);
void can_error_handler(void);

static inline bool can_frame_waits(void) {
    return can_ring.put != can_ring.taken;
}

/* The frame that has waited longest. It stays in place until can_release_frame. */
static inline const cw_frame *can_oldest_frame(void) {
    return &can_ring.frames[can_ring.taken % CAN_RING_FRAMES];
}

static inline void can_release_frame(void) {
    cpu_barrier();
    can_ring.taken++;
}

#endif
