#include "app/panel.h"

#include "app/load.h"
#include "app/monitor.h"
#include "board/can.h"
#include "board/gpio.h"
#include "board/lcd.h"
#include "board/watchdog.h"

#define SAMPLE_MS 500U /* of the figures on the first line */
#define BEEP_TICKS TICKS_IN_MS(100U)
#define BEEP_SPACING_TICKS TICKS_IN_MS(1000U) /* so that a flood beeps, and does not howl */

enum { RED = 1, GREEN = 2, BLUE = 4 };
typedef enum { STATE_IDLE, STATE_OK, STATE_ERROR, STATE_LOSS, STATE_ALARM } state;

static const struct {
    char name[6];
    uint8_t colour;
} states[] = {
    [STATE_IDLE] = {"IDLE", BLUE},          [STATE_OK] = {"OK", GREEN},
    [STATE_ERROR] = {"ERROR", RED | GREEN}, [STATE_LOSS] = {"LOSS", RED | GREEN},
    [STATE_ALARM] = {"ALARM", RED},
};

static const char reasons[][9] = {
    [CW_REASON_NONE] = "alarm",        [CW_REASON_UNKNOWN_ID] = "unknown", [CW_REASON_LENGTH] = "length",
    [CW_REASON_EARLY] = "early",       [CW_REASON_FLOOD] = "flood",        [CW_REASON_COUNTER] = "counter",
    [CW_REASON_CHECKSUM] = "checksum", [CW_REASON_SILENT] = "silent",      [CW_REASON_PATTERN] = "pattern",
    [CW_REASON_JUMP] = "jump",         [CW_REASON_RELATION] = "relation",  [CW_REASON_LINK] = "link",
    [CW_REASON_FROZEN] = "frozen",
};

static const char roles[][7] = {[BUS_LISTEN] = "listen", [BUS_ACKNOWLEDGE] = "ACK", [BUS_OFF] = "UART"};

/* The counters that the first line shows the growth of. */
typedef struct {
    uint32_t frames, losses, errors, busy_cycles, elapsed_cycles;
} sample;

static struct {
    sample last;
    uint32_t ticks_to_sample;
    uint32_t frames_per_s;
    uint32_t load_percent;
    state bus_state;
    state shown_state;
    uint8_t run;
    uint32_t alarms_shown;
    uint32_t alarms_before_run;
    uint32_t quiet_ticks_left;
} panel;

static void light(uint32_t colour) {
    gpio_write(PIN_LED_RED, (colour & RED) != 0);
    gpio_write(PIN_LED_GREEN, (colour & GREEN) != 0);
    gpio_write(PIN_LED_BLUE, (colour & BLUE) != 0);
}

void panel_start(void) {
    gpio_configure(PIN_LED_RED, GPIO_OUTPUT, false);
    gpio_configure(PIN_LED_GREEN, GPIO_OUTPUT, false);
    gpio_configure(PIN_LED_BLUE, GPIO_OUTPUT, false);
    gpio_configure(PIN_BUZZER, GPIO_OUTPUT, false);
    lcd_start();
}

void panel_show_dead_clock(void) {
    light(RED | BLUE);
}

static void put_text(char *line, uint32_t column, const char *text) {
    while (column < LCD_COLUMNS && *text != '\0') {
        line[column++] = *text++;
    }
}

/* Write a number so that it ends before `column`. */
static void put_number(char *line, uint32_t column, uint32_t number, uint32_t base, uint32_t min_digits) {
    const uint32_t padded_from = column - min_digits;
    do {
        line[--column] = "0123456789ABCDEF"[number % base];
        number /= base;
    } while (column != 0 && (number > 0 || column > padded_from));
}

static void describe_alarm(char *line, const alarm *latest) {
    const uint32_t digits = (latest->id & CW_ID_EXTENDED) != 0 ? 8U : 3U;
    put_number(line, digits, latest->id & ~CW_ID_EXTENDED, 16U, digits);
    put_text(line, digits + 1U, reasons[latest->reason < COUNT_OF(reasons) ? latest->reason : 0U]);
}

static void describe_settings(char *line) {
    put_number(line, 4U, monitor.settings.bitrate / 1000U, 10U, 1U);
    put_text(line, 4U, "k");
    put_text(line, 6U, roles[monitor.settings.bus]);
    put_text(line, 13U, monitor.settings.mode == CW_MODE_TIMING ? "tim" : "");
}

static void draw(void) {
    char text[LCD_CHARACTERS];
    __builtin_memset(text, ' ', sizeof text);
    put_text(text, 0, states[panel.shown_state].name);
    put_number(text, 10U, panel.frames_per_s, 10U, 1U);
    put_text(text, 10U, "/s   %");
    put_number(text, 15U, panel.load_percent, 10U, 1U);

    char *second_line = text + LCD_COLUMNS;
    if (panel.alarms_shown != panel.alarms_before_run) {
        describe_alarm(second_line, monitor_alarm(panel.alarms_shown - 1U));
    } else if (panel.run == 0 && watchdog_reset_cause() == RESET_WATCHDOG) {
        put_text(second_line, 0, "watchdog reset");
    } else {
        describe_settings(second_line);
    }
    lcd_show(text);
    light(states[panel.shown_state].colour);
}

static void take_sample(void) {
    const sample now = {monitor.counts.frames, can_counters.fifo_overruns + can_counters.ring_drops,
                        can_counters.bus_errors, (uint32_t)load.busy_cycles, (uint32_t)load.elapsed_cycles};
    const uint32_t hundredth = (now.elapsed_cycles - panel.last.elapsed_cycles) / 100U + 1U;
    panel.load_percent = (now.busy_cycles - panel.last.busy_cycles + hundredth / 2U) / hundredth;
    panel.frames_per_s = (now.frames - panel.last.frames) * (1000U / SAMPLE_MS);
    if (now.losses != panel.last.losses) {
        panel.bus_state = STATE_LOSS;
    } else if (now.errors != panel.last.errors) {
        panel.bus_state = STATE_ERROR;
    } else {
        panel.bus_state = panel.frames_per_s != 0 ? STATE_OK : STATE_IDLE;
    }
    panel.last = now;
}

static void beep(bool alarm_is_new) {
    if (panel.quiet_ticks_left != 0) {
        if (--panel.quiet_ticks_left == BEEP_SPACING_TICKS - BEEP_TICKS) {
            gpio_write(PIN_BUZZER, false);
        }
    } else if (alarm_is_new) {
        gpio_write(PIN_BUZZER, true);
        panel.quiet_ticks_left = BEEP_SPACING_TICKS;
    }
}

void panel_tick(void) {
    if (panel.run != monitor.settings.run) { /* the counters have started again */
        panel.run = monitor.settings.run;
        panel.last = (sample){0};
        panel.alarms_before_run = monitor.alarms_queued;
        panel.ticks_to_sample = 0;
    }
    beep(panel.alarms_shown != monitor.alarms_queued);
    panel.alarms_shown = monitor.alarms_queued;

    const bool sample_is_due = panel.ticks_to_sample-- == 0;
    if (sample_is_due) {
        panel.ticks_to_sample = TICKS_IN_MS(SAMPLE_MS) - 1U;
        take_sample();
    }
    const state current = monitor.alarm_ticks_left != 0 ? STATE_ALARM : panel.bus_state;
    if (sample_is_due || current != panel.shown_state) {
        panel.shown_state = current;
        draw();
    }
    lcd_tick();
}
