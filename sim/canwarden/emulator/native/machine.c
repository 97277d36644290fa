/* Power, reset, the main loop, and the rest of emulator.h. */
#include "machine.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void request_stop(machine *m) {
    m->stopping = true;
    request_attention(m);
}

void complain(machine *m, const char *format, ...) {
    size_t slot = 0;
    while (slot < COUNT_OF(m->complaints) - 1 && m->complaints[slot] && m->complaints[slot] != format) {
        slot++;
    }
    if (m->complaints[slot] == format && !m->setup->repeats_problems) {
        return;
    }
    m->complaints[slot] = format;

    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    queue_put(&m->channels[EMU_PROBLEMS], line, strlen(line));
    queue_put(&m->channels[EMU_PROBLEMS], "\n", 1);
    request_stop(m);
}

void complain_unmodelled(machine *m, const char *name, uint32_t offset) {
    complain(m, "%s: the emulator does not model this use of the register at offset 0x%02X", name, offset);
}

/* Seeded, so that every run repeats exactly. */
uint8_t noise(machine *m) {
    m->noise = m->noise * 1664525U + 1013904223U;
    return (uint8_t)(m->noise >> 24);
}

void request_reset(machine *m, uint32_t cause) {
    m->reset_request = cause;
    request_attention(m);
}

static void reset(machine *m) {
    m->rcc.csr |= m->reset_request | RESET_BY_PIN; /* every reset pulls the pin low (7.1.1) */
    m->reset_request = 0;
    m->resets++;
    reset_peripherals(m);
    meter_reset(m);
    cpu_reset(m);
}

static void power_on(machine *m) {
    for (uint32_t offset = 0; offset < m->setup->ram_bytes; offset++) {
        m->setup->ram[offset] = noise(m);
    }
    lcd_power_on(m);
    m->rcc.csr = 0;
    m->reset_request = RESET_BY_POWER;
    reset(m);
}

/* The backup domain has a battery, so the RTC runs on. */
void power_off(machine *m) {
    w25q_power_off(m);
    memset(&m->lcd, 0, sizeof m->lcd);
    m->cpu.mode = CPU_OFF;
    m->reset_request = 0;
    reset_peripherals(m);
}

machine *emu_open(emu_setup *setup) {
    machine *m = calloc(1, sizeof *m);
    if (!m) {
        return NULL;
    }
    m->setup = setup;
    bool found = true;
#define FIND(name) found = found && (*(void **)&m->uc.name = setup->find_symbol("uc_" #name));
    UNICORN_FUNCTIONS(FIND)
#undef FIND
    timeline_open(m);
    if (!found || !cpu_open(m) || !memory_open(m)) {
        emu_close(m);
        return NULL;
    }
    rtc_reset_domain(m);
    reset_peripherals(m);
    return m;
}

void emu_close(machine *m) {
    if (m->uc.engine) {
        m->uc.close(m->uc.engine);
    }
    for (size_t channel = 0; channel < EMU_CHANNEL_COUNT; channel++) {
        free(m->channels[channel].bytes);
    }
    free(m->meter.received.bytes);
    free(m);
}

void emu_act(machine *m, emu_action action) {
    if (m->cpu.mode == CPU_OFF) {
        if (action == EMU_POWER_ON) {
            power_on(m);
        }
    } else if (action == EMU_POWER_OFF) {
        power_off(m);
    } else if (action == EMU_RESET) {
        reset(m);
    } else if (action == EMU_HANG) {
        cpu_hang(m);
    }
}

static void skip_to_next_event(machine *m) {
    uint64_t cycles = next_event_cycle(m) - m->time.cycles;
    m->time.cycles += cycles;
    if (m->cpu.mode == CPU_ASLEEP) {
        m->cpu.sleep_cycles += cycles;
    } else if (m->cpu.mode == CPU_HUNG) {
        m->cpu.busy_cycles += cycles;
    }
}

void emu_run(machine *m, uint64_t until_us) {
    m->stopping = false;
    schedule(m, EVENT_STOP, until_us * TICKS_PER_US, request_stop);
    for (run_due_events(m); !m->stopping; run_due_events(m)) {
        if (m->reset_request) {
            reset(m);
        }
        if (m->cpu.mode == CPU_ASLEEP && nvic_next(m)) { /* PRIMASK does not keep it asleep */
            m->cpu.mode = CPU_RUNNING;
        }
        if (m->cpu.mode == CPU_RUNNING) {
            cpu_run(m);
        } else {
            skip_to_next_event(m);
        }
    }
}

bool emu_call(machine *m, uint32_t address, const uint32_t arguments[3], uint32_t stack, uint32_t limit_us) {
    cpu_prepare_call(m, address, arguments, stack);
    emu_run(m, now(m) / TICKS_PER_US + limit_us);
    return m->cpu.next_address == RETURN_PAGE;
}

void emu_observe(machine *m, emu_status *status) {
    *status = (emu_status){
        .time_us = now(m) / TICKS_PER_US,
        .busy_cycles = m->cpu.busy_cycles,
        .sleep_cycles = m->cpu.sleep_cycles,
        .interrupt_cycles = m->cpu.overhead.spent,
        .stack_bytes = m->cpu.initial_stack - m->cpu.lowest_stack,
        .resets = m->resets,
        .fifo_overruns = m->bus.fifo_overruns,
        .unacknowledged = m->bus.unacknowledged,
        .flash_operations = m->w25q.operations,
        .powered = m->cpu.mode != CPU_OFF,
        .can_listening = can_listening(m),
        .can_acknowledging = can_acknowledging(m),
    };
    for (emu_pin wire = 0; wire < EMU_PIN_COUNT; wire++) {
        status->high_pins |= gpio_level(m, wire) == LEVEL_HIGH ? BIT(wire) : 0;
    }
    lcd_show(m, status->lcd);
}

void emu_put(machine *m, emu_channel channel, const void *bytes, size_t count) {
    queue_put(&m->channels[channel], bytes, count);
    bus_expect_frame(m);
    usart_expect_input(m);
}

size_t emu_waiting(const machine *m, emu_channel channel) {
    return queue_size(&m->channels[channel]);
}

void emu_take(machine *m, emu_channel channel, void *bytes, size_t count) {
    queue_take(&m->channels[channel], bytes, count);
}
