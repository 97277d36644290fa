/* Alarms, kept in a ring in the SPI flash. docs/protocol.md gives the format.
 *
 * An event's number fixes its slot, and nothing is ever rewritten: there is no index to keep in step, so a
 * power cut can only tear the record being written or the oldest sector, which was being erased. */
#ifndef APP_EVENT_LOG_H
#define APP_EVENT_LOG_H

#include <stdbool.h>

#include "app/monitor.h"

#define EVENT_FORMAT 1U
#define EVENT_SLOTS 2048U /* 128 KB, which the smallest W25Q holds */

typedef struct {
    uint8_t format;
    uint8_t bus;      /* a bus_role, which tells a test on the bench from the real thing */
    uint16_t skipped; /* alarms since the event before that were not stored; it saturates */
    uint32_t number;
    uint32_t clock_s;
    uint32_t model_hash;
    alarm alarm;
    uint32_t crc; /* of all the above */
} event;

typedef struct {
    bool present; /* false without a flash chip; the kit then runs without a log */
    uint32_t next_number;
    uint32_t skipped; /* alarms since boot that came too fast to store */
} event_log_state;

extern event_log_state event_log;

/* Find where the log ends. This waits for the flash, so call it before joining the bus. */
void event_log_start(void);

/* Start to write one alarm, or to erase one sector. */
void event_log_tick(void);

/* Read slots as they are, intact or not. Returns false if the flash is busy or absent. */
bool event_log_read(uint32_t first_number, event *events, uint32_t count);

#endif
