#include "app/protocol.h"

#include <stddef.h>

#include "app/load.h"
#include "app/messages.h"
#include "board/rtc.h"
#include "board/watchdog.h"

#define STATUS_TICKS TICKS_IN_MS(200U)
#define LEASE_TICKS TICKS_IN_MS(3000U) /* with no word from the PC for this long, the kit only listens */
#define MARKS_WORTH_SENDING 128U       /* fewer wait for the next status, to save on headers */
#define ALARMS_PER_TICK 4U             /* bounds the cost of a flood */

static struct {
    protocol_counts counts;
    uint32_t marks_sent;
    uint32_t last_status_tick;
    uint32_t last_command_tick;
    bool status_wanted;
    verdicts_body verdicts; /* kept, in case the PC misses them and asks again */
} protocol;

static bool send(message_kind kind, const void *body, uint32_t size) {
    return link_add((uint8_t)kind, monitor.settings.run, body, size);
}

static void restart(const settings *wanted) {
    monitor_restart(wanted);
    protocol.counts = (protocol_counts){0};
    protocol.marks_sent = 0;
}

static void send_marks(void) {
    const uint32_t judged = monitor.counts.frames;
    const uint32_t kept = MONITOR_MARKED_FRAMES - 2U * MONITOR_MARKS_PER_BYTE; /* two bytes are in use */
    if (judged - protocol.marks_sent > kept) {
        protocol.counts.marks_dropped += judged - protocol.marks_sent - kept;
        protocol.marks_sent = judged - kept;
    }
    marks_body body;
    body.first_index = protocol.marks_sent - protocol.marks_sent % MONITOR_MARKS_PER_BYTE;
    body.frames = judged - body.first_index;
    if (body.frames > MARK_BYTES_PER_MESSAGE * MONITOR_MARKS_PER_BYTE) {
        body.frames = MARK_BYTES_PER_MESSAGE * MONITOR_MARKS_PER_BYTE;
    }
    const uint32_t size = (body.frames + MONITOR_MARKS_PER_BYTE - 1U) / MONITOR_MARKS_PER_BYTE;
    for (uint32_t index = 0; index < size; index++) {
        body.marks[index] = *monitor_marks(body.first_index + index * MONITOR_MARKS_PER_BYTE);
    }
    if (send(MESSAGE_MARKS, &body, offsetof(marks_body, marks) + size)) {
        protocol.marks_sent = body.first_index + body.frames;
    }
}

static void send_status(void) {
    const volatile uint32_t *serial = &UNIQUE_ID;
    const status_body body = {
        .serial = {serial[0], serial[1], serial[2]},
        .model_hash = model_hash,
        .ticks = clock_now.ticks,
        .clock_s = rtc_seconds(),
        .reset_cause = (uint8_t)watchdog_reset_cause(),
        .bus_healthy = can_is_healthy(),
        .has_log = event_log.present,
        .tick_ms = TICK_MS,
        .settings = monitor.settings,
        .monitor = monitor.counts,
        .can = can_counters,
        .protocol = protocol.counts,
        .log_slots = EVENT_SLOTS,
        .next_event = event_log.next_number,
        .events_skipped = event_log.skipped,
        .elapsed_cycles = load.elapsed_cycles,
        .idle_cycles = load.elapsed_cycles > load.busy_cycles ? load.elapsed_cycles - load.busy_cycles : 0U,
    };
    if (send(MESSAGE_STATUS, &body, sizeof body)) {
        protocol.status_wanted = false;
        protocol.last_status_tick = body.ticks;
    }
}

static void send_alarms(void) {
    for (uint32_t sent = 0; sent < ALARMS_PER_TICK && monitor.alarms_sent != monitor.alarms_queued; sent++) {
        if (!send(MESSAGE_ALARM, monitor_alarm(monitor.alarms_sent), sizeof(alarm))) {
            return;
        }
        monitor.alarms_sent++;
    }
}

/* The PC may repeat a command whose answer it missed, so the same run does not start twice. */
static bool start(const settings *wanted) {
    if (!can_supports(wanted->bitrate) || wanted->mode > CW_MODE_TIMING || wanted->bus > BUS_OFF ||
        wanted->run == 0) {
        return false;
    }
    if (wanted->run != monitor.settings.run) {
        restart(wanted);
    }
    return true;
}

static bool judge(const frames_body *command, uint32_t size) {
    const uint32_t count = size / sizeof(cw_frame);
    if (size != offsetof(frames_body, frames) + count * sizeof(cw_frame) || monitor.settings.bus != BUS_OFF) {
        return false;
    }
    verdicts_body *body = &protocol.verdicts;
    if (command->first_index == monitor.counts.frames) {
        body->first_index = command->first_index;
        for (uint32_t index = 0; index < count; index++) {
            can_inject(&command->frames[index]);
            judge_next_frame();
            body->judgements[index].verdict = monitor.verdict;
            __builtin_memcpy(body->judgements[index].features, cw_features(&detector), CW_FEATURE_COUNT);
        }
    }
    return command->first_index == body->first_index && body->first_index + count == monitor.counts.frames &&
           send(MESSAGE_VERDICTS, body, offsetof(verdicts_body, judgements) + count * sizeof(judgement));
}

/* While the flash is busy there is no answer, and the PC asks again. */
static void send_events(uint32_t first_number) {
    events_body body;
    body.first_number = first_number;
    if (event_log_read(first_number, body.events, EVENTS_PER_MESSAGE)) {
        (void)send(MESSAGE_EVENTS, &body, sizeof body);
    }
}

static bool obey(const link_message *command) {
    const uint32_t *word = command->body;
    if (command->kind == COMMAND_JUDGE) {
        return judge(command->body, command->size);
    }
    if (command->kind == COMMAND_READ_EVENTS && command->size == sizeof *word) {
        send_events(*word);
        return true;
    }
    if (command->kind == COMMAND_SET_CLOCK && command->size == sizeof *word) {
        rtc_set(*word);
        return true;
    }
    protocol.status_wanted = true;
    if (command->kind == COMMAND_START && command->size == sizeof(settings)) {
        return start(command->body);
    }
    return command->kind == COMMAND_STATUS;
}

static void take_command(void) {
    link_message command;
    if (link_has_room(LINK_MAX_BODY_BYTES) && link_receive(&command, &protocol.counts.commands_rejected)) {
        protocol.last_command_tick = clock_now.ticks;
        if (!obey(&command)) {
            protocol.counts.commands_rejected++;
        }
    }
}

void protocol_tick(void) {
    const uint32_t now = clock_now.ticks;
    if (monitor.settings.bus != BUS_LISTEN && now - protocol.last_command_tick > LEASE_TICKS) {
        restart(&boot_settings);
    }
    if (!link_open()) {
        return;
    }
    if (monitor.counts.frames - protocol.marks_sent >= MARKS_WORTH_SENDING) {
        send_marks();
    }
    take_command();
    if (protocol.status_wanted || now - protocol.last_status_tick >= STATUS_TICKS) {
        if (monitor.counts.frames != protocol.marks_sent) {
            send_marks();
        }
        send_status();
    }
    send_alarms();
    link_close();
}
