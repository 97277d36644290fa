/* SPI1 (25) as a polled master with 8-bit frames. */
#include "machine.h"

enum { CR1 = 0x00, CR2 = 0x04, SR = 0x08, DR = 0x0C };
enum {
    CPHA = BIT(0),
    CPOL = BIT(1),
    MSTR = BIT(2),
    BR = 7 << 3,
    SPE = BIT(6),
    LSBFIRST = BIT(7),
    SSI = BIT(8),
    SSM = BIT(9)
};
enum { RXNE = BIT(0), TXE = BIT(1), MODF = BIT(5), OVR = BIT(6), BSY = BIT(7) };

#define REMAP BIT(0)
#define MOST_HZ 18000000U /* from the data sheet */

static uint32_t clock_hz(const machine *m) {
    return m->rcc.hz[BUS_APB2] >> (FIELD(m->spi.cr1, 3, 3) + 1);
}

static uint8_t exchange(machine *m, uint8_t byte) {
    uint32_t cr1 = m->spi.cr1;
    unsigned clock_pin = (m->afio_mapr & REMAP) ? PIN('B', 3) : PIN('A', 5); /* MISO and MOSI follow it */
    bool connected = gpio_connects_output(m, EMU_PIN_FLASH_SCK, clock_pin, "SPI1 SCK") &&
                     gpio_connects_input(m, EMU_PIN_FLASH_MISO, clock_pin + 1, "SPI1 MISO") &&
                     gpio_connects_output(m, EMU_PIN_FLASH_MOSI, clock_pin + 2, "SPI1 MOSI");
    if (!connected) {
        return noise(m);
    }
    if ((bool)(cr1 & CPOL) != (bool)(cr1 & CPHA) || cr1 & LSBFIRST || clock_hz(m) > MOST_HZ) {
        complain(m, "SPI1: the flash chip needs mode 0 or 3, the high bit first, and at most 18 MHz");
        return noise(m);
    }
    int answer = w25q_exchange(m, byte);
    if (answer < 0) {
        return gpio_pulled_up(m, EMU_PIN_FLASH_MISO) ? UINT8_MAX : noise(m);
    }
    return (uint8_t)answer;
}

static void start_byte(machine *m);

static void byte_done(machine *m) {
    spi_state *spi = &m->spi;
    uint8_t answer = exchange(m, spi->sending);
    if (spi->sr & RXNE) {
        spi->sr |= OVR;
    } else {
        spi->received = answer;
    }
    spi->sr = (spi->sr | RXNE) & ~(uint32_t)BSY;
    start_byte(m);
}

static void start_byte(machine *m) {
    spi_state *spi = &m->spi;
    if (spi->sr & (TXE | BSY) || !(spi->cr1 & SPE) || !(spi->cr1 & MSTR)) {
        return;
    }
    spi->sending = spi->to_send;
    spi->sr |= TXE | BSY;
    schedule(m, EVENT_SPI, now(m) + 8 * TICKS_PER_S / clock_hz(m), byte_done);
}

static uint32_t read_spi(machine *m, uint32_t offset) {
    spi_state *spi = &m->spi;
    uint32_t status = spi->sr;
    switch (offset) {
    case CR1:
        return spi->cr1;
    case SR: /* an overrun clears on a read of DR and then of SR */
        spi->sr &= ~(spi->data_read ? OVR : 0U);
        spi->data_read = false;
        return status;
    case DR:
        spi->sr &= ~(uint32_t)RXNE;
        spi->data_read = true;
        return spi->received;
    default:
        return 0;
    }
}

static void write_spi(machine *m, uint32_t offset, uint32_t value) {
    spi_state *spi = &m->spi;
    value &= UINT16_MAX;
    if (offset == CR1 && !(value & ~(uint32_t)(CPHA | CPOL | MSTR | BR | SPE | LSBFIRST | SSI | SSM))) {
        spi->cr1 = value;
        if (value & SPE && value & MSTR && (value & (SSM | SSI)) != (SSM | SSI)) {
            complain(m, "SPI1: a master without SSM and SSI gets a mode fault");
            spi->cr1 &= ~(uint32_t)(SPE | MSTR);
            spi->sr |= MODF;
        }
    } else if (offset == DR) {
        if (!(spi->sr & TXE)) {
            complain(m, "SPI1: DR was written before TXE, so a byte is lost");
        }
        spi->to_send = (uint8_t)value;
        spi->sr &= ~(uint32_t)TXE;
    } else if (offset != CR2 || value) {
        complain_unmodelled(m, "SPI1", offset);
    }
    start_byte(m);
}

static void reset_spi(machine *m) {
    m->spi = (spi_state){.sr = TXE};
    cancel(m, EVENT_SPI);
}

const peripheral spi_model = {"SPI1", 0x40013000U, 0x400, BUS_APB2, BIT(12), read_spi, write_spi, reset_spi};
