/* The CAN bus: it hands each queued frame to the controller at the moment when it ends. */
#include "machine.h"

static void frame_ends(machine *m) {
    can_message message = {.index = m->bus.frames};
    queue_take(&m->channels[EMU_CAN_IN], &message.frame, sizeof message.frame);
    if (message.frame.error) {
        can_error(m, message.frame.error);
    } else {
        m->bus.frames++;
        if (!can_receive(m, &message) && !m->setup->has_other_nodes) {
            m->bus.unacknowledged++;
            complain(m, "nothing acknowledged a CAN frame, so its sender would repeat it for ever");
        }
    }
    bus_expect_frame(m);
}

void bus_expect_frame(machine *m) {
    const queue *frames = &m->channels[EMU_CAN_IN];
    if (queue_size(frames)) {
        const emu_wire_frame *next = queue_front(frames);
        schedule(m, EVENT_CAN, next->end_us * TICKS_PER_US, frame_ends);
    }
}
