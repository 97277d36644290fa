/* The kit: judge each frame as it comes, do the slow work a little at each tick, and otherwise sleep. */
#include "app/event_log.h"
#include "app/load.h"
#include "app/monitor.h"
#include "app/panel.h"
#include "app/protocol.h"
#include "board/can.h"
#include "board/clock.h"
#include "board/gpio.h"
#include "board/rtc.h"
#include "board/uart.h"
#include "board/watchdog.h"

static void start(void) {
    watchdog_start();
    gpio_start();
    panel_start();
    if (!clock_start()) {
        panel_show_dead_clock();
        for (;;) {
            cpu_sleep(); /* until the watchdog brings another try */
        }
    }
    rtc_start();
    uart_start();
    event_log_start();
    monitor_start();
}

/* None of these waits for a device, so frames wait for them only briefly. */
__attribute__((noinline)) static void tick(void) {
    watchdog_feed();
    load_tick();
    can_tick();
    monitor_tick();
    rtc_tick();
    protocol_tick();
    event_log_tick();
    panel_tick();
}

int main(void) {
    start();
    uint32_t last_tick = 0;
    for (;;) {
        cpu_mask_interrupts(); /* so that none slips in between the check and the sleep */
        if (!UNLIKELY(can_frame_waits() || clock_now.ticks != last_tick)) {
            load_sleep();
        }
        cpu_unmask_interrupts();

        if (can_frame_waits()) {
            judge_next_frame();
        }
        if (UNLIKELY(clock_now.ticks != last_tick)) {
            last_tick = clock_now.ticks;
            tick();
        }
    }
}
