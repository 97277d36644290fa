/* The receiving half of bxCAN (24). A request to transmit is reported, since the kit must never make one. */
#include "machine.h"

enum {
    MCR = 0x00,
    MSR = 0x04,
    TSR = 0x08,
    RF0R = 0x0C,
    RF1R = 0x10,
    IER = 0x14,
    ESR = 0x18,
    BTR = 0x1C,
    TX_MAILBOXES = 0x180,
    RX_MAILBOXES = 0x1B0,
    RX_MAILBOXES_END = 0x1D0
};
enum { RIR = 0x0, RDTR = 0x4, RDLR = 0x8, MAILBOX_BYTES = 0x10 };
enum { INRQ = BIT(0), SLEEP = BIT(1), RFLM = BIT(3), TTCM = BIT(7), RESET = BIT(15), DBF = BIT(16) };
enum { INAK = BIT(0), SLAK = BIT(1), ERRI = BIT(2), RX_RECESSIVE = 3 << 10 };
enum { FULL = BIT(3), FOVR = BIT(4), RFOM = BIT(5) };
enum {
    FMPIE = BIT(1),
    FFIE = BIT(2),
    FOVIE = BIT(3),
    EWGIE = BIT(8),
    EPVIE = BIT(9),
    LECIE = BIT(11),
    ERRIE = BIT(15)
};
enum { EWGF = BIT(0), EPVF = BIT(1), LEC_STUFF = 1 };
enum { TXRQ = BIT(0), RTR = BIT(1), IDE = BIT(2) };

#define LBKM BIT(30)
#define SILM BIT(31)
#define BTR_AT_RESET 0x01230000U
#define TX_MAILBOXES_EMPTY 0x1C000000U
#define CLOCK BIT(25)
#define WARNING_ERRORS 96U
#define PASSIVE_ERRORS 128U
#define IDLE_BITS 11U
#define RATE_TOLERANCE_PER_MILLE 5U /* what resynchronisation absorbs with usual bit timings */

static uint32_t bitrate(const machine *m) {
    uint32_t btr = m->can.btr;
    uint32_t quanta = 1 + (FIELD(btr, 16, 4) + 1) + (FIELD(btr, 20, 3) + 1);
    return m->rcc.hz[BUS_APB1] / ((FIELD(btr, 0, 10) + 1) * quanta);
}

static bool initialising(const can_state *can) {
    return (can->mcr & (INRQ | SLEEP)) == INRQ;
}

bool can_listening(const machine *m) {
    return m->rcc.enabled[BUS_APB1] & CLOCK && !(m->can.mcr & (INRQ | SLEEP)) &&
           now(m) >= m->can.synchronised;
}

bool can_acknowledging(const machine *m) {
    return can_listening(m) && !(m->can.btr & SILM);
}

static void update_interrupts(machine *m) {
    const can_state *can = &m->can;
    for (unsigned number = 0; number < 2; number++) {
        const can_fifo *fifo = &can->fifos[number];
        uint32_t causes = (fifo->count ? FMPIE : 0U) | ((fifo->flags & FULL) ? FFIE : 0U) |
                          ((fifo->flags & FOVR) ? FOVIE : 0U);
        nvic_set_line(m, IRQ_CAN_RX0 + number, can->ier >> 3 * number & causes);
    }
    nvic_set_line(m, IRQ_CAN_SCE, can->error_interrupt && can->ier & ERRIE);
}

static uint32_t error_flags(const can_state *can) {
    return (can->receive_errors >= WARNING_ERRORS ? EWGF : 0U) |
           (can->receive_errors >= PASSIVE_ERRORS ? EPVF : 0U);
}

void can_error(machine *m, uint32_t code) {
    can_state *can = &m->can;
    if (!can_listening(m)) {
        return;
    }
    uint32_t flags_before = error_flags(can);
    can->last_error = code;
    can->receive_errors += can->receive_errors < UINT8_MAX;
    uint32_t raised = error_flags(can) & ~flags_before;
    if (can->ier & (LECIE | ((raised & EWGF) ? EWGIE : 0U) | ((raised & EPVF) ? EPVIE : 0U))) {
        can->error_interrupt = true;
    }
    update_interrupts(m);
}

uint32_t can_identifier(const emu_wire_frame *frame) {
    uint32_t identifier = (frame->id & CW_ID_EXTENDED) ? frame->id << 3 | IDE : frame->id << 21;
    return identifier | (frame->remote ? RTR : 0U);
}

static void store(machine *m, can_fifo *fifo, const can_message *message) {
    if (fifo->count == CAN_FIFO_SLOTS) {
        fifo->flags |= FOVR;
        m->bus.fifo_overruns++;
        if (!(m->can.mcr & RFLM)) { /* the newest frame replaces the one before it */
            fifo->slots[CAN_FIFO_SLOTS - 1] = *message;
        }
        return;
    }
    fifo->slots[fifo->count++] = *message;
    fifo->flags |= fifo->count == CAN_FIFO_SLOTS ? FULL : 0U;
}

/* The transmit pin is the one after it. */
static unsigned receive_pin(const machine *m) {
    static const unsigned pins[] = {PIN('A', 11), PIN('A', 11), PIN('B', 8), PIN('D', 0)};
    return pins[FIELD(m->afio_mapr, 13, 2)];
}

static bool at_bus_rate(machine *m) {
    uint64_t own = bitrate(m);
    uint64_t bus = m->setup->bus_bitrate;
    if (1000 * (own > bus ? own - bus : bus - own) > RATE_TOLERANCE_PER_MILLE * bus) {
        complain(m, "CAN is set to %u bit/s on a bus of %u bit/s", (unsigned)own, (unsigned)bus);
        return false;
    }
    return true;
}

