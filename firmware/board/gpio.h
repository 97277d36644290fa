/* Pins, numbered as in pins.h. */
#ifndef BOARD_GPIO_H
#define BOARD_GPIO_H

#include <stdbool.h>

#include "board/pins.h"
#include "board/registers.h"

#define PINS_PER_PORT 16U

/* A pin's CNF and MODE bits. */
typedef enum {
    GPIO_OUTPUT = 0x2,      /* push-pull, 2 MHz */
    GPIO_OUTPUT_FAST = 0x3, /* push-pull, 50 MHz */
    GPIO_INPUT_PULLED = 0x8,
    GPIO_PERIPHERAL = 0xB /* push-pull, 50 MHz */
} gpio_mode;

/* Switch the ports on. */
void gpio_start(void);

/* `high` is an output's first level, or the way that an input is pulled. */
void gpio_configure(uint32_t pin, gpio_mode mode, bool high);

static inline volatile uint32_t *gpio_register(volatile uint32_t *of_port_a, uint32_t pin) {
    return of_port_a + pin / PINS_PER_PORT * (GPIO_PORT_STRIDE / sizeof(uint32_t));
}

static inline void gpio_write(uint32_t pin, bool high) {
    *gpio_register(&GPIOA_BSRR, pin) = (high ? 1U : 1U << PINS_PER_PORT) << pin % PINS_PER_PORT;
}

#endif
