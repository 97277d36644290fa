/* The vector table, and the way from reset to main. */
#include "board/can.h"
#include "board/clock.h"

#define FIRST_IRQ 16 /* the processor's own exceptions come first */

typedef union {
    void (*handler)(void);
    const uint32_t *stack;
} vector;

/* From sections.ld. */
extern uint32_t bss_start[], bss_end[], data_start[], data_end[];
extern const uint32_t data_image[], stack_top[];

int main(void);
void reset_handler(void);

/* The watchdog ends this, and the next boot reports it. */
static void fault_handler(void) {
    for (;;) {
    }
}

void reset_handler(void) {
    for (uint32_t *word = bss_start; (uintptr_t)word < (uintptr_t)bss_end; word++) {
        *word = 0;
    }
    const uint32_t *initial = data_image;
    for (uint32_t *word = data_start; (uintptr_t)word < (uintptr_t)data_end; word++) {
        *word = *initial++;
    }
    main();
    fault_handler();
}

/* The empty places belong to exceptions that are never enabled. All interrupts keep the same priority,
 * so none preempts another. */
__attribute__((section(".vectors"), used)) const vector vectors[] = {
    [0] = {.stack = stack_top},
    [1] = {reset_handler},
    [2] = {fault_handler}, /* NMI */
    [3] = {fault_handler}, /* hard fault, which every other fault escalates to */
    [15] = {clock_tick_handler},
    [FIRST_IRQ + IRQ_CAN1_RX0] = {can_rx0_handler},
    [FIRST_IRQ + IRQ_CAN1_RX1] = {can_rx1_handler},
    [FIRST_IRQ + IRQ_CAN1_SCE] = {can_error_handler},
};
