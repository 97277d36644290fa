#include "board/uart.h"

#include "board/clock.h"
#include "board/cpu.h"
#include "board/gpio.h"

#define RECEIVE_BYTES 256U

STATIC_ASSERT(PIN_UART_TX == PA(9) && PIN_UART_RX == PA(10), the_uart_needs_pa9_and_pa10);

static volatile uint8_t received[RECEIVE_BYTES];
static uint32_t next_to_take;

void uart_start(void) {
    RCC_AHBENR |= RCC_AHBENR_DMA1EN;
    RCC_APB2ENR |= RCC_APB2ENR_USART1EN;
    gpio_configure(PIN_UART_RX, GPIO_INPUT_PULLED, true); /* an open line stays idle */

    DMA1_CPAR4 = (uintptr_t)&USART1_DR;
    DMA1_CPAR5 = (uintptr_t)&USART1_DR;
    DMA1_CMAR5 = (uintptr_t)received;
    DMA1_CNDTR5 = RECEIVE_BYTES;
    DMA1_CCR5 = DMA1_CCR5_MINC | DMA1_CCR5_CIRC | DMA1_CCR5_EN;

    USART1_BRR = CLOCK_HZ / UART_BAUD; /* 0.16% fast */
    USART1_CR3 = USART1_CR3_DMAT | USART1_CR3_DMAR;
    USART1_CR1 = USART1_CR1_UE | USART1_CR1_TE | USART1_CR1_RE;
    gpio_configure(PIN_UART_TX, GPIO_PERIPHERAL, true);
}

bool uart_is_sending(void) {
    return DMA1_CNDTR4 != 0;
}

void uart_send(const uint8_t *bytes, uint32_t size) {
    cpu_barrier();
    DMA1_CCR4 = 0; /* the address and count only change while the channel is off */
    DMA1_CMAR4 = (uintptr_t)bytes;
    DMA1_CNDTR4 = size;
    DMA1_CCR4 = DMA1_CCR4_MINC | DMA1_CCR4_DIR | DMA1_CCR4_EN;
}

bool uart_receive(uint8_t *byte) {
    if (next_to_take == (RECEIVE_BYTES - DMA1_CNDTR5) % RECEIVE_BYTES) {
        return false;
    }
    *byte = received[next_to_take];
    next_to_take = (next_to_take + 1U) % RECEIVE_BYTES;
    return true;
}
