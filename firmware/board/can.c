#include "board/can.h"

#include "board/clock.h"
#include "board/gpio.h"

/* A bit is 18 quanta, sampled at 88.9%: the nearest to CiA's 87.5% that 36 MHz gives at all four rates. */
#define QUANTA_BEFORE_SAMPLE 15U
#define QUANTA_AFTER_SAMPLE 2U
#define QUANTA_PER_BIT (1U + QUANTA_BEFORE_SAMPLE + QUANTA_AFTER_SAMPLE)
#define LEAVE_TIMEOUT_US 2000U /* the longest frame takes 1.3 ms at 125 kbit/s */
#define MAX_LENGTH 8U

STATIC_ASSERT((PIN_CAN_RX == PB(8) && PIN_CAN_TX == PB(9)) || (PIN_CAN_RX == PA(11) && PIN_CAN_TX == PA(12)),
              can_needs_pb8_and_pb9_or_pa11_and_pa12);

volatile can_counts can_counters;
can_frame_ring can_ring;
static uint32_t timing_to_set; /* for CAN_BTR, or zero */

/* Of two filters that accept everything only one would win. So even IDs go to FIFO 0 and odd ones to
 * FIFO 1, which uses all six slots and keeps each ID's frames in order. */
static void accept_all_frames(void) {
    const uint32_t odd_standard = LOWEST_BIT(CAN_RI0R_STID);
    const uint32_t odd_extended = LOWEST_BIT(CAN_RI0R_EXID);
    CAN_FMR |= CAN_FMR_FINIT;
    CAN_FS1R = BITS(0, 4); /* four banks, each an ID and a mask of 32 bits */
    CAN_FFA1R = BIT(1) | BIT(3);
    CAN_F0R1 = 0;
    CAN_F0R2 = CAN_RI0R_IDE | odd_standard;
    CAN_F1R1 = odd_standard;
    CAN_F1R2 = CAN_RI0R_IDE | odd_standard;
    CAN_F2R1 = CAN_RI0R_IDE;
    CAN_F2R2 = CAN_RI0R_IDE | odd_extended;
    CAN_F3R1 = CAN_RI0R_IDE | odd_extended;
    CAN_F3R2 = CAN_RI0R_IDE | odd_extended;
    CAN_FA1R = BITS(0, 4);
    CAN_FMR &= ~CAN_FMR_FINIT;
}

void can_start(void) {
    RCC_APB1ENR |= RCC_APB1ENR_CANEN;
    gpio_configure(PIN_CAN_RX, GPIO_INPUT_PULLED, true);
    gpio_configure(PIN_CAN_TX, GPIO_PERIPHERAL, true);
    can_leave();
    accept_all_frames();
    CAN_IER = CAN_IER_FMPIE0 | CAN_IER_FMPIE1 | CAN_IER_LECIE | CAN_IER_ERRIE;
    NVIC_ISER0 = BIT(IRQ_CAN1_RX0) | BIT(IRQ_CAN1_RX1) | BIT(IRQ_CAN1_SCE);
}

bool can_supports(uint32_t bitrate) {
    return bitrate == 125000U || bitrate == 250000U || bitrate == 500000U || bitrate == 1000000U;
}

void can_leave(void) {
    timing_to_set = 0;
    CAN_MCR = CAN_MCR_INRQ | CAN_MCR_ABOM;
    (void)clock_await(&CAN_MSR, CAN_MSR_INAK, CAN_MSR_INAK, LEAVE_TIMEOUT_US);
    can_ring.taken = can_ring.put;
    can_counters = (can_counts){0};
}

void can_join(uint32_t bitrate, bool acknowledge) {
    timing_to_set = PUT(CAN_BTR_BRP, CLOCK_APB1_HZ / QUANTA_PER_BIT / bitrate - 1U) |
                    PUT(CAN_BTR_TS1, QUANTA_BEFORE_SAMPLE - 1U) | PUT(CAN_BTR_TS2, QUANTA_AFTER_SAMPLE - 1U) |
                    PUT(CAN_BTR_SJW, QUANTA_AFTER_SAMPLE - 1U) | (acknowledge ? 0U : CAN_BTR_SILM);
    can_tick();
}

