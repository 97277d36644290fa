/* A peer's detector: the timing rule, then an exported model over the features of features.py. */
#include "canwarden/detector.h"

#define STANDARD_IDS 0x800U
#define LONG_AGO_US 0x80000000U

typedef struct {
    uint32_t min_gap_us;
    uint32_t max_gap_us;
    uint32_t gap_scale;
    uint32_t steady[2]; /* the bits that never flipped in training */
} id_facts;

typedef struct {
    uint32_t last_us;
    uint32_t data[2];
    uint32_t gap;
} id_state;

#include "peer_model.h" /* predict() */
#include "peer_table.h" /* SLOT_COUNT, GAP_SHIFT, slot_by_id, extended_slot() and facts_by_slot */

struct cw_detector {
    id_state states[SLOT_COUNT];
};

#ifndef TIMING_RULE_ONLY
static uint32_t ones_by_nibble(uint32_t word) {
    const uint32_t by_pair = word - ((word >> 1) & 0x55555555U);
    return (by_pair & 0x33333333U) + ((by_pair >> 2) & 0x33333333U);
}

static uint32_t count_ones(uint32_t low, uint32_t high) {
    const uint32_t by_nibble = ones_by_nibble(low) + ones_by_nibble(high);
    const uint32_t by_byte = (by_nibble & 0x0F0F0F0FU) + ((by_nibble >> 4) & 0x0F0F0F0FU);
    return (by_byte * 0x01010101U) >> 24;
}
#endif

void cw_init(cw_detector *detector, cw_mode mode) {
    (void)mode;
    for (uint32_t slot = 0U; slot < SLOT_COUNT; slot++) {
        detector->states[slot] = (id_state){.last_us = LONG_AGO_US};
    }
}

/* Writes the flag alone. The compiler drops the features that the model does not read. */
void cw_step(cw_detector *detector, const cw_frame *frame, cw_verdict *verdict) {
    const uint32_t slot = (frame->id < STANDARD_IDS) ? slot_by_id[frame->id] : extended_slot(frame->id);
    if (slot == 0U) {
        verdict->flag = 1U;
        return;
    }
    const id_facts *facts = &facts_by_slot[slot];
    id_state *state = &detector->states[slot];
    const uint32_t gap_us = frame->time_us - state->last_us;
    state->last_us = frame->time_us;
#ifdef TIMING_RULE_ONLY
    verdict->flag = gap_us < facts->min_gap_us;
#else
    const uint32_t capped_us = (gap_us < facts->max_gap_us) ? gap_us : facts->max_gap_us;
    const uint32_t gap = (capped_us * facts->gap_scale) >> GAP_SHIFT;
    const uint32_t low = frame->data[0] ^ state->data[0];
    const uint32_t high = frame->data[1] ^ state->data[1];
    const uint8_t *bytes = (const uint8_t *)frame->data;
    const int32_t features[] = {
        (int32_t)gap,
        (int32_t)state->gap,
        (int32_t)count_ones(low, high),
        ((low & facts->steady[0]) | (high & facts->steady[1])) != 0U,
        (int32_t)slot,
        bytes[0],
        bytes[1],
        bytes[2],
        bytes[3],
        bytes[4],
        bytes[5],
        bytes[6],
        bytes[7],
    };
    state->gap = gap;
    state->data[0] = frame->data[0];
    state->data[1] = frame->data[1];
    verdict->flag = (gap_us < facts->min_gap_us) || predict(features);
#endif
}
