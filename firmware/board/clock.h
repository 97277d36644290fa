/* The 72 MHz clock, a count of microseconds, the tick that paces all slow work, and the cycle counter. */
#ifndef BOARD_CLOCK_H
#define BOARD_CLOCK_H

#include <stdbool.h>

#include "board/registers.h"

#define CLOCK_HZ 72000000U /* also that of APB2 */
#define CLOCK_APB1_HZ (CLOCK_HZ / 2U)
#define CYCLES_PER_US (CLOCK_HZ / 1000000U)
#define TICK_MS 4U
#define TICKS_IN_MS(ms) ((ms) / TICK_MS)

typedef struct {
    uint32_t ticks;
    uint32_t us; /* at the last tick */
} clock_counts;

extern volatile clock_counts clock_now;

/* Returns false if the crystal does not start. The internal oscillator is too loose for CAN. */
bool clock_start(void);

/* Wait until the masked bits of a register have the value. Returns false after `timeout_us` at 72 MHz,
 * which is nine times as long before clock_start. */
bool clock_await(const volatile uint32_t *word, uint32_t mask, uint32_t value, uint32_t timeout_us);

/* Spin for at least this long. */
void clock_delay_us(uint32_t duration_us);

void clock_tick_handler(void);

/* Wraps after 71 minutes. The timer has 16 bits, and each tick carries them into the other 16. */
static inline uint32_t clock_us(void) {
    const uint32_t last_tick_us = clock_now.us;
    return last_tick_us + (uint16_t)(TIM1_CNT - last_tick_us);
}

/* Wraps after 59 s, and may stand still while the processor sleeps. */
static inline uint32_t clock_cycles(void) {
    return DWT_CYCCNT;
}

#endif
