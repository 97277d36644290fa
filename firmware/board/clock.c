#include "board/clock.h"

#define CRYSTAL_HZ 8000000U
#define FLASH_WAIT_STATES 2U    /* above 48 MHz */
#define APB1_HALVED 4U          /* APB1 may run at 36 MHz at most */
#define SOURCE_PLL 2U           /* in SW and SWS */
#define START_TIMEOUT_US 11000U /* 100 ms at the 8 MHz of start-up; a crystal takes about 2 */

volatile clock_counts clock_now;

bool clock_await(const volatile uint32_t *word, uint32_t mask, uint32_t value, uint32_t timeout_us) {
    /* Passes are counted, since no timer runs at first. With the read, each takes 8 cycles or more. */
    for (uint32_t passes = timeout_us * (CYCLES_PER_US / 8U); passes != 0; passes--) {
        if ((*word & mask) == value) {
            return true;
        }
    }
    return false;
}

void clock_delay_us(uint32_t duration_us) {
    const uint32_t start_us = clock_us();
    while (clock_us() - start_us <= duration_us) {
    }
}

static bool switch_to_pll(void) {
    RCC_CR |= RCC_CR_HSEON;
    if (!clock_await(&RCC_CR, RCC_CR_HSERDY, RCC_CR_HSERDY, START_TIMEOUT_US)) {
        return false;
    }
    FLASH_ACR = FLASH_ACR_PRFTBE | PUT(FLASH_ACR_LATENCY, FLASH_WAIT_STATES);
    RCC_CFGR =
        RCC_CFGR_PLLSRC | PUT(RCC_CFGR_PLLMUL, CLOCK_HZ / CRYSTAL_HZ - 2U) | PUT(RCC_CFGR_PPRE1, APB1_HALVED);
    RCC_CR |= RCC_CR_PLLON;
    if (!clock_await(&RCC_CR, RCC_CR_PLLRDY, RCC_CR_PLLRDY, START_TIMEOUT_US)) {
        return false;
    }
    RCC_CFGR |= PUT(RCC_CFGR_SW, SOURCE_PLL);
    return clock_await(&RCC_CFGR, RCC_CFGR_SWS, PUT(RCC_CFGR_SWS, SOURCE_PLL), START_TIMEOUT_US);
}

bool clock_start(void) {
    if (!switch_to_pll()) {
        return false;
    }
    RCC_APB2ENR |= RCC_APB2ENR_TIM1EN;
    TIM1_PSC = CYCLES_PER_US - 1U;
    TIM1_ARR = UINT16_MAX;
    TIM1_EGR = TIM1_EGR_UG; /* the prescaler only takes effect at an update */
    TIM1_CR1 = TIM1_CR1_CEN;

    SYST_RVR = CLOCK_HZ / 1000U * TICK_MS - 1U;
    SYST_CVR = 0;
    SYST_CSR = SYST_CSR_CLKSOURCE | SYST_CSR_TICKINT | SYST_CSR_ENABLE;

    DEMCR |= DEMCR_TRCENA;
    DWT_CTRL |= DWT_CTRL_CYCCNTENA;
    return true;
}

void clock_tick_handler(void) {
    clock_now.us = clock_us();
    clock_now.ticks++;
}
