#include "board/gpio.h"

#define MODE_BITS 4U
#define PINS_PER_REGISTER 8U

void gpio_start(void) {
    RCC_APB2ENR |= RCC_APB2ENR_AFIOEN | RCC_APB2ENR_IOPAEN | RCC_APB2ENR_IOPBEN | RCC_APB2ENR_IOPCEN;
    /* One write, since SWJ_CFG does not read back. SWD without JTAG frees PA15, PB3 and PB4. */
    AFIO_MAPR = PUT(AFIO_MAPR_SWJ_CFG, 2U) | PUT(AFIO_MAPR_CAN_REMAP, PIN_CAN_RX == PB(8) ? 2U : 0U);
}

void gpio_configure(uint32_t pin, gpio_mode mode, bool high) {
    gpio_write(pin, high);
    volatile uint32_t *modes =
        gpio_register(pin % PINS_PER_PORT < PINS_PER_REGISTER ? &GPIOA_CRL : &GPIOA_CRH, pin);
    const uint32_t shift = pin % PINS_PER_REGISTER * MODE_BITS;
    *modes = (*modes & ~BITS(shift, MODE_BITS)) | (uint32_t)mode << shift;
}