bool can_receive(machine *m, const can_message *message) {
    can_state *can = &m->can;
    if (!can_listening(m) || !gpio_connects_input(m, EMU_PIN_CAN_RX, receive_pin(m), "CAN RX")) {
        return false;
    }
    if (!at_bus_rate(m)) {
        can_error(m, LEC_STUFF);
        return false;
    }
    if (can_acknowledging(m) && !gpio_connects_output(m, EMU_PIN_CAN_TX, receive_pin(m) + 1, "CAN TX")) {
        return false;
    }
    can->last_error = 0;
    if (can->receive_errors >= PASSIVE_ERRORS) {
        can->receive_errors = 120; /* 24.9.2, CAN_ESR */
    } else if (can->receive_errors) {
        can->receive_errors--;
    }
    int number = can_filters_choose_fifo(&can->filters, can_identifier(&message->frame));
    if (number >= 0) {
        store(m, &can->fifos[number], message);
        update_interrupts(m);
    }
    return can_acknowledging(m);
}

/* The bytes that a frame does not carry keep whatever the mailbox held. */
static uint64_t mailbox_data(const emu_wire_frame *frame) {
    const uint64_t stale = UINT64_C(0xA5A5A5A5A5A5A5A5);
    unsigned length = frame->remote ? 0 : frame->dlc;
    return frame->payload | (length < 8 ? stale << 8 * length : 0);
}

static uint32_t read_mailbox(const can_fifo *fifo, uint32_t offset) {
    const emu_wire_frame *frame = &fifo->slots[0].frame;
    switch (offset) {
    case RIR:
        return can_identifier(frame);
    case RDTR:
        return frame->dlc;
    case RDLR:
        return (uint32_t)mailbox_data(frame);
    default:
        return (uint32_t)(mailbox_data(frame) >> 32);
    }
}

static uint32_t status(const machine *m) {
    const can_state *can = &m->can;
    uint32_t mode = (can->mcr & SLEEP) ? SLAK : can_listening(m) ? 0U : INAK;
    return RX_RECESSIVE | mode | (can->error_interrupt ? ERRI : 0U);
}

static uint32_t read_can(machine *m, uint32_t offset) {
    const can_state *can = &m->can;
    if (offset >= RX_MAILBOXES && offset < RX_MAILBOXES_END) {
        return read_mailbox(&can->fifos[(offset - RX_MAILBOXES) / MAILBOX_BYTES], offset % MAILBOX_BYTES);
    }
    switch (offset) {
    case MCR:
        return can->mcr;
    case MSR:
        return status(m);
    case TSR:
        return TX_MAILBOXES_EMPTY;
    case RF0R:
    case RF1R:
        return can->fifos[offset == RF1R].count | can->fifos[offset == RF1R].flags;
    case IER:
        return can->ier;
    case ESR:
        return can->receive_errors << 24 | can->last_error << 4 | error_flags(can);
    case BTR:
        return can->btr;
    default:
        return can_filters_read(m, offset);
    }
}

static void reset_can(machine *m) {
    m->can = (can_state){.mcr = DBF | SLEEP, .btr = BTR_AT_RESET, .filters.fmr = 1};
    update_interrupts(m);
}

static void write_mcr(machine *m, uint32_t value) {
    if (value & RESET) {
        reset_can(m);
        return;
    }
    if (value & TTCM) {
        complain(m, "CAN: the errata rule out time-triggered mode");
    }
    if (m->can.mcr & (INRQ | SLEEP)) {
        m->can.synchronised = now(m) + IDLE_BITS * TICKS_PER_S / bitrate(m);
    }
    m->can.mcr = value;
}

static void write_fifo(machine *m, can_fifo *fifo, uint32_t value) {
    fifo->flags &= ~(value & (FULL | FOVR));
    if (value & RFOM && fifo->count) {
        meter_frame_read(m, &fifo->slots[0]);
        fifo->count--;
        fifo->flags &= ~(uint32_t)FULL;
        memmove(&fifo->slots[0], &fifo->slots[1], fifo->count * sizeof *fifo->slots);
    }
}

static void write_btr(machine *m, uint32_t value) {
    if (!initialising(&m->can)) {
        complain(m, "CAN: BTR was written outside initialisation mode");
    } else if (value & LBKM) {
        complain_unmodelled(m, "CAN", BTR);
    } else {
        m->can.btr = value;
    }
}

static void write_can(machine *m, uint32_t offset, uint32_t value) {
    can_state *can = &m->can;
    if (offset == RF0R || offset == RF1R) {
        write_fifo(m, &can->fifos[offset == RF1R], value);
    } else if (offset == MCR) {
        write_mcr(m, value);
    } else if (offset == MSR) {
        can->error_interrupt = can->error_interrupt && !(value & ERRI);
    } else if (offset == IER) {
        can->ier = value;
    } else if (offset == ESR) {
        can->last_error = FIELD(value, 4, 3);
    } else if (offset == BTR) {
        write_btr(m, value);
    } else if (offset >= TX_MAILBOXES && offset < RX_MAILBOXES && offset % MAILBOX_BYTES == 0 &&
               value & TXRQ) {
        complain(m, "CAN: the firmware asked to transmit a frame");
    } else {
        can_filters_write(m, offset, value);
    }
    update_interrupts(m);
}

const peripheral can_model = {"CAN", 0x40006400U, 0x400, BUS_APB1, CLOCK, read_can, write_can, reset_can};
