/* USART1 (27) with 8 data bits, no parity and one stop bit, and the cable to the PC. */
#include "machine.h"

enum { SR = 0x00, DR = 0x04, BRR = 0x08, CR1 = 0x0C, CR2 = 0x10, CR3 = 0x14 };
enum { FE = BIT(1), ORE = BIT(3), RXNE = BIT(5), TC = BIT(6), TXE = BIT(7) };
enum { RE = BIT(2), TE = BIT(3), RXNEIE = BIT(5), TCIE = BIT(6), TXEIE = BIT(7), UE = BIT(13) };
enum { DMAR = BIT(6), DMAT = BIT(7) };
enum { DMA_TX_CHANNEL = 4, DMA_RX_CHANNEL = 5 };

#define BASE 0x40013800U
#define REMAP BIT(2)
#define BITS_PER_BYTE 10U
#define LEAST_DIVIDER 16U
#define RATE_TOLERANCE_PERCENT 3U /* a receiver's, from 27.3.5 */

static bool enabled(const usart_state *usart, uint32_t direction) {
    return usart->cr1 & UE && usart->cr1 & direction && usart->brr >= LEAST_DIVIDER;
}

static bool at_cable_rate(machine *m) {
    uint64_t own = m->rcc.hz[BUS_APB2] / m->usart.brr;
    uint64_t cable = m->setup->uart_baud;
    if (100 * (own > cable ? own - cable : cable - own) > RATE_TOLERANCE_PERCENT * cable) {
        complain(m, "USART1 is set to %u baud and the PC to %u", (unsigned)own, (unsigned)cable);
        return false;
    }
    return true;
}

/* The receive pin is the one after it. */
static unsigned transmit_pin(const machine *m) {
    return (m->afio_mapr & REMAP) ? PIN('B', 6) : PIN('A', 9);
}

static void byte_sent(machine *m) {
    usart_state *usart = &m->usart;
    if (gpio_connects_output(m, EMU_PIN_UART_TX, transmit_pin(m), "USART1 TX")) {
        uint8_t byte = at_cable_rate(m) ? usart->sending : noise(m);
        queue_put(&m->channels[EMU_UART_OUT], &byte, 1);
    }
    usart->shifting = false;
    usart->sr |= (usart->sr & TXE) ? TC : 0U;
    usart_serve_dma(m);
}

static void load_shift_register(machine *m) {
    usart_state *usart = &m->usart;
    if (usart->shifting || usart->sr & TXE || !enabled(usart, TE)) {
        return;
    }
    usart->sending = usart->to_send;
    usart->shifting = true;
    usart->sr = (usart->sr | TXE) & ~(uint32_t)TC;
    schedule(m, EVENT_UART_TX, now(m) + BITS_PER_BYTE * usart->brr * (TICKS_PER_S / m->rcc.hz[BUS_APB2]),
             byte_sent);
}

/* Move every byte that can move now. */
void usart_serve_dma(machine *m) {
    usart_state *usart = &m->usart;
    load_shift_register(m);
    while (usart->sr & TXE && usart->cr3 & DMAT &&
           dma_request(m, DMA_TX_CHANNEL, BASE + DR, true, &usart->to_send)) {
        usart->sr &= ~(uint32_t)TXE;
        load_shift_register(m);
    }
    if (usart->sr & RXNE && usart->cr3 & DMAR &&
        dma_request(m, DMA_RX_CHANNEL, BASE + DR, false, &usart->received)) {
        usart->sr &= ~(uint32_t)RXNE;
    }
    uint32_t causes = usart->sr | ((usart->sr & ORE) ? RXNE : 0U);
    nvic_set_line(m, IRQ_USART1, causes & usart->cr1 & (RXNEIE | TCIE | TXEIE));
}

static void byte_arrives(machine *m) {
    usart_state *usart = &m->usart;
    uint8_t byte;
    queue_take(&m->channels[EMU_UART_IN], &byte, 1);
    if (enabled(usart, RE) && gpio_connects_input(m, EMU_PIN_UART_RX, transmit_pin(m) + 1, "USART1 RX")) {
        if (usart->sr & RXNE) {
            usart->sr |= ORE;
        } else {
            bool clean = at_cable_rate(m);
            usart->received = clean ? byte : noise(m);
            usart->sr |= RXNE | (clean ? 0U : FE);
        }
        usart_serve_dma(m);
    }
    usart_expect_input(m);
}

void usart_expect_input(machine *m) {
    if (queue_size(&m->channels[EMU_UART_IN]) && m->time.due[EVENT_UART_RX] == NEVER) {
        schedule(m, EVENT_UART_RX, now(m) + BITS_PER_BYTE * TICKS_PER_S / m->setup->uart_baud, byte_arrives);
    }
}

static uint32_t read_usart(machine *m, uint32_t offset) {
    usart_state *usart = &m->usart;
    switch (offset) {
    case SR:
        usart->status_read = true;
        return usart->sr;
    case DR: /* the error flags clear on a read of SR and then of DR */
        usart->sr &= ~(uint32_t)(RXNE | (usart->status_read ? FE | ORE : 0));
        usart->status_read = false;
        usart_serve_dma(m);
        return usart->received;
    case BRR:
        return usart->brr;
    case CR1:
        return usart->cr1;
    case CR3:
        return usart->cr3;
    default:
        return 0;
    }
}

static void write_usart(machine *m, uint32_t offset, uint32_t value) {
    usart_state *usart = &m->usart;
    value &= UINT16_MAX;
    if (offset == SR) {
        usart->sr &= value | ~(uint32_t)(RXNE | TC);
    } else if (offset == DR) {
        if (!(usart->sr & TXE)) {
            complain(m, "USART1: DR was written before TXE, so a byte is lost");
        }
        usart->to_send = (uint8_t)value;
        usart->sr &= ~(uint32_t)TXE;
    } else if (offset == BRR && value >= LEAST_DIVIDER) {
        usart->brr = value;
    } else if (offset == CR1 && !(value & ~(uint32_t)(RE | TE | RXNEIE | TCIE | TXEIE | UE))) {
        usart->cr1 = value;
    } else if (offset == CR3 && !(value & ~(uint32_t)(DMAR | DMAT))) {
        usart->cr3 = value;
    } else if (offset != CR2 || value) {
        complain_unmodelled(m, "USART1", offset);
    }
    usart_serve_dma(m);
}

static void reset_usart(machine *m) {
    m->usart = (usart_state){.sr = TXE | TC};
    cancel(m, EVENT_UART_TX);
    usart_serve_dma(m);
}

const peripheral usart_model = {"USART1", BASE,       0x400,       BUS_APB2,
                                BIT(14),  read_usart, write_usart, reset_usart};
