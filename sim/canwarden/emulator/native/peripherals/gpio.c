/* Ports A, B and C (9.2), and the wires that leave them. */
#include "machine.h"

enum { CRL = 0x00, CRH = 0x04, IDR = 0x08, ODR = 0x0C, BSRR = 0x10, BRR = 0x14 };

/* A pin's four bits of configuration. */
enum { MODE = 3, OPEN_DRAIN = BIT(2), ALTERNATE = BIT(3), ANALOG = 0x0, PULLED = 0x8 };

#define PORT_BYTES 0x400U
#define PORT_A_CLOCK BIT(2)
#define ALL_FLOATING 0x44444444U
#define PIN_NAME(pin) 'A' + (int)(pin) / 16, (unsigned)(pin) % 16

static uint32_t config_of(const machine *m, unsigned pin) {
    return FIELD(m->gpio[pin / 16].config[pin / 8 % 2], pin % 8 * 4, 4);
}

static bool output_bit(const machine *m, unsigned pin) {
    return m->gpio[pin / 16].output & BIT(pin % 16);
}

static bool is_plain_output(const machine *m, unsigned pin) {
    uint32_t config = config_of(m, pin);
    return config & MODE && !(config & ALTERNATE) && !afio_is_debug_pin(m, pin);
}

pin_level gpio_level(const machine *m, emu_pin wire) {
    unsigned pin = m->setup->pins[wire];
    if (!is_plain_output(m, pin)) {
        return LEVEL_FLOATING;
    }
    if (!output_bit(m, pin)) {
        return LEVEL_LOW;
    }
    return (config_of(m, pin) & OPEN_DRAIN) ? LEVEL_FLOATING : LEVEL_HIGH;
}

bool gpio_pulled_up(const machine *m, emu_pin wire) {
    unsigned pin = m->setup->pins[wire];
    return config_of(m, pin) == PULLED && output_bit(m, pin);
}

static bool is_wired(machine *m, emu_pin wire, unsigned pin, const char *signal) {
    unsigned wired = m->setup->pins[wire];
    if (wired != pin) {
        complain(m, "%s is wired to P%c%u, but AFIO_MAPR puts it on P%c%u", signal, PIN_NAME(wired),
                 PIN_NAME(pin));
    }
    return wired == pin;
}

bool gpio_connects_output(machine *m, emu_pin wire, unsigned pin, const char *signal) {
    uint32_t config = config_of(m, pin);
    if (!is_wired(m, wire, pin, signal)) {
        return false;
    }
    if (!(config & MODE) || (config & (ALTERNATE | OPEN_DRAIN)) != ALTERNATE) {
        complain(m, "%s needs P%c%u as an alternate-function push-pull output", signal, PIN_NAME(pin));
        return false;
    }
    return true;
}

bool gpio_connects_input(machine *m, emu_pin wire, unsigned pin, const char *signal) {
    uint32_t config = config_of(m, pin);
    if (!is_wired(m, wire, pin, signal)) {
        return false;
    }
    if (config == ANALOG || (config & MODE && !(config & ALTERNATE))) {
        complain(m, "%s needs P%c%u as a digital input", signal, PIN_NAME(pin));
        return false;
    }
    return true;
}

/* Setting a level before the mode is good practice. Taking it back again shows that it was meant to be seen.
 */
static void check_lowered_pins(machine *m, unsigned port, uint32_t lowered) {
    for (emu_pin wire = EMU_PIN_FLASH_SELECT; wire < EMU_PIN_COUNT; wire++) {
        unsigned pin = m->setup->pins[wire];
        if (pin / 16 == port && lowered & BIT(pin % 16) &&
            (!is_plain_output(m, pin) || config_of(m, pin) & OPEN_DRAIN)) {
            complain(m, "P%c%u is switched, but it is not a push-pull output or the debug port has it",
                     PIN_NAME(pin));
        }
    }
}

static gpio_port *clocked_port(machine *m, uint32_t offset) {
    unsigned port = offset / PORT_BYTES;
    if (!(m->rcc.enabled[BUS_APB2] & PORT_A_CLOCK << port)) {
        complain(m, "GPIO%c was accessed with its clock off in RCC", 'A' + (int)port);
        return NULL;
    }
    return &m->gpio[port];
}

static uint32_t read_gpio(machine *m, uint32_t offset) {
    const gpio_port *port = clocked_port(m, offset);
    if (!port) {
        return 0;
    }
    switch (offset % PORT_BYTES) {
    case CRL:
    case CRH:
        return port->config[offset / 4 % 2];
    case IDR: /* nothing on the kit drives a plain input, so a pin follows its own output or pull */
    case ODR:
        return port->output;
    default:
        return 0;
    }
}

static void write_gpio(machine *m, uint32_t offset, uint32_t value) {
    gpio_port *port = clocked_port(m, offset);
    if (!port) {
        return;
    }
    uint32_t before = port->output;
    switch (offset % PORT_BYTES) {
    case CRL:
    case CRH:
        port->config[offset / 4 % 2] = value;
        break;
    case ODR:
        port->output = value & UINT16_MAX;
        break;
    case BSRR:
        port->output = (before & ~(value >> 16)) | (value & UINT16_MAX);
        break;
    case BRR:
        port->output &= ~value;
        break;
    default:
        complain_unmodelled(m, "GPIO", offset % PORT_BYTES);
    }
    if (port->output != before || offset % PORT_BYTES <= CRH) {
        check_lowered_pins(m, offset / PORT_BYTES, before & ~port->output);
        lcd_pins_changed(m);
        w25q_pins_changed(m);
    }
}

static void reset_gpio(machine *m) {
    for (size_t port = 0; port < GPIO_PORTS; port++) {
        m->gpio[port] = (gpio_port){{ALL_FLOATING, ALL_FLOATING}, 0};
    }
    m->lcd.enable = false; /* a transfer that the reset cuts short is lost */
    m->w25q.selected = false;
}

const peripheral gpio_model = {"GPIO",     0x40010800U, GPIO_PORTS * PORT_BYTES, BUS_APB2, 0, read_gpio,
                               write_gpio, reset_gpio};
