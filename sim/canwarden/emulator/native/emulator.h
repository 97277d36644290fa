/* An STM32F103C8 and the parts wired to it, around Unicorn's Cortex-M3. This is all that Python sees. */
#ifndef EMULATOR_H
#define EMULATOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "canwarden/detector.h"

enum {
    EMU_SPI_FLASH_BYTES = 0x200000, /* a W25Q16 */
    EMU_UNMATCHED = 0x7FFFFFFF      /* in place of the index of a frame that the bus never carried */
};

typedef struct machine machine;

/* A straight run of instructions, as Unicorn translates it. */
typedef struct {
    uint16_t size;
    uint16_t instructions;
    uint16_t cycles;
    uint16_t branch_cycles; /* added if it ends in a branch that is taken */
    uint16_t stack_bytes;   /* how far it takes the stack below its level at entry */
    uint16_t aligned;       /* a bit for each register that must hold a multiple of 4 at entry */
    uint64_t runs, branches;
    uint64_t spent; /* cycles in all runs, with waits and taken branches */
} emu_block;

typedef enum {
    EMU_PIN_CAN_RX,
    EMU_PIN_CAN_TX,
    EMU_PIN_UART_TX,
    EMU_PIN_UART_RX,
    EMU_PIN_FLASH_SCK,
    EMU_PIN_FLASH_MISO,
    EMU_PIN_FLASH_MOSI,
    EMU_PIN_FLASH_SELECT, /* from here on, plain outputs */
    EMU_PIN_LCD_RS,
    EMU_PIN_LCD_E,
    EMU_PIN_LCD_D4,
    EMU_PIN_LCD_D5,
    EMU_PIN_LCD_D6,
    EMU_PIN_LCD_D7,
    EMU_PIN_LED_RED,
    EMU_PIN_LED_GREEN,
    EMU_PIN_LED_BLUE,
    EMU_PIN_BUZZER,
    EMU_PIN_ALARM,
    EMU_PIN_COUNT
} emu_pin;

/* The costs that depend on the run, and so cannot be in a block's price. */
typedef struct {
    uint32_t flash_read, apb1_access, apb2_access, ahb_access, interrupt_entry, interrupt_exit;
} emu_costs;

/* The caller owns this and all that it points to, and may change the surroundings between runs. */
typedef struct {
    void *(*find_symbol)(const char *name); /* in Unicorn's library */
    /* Prices `block->size` bytes, with no instructions if the chip cannot run them. False ends the run. */
    bool (*price_block)(uint32_t address, emu_block *block);
    emu_costs costs;
    uint8_t *flash, *ram;
    uint32_t flash_bytes, ram_bytes;
    emu_block *blocks;      /* one for each halfword of flash */
    uint32_t frame_address; /* of the function that takes a frame from the queue and judges it */
    uint32_t step_address;  /* of cw_step */
    bool repeats_problems;  /* else each kind is reported only the first time */

    /* The surroundings. */
    uint8_t pins[EMU_PIN_COUNT]; /* 16 * port + number */
    uint8_t *spi_flash;          /* NULL if there is no chip */
    uint32_t flash_cut;          /* the power fails during this many programs and erases from now; 0: never */
    uint32_t bus_bitrate, uart_baud;
    bool has_crystal;
    bool has_other_nodes; /* which acknowledge frames when the kit does not */
} emu_setup;

typedef struct {
    uint64_t end_us;
    uint64_t payload;
    uint32_t id;
    uint8_t dlc, remote;
    uint8_t error; /* if not 0, no frame but an error on the bus, with this LEC code */
    uint8_t unused;
} emu_wire_frame;

/* One call of cw_step. */
typedef struct {
    uint64_t time_us; /* of the verdict */
    cw_frame frame;
    cw_verdict verdict;
    uint32_t index; /* among all frames on the bus */
    uint32_t core_cycles, core_instructions;
    uint32_t cycles, instructions; /* with the frame's interrupt and queueing */
    uint32_t latency_ns;
} emu_measurement;

/* Queues of bytes between the machine and its caller. */
typedef enum {
    EMU_CAN_IN, /* emu_wire_frame, in order of time */
    EMU_UART_IN,
    EMU_UART_OUT,
    EMU_MEASUREMENTS, /* emu_measurement */
    EMU_PROBLEMS,     /* lines of text; a new one ends the run */
    EMU_CHANNEL_COUNT
} emu_channel;

typedef struct {
    uint64_t time_us;
    uint64_t busy_cycles, sleep_cycles, interrupt_cycles; /* the last are those of entry and exit alone */
    uint32_t stack_bytes;
    uint32_t resets;
    uint32_t fifo_overruns, unacknowledged;
    uint32_t flash_operations;
    uint32_t high_pins; /* a bit for each emu_pin that is driven high */
    bool powered, can_listening, can_acknowledging;
    uint8_t lcd[2][16];
} emu_status;

typedef enum { EMU_POWER_ON, EMU_POWER_OFF, EMU_RESET, EMU_HANG } emu_action;

/* The machine starts with its power off. NULL if Unicorn refuses. */
machine *emu_open(emu_setup *setup);
void emu_close(machine *m);
void emu_act(machine *m, emu_action action);

/* Run until the time, or the first new problem. */
void emu_run(machine *m, uint64_t until_us);
void emu_observe(machine *m, emu_status *status);

/* Run one function by itself, for at most `limit_us`. False if it does not return. */
bool emu_call(machine *m, uint32_t address, const uint32_t arguments[3], uint32_t stack, uint32_t limit_us);

/* Access any address as a debugger would, in no time. */
uint32_t emu_peek(machine *m, uint32_t address, unsigned size);
void emu_poke(machine *m, uint32_t address, unsigned size, uint32_t value);

void emu_put(machine *m, emu_channel channel, const void *bytes, size_t count);
size_t emu_waiting(const machine *m, emu_channel channel);
void emu_take(machine *m, emu_channel channel, void *bytes, size_t count);

#endif
