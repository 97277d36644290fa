/* USART1 at 921,600 baud, 8N1. DMA moves the bytes both ways, so no call waits. */
#ifndef BOARD_UART_H
#define BOARD_UART_H

#include <stdbool.h>
#include <stdint.h>

#define UART_BAUD 921600U

void uart_start(void);

bool uart_is_sending(void);

/* Start to send. The bytes must stay as they are while uart_is_sending. */
void uart_send(const uint8_t *bytes, uint32_t size);

/* Take the oldest received byte, if there is one. The last 255 are kept. */
bool uart_receive(uint8_t *byte);

#endif
