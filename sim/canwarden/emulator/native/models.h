/* The state of each peripheral and of each part around the chip, and how they reach one another.
 * Section numbers in the models are those of ST's RM0008 unless they name another manual. */
#ifndef MODELS_H
#define MODELS_H

#include "emulator.h"

typedef enum { BUS_CORE, BUS_AHB, BUS_APB2, BUS_APB1, BUS_COUNT } bus_kind;

/* Registers are read and written whole; `offset` is from `base`. */
typedef struct {
    const char *name;
    uint32_t base, size;
    bus_kind bus;
    uint32_t clock; /* its bit in the bus's enable and reset registers; 0 if it always runs */
    uint32_t (*read)(machine *m, uint32_t offset);
    void (*write)(machine *m, uint32_t offset, uint32_t value);
    void (*reset)(machine *m);
} peripheral;

#define PERIPHERAL_SLOTS 144 /* of 1 KB each, from 0x40000000 */

extern const peripheral nvic_model, systick_model, dwt_model, dbgmcu_model, rcc_model, flash_interface_model,
    pwr_model, afio_model, gpio_model, timer_model, can_model, usart_model, dma_model, spi_model, rtc_model,
    iwdg_model;

/* Interrupts go by their exception numbers. */
enum { EXCEPTION_SYSTICK = 15, EXCEPTION_IRQ0 = 16, EXCEPTION_COUNT = 64 };
enum { IRQ_DMA1_CHANNEL1 = 11, IRQ_CAN_RX0 = 20, IRQ_CAN_SCE = 22, IRQ_USART1 = 37 };

typedef struct {
    uint64_t enabled, pending, active, lines;
    uint8_t priorities[EXCEPTION_COUNT];
    uint32_t vtor, demcr;
} nvic_state;

void nvic_set_line(machine *m, unsigned irq, bool high);
void nvic_set_pending(machine *m, unsigned exception);
unsigned nvic_next(const machine *m); /* the exception that outranks those that are active, or 0 */
void nvic_enter(machine *m, unsigned exception);
void nvic_leave(machine *m, unsigned exception);

typedef struct {
    uint32_t control, reload, stopped_at;
    uint64_t zero_cycle;
} systick_state;

void systick_schedule(machine *m);

typedef struct {
    uint32_t control, dbgmcu_cr, count;
    uint64_t counted_cycles, counted_sleep;
} dwt_state;

void dwt_catch_up(machine *m);

enum {
    RESET_BY_PIN = 1 << 26,
    RESET_BY_POWER = 1 << 27,
    RESET_BY_SOFTWARE = 1 << 28,
    RESET_BY_WATCHDOG = 1 << 29
};

typedef struct {
    uint32_t cr, cfgr, csr, bdcr;
    uint32_t enabled[BUS_COUNT], in_reset[BUS_COUNT], hz[BUS_COUNT];
    uint32_t system_hz;
    uint64_t hse_ready, pll_ready, lse_ready;
} rcc_state;

void check_flash_latency(machine *m);
bool backup_domain_writable(machine *m);
bool afio_is_debug_pin(const machine *m, unsigned pin);

#define GPIO_PORTS 3
#define PIN(port, number) (16U * (unsigned)((port) - 'A') + (number))

typedef struct {
    uint32_t config[2], output;
} gpio_port;

typedef enum { LEVEL_LOW, LEVEL_HIGH, LEVEL_FLOATING } pin_level;

pin_level gpio_level(const machine *m, emu_pin wire);
bool gpio_pulled_up(const machine *m, emu_pin wire);

/* Whether a peripheral that uses `pin` reaches the wire. If it does not, these say why. */
bool gpio_connects_output(machine *m, emu_pin wire, unsigned pin, const char *signal);
bool gpio_connects_input(machine *m, emu_pin wire, unsigned pin, const char *signal);

typedef struct {
    uint32_t cr1, prescaler, active_prescaler, reload, count;
    bool updated;
    uint64_t counted_cycle;
} timer_state;

#define CAN_FIFO_SLOTS 3
#define CAN_FILTER_BANKS 14

typedef struct {
    emu_wire_frame frame;
    uint32_t index;
} can_message;

typedef struct {
    can_message slots[CAN_FIFO_SLOTS];
    uint32_t count, flags;
} can_fifo;

typedef struct {
    uint32_t fmr, list_mode, wide, to_fifo1, active;
    uint32_t banks[CAN_FILTER_BANKS][2];
} can_filters;

typedef struct {
    uint32_t mcr, ier, btr, last_error, receive_errors;
    bool error_interrupt;
    uint64_t synchronised; /* when it has seen the 11 recessive bits that end initialisation */
    can_fifo fifos[2];
    can_filters filters;
} can_state;

bool can_listening(const machine *m);
bool can_acknowledging(const machine *m);
bool can_receive(machine *m, const can_message *message); /* true if it acknowledged */
void can_error(machine *m, uint32_t code);
uint32_t can_identifier(const emu_wire_frame *frame);                         /* as in CAN_RIxR */
int can_filters_choose_fifo(const can_filters *filters, uint32_t identifier); /* -1 if none accepts it */
uint32_t can_filters_read(machine *m, uint32_t offset);
void can_filters_write(machine *m, uint32_t offset, uint32_t value);

typedef struct {
    uint32_t sr, brr, cr1, cr3;
    uint8_t received, to_send, sending;
    bool shifting, status_read;
} usart_state;

void usart_serve_dma(machine *m);
void usart_expect_input(machine *m);

#define DMA_CHANNELS 7

typedef struct {
    uint32_t control, remaining, peripheral_address, memory_address, total;
} dma_channel;

typedef struct {
    uint32_t flags;
    dma_channel channels[DMA_CHANNELS];
} dma_state;

/* A peripheral's request to move one byte to or from its register. False if the channel does not serve it. */
bool dma_request(machine *m, unsigned number, uint32_t address, bool from_memory, uint8_t *byte);

typedef struct {
    uint32_t cr1, sr;
    uint8_t received, to_send, sending;
    bool data_read;
} spi_state;

typedef struct {
    uint32_t crl, prescaler, count, new_prescaler, new_count;
    bool synchronised;
    uint64_t counted_time, write_started, sync_started;
} rtc_state;

void rtc_reset_domain(machine *m);
void rtc_catch_up(machine *m);

typedef struct {
    uint32_t prescaler, reload;
    bool running, unlocked;
} iwdg_state;

/* The parts around the chip. */

typedef struct {
    uint32_t frames, fifo_overruns, unacknowledged;
} bus_state;

void bus_expect_frame(machine *m);

typedef struct {
    uint8_t text[128];
    uint8_t address, high_nibble, data;
    bool enable, data_register;
    bool four_bit, two_lines, on, in_glyphs, have_high_nibble;
    unsigned wake_ups;
    uint64_t enable_rose, data_changed, ready;
} lcd_state;

void lcd_power_on(machine *m);
void lcd_pins_changed(machine *m);
void lcd_show(const machine *m, uint8_t lines[2][16]);

typedef struct {
    bool selected, write_enabled, busy, erasing;
    uint8_t command, page[256];
    uint32_t position, address;
    uint32_t target; /* of the program or erase in progress */
    uint32_t operations;
} w25q_state;

void w25q_pins_changed(machine *m);
int w25q_exchange(machine *m, uint8_t byte); /* -1 if it leaves its output floating */
void w25q_power_off(machine *m);

#endif
