/* The bodies of the serial protocol's messages. All are little-endian; docs/protocol.md describes them. */
#ifndef APP_MESSAGES_H
#define APP_MESSAGES_H

#include "app/event_log.h"
#include "app/link.h"
#include "app/monitor.h"
#include "board/can.h"

#define MARK_BYTES_PER_MESSAGE 64U
#define FRAMES_PER_MESSAGE 8U
#define EVENTS_PER_MESSAGE 4U

typedef enum {
    MESSAGE_STATUS = 0x01,
    MESSAGE_MARKS = 0x02,
    MESSAGE_ALARM = 0x03, /* an `alarm` */
    MESSAGE_VERDICTS = 0x04,
    MESSAGE_EVENTS = 0x05,
    COMMAND_STATUS = 0x81,      /* no body */
    COMMAND_START = 0x82,       /* `settings` */
    COMMAND_SET_CLOCK = 0x83,   /* uint32_t Unix seconds */
    COMMAND_JUDGE = 0x84,       /* a frames_body */
    COMMAND_READ_EVENTS = 0x85, /* the uint32_t number of the first */
} message_kind;

/* What the protocol itself could not carry, in this run. */
typedef struct {
    uint32_t marks_dropped;
    uint32_t commands_rejected;
} protocol_counts;

typedef struct {
    uint32_t serial[3];
    uint32_t model_hash;
    uint32_t ticks; /* since boot */
    uint32_t clock_s;
    uint8_t reset_cause;
    uint8_t bus_healthy;
    uint8_t has_log;
    uint8_t tick_ms;
    uint32_t log_slots;
    settings settings;
    monitor_counts monitor;
    can_counts can;
    protocol_counts protocol;
    uint32_t next_event;
    uint32_t events_skipped; /* since boot */
    uint64_t elapsed_cycles;
    uint64_t idle_cycles;
} status_body;

typedef struct {
    uint32_t first_index; /* a multiple of four, so a message may repeat the last one's final frames */
    uint32_t frames;
    uint8_t marks[MARK_BYTES_PER_MESSAGE];
} marks_body;

typedef struct {
    uint32_t first_index;
    cw_frame frames[FRAMES_PER_MESSAGE];
} frames_body;

typedef struct {
    cw_verdict verdict;
    uint8_t features[CW_FEATURE_COUNT];
} judgement;

typedef struct {
    uint32_t first_index;
    judgement judgements[FRAMES_PER_MESSAGE];
} verdicts_body;

typedef struct {
    uint32_t first_number;
    event events[EVENTS_PER_MESSAGE];
} events_body;

/* A change to one of these sizes needs a new LINK_VERSION. */
STATIC_ASSERT(sizeof(status_body) == 120 && sizeof(alarm) == 32 && sizeof(judgement) == 28, the_layouts_hold);
STATIC_ASSERT(sizeof(frames_body) == LINK_MAX_COMMAND_BYTES, the_longest_command_fits);
STATIC_ASSERT(sizeof(verdicts_body) <= LINK_MAX_BODY_BYTES && sizeof(events_body) <= LINK_MAX_BODY_BYTES,
              the_longest_replies_fit);

#endif
