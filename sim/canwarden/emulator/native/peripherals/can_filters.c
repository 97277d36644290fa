/* The acceptance filters of bxCAN (24.7.4). */
#include "machine.h"

enum { FMR = 0x200, FM1R = 0x204, FS1R = 0x20C, FFA1R = 0x214, FA1R = 0x21C, BANKS = 0x240 };
enum { FINIT = BIT(0) };

#define ALL_BANKS (BIT(CAN_FILTER_BANKS) - 1)

/* A 16-bit filter sees the 11 high bits of the ID, RTR, IDE and the next 3 bits. */
static uint32_t narrowed(uint32_t identifier) {
    return FIELD(identifier, 21, 11) << 5 | FIELD(identifier, 1, 1) << 4 | FIELD(identifier, 2, 1) << 3 |
           FIELD(identifier, 18, 3);
}

static bool narrow_pair_accepts(uint32_t pair, bool is_list, uint32_t identifier) {
    uint32_t first = pair & UINT16_MAX;
    uint32_t second = pair >> 16;
    return is_list ? identifier == first || identifier == second : !((identifier ^ first) & second);
}

static bool accepts(const can_filters *filters, unsigned bank, uint32_t identifier) {
    const uint32_t *words = filters->banks[bank];
    bool is_list = filters->list_mode & BIT(bank);
    if (!(filters->wide & BIT(bank))) {
        return narrow_pair_accepts(words[0], is_list, narrowed(identifier)) ||
               narrow_pair_accepts(words[1], is_list, narrowed(identifier));
    }
    if (is_list) {
        return identifier == (words[0] & ~1U) || identifier == (words[1] & ~1U);
    }
    return !((identifier ^ words[0]) & words[1] & ~1U);
}

/* Of the filters that accept a frame, a wide one wins, then a list, then the lowest number. */
int can_filters_choose_fifo(const can_filters *filters, uint32_t identifier) {
    int fifo = -1;
    uint32_t best_rank = 0;
    for (uint32_t banks = (filters->fmr & FINIT) ? 0 : filters->active; banks; banks &= banks - 1) {
        unsigned bank = (unsigned)__builtin_ctz(banks);
        uint32_t rank = 1 + 2 * FIELD(filters->wide, bank, 1) + FIELD(filters->list_mode, bank, 1);
        if (rank > best_rank && accepts(filters, bank, identifier)) {
            best_rank = rank;
            fifo = (int)FIELD(filters->to_fifo1, bank, 1);
        }
    }
    return fifo;
}

static uint32_t *register_at(machine *m, uint32_t offset) {
    can_filters *filters = &m->can.filters;
    switch (offset) {
    case FMR:
        return &filters->fmr;
    case FM1R:
        return &filters->list_mode;
    case FS1R:
        return &filters->wide;
    case FFA1R:
        return &filters->to_fifo1;
    case FA1R:
        return &filters->active;
    default:
        if (offset - BANKS < sizeof filters->banks) {
            return &filters->banks[(offset - BANKS) / 8][offset / 4 % 2];
        }
        complain_unmodelled(m, "CAN", offset);
        return NULL;
    }
}

uint32_t can_filters_read(machine *m, uint32_t offset) {
    const uint32_t *value = register_at(m, offset);
    return value ? *value : 0;
}

void can_filters_write(machine *m, uint32_t offset, uint32_t value) {
    const can_filters *filters = &m->can.filters;
    uint32_t *target = register_at(m, offset);
    if (!target) {
        return;
    }
    bool is_bank = offset >= BANKS;
    bool in_use = is_bank ? filters->active & BIT((offset - BANKS) / 8) : offset != FMR && offset != FA1R;
    if (in_use && !(filters->fmr & FINIT)) {
        complain(m, "CAN: the filter register at offset 0x%X was written without FMR.FINIT", offset);
    } else {
        *target = is_bank ? value : value & ALL_BANKS;
    }
}
