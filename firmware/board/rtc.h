/* The real-time clock, in Unix seconds. With a battery on VBAT it runs through power cuts.
 * Its crystal can take seconds to start, so nothing waits for it. */
#ifndef BOARD_RTC_H
#define BOARD_RTC_H

#include <stdint.h>

void rtc_start(void);

/* Finish starting, and carry out rtc_set. */
void rtc_tick(void);

/* Zero until the clock runs. It then counts from zero, unless it has been set. */
uint32_t rtc_seconds(void);

void rtc_set(uint32_t seconds);

#endif
