/* Follows each frame from the controller's FIFO to its verdict, and adds up what it cost. */
#include "machine.h"

/* A frame's timestamp is taken within this of its being read. Frames are at least 47 us apart. */
#define STAMP_TOLERANCE_US 20
#define MOST_RECEIVED 4096 /* far more than the firmware's RAM could queue */

typedef struct {
    can_message message;
    uint32_t read_us;
    tally interrupt;
} received_frame;

static size_t received_count(const meter_state *meter) {
    return queue_size(&meter->received) / sizeof(received_frame);
}

void meter_reset(machine *m) {
    queue received = m->meter.received;
    queue_drop(&received, queue_size(&received));
    m->meter = (meter_state){.received = received};
}

void meter_frame_read(machine *m, const can_message *message) {
    meter_state *meter = &m->meter;
    if (received_count(meter) == MOST_RECEIVED) {
        queue_drop(&meter->received, sizeof(received_frame));
    }
    received_frame frame = {.message = *message, .read_us = (uint32_t)(now(m) / TICKS_PER_US)};
    queue_put(&meter->received, &frame, sizeof frame);
    if (m->cpu.depth && meter->unbilled < MOST_RECEIVED) {
        meter->unbilled++;
    }
}

void meter_interrupt_ends(machine *m, tally cost) {
    meter_state *meter = &m->meter;
    received_frame *frames = queue_front(&meter->received);
    size_t count = received_count(meter);
    for (size_t back = 1; back <= meter->unbilled && back <= count; back++) {
        frames[count - back].interrupt =
            (tally){cost.cycles / meter->unbilled, cost.instructions / meter->unbilled};
    }
    meter->unbilled = 0;
}

static bool same_content(const emu_wire_frame *sent, const cw_frame *seen) {
    uint64_t payload = seen->data[0] | (uint64_t)seen->data[1] << 32;
    return sent->id == seen->id && sent->payload == payload && sent->remote == seen->remote &&
           (sent->dlc < 8 ? sent->dlc : 8) == seen->length;
}

/* Find which frame the firmware is judging. Those that it read before that one, it has dropped. */
static const received_frame *take_match(meter_state *meter, const cw_frame *seen) {
    const received_frame *frames = queue_front(&meter->received);
    for (size_t index = 0; index < received_count(meter); index++) {
        uint32_t offset_us = seen->time_us - frames[index].read_us;
        bool too_old =
            meter->clock_known && (int32_t)(offset_us - meter->clock_offset_us) > STAMP_TOLERANCE_US;
        bool is_last = index + 1 == received_count(meter);
        if (same_content(&frames[index].message.frame, seen) && (is_last || !too_old)) {
            meter->clock_offset_us = offset_us;
            meter->clock_known = true;
            queue_drop(&meter->received, (index + 1) * sizeof *frames);
            return &frames[index];
        }
    }
    return NULL;
}

static span open_span(const machine *m) {
    return (span){cpu_register(m, UC_ARM_REG_LR) & ~1U, m->cpu.accounts[m->cpu.depth]};
}

static tally close_span(const machine *m, span *call) {
    const tally *account = &m->cpu.accounts[m->cpu.depth];
    call->return_address = 0;
    return (tally){account->cycles - call->start.cycles, account->instructions - call->start.instructions};
}

static void copy_from_ram(const machine *m, void *copy, uint32_t address, uint32_t size) {
    const uint8_t *memory = ram_at(m, address, size);
    if (memory) {
        memcpy(copy, memory, size);
    }
}

void meter_call(machine *m, uint32_t address) {
    meter_state *meter = &m->meter;
    if (address == m->setup->frame_address && !meter->frame.return_address) {
        meter->frame = open_span(m);
    }
    if (address == m->setup->step_address && !meter->step.return_address) {
        meter->step = open_span(m);
        meter->current = (emu_measurement){.index = EMU_UNMATCHED};
        meter->verdict_pointer = cpu_register(m, UC_ARM_REG_R2);
        copy_from_ram(m, &meter->current.frame, cpu_register(m, UC_ARM_REG_R1), sizeof(cw_frame));
    }
}

static void step_returns(machine *m) {
    meter_state *meter = &m->meter;
    emu_measurement *current = &meter->current;
    tally cost = close_span(m, &meter->step);
    current->time_us = now(m) / TICKS_PER_US;
    current->core_cycles = (uint32_t)cost.cycles;
    current->core_instructions = (uint32_t)cost.instructions;
    copy_from_ram(m, &current->verdict, meter->verdict_pointer, sizeof(cw_verdict));
    meter->stepped = meter->frame.return_address != 0; /* else the frame came over the UART */

    const received_frame *match = meter->stepped ? take_match(meter, &current->frame) : NULL;
    if (match) {
        uint64_t latency_ns = (now(m) - match->message.frame.end_us * TICKS_PER_US) * 1000 / TICKS_PER_US;
        current->index = match->message.index;
        current->latency_ns = latency_ns < UINT32_MAX ? (uint32_t)latency_ns : UINT32_MAX;
        current->cycles = (uint32_t)match->interrupt.cycles;
        current->instructions = (uint32_t)match->interrupt.instructions;
    }
}

void meter_return(machine *m, uint32_t address) {
    meter_state *meter = &m->meter;
    if (address == meter->step.return_address) {
        step_returns(m);
    }
    if (address == meter->frame.return_address) {
        tally cost = close_span(m, &meter->frame);
        if (meter->stepped) {
            meter->current.cycles += (uint32_t)cost.cycles;
            meter->current.instructions += (uint32_t)cost.instructions;
            queue_put(&m->channels[EMU_MEASUREMENTS], &meter->current, sizeof meter->current);
        }
        meter->stepped = false;
    }
}
