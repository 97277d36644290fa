#include "board/spi_flash.h"

#include "board/clock.h"
#include "board/cpu.h"
#include "board/gpio.h"

enum {
    PAGE_PROGRAM = 0x02,
    READ_DATA = 0x03,
    READ_STATUS = 0x05,
    WRITE_ENABLE = 0x06,
    SECTOR_ERASE = 0x20,
    READ_JEDEC_ID = 0x9F
};

#define STATUS_BUSY BIT(0)
#define STATUS_WRITE_ENABLED BIT(1)
#define NO_ANSWER 0xFFU       /* what the pulled-up line reads without a chip */
#define CLOCK_QUARTERED 1U    /* 18 MHz, the most that the STM32F103's SPI is rated for */
#define BYTE_TIMEOUT_US 10U   /* a byte takes 0.44 */
#define LONGEST_ERASE_MS 400U /* of one sector */

STATIC_ASSERT(PIN_FLASH_SCK == PA(5) && PIN_FLASH_MISO == PA(6) && PIN_FLASH_MOSI == PA(7),
              the_flash_needs_pa5_pa6_and_pa7);

static uint8_t exchange(uint32_t byte) {
    SPI1_DR = byte & UINT8_MAX;
    (void)clock_await(&SPI1_SR, SPI1_SR_RXNE | SPI1_SR_BSY, SPI1_SR_RXNE, BYTE_TIMEOUT_US);
    return (uint8_t)SPI1_DR;
}

static void begin(uint32_t command) {
    gpio_write(PIN_FLASH_SELECT, false);
    (void)exchange(command);
}

static void begin_at(uint32_t command, uint32_t address) {
    begin(command);
    (void)exchange(address >> 16);
    (void)exchange(address >> 8);
    (void)exchange(address);
}

static void end(void) {
    gpio_write(PIN_FLASH_SELECT, true);
    (void)SPI1_SR; /* a bus access stretches the pause to the 50 ns that the chip needs */
}

static uint8_t ask(uint32_t command) {
    begin(command);
    const uint8_t answer = exchange(0);
    end();
    return answer;
}

static bool enable_write(void) {
    begin(WRITE_ENABLE);
    end();
    return (ask(READ_STATUS) & (STATUS_WRITE_ENABLED | STATUS_BUSY)) == STATUS_WRITE_ENABLED;
}

bool spi_flash_start(void) {
    RCC_APB2ENR |= RCC_APB2ENR_SPI1EN;
    gpio_configure(PIN_FLASH_SELECT, GPIO_OUTPUT_FAST, true);
    gpio_configure(PIN_FLASH_MISO, GPIO_INPUT_PULLED, true);
    gpio_configure(PIN_FLASH_SCK, GPIO_PERIPHERAL, false);
    gpio_configure(PIN_FLASH_MOSI, GPIO_PERIPHERAL, false);
    SPI1_CR1 = SPI1_CR1_MSTR | SPI1_CR1_SSM | SPI1_CR1_SSI | PUT(SPI1_CR1_BR, CLOCK_QUARTERED);
    SPI1_CR1 |= SPI1_CR1_SPE;

    if (ask(READ_STATUS) == NO_ANSWER) {
        return false;
    }
    for (uint32_t waited_ms = 0; waited_ms < LONGEST_ERASE_MS && spi_flash_is_busy(); waited_ms++) {
        clock_delay_us(1000U);
    }
    const uint8_t maker = ask(READ_JEDEC_ID);
    return maker != 0 && maker != NO_ANSWER;
}

bool spi_flash_is_busy(void) {
    return (ask(READ_STATUS) & STATUS_BUSY) != 0;
}

void spi_flash_read(uint32_t address, void *bytes, uint32_t size) {
    begin_at(READ_DATA, address);
    for (uint32_t index = 0; index < size; index++) {
        ((uint8_t *)bytes)[index] = exchange(0);
    }
    end();
}

bool spi_flash_program(uint32_t address, const void *bytes, uint32_t size) {
    if (!enable_write()) {
        return false;
    }
    begin_at(PAGE_PROGRAM, address);
    for (uint32_t index = 0; index < size; index++) {
        (void)exchange(((const uint8_t *)bytes)[index]);
    }
    end();
    return true;
}

bool spi_flash_erase_sector(uint32_t address) {
    if (!enable_write()) {
        return false;
    }
    begin_at(SECTOR_ERASE, address);
    end();
    return true;
}
