/* Winbond's W25Q16 serial flash, with the data sheet's typical times. A power cut leaves a write torn. */
#include "machine.h"

enum {
    PAGE_PROGRAM = 0x02,
    READ = 0x03,
    WRITE_DISABLE = 0x04,
    READ_STATUS = 0x05,
    WRITE_ENABLE = 0x06,
    SECTOR_ERASE = 0x20,
    JEDEC_ID = 0x9F
};
enum { STATUS_BUSY = BIT(0), STATUS_WEL = BIT(1) };

#define PAGE_BYTES 256U
#define SECTOR_BYTES 4096U
#define HEADER_BYTES 4U /* a command and its address */
#define PROGRAM_TIME (700 * TICKS_PER_US)
#define ERASE_TIME (45 * TICKS_PER_MS)
#define FLOATING (-1)
#define IGNORED 0x00U /* stands for a command that the chip has refused */

/* A program can only clear bits, and an erase only sets them. In a torn one, only some have moved. */
static void apply(machine *m, bool torn) {
    w25q_state *chip = &m->w25q;
    uint8_t *bytes = m->setup->spi_flash + chip->target;
    uint8_t progress = noise(m);
    for (uint32_t index = 0; index < (chip->erasing ? SECTOR_BYTES : PAGE_BYTES); index++) {
        uint8_t goal = chip->erasing ? UINT8_MAX : bytes[index] & chip->page[index];
        uint8_t moved = torn && noise(m) > progress ? noise(m) : UINT8_MAX;
        bytes[index] ^= (bytes[index] ^ goal) & moved;
    }
    chip->busy = chip->write_enabled = false;
}

static void finish(machine *m) {
    apply(m, false);
}

void w25q_power_off(machine *m) {
    if (m->w25q.busy) {
        apply(m, true);
    }
    m->w25q = (w25q_state){.operations = m->w25q.operations};
    cancel(m, EVENT_SPI_FLASH);
}

static void begin(machine *m, bool erasing) {
    w25q_state *chip = &m->w25q;
    if (!chip->write_enabled) {
        complain(m, "SPI flash: command 0x%02X came without a write enable", chip->command);
        return;
    }
    chip->busy = true;
    chip->erasing = erasing;
    chip->target = chip->address & ~((erasing ? SECTOR_BYTES : PAGE_BYTES) - 1);
    chip->operations++;
    uint64_t duration = erasing ? ERASE_TIME : PROGRAM_TIME;
    if (m->setup->flash_cut && --m->setup->flash_cut == 0) {
        schedule(m, EVENT_SPI_FLASH, now(m) + duration / 2, power_off);
    } else {
        schedule(m, EVENT_SPI_FLASH, now(m) + duration, finish);
    }
}

/* Commands that change something act when the chip is deselected. */
static void end_command(machine *m) {
    w25q_state *chip = &m->w25q;
    if (m->time.due[EVENT_SPI] != NEVER) {
        complain(m, "SPI flash: it was deselected in the middle of a byte");
    } else if (chip->command == WRITE_ENABLE || chip->command == WRITE_DISABLE) {
        chip->write_enabled = chip->command == WRITE_ENABLE;
    } else if (chip->command == PAGE_PROGRAM && chip->position > HEADER_BYTES) {
        begin(m, false);
    } else if (chip->command == SECTOR_ERASE && chip->position == HEADER_BYTES) {
        begin(m, true);
    } else if (chip->command == PAGE_PROGRAM || chip->command == SECTOR_ERASE) {
        complain(m, "SPI flash: command 0x%02X had the wrong number of bytes", chip->command);
    }
}

void w25q_pins_changed(machine *m) {
    w25q_state *chip = &m->w25q;
    bool selected = m->setup->spi_flash && gpio_level(m, EMU_PIN_FLASH_SELECT) == LEVEL_LOW;
    if (selected == chip->selected) {
        return;
    }
    if (!selected) {
        end_command(m);
    }
    chip->selected = selected;
    chip->command = IGNORED;
    chip->position = chip->address = 0;
}

static void start_command(machine *m, uint8_t command) {
    w25q_state *chip = &m->w25q;
    if (chip->busy && command != READ_STATUS) {
        complain(m, "SPI flash: command 0x%02X came while it was busy", command);
    } else if ((command < PAGE_PROGRAM || command > WRITE_ENABLE) && command != SECTOR_ERASE &&
               command != JEDEC_ID) {
        complain(m, "SPI flash: the emulator does not model command 0x%02X", command);
    } else {
        chip->command = command;
    }
    if (chip->command == PAGE_PROGRAM) {
        memset(chip->page, UINT8_MAX, sizeof chip->page);
    }
}

static void take_data(machine *m, uint32_t index, uint8_t byte) {
    w25q_state *chip = &m->w25q;
    uint32_t column = chip->address % PAGE_BYTES + index;
    uint32_t address = chip->address - chip->address % PAGE_BYTES + column % PAGE_BYTES;
    if (column >= PAGE_BYTES) {
        complain(m, "SPI flash: a write at 0x%06X wraps around within its page", chip->address);
    }
    if (byte != UINT8_MAX && byte & ~m->setup->spi_flash[address]) {
        complain(m, "SPI flash: the byte at 0x%06X was written without an erase", address);
    }
    chip->page[column % PAGE_BYTES] = byte;
}

int w25q_exchange(machine *m, uint8_t byte) {
    static const uint8_t identity[] = {0xEF, 0x40, 0x15};
    w25q_state *chip = &m->w25q;
    if (!chip->selected) {
        return FLOATING;
    }
    uint32_t position = chip->position++;
    if (position == 0) {
        start_command(m, byte);
    } else if (chip->command == READ_STATUS) {
        return (chip->busy ? STATUS_BUSY : 0) | (chip->write_enabled ? STATUS_WEL : 0);
    } else if (chip->command == JEDEC_ID) {
        return position <= sizeof identity ? identity[position - 1] : FLOATING;
    } else if (position < HEADER_BYTES) {
        chip->address = (chip->address << 8 | byte) % EMU_SPI_FLASH_BYTES;
    } else if (chip->command == READ) {
        return m->setup->spi_flash[(chip->address + position - HEADER_BYTES) % EMU_SPI_FLASH_BYTES];
    } else if (chip->command == PAGE_PROGRAM) {
        take_data(m, position - HEADER_BYTES, byte);
    }
    return FLOATING;
}
