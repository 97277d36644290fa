/* The interrupt controller and the system control block (ARMv7-M manual, B3.2 and B3.4). */
#include "machine.h"

enum {
    ISER = 0x100,
    ICER = 0x180,
    ISPR = 0x200,
    ICPR = 0x280,
    IABR = 0x300,
    IPR = 0x400,
    CPUID = 0xD00,
    VTOR = 0xD08,
    AIRCR = 0xD0C,
    SHPR3 = 0xD20,
    DEMCR = 0xDFC
};

#define IRQ_COUNT 43U
#define PRIORITY_BITS 0xF0U /* the chip implements the upper four */
#define CORTEX_M3_R1P1 0x411FC231U
#define AIRCR_KEY 0x05FAU
#define AIRCR_SYSRESETREQ BIT(2)
#define VTOR_OFFSET_BITS 0x3FFFFF80U
#define NO_PRIORITY 256U

static uint64_t bit_of(unsigned exception) {
    return UINT64_C(1) << exception;
}

void nvic_set_pending(machine *m, unsigned exception) {
    m->nvic.pending |= bit_of(exception);
    request_attention(m);
}

void nvic_set_line(machine *m, unsigned irq, bool high) {
    uint64_t bit = bit_of(EXCEPTION_IRQ0 + irq);
    if (high && !(m->nvic.lines & bit)) {
        nvic_set_pending(m, EXCEPTION_IRQ0 + irq);
    }
    m->nvic.lines = high ? m->nvic.lines | bit : m->nvic.lines & ~bit;
}

/* The one of a set that is more urgent than `limit` and than the others; the lowest number wins a tie. */
static unsigned most_urgent(const nvic_state *nvic, uint64_t set, unsigned limit) {
    unsigned winner = 0;
    for (; set; set &= set - 1) {
        unsigned exception = (unsigned)__builtin_ctzll(set);
        if (nvic->priorities[exception] < limit) {
            limit = nvic->priorities[exception];
            winner = exception;
        }
    }
    return winner;
}

unsigned nvic_next(const machine *m) {
    const nvic_state *nvic = &m->nvic;
    unsigned running = most_urgent(nvic, nvic->active, NO_PRIORITY);
    return most_urgent(nvic, nvic->pending & nvic->enabled,
                       running ? nvic->priorities[running] : NO_PRIORITY);
}

void nvic_enter(machine *m, unsigned exception) {
    m->nvic.pending &= ~bit_of(exception);
    m->nvic.active |= bit_of(exception);
}

/* A line that is still high makes its interrupt pending again. */
static void sample_lines(machine *m) {
    m->nvic.pending |= m->nvic.lines & ~m->nvic.active;
    request_attention(m);
}

void nvic_leave(machine *m, unsigned exception) {
    m->nvic.active &= ~bit_of(exception % EXCEPTION_COUNT);
    sample_lines(m);
}

/* Each of the bit registers is two words, the second for IRQ 32 and up. */
static unsigned first_exception(uint32_t offset) {
    return EXCEPTION_IRQ0 + ((offset & 4U) ? 32 : 0);
}

static uint8_t *priorities_at(machine *m, uint32_t offset) {
    if (offset == SHPR3) {
        return &m->nvic.priorities[EXCEPTION_SYSTICK - 3];
    }
    return offset - IPR < IRQ_COUNT ? &m->nvic.priorities[EXCEPTION_IRQ0 + offset - IPR] : NULL;
}

static uint32_t read_nvic(machine *m, uint32_t offset) {
    const nvic_state *nvic = &m->nvic;
    const uint8_t *priorities = priorities_at(m, offset);
    if (priorities) {
        uint32_t value;
        memcpy(&value, priorities, sizeof value);
        return value;
    }
    switch (offset < IPR ? offset & ~4U : offset) {
    case ISER:
    case ICER:
        return (uint32_t)(nvic->enabled >> first_exception(offset));
    case ISPR:
    case ICPR:
        return (uint32_t)(nvic->pending >> first_exception(offset));
    case IABR:
        return (uint32_t)(nvic->active >> first_exception(offset));
    case CPUID:
        return CORTEX_M3_R1P1;
    case VTOR:
        return nvic->vtor;
    case AIRCR:
        return ~AIRCR_KEY << 16;
    case DEMCR:
        return nvic->demcr;
    default:
        complain_unmodelled(m, "NVIC", offset);
        return 0;
    }
}

static void write_nvic(machine *m, uint32_t offset, uint32_t value) {
    nvic_state *nvic = &m->nvic;
    uint8_t *priorities = priorities_at(m, offset);
    uint64_t bits = (uint64_t)value << first_exception(offset);
    if (priorities) {
        value &= PRIORITY_BITS * 0x01010101U;
        memcpy(priorities, &value, sizeof value);
        request_attention(m);
        return;
    }
    switch (offset < IPR ? offset & ~4U : offset) {
    case ISER:
        nvic->enabled |= bits;
        break;
    case ICER:
        nvic->enabled &= ~bits;
        break;
    case ISPR:
        nvic->pending |= bits;
        break;
    case ICPR:
        nvic->pending &= ~bits;
        break;
    case VTOR:
        nvic->vtor = value & VTOR_OFFSET_BITS;
        break;
    case AIRCR:
        if (value >> 16 == AIRCR_KEY && value & AIRCR_SYSRESETREQ) {
            request_reset(m, RESET_BY_SOFTWARE);
        } else {
            complain_unmodelled(m, "NVIC", offset);
        }
        break;
    case DEMCR:
        dwt_catch_up(m);
        nvic->demcr = value;
        break;
    default:
        complain_unmodelled(m, "NVIC", offset);
    }
    sample_lines(m);
}

static void reset_nvic(machine *m) {
    m->nvic = (nvic_state){.enabled = bit_of(EXCEPTION_SYSTICK)};
}

const peripheral nvic_model = {"NVIC", 0xE000E000U, 0x1000, BUS_CORE, 0, read_nvic, write_nvic, reset_nvic};
