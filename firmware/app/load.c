#include "app/load.h"

load_meter load;

void load_restart(void) {
    load_tick();
    load.elapsed_cycles = 0;
    load.busy_cycles = 0;
}

void load_tick(void) {
    const uint32_t now = clock_cycles();
    const uint32_t now_us = clock_us();
    load.busy_cycles += load.recent_cycles + (now - load.woke_at);
    load.elapsed_cycles += (uint64_t)(now_us - load.last_tick_us) * CYCLES_PER_US;
    load.recent_cycles = 0;
    load.woke_at = now;
    load.last_tick_us = now_us;
}
