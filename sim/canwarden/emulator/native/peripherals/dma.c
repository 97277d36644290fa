/* DMA1 (13), moving single bytes for USART1. */
#include "machine.h"

enum { ISR = 0x00, IFCR = 0x04, CHANNELS = 0x08 };
enum { CCR = 0x0, CNDTR = 0x4, CPAR = 0x8, CMAR = 0xC, CHANNEL_BYTES = 0x14 };
enum {
    EN = BIT(0),
    DIR = BIT(4),
    CIRC = BIT(5),
    PINC = BIT(6),
    MINC = BIT(7),
    SIZES = 0xF << 8,
    MEM2MEM = BIT(14)
};

/* A channel's flags; its interrupt enables are at the same places in CCR. */
enum { GIF = BIT(0), TCIF = BIT(1), HTIF = BIT(2), TEIF = BIT(3) };

static void update_interrupt(machine *m, unsigned index) {
    uint32_t causes = FIELD(m->dma.flags, 4 * index, 4) & (TCIF | HTIF | TEIF);
    nvic_set_line(m, IRQ_DMA1_CHANNEL1 + index, causes & m->dma.channels[index].control);
}

static void raise_flag(machine *m, unsigned index, uint32_t flag) {
    m->dma.flags |= (flag | GIF) << 4 * index;
    update_interrupt(m, index);
}

static bool move_byte(machine *m, uint32_t address, bool from_memory, uint8_t *byte) {
    uint8_t *memory = ram_at(m, address, 1);
    if (from_memory && (memory || address - FLASH_START < m->setup->flash_bytes)) {
        *byte = (uint8_t)emu_peek(m, address, 1);
        return true;
    }
    if (memory) {
        *memory = *byte;
    }
    return memory;
}

bool dma_request(machine *m, unsigned number, uint32_t address, bool from_memory, uint8_t *byte) {
    unsigned index = number - 1;
    dma_channel *channel = &m->dma.channels[index];
    if (!(channel->control & EN) || !channel->remaining) {
        return false;
    }
    uint32_t done = (channel->control & MINC) ? channel->total - channel->remaining : 0;
    if (channel->peripheral_address != address || (bool)(channel->control & DIR) != from_memory ||
        !move_byte(m, channel->memory_address + done, from_memory, byte)) {
        complain(m, "DMA1 channel %u has the wrong direction, peripheral address or memory address", number);
        channel->control &= ~(uint32_t)EN;
        raise_flag(m, index, TEIF);
        return false;
    }
    if (--channel->remaining == channel->total / 2) {
        raise_flag(m, index, HTIF);
    }
    if (!channel->remaining) {
        raise_flag(m, index, TCIF);
        channel->remaining = (channel->control & CIRC) ? channel->total : 0;
    }
    return true;
}

static uint32_t *channel_register(machine *m, uint32_t offset) {
    uint32_t index = (offset - CHANNELS) / CHANNEL_BYTES;
    uint32_t within = (offset - CHANNELS) % CHANNEL_BYTES;
    if (index >= DMA_CHANNELS || within > CMAR) {
        complain_unmodelled(m, "DMA1", offset);
        return NULL;
    }
    dma_channel *channel = &m->dma.channels[index];
    switch (within) {
    case CCR:
        return &channel->control;
    case CNDTR:
        return &channel->remaining;
    case CPAR:
        return &channel->peripheral_address;
    default:
        return &channel->memory_address;
    }
}

static uint32_t read_dma(machine *m, uint32_t offset) {
    if (offset < CHANNELS) {
        return offset == ISR ? m->dma.flags : 0;
    }
    const uint32_t *value = channel_register(m, offset);
    return value ? *value : 0;
}

static void clear_flags(machine *m, uint32_t bits) {
    for (unsigned index = 0; index < DMA_CHANNELS; index++) {
        uint32_t own = FIELD(bits, 4 * index, 4);
        m->dma.flags &= ~(((own & GIF) ? 0xFU : own) << 4 * index);
        update_interrupt(m, index);
    }
}

static void write_dma(machine *m, uint32_t offset, uint32_t value) {
    if (offset < CHANNELS) {
        clear_flags(m, offset == IFCR ? value : 0);
        return;
    }
    uint32_t *target = channel_register(m, offset);
    if (!target) {
        return;
    }
    unsigned index = (offset - CHANNELS) / CHANNEL_BYTES;
    uint32_t within = (offset - CHANNELS) % CHANNEL_BYTES;
    dma_channel *channel = &m->dma.channels[index];
    if (within != CCR && channel->control & EN) {
        complain(m, "DMA1 channel %u: its count or an address was written while it was enabled", index + 1);
    } else if (within == CCR && value & (PINC | SIZES | MEM2MEM)) {
        complain_unmodelled(m, "DMA1", offset);
    } else if (within == CNDTR) {
        channel->total = channel->remaining = value & UINT16_MAX;
    } else {
        *target = value;
    }
    update_interrupt(m, index);
    usart_serve_dma(m);
}

static void reset_dma(machine *m) {
    m->dma = (dma_state){0};
}

const peripheral dma_model = {"DMA1", 0x40020000U, 0x400, BUS_AHB, BIT(0), read_dma, write_dma, reset_dma};
