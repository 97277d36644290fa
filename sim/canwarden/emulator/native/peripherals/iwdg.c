/* The independent watchdog (19). */
#include "machine.h"

enum { KR = 0x0, PR = 0x4, RLR = 0x8 };
enum { KEY_UNLOCK = 0x5555, KEY_FEED = 0xAAAA, KEY_START = 0xCCCC };

#define FASTEST_LSI_HZ 60000U /* it may be anything from 30 kHz up, and the firmware must suit every chip */
#define FULL_COUNT 0xFFFU
#define LARGEST_PRESCALER 6U

static void bite(machine *m) {
    request_reset(m, RESET_BY_WATCHDOG);
}

static void count_down_from(machine *m, uint32_t count) {
    uint32_t prescaler = m->iwdg.prescaler < LARGEST_PRESCALER ? m->iwdg.prescaler : LARGEST_PRESCALER;
    schedule(m, EVENT_WATCHDOG, now(m) + (count + 1) * (4U << prescaler) * (TICKS_PER_S / FASTEST_LSI_HZ),
             bite);
}

static uint32_t read_iwdg(machine *m, uint32_t offset) {
    return offset == PR ? m->iwdg.prescaler : offset == RLR ? m->iwdg.reload : 0;
}

static void write_key(machine *m, uint32_t key) {
    iwdg_state *iwdg = &m->iwdg;
    iwdg->unlocked = key == KEY_UNLOCK;
    if (key == KEY_START && !iwdg->running) {
        iwdg->running = true;
        count_down_from(m, FULL_COUNT);
    } else if (key == KEY_FEED && iwdg->running) {
        count_down_from(m, iwdg->reload);
    }
}

static void write_iwdg(machine *m, uint32_t offset, uint32_t value) {
    if (offset == KR) {
        write_key(m, value & UINT16_MAX);
    } else if (!m->iwdg.unlocked) {
        complain(m, "IWDG: PR or RLR was written without the key 0x5555");
    } else if (offset == PR) {
        m->iwdg.prescaler = FIELD(value, 0, 3);
    } else if (offset == RLR) {
        m->iwdg.reload = value & FULL_COUNT;
    }
}

static void reset_iwdg(machine *m) {
    m->iwdg = (iwdg_state){.reload = FULL_COUNT};
    cancel(m, EVENT_WATCHDOG);
}

const peripheral iwdg_model = {"IWDG", 0x40003000U, 0x400, BUS_APB1, 0, read_iwdg, write_iwdg, reset_iwdg};
