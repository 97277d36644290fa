/* The state of the whole machine, and what its processor, clock and address map offer the models. */
#ifndef MACHINE_H
#define MACHINE_H

#include <string.h>
#include <unicorn/unicorn.h>

#include "emulator.h"
#include "models.h"
#include "queue.h"

#define BIT(number) (1U << (number))
#define FIELD(value, shift, width) (((value) >> (shift)) & (BIT(width) - 1U))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

#define FLASH_START 0x08000000U
#define RAM_START 0x20000000U
#define RETURN_PAGE 0xFFFFFC00U /* returns from interrupts and from emu_call branch into it */
#define XPSR_THUMB BIT(24)

/* A tick divides the period of every usual clock of this chip. */
#define TICKS_PER_US UINT64_C(20160)
#define TICKS_PER_MS (1000 * TICKS_PER_US)
#define TICKS_PER_S (1000 * TICKS_PER_MS)
#define NEVER UINT64_MAX

#define MAX_NESTING 17 /* the main program and 16 levels of priority */

/* Python has loaded Unicorn already, so its functions come as pointers and nothing is linked. */
/* clang-format off */
#define UNICORN_FUNCTIONS(X) \
    X(open) X(close) X(ctl) X(strerror) X(reg_read) X(reg_write) \
    X(emu_start) X(emu_stop) X(hook_add) X(mem_map_ptr) X(mmio_map)
/* clang-format on */

typedef struct {
#define DECLARE(name) __typeof__(uc_##name) *name;
    UNICORN_FUNCTIONS(DECLARE)
#undef DECLARE
    uc_engine *engine;
} unicorn;

typedef enum {
    EVENT_STOP,
    EVENT_CAN,
    EVENT_SYSTICK,
    EVENT_UART_TX,
    EVENT_UART_RX,
    EVENT_SPI,
    EVENT_SPI_FLASH,
    EVENT_WATCHDOG,
    EVENT_COUNT
} event;

typedef void event_handler(machine *m);

typedef struct {
    uint64_t cycles;          /* of the processor's clock, asleep or not */
    uint64_t attention_cycle; /* from here on, an event or an interrupt may be waiting */
    uint64_t ticks_per_cycle;
    uint64_t epoch_cycle, epoch_time; /* the last change of frequency */
    uint64_t event_time;              /* while a handler runs, when it was due; else NEVER */
    event first;
    uint64_t due[EVENT_COUNT];
    event_handler *handlers[EVENT_COUNT];
} timeline;

typedef struct {
    uint64_t cycles, instructions;
} tally;

typedef enum { CPU_OFF, CPU_RUNNING, CPU_ASLEEP, CPU_HUNG } cpu_mode;

typedef struct {
    cpu_mode mode;
    bool yielded;          /* Unicorn stopped because a hook asked, and not at a WFI */
    uint32_t next_address; /* where the program goes on unless it branches */
    emu_block *block;      /* the one that is running */
    emu_block overhead;    /* stands in for it during an interrupt's entry and exit */
    unsigned depth;
    tally accounts[MAX_NESTING]; /* the main program's, then each active interrupt's */
    uint64_t busy_cycles, sleep_cycles;
    uint32_t initial_stack, lowest_stack;
} cpu_state;

/* A function call in progress. */
typedef struct {
    uint32_t return_address; /* 0 if there is none */
    tally start;
} span;

typedef struct {
    span frame, step;
    uint32_t verdict_pointer;
    bool stepped;
    emu_measurement current;
    queue received;    /* the frames that the firmware has read and not yet judged */
    unsigned unbilled; /* how many of them the running interrupt has read */
    bool clock_known;
    uint32_t clock_offset_us; /* the firmware's time less the machine's */
} meter_state;

struct machine {
    emu_setup *setup;
    unicorn uc;
    timeline time;
    cpu_state cpu;
    meter_state meter;
    bool stopping;
    uint32_t reset_request; /* the flag for RCC_CSR, once something has asked for a reset */
    uint32_t resets;
    uint32_t noise;
    queue channels[EMU_CHANNEL_COUNT];
    const char *complaints[64]; /* the formats of those already made */
    const peripheral *peripheral_at[PERIPHERAL_SLOTS];
    uint16_t return_page[512];
    uint8_t unique_id_page[1024];

    nvic_state nvic;
    systick_state systick;
    dwt_state dwt;
    rcc_state rcc;
    uint32_t flash_acr, pwr_cr, afio_mapr;
    gpio_port gpio[GPIO_PORTS];
    timer_state timer;
    can_state can;
    usart_state usart;
    dma_state dma;
    spi_state spi;
    rtc_state rtc;
    iwdg_state iwdg;
    bus_state bus;
    lcd_state lcd;
    w25q_state w25q;
};

/* machine.c */

/* Report something that would go wrong on a board. The model then does what the silicon would. */
void complain(machine *m, const char *format, ...) __attribute__((format(printf, 2, 3)));
void complain_unmodelled(machine *m, const char *name, uint32_t offset);
void request_reset(machine *m, uint32_t cause);
void power_off(machine *m);
void request_stop(machine *m);
uint8_t noise(machine *m);

/* timeline.c */

void timeline_open(machine *m);
void set_frequency(machine *m, uint32_t hz);
void schedule(machine *m, event which, uint64_t due, event_handler *handler);
void cancel(machine *m, event which);
void run_due_events(machine *m);
uint64_t next_event_cycle(const machine *m);

static inline uint64_t time_of_cycle(const machine *m, uint64_t cycle) {
    return m->time.epoch_time + (cycle - m->time.epoch_cycle) * m->time.ticks_per_cycle;
}

/* A block is paid for when it starts, so this is the latest that an access within it can be. */
static inline uint64_t now(const machine *m) {
    return m->time.event_time == NEVER ? time_of_cycle(m, m->time.cycles) : m->time.event_time;
}

/* The earliest that it can be. */
static inline uint64_t block_start(const machine *m) {
    return now(m) - m->cpu.block->cycles * m->time.ticks_per_cycle;
}

static inline void request_attention(machine *m) {
    m->time.attention_cycle = 0;
}

/* cpu.c */

bool cpu_open(machine *m);
void cpu_reset(machine *m);
void cpu_run(machine *m);
void cpu_prepare_call(machine *m, uint32_t address, const uint32_t arguments[3], uint32_t stack);
void cpu_hang(machine *m);

static inline uint32_t cpu_register(const machine *m, int number) {
    uint32_t value;
    m->uc.reg_read(m->uc.engine, number, &value);
    return value;
}

static inline void cpu_set_register(const machine *m, int number, uint32_t value) {
    m->uc.reg_write(m->uc.engine, number, &value);
}

static inline void charge(machine *m, uint32_t cycles) {
    m->time.cycles += cycles;
    m->cpu.busy_cycles += cycles;
    m->cpu.accounts[m->cpu.depth].cycles += cycles;
    m->cpu.block->spent += cycles;
}

/* memory.c */

bool memory_open(machine *m);
void reset_peripherals(machine *m);
void reset_peripherals_on(machine *m, bus_kind bus, uint32_t bits);

/* NULL unless all of it is in RAM. */
uint8_t *ram_at(const machine *m, uint32_t address, uint32_t size);

/* meter.c */

void meter_reset(machine *m);
void meter_frame_read(machine *m, const can_message *message);
void meter_interrupt_ends(machine *m, tally cost);
void meter_call(machine *m, uint32_t address);
void meter_return(machine *m, uint32_t address);

#endif
