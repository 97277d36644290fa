#include "board/rtc.h"

#include <stdbool.h>

#include "board/registers.h"

#define CRYSTAL_HZ 32768U
#define SOURCE_CRYSTAL 1U

static enum { AWAITING_CRYSTAL, AWAITING_SYNCHRONISATION, RUNNING } stage;
static uint32_t seconds_to_set; /* or zero */

void rtc_start(void) {
    RCC_APB1ENR |= RCC_APB1ENR_PWREN | RCC_APB1ENR_BKPEN;
    (void)RCC_APB1ENR; /* the clock needs a moment to reach PWR */
    PWR_CR |= PWR_CR_DBP;
    (void)PWR_CR; /* and the unlocking a moment to cross the slower bus */
    RCC_BDCR |= RCC_BDCR_LSEON;
    rtc_tick();
}

static void write_counter(uint32_t seconds) {
    RTC_CRL |= RTC_CRL_CNF;
    RTC_PRLH = 0;
    RTC_PRLL = CRYSTAL_HZ - 1U;
    RTC_CNTH = seconds >> 16;
    RTC_CNTL = seconds & UINT16_MAX;
    RTC_CRL &= ~RTC_CRL_CNF;
}

void rtc_tick(void) {
    if (stage == AWAITING_CRYSTAL && (RCC_BDCR & RCC_BDCR_LSERDY) != 0) {
        RCC_BDCR |= PUT(RCC_BDCR_RTCSEL, SOURCE_CRYSTAL);
        RCC_BDCR |= RCC_BDCR_RTCEN;
        RTC_CRL &= ~RTC_CRL_RSF; /* after a reset the counter reads wrong until this flag returns */
        stage = AWAITING_SYNCHRONISATION;
    } else if (stage == AWAITING_SYNCHRONISATION && (RTC_CRL & RTC_CRL_RSF) != 0) {
        stage = RUNNING;
    } else if (stage == RUNNING && seconds_to_set != 0 && (RTC_CRL & RTC_CRL_RTOFF) != 0) {
        write_counter(seconds_to_set);
        seconds_to_set = 0;
    }
}

uint32_t rtc_seconds(void) {
    if (stage != RUNNING) {
        return 0;
    }
    uint32_t high;
    uint32_t low;
    do { /* again if the low half wrapped in between */
        high = RTC_CNTH;
        low = RTC_CNTL;
    } while (high != RTC_CNTH);
    return high << 16 | low;
}

void rtc_set(uint32_t seconds) {
    seconds_to_set = seconds;
}
