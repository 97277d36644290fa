#include "app/monitor.h"

#include "app/load.h"
#include "board/can.h"
#include "board/gpio.h"

#define ALARM_HOLD_TICKS TICKS_IN_MS(2000U) /* long enough for a person or a slow ECU to see */
#define DIGEST_FACTOR 33U                   /* one instruction, and odd, so that no ID fades out */
#define MARK_BITS 2U

monitor_state monitor;

void monitor_start(void) {
    gpio_configure(PIN_ALARM, GPIO_OUTPUT, false);
    can_start();
    monitor_restart(&boot_settings);
}

void monitor_restart(const settings *wanted) {
    can_leave();
    monitor.settings = *wanted;
    monitor.counts = (monitor_counts){0};
    monitor.alarms_sent = monitor.alarms_queued;
    *monitor_marks(0) = 0;
    cw_init(&detector, (cw_mode)wanted->mode);
    load_restart();
    if (wanted->bus != BUS_OFF) {
        can_join(wanted->bitrate, wanted->bus == BUS_ACKNOWLEDGE);
    }
}

static inline void queue_alarm(const cw_frame *frame, uint32_t index) {
    monitor.counts.alarms++;
    if (monitor.alarms_queued - monitor.alarms_sent == MONITOR_ALARMS) {
        monitor.counts.alarms_dropped++;
        return;
    }
    alarm *raised = &monitor.alarms[monitor.alarms_queued++ % MONITOR_ALARMS];
    raised->frame_index = index;
    raised->id = monitor.verdict.alarm_id;
    raised->check = monitor.verdict.alarm_check;
    raised->reason = monitor.verdict.alarm_reason;
    raised->score = monitor.verdict.score;
    raised->frame = *frame;
}

/* Few frames need this, so it stays out of the others' way. */
__attribute__((noinline)) static void book_verdict(const cw_frame *frame, uint32_t index) {
    const cw_verdict *verdict = &monitor.verdict;
    if (verdict->alarm != CW_ALARM_NONE) {
        gpio_write(PIN_ALARM, true);
        monitor.alarm_ticks_left = ALARM_HOLD_TICKS;
        if (verdict->alarm == CW_ALARM_RAISED) {
            queue_alarm(frame, index);
        }
    }
    const uint32_t mark = verdict->flag | (verdict->convict_previous != 0 ? 2U : 0U);
    *monitor_marks(index) |= (uint8_t)(mark << index % MONITOR_MARKS_PER_BYTE * MARK_BITS);
    monitor.counts.flagged += verdict->flag;
}

void judge_next_frame(void) {
    const cw_frame *frame = can_oldest_frame();
    const uint32_t start = clock_cycles();
    cw_step(&detector, frame, &monitor.verdict);
    const uint32_t cycles = clock_cycles() - start;

    monitor_counts *counts = &monitor.counts;
    counts->core_cycles += cycles;
    if (cycles > counts->max_core_cycles) {
        counts->max_core_cycles = cycles;
    }
    counts->id_digest = counts->id_digest * DIGEST_FACTOR + frame->id;
    const uint32_t index = counts->frames++;
    *monitor_marks(index + MONITOR_MARKS_PER_BYTE) = 0; /* clear the way, one byte ahead */
    if (UNLIKELY((monitor.verdict.flag | monitor.verdict.convict_previous | monitor.verdict.alarm) != 0)) {
        book_verdict(frame, index);
    }
    can_release_frame();
}

void monitor_tick(void) {
    if (monitor.alarm_ticks_left != 0 && --monitor.alarm_ticks_left == 0) {
        gpio_write(PIN_ALARM, false);
    }
}
