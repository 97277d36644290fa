/* Time: the processor's cycles, and the events that the models have asked for. */
#include "machine.h"

#define RESET_HZ 8000000U

uint64_t next_event_cycle(const machine *m) {
    const timeline *time = &m->time;
    uint64_t due = time->due[time->first];
    if (due == NEVER) {
        return NEVER;
    }
    uint64_t ahead = due > time->epoch_time ? due - time->epoch_time : 0;
    return time->epoch_cycle + (ahead + time->ticks_per_cycle - 1) / time->ticks_per_cycle;
}

static void find_first(timeline *time) {
    time->first = EVENT_STOP;
    for (event which = 0; which < EVENT_COUNT; which++) {
        if (time->due[which] <= time->due[time->first]) { /* a tie leaves the stop for last */
            time->first = which;
        }
    }
}

void timeline_open(machine *m) {
    m->time.event_time = NEVER;
    m->time.ticks_per_cycle = TICKS_PER_S / RESET_HZ;
    for (event which = 0; which < EVENT_COUNT; which++) {
        m->time.due[which] = NEVER;
    }
}

void set_frequency(machine *m, uint32_t hz) {
    m->time.epoch_time = time_of_cycle(m, m->time.cycles);
    m->time.epoch_cycle = m->time.cycles;
    m->time.ticks_per_cycle = TICKS_PER_S / hz;
    request_attention(m);
}

void schedule(machine *m, event which, uint64_t due, event_handler *handler) {
    m->time.due[which] = due;
    m->time.handlers[which] = handler;
    find_first(&m->time);
    request_attention(m);
}

void cancel(machine *m, event which) {
    schedule(m, which, NEVER, NULL);
}

void run_due_events(machine *m) {
    timeline *time = &m->time;
    uint64_t present = time_of_cycle(m, time->cycles);
    while (time->due[time->first] <= present) {
        event which = time->first;
        time->event_time = time->due[which];
        time->due[which] = NEVER;
        find_first(time);
        time->handlers[which](m);
    }
    time->event_time = NEVER;
}
