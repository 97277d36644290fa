/* How much of its time the processor sleeps. Only waking cycles are counted, which holds whether or not the
 * cycle counter runs in sleep. */
#ifndef APP_LOAD_H
#define APP_LOAD_H

#include "board/clock.h"
#include "board/cpu.h"

typedef struct {
    uint32_t woke_at;       /* by the cycle counter */
    uint32_t recent_cycles; /* awake since the last tick, up to woke_at */
    uint32_t last_tick_us;
    uint64_t elapsed_cycles; /* since load_restart, up to the last tick */
    uint64_t busy_cycles;
} load_meter;

extern load_meter load;

void load_restart(void);
void load_tick(void);

/* Sleep until the next interrupt. Interrupts must be masked, so that their time counts as awake. */
static inline void load_sleep(void) {
    load.recent_cycles += clock_cycles() - load.woke_at;
    cpu_sleep();
    load.woke_at = clock_cycles();
}

#endif