void can_tick(void) {
    /* Until the controller has stopped it ignores BTR, and would go on with the old rate and mode. */
    if (timing_to_set != 0 && (CAN_MSR & CAN_MSR_INAK) != 0) {
        CAN_BTR = timing_to_set;
        CAN_MCR = CAN_MCR_ABOM;
        timing_to_set = 0;
    }
}

bool can_is_healthy(void) {
    return (CAN_MSR & CAN_MSR_INAK) == 0 && (CAN_ESR & CAN_ESR_EPVF) == 0;
}

/* Set the length, and zero what lies past it: the controller leaves old bytes there. */
static inline void set_payload(cw_frame *frame, uint32_t low, uint32_t high, uint32_t code, bool remote) {
    if (UNLIKELY(code != MAX_LENGTH || remote)) {
        code = code < MAX_LENGTH ? code : MAX_LENGTH;
        const uint32_t bits = remote ? 0U : 8U * code;
        const uint32_t partial_word = ~(UINT32_MAX << bits % 32U);
        low &= bits < 32U ? partial_word : UINT32_MAX;
        high &= bits < 32U ? 0U : (bits < 64U ? partial_word : UINT32_MAX);
    }
    frame->data[0] = low;
    frame->data[1] = high;
    frame->length = (uint8_t)code;
    frame->remote = remote;
}

void can_inject(const cw_frame *frame) {
    cw_frame *slot = &can_ring.frames[can_ring.put % CAN_RING_FRAMES];
    slot->time_us = frame->time_us;
    slot->id = frame->id & ((frame->id & CW_ID_EXTENDED) != 0 ? CW_ID_EXTENDED | BITS(0, 29) : BITS(0, 11));
    set_payload(slot, frame->data[0], frame->data[1], frame->length, frame->remote != 0);
    can_ring.put++;
}

/* Take one frame. While the FIFO holds another, its interrupt stays raised and comes again.
 * The two FIFOs' registers have the same fields. */
__attribute__((always_inline)) static inline void receive(bool second) {
    volatile uint32_t *fifo = second ? &CAN_RF1R : &CAN_RF0R;
    const uint32_t time_us = clock_us();
    const uint32_t state = *fifo;
    if (UNLIKELY((state & CAN_RF0R_FMP0) == 0 || (state & CAN_RF0R_RFOM0) != 0)) {
        return; /* the interrupt outlived the release of the last frame */
    }
    const uint32_t identifier = second ? CAN_RI1R : CAN_RI0R;
    const uint32_t code = GET(CAN_RDT0R_DLC, second ? CAN_RDT1R : CAN_RDT0R);
    const uint32_t low = second ? CAN_RDL1R : CAN_RDL0R;
    const uint32_t high = second ? CAN_RDH1R : CAN_RDH0R;
    *fifo = CAN_RF0R_RFOM0 | (state & CAN_RF0R_FOVR0); /* clears the overrun flag only if it was seen */

    if (UNLIKELY((state & CAN_RF0R_FOVR0) != 0)) {
        can_counters.fifo_overruns++;
    }
    if (UNLIKELY(((second ? CAN_RF0R : CAN_RF1R) & CAN_RF0R_FMP0) != 0)) {
        can_counters.both_fifos++;
    }
    const uint32_t put = can_ring.put;
    if (UNLIKELY(put - can_ring.taken == CAN_RING_FRAMES)) {
        can_counters.ring_drops++;
        return;
    }
    cw_frame *frame = &can_ring.frames[put % CAN_RING_FRAMES];
    frame->time_us = time_us;
    frame->id = (identifier & CAN_RI0R_IDE) != 0
                    ? GET(CAN_RI0R_STID | CAN_RI0R_EXID, identifier) | CW_ID_EXTENDED
                    : GET(CAN_RI0R_STID, identifier);
    set_payload(frame, low, high, code, (identifier & CAN_RI0R_RTR) != 0);
    can_ring.put = put + 1U;
}

void can_rx0_handler(void) {
    receive(false);
}

void can_rx1_handler(void) {
    receive(true);
}

/* The controller recovers from errors by itself, so they only need counting. */
void can_error_handler(void) {
    if ((CAN_MSR & CAN_MSR_ERRI) != 0) {
        CAN_ESR = 0; /* forget the last error code, so that the same error counts again */
        CAN_MSR = CAN_MSR_ERRI;
        can_counters.bus_errors++;
    }
}
