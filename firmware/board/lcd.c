#include "board/lcd.h"

#include "board/clock.h"
#include "board/cpu.h"
#include "board/gpio.h"

#define POWER_UP_US 50000U  /* the controller needs 40 ms */
#define PAUSE_US 100U       /* a character or an address takes it 37 us, or 53 with a slow oscillator */
#define LONG_PAUSE_US 5000U /* the slowest step of initialisation takes 4.1 ms */
#define SET_ADDRESS 0x80U
#define SECOND_LINE 0x40U
#define LONE_NIBBLES 4U

/* Three times "8 bits" reach a known state from any other, even from the middle of a byte. */
static const uint8_t initialisation[] = {
    0x3,  0x3, 0x3, 0x2, /* lone nibbles; the last selects 4 bits */
    0x28,                /* two lines */
    0x08,                /* display off */
    0x01,                /* clear */
    0x06,                /* the cursor moves right */
    0x0C,                /* display on, cursor hidden */
};
static const uint8_t data_pins[] = {PIN_LCD_D4, PIN_LCD_D5, PIN_LCD_D6, PIN_LCD_D7};

static struct {
    uint32_t steps_taken; /* of initialisation */
    uint32_t last_write_us;
    uint32_t pause_us;
    uint32_t settled; /* the characters before this one are as wanted */
    uint32_t address; /* of the controller's cursor */
    char wanted[LCD_CHARACTERS];
    char shown[LCD_CHARACTERS];
} lcd;

static void write_nibble(uint32_t nibble) {
    for (uint32_t bit = 0; bit < COUNT_OF(data_pins); bit++) {
        gpio_write(data_pins[bit], (nibble & BIT(bit)) != 0);
    }
    gpio_write(PIN_LCD_E, true);
    clock_delay_us(1); /* E must stay high for 450 ns */
    gpio_write(PIN_LCD_E, false);
    lcd.last_write_us = clock_us();
}

static void write_byte(uint32_t byte, bool is_character) {
    gpio_write(PIN_LCD_RS, is_character);
    write_nibble(byte >> 4);
    write_nibble(byte);
}

static void initialise_further(void) {
    const uint32_t step = lcd.steps_taken++;
    if (step < LONE_NIBBLES) {
        write_nibble(initialisation[step]);
    } else {
        write_byte(initialisation[step], false);
    }
    lcd.pause_us = LONG_PAUSE_US;
}

static void write_towards(uint32_t position) {
    const uint32_t address = position % LCD_COLUMNS + position / LCD_COLUMNS * SECOND_LINE;
    if (lcd.address == address) {
        write_byte((uint8_t)lcd.wanted[position], true);
        lcd.shown[position] = lcd.wanted[position];
        lcd.address++;
    } else {
        write_byte(SET_ADDRESS | address, false);
        lcd.address = address;
    }
    lcd.pause_us = PAUSE_US;
}

void lcd_start(void) {
    gpio_configure(PIN_LCD_E, GPIO_OUTPUT, false);
    gpio_configure(PIN_LCD_RS, GPIO_OUTPUT, false);
    for (uint32_t bit = 0; bit < COUNT_OF(data_pins); bit++) {
        gpio_configure(data_pins[bit], GPIO_OUTPUT, false);
    }
    lcd.pause_us = POWER_UP_US;
}

void lcd_show(const char text[LCD_CHARACTERS]) {
    for (uint32_t position = 0; position < LCD_CHARACTERS; position++) {
        lcd.wanted[position] = text[position];
    }
    lcd.settled = 0;
}

void lcd_tick(void) {
    while (lcd.settled < LCD_CHARACTERS && lcd.shown[lcd.settled] == lcd.wanted[lcd.settled]) {
        lcd.settled++;
    }
    if (lcd.settled == LCD_CHARACTERS || clock_us() - lcd.last_write_us < lcd.pause_us) {
        return;
    }
    if (lcd.steps_taken < COUNT_OF(initialisation)) {
        initialise_further();
    } else {
        write_towards(lcd.settled);
    }
}
