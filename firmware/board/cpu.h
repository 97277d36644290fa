/* The few instructions and checks that C99 has no words for. */
#ifndef BOARD_CPU_H
#define BOARD_CPU_H

#define STATIC_ASSERT(condition, name) typedef char name[(condition) ? 1 : -1]
#define UNLIKELY(condition) __builtin_expect((condition), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline void cpu_mask_interrupts(void) {
    __asm__ volatile("cpsid i" ::: "memory");
}

static inline void cpu_unmask_interrupts(void) {
    __asm__ volatile("cpsie i" ::: "memory");
}

/* Sleep until an interrupt is pending, even a masked one. */
static inline void cpu_sleep(void) {
    __asm__ volatile("wfi" ::: "memory");
}

/* Keep the compiler from moving memory accesses across this point. The Cortex-M3 itself never does. */
static inline void cpu_barrier(void) {
    __asm__ volatile("" ::: "memory");
}

#endif
