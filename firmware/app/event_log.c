#include "app/event_log.h"

#include <stddef.h>

#include "app/crc32.h"
#include "board/clock.h"
#include "board/cpu.h"
#include "board/rtc.h"
#include "board/spi_flash.h"

#define SLOT_BYTES 64U
#define SLOTS_PER_SECTOR (SPI_FLASH_SECTOR_BYTES / SLOT_BYTES)

/* A flood must not wipe out the history at once, or wear the chip out: after a burst of 64 events, one a
 * second is stored. At that rate a sector's 100,000 erases last six years. */
#define TICKS_PER_EVENT TICKS_IN_MS(1000U)
#define MAX_DEBT_TICKS (64U * TICKS_PER_EVENT)

STATIC_ASSERT(sizeof(event) == 52 && SPI_FLASH_PAGE_BYTES % SLOT_BYTES == 0, an_event_fits_a_slot_and_a_page);

event_log_state event_log;

static struct {
    bool must_erase; /* the sector that next_number begins */
    uint32_t alarms_seen;
    uint32_t dropped_seen;
    uint32_t skipped_at_last_event;
    uint32_t debt_ticks;
} writer;

static uint32_t address_of(uint32_t number) {
    return number % EVENT_SLOTS * SLOT_BYTES;
}

static bool is_blank(const event *stored) {
    for (uint32_t index = 0; index < sizeof *stored; index++) {
        if (((const uint8_t *)stored)[index] != SPI_FLASH_ERASED) {
            return false;
        }
    }
    return true;
}

/* The number after that of the sector's first intact event, or zero if it has none. */
static uint32_t number_after_first_event(uint32_t first_slot) {
    for (uint32_t slot = first_slot; slot < first_slot + SLOTS_PER_SECTOR; slot++) {
        event stored;
        spi_flash_read(address_of(slot), &stored, sizeof stored);
        if (is_blank(&stored)) {
            break;
        }
        if (stored.number % EVENT_SLOTS == slot && crc32(&stored, sizeof stored) == CRC32_RESIDUE) {
            return stored.number + 1U;
        }
    }
    return 0;
}

static void move_to(uint32_t number) {
    event_log.next_number = number;
    writer.must_erase = number % SLOTS_PER_SECTOR == 0; /* even if it looks blank: an erase may have torn */
}

void event_log_start(void) {
    event_log.present = spi_flash_start();
    if (!event_log.present) {
        return;
    }
    uint32_t next = 0;
    for (uint32_t slot = 0; slot < EVENT_SLOTS; slot += SLOTS_PER_SECTOR) {
        const uint32_t candidate = number_after_first_event(slot);
        next = candidate > next ? candidate : next;
    }
    for (; next % SLOTS_PER_SECTOR != 0; next++) { /* a torn record keeps its slot and its number */
        event stored;
        spi_flash_read(address_of(next), &stored, sizeof stored);
        if (is_blank(&stored)) {
            break;
        }
    }
    move_to(next);
}

static bool store(const alarm *raised) {
    const uint32_t skipped = event_log.skipped - writer.skipped_at_last_event;
    event record = {
        .format = EVENT_FORMAT,
        .bus = monitor.settings.bus,
        .skipped = (uint16_t)(skipped < UINT16_MAX ? skipped : UINT16_MAX),
        .number = event_log.next_number,
        .clock_s = rtc_seconds(),
        .model_hash = model_hash,
        .alarm = *raised,
    };
    record.crc = crc32(&record, offsetof(event, crc));
    if (!spi_flash_program(address_of(record.number), &record, sizeof record)) {
        return false;
    }
    writer.skipped_at_last_event = event_log.skipped;
    writer.debt_ticks += TICKS_PER_EVENT;
    move_to(record.number + 1U);
    return true;
}

/* Count the alarms that never reached the queue, have left it, or pass the allowed rate. */
static void skip_excess_alarms(void) {
    const uint32_t dropped = monitor.counts.alarms_dropped; /* falls to zero with each run */
    event_log.skipped += dropped - (dropped < writer.dropped_seen ? 0U : writer.dropped_seen);
    writer.dropped_seen = dropped;

    const uint32_t kept = writer.debt_ticks < MAX_DEBT_TICKS ? MONITOR_ALARMS : 0U;
    const uint32_t waiting = monitor.alarms_queued - writer.alarms_seen;
    if (waiting > kept) {
        event_log.skipped += waiting - kept;
        writer.alarms_seen += waiting - kept;
    }
}

void event_log_tick(void) {
    if (!event_log.present) {
        return;
    }
    if (writer.debt_ticks != 0) {
        writer.debt_ticks--;
    }
    skip_excess_alarms();
    if ((!writer.must_erase && writer.alarms_seen == monitor.alarms_queued) || spi_flash_is_busy()) {
        return;
    }
    if (writer.must_erase) {
        writer.must_erase = !spi_flash_erase_sector(address_of(event_log.next_number));
    } else if (store(monitor_alarm(writer.alarms_seen))) {
        writer.alarms_seen++;
    }
}

bool event_log_read(uint32_t first_number, event *events, uint32_t count) {
    if (!event_log.present || spi_flash_is_busy()) {
        return false;
    }
    for (uint32_t index = 0; index < count; index++) {
        spi_flash_read(address_of(first_number + index), &events[index], sizeof(event));
    }
    return true;
}
