/* A 16x2 display with Hitachi's HD44780, on four data lines, with R/W tied low.
 * Times are the data sheet's for a 3 V supply and its slowest oscillator, which every module meets. */
#include "machine.h"

enum {
    CLEAR = BIT(0),
    ENTRY_MODE = BIT(2),
    DISPLAY = BIT(3),
    SHIFT = BIT(4),
    FUNCTION = BIT(5),
    GLYPH_ADDRESS = BIT(6),
    TEXT_ADDRESS = BIT(7)
};
enum { ENTRY_INCREMENTS = BIT(1), DISPLAY_ON = BIT(2), TWO_LINES = BIT(3), EIGHT_BITS = BIT(4) };

#define POWER_UP_US 40000U
#define COMMAND_US 53U /* 37 at 270 kHz, and the oscillator may be as slow as 190 kHz */
#define CLEAR_US 2160U /* 1,520 at 270 kHz */
#define ENABLE_HIGH_NS 450U
#define ENABLE_CYCLE_NS 1000U
#define DATA_SETUP_NS 195U
#define SECOND_LINE 0x40U
#define LINE_LENGTH 40U

void lcd_power_on(machine *m) {
    m->lcd = (lcd_state){.ready = now(m) + POWER_UP_US * TICKS_PER_US};
    memset(m->lcd.text, ' ', sizeof m->lcd.text);
}

void lcd_show(const machine *m, uint8_t lines[2][16]) {
    memset(lines, ' ', 2 * sizeof *lines);
    if (m->lcd.on) {
        memcpy(lines[0], m->lcd.text, sizeof *lines);
    }
    if (m->lcd.on && m->lcd.two_lines) {
        memcpy(lines[1], m->lcd.text + SECOND_LINE, sizeof *lines);
    }
}

static void write_character(lcd_state *lcd, uint8_t character) {
    if (lcd->in_glyphs) {
        return;
    }
    lcd->text[lcd->address] = character;
    lcd->address = (lcd->address + 1U) % sizeof lcd->text;
    if (lcd->two_lines && lcd->address % SECOND_LINE == LINE_LENGTH) {
        lcd->address = lcd->address < SECOND_LINE ? SECOND_LINE : 0;
    }
}

static uint32_t set_function(lcd_state *lcd, uint8_t command) {
    /* The first two after power-up take longer: "Initializing by Instruction", figure 24. */
    static const uint32_t wake_up_us[] = {4100, 100};
    lcd->four_bit = !(command & EIGHT_BITS);
    lcd->two_lines = command & TWO_LINES;
    return lcd->wake_ups < COUNT_OF(wake_up_us) ? wake_up_us[lcd->wake_ups++] : COMMAND_US;
}

/* Returns how long it takes, in microseconds. A command's highest bit says which it is. */
static uint32_t obey(machine *m, uint8_t command) {
    lcd_state *lcd = &m->lcd;
    if (command >= GLYPH_ADDRESS) {
        lcd->in_glyphs = command < TEXT_ADDRESS;
        lcd->address = command % TEXT_ADDRESS;
    } else if (command >= FUNCTION) {
        return set_function(lcd, command);
    } else if (command >= DISPLAY && command < SHIFT) {
        lcd->on = command & DISPLAY_ON;
    } else if (command >= ENTRY_MODE) {
        if (command != (ENTRY_MODE | ENTRY_INCREMENTS)) {
            complain(m, "LCD: the emulator does not model shifting, which command 0x%02X asks for", command);
        }
    } else if (command) {
        if (command == CLEAR) {
            memset(lcd->text, ' ', sizeof lcd->text);
        }
        lcd->address = 0;
        lcd->in_glyphs = false;
        return CLEAR_US;
    }
    return COMMAND_US;
}

static void latch_nibble(machine *m) {
    lcd_state *lcd = &m->lcd;
    if (now(m) < lcd->ready) {
        complain(m, "LCD: it was written while busy for %u us more",
                 (unsigned)((lcd->ready - now(m)) / TICKS_PER_US + 1));
        return;
    }
    if (lcd->four_bit && !lcd->have_high_nibble) {
        lcd->high_nibble = lcd->data;
        lcd->have_high_nibble = true;
        return;
    }
    uint8_t byte = (uint8_t)(lcd->four_bit ? lcd->high_nibble << 4 | lcd->data : lcd->data << 4);
    uint32_t busy_us = COMMAND_US;
    lcd->have_high_nibble = false;
    if (lcd->data_register) {
        write_character(lcd, byte);
    } else {
        busy_us = obey(m, byte);
    }
    lcd->ready = block_start(m) + busy_us * TICKS_PER_US;
}

static bool within(const machine *m, uint64_t since, uint32_t nanoseconds) {
    return (now(m) - since) < nanoseconds * TICKS_PER_US / 1000;
}

static void enable_falls(machine *m, bool inputs_change) {
    const lcd_state *lcd = &m->lcd;
    if (within(m, lcd->enable_rose, ENABLE_HIGH_NS)) {
        complain(m, "LCD: E was high for less than 450 ns");
    } else if (inputs_change || within(m, lcd->data_changed, DATA_SETUP_NS)) {
        complain(m, "LCD: the data lines must be steady from 195 ns before E falls until after it");
    } else {
        latch_nibble(m);
    }
}

void lcd_pins_changed(machine *m) {
    lcd_state *lcd = &m->lcd;
    bool enable = gpio_level(m, EMU_PIN_LCD_E) == LEVEL_HIGH;
    bool data_register = gpio_level(m, EMU_PIN_LCD_RS) != LEVEL_LOW; /* these inputs have pull-ups */
    uint8_t data = 0;
    for (unsigned line = 0; line < 4; line++) {
        data |= gpio_level(m, EMU_PIN_LCD_D4 + line) != LEVEL_LOW ? BIT(line) : 0;
    }
    if ((enable || lcd->enable) && data_register != lcd->data_register) {
        complain(m, "LCD: RS must be steady from before E rises until after it falls");
    }
    if (enable && !lcd->enable) {
        if (within(m, lcd->enable_rose, ENABLE_CYCLE_NS)) {
            complain(m, "LCD: E rose twice within 1 us");
        }
        lcd->enable_rose = block_start(m);
    } else if (!enable && lcd->enable) {
        enable_falls(m, data != lcd->data);
    }
    if (data != lcd->data) {
        lcd->data_changed = block_start(m);
    }
    lcd->enable = enable;
    lcd->data_register = data_register;
    lcd->data = data;
}
