/* The independent watchdog, and the cause of the last reset. */
#ifndef BOARD_WATCHDOG_H
#define BOARD_WATCHDOG_H

/* The serial protocol carries these numbers. */
typedef enum { RESET_POWER = 0, RESET_PIN = 1, RESET_SOFTWARE = 2, RESET_WATCHDOG = 3 } reset_cause;

/* From now on the chip resets unless fed. It waits 1.6 s, or 1.1 s with the fastest oscillator. */
void watchdog_start(void);

void watchdog_feed(void);

reset_cause watchdog_reset_cause(void);

#endif
