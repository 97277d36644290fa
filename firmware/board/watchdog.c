#include "board/watchdog.h"

#include "board/registers.h"

#define KEY_START 0xCCCCU
#define KEY_UNLOCK 0x5555U
#define KEY_FEED 0xAAAAU
#define DIVIDE_BY_16 2U /* of about 40 kHz, for 4,096 counts */

static uint32_t reset_flags;

void watchdog_start(void) {
    reset_flags = RCC_CSR;
    RCC_CSR |= RCC_CSR_RMVF;
    IWDG_KR = KEY_START;
    IWDG_KR = KEY_UNLOCK;
    IWDG_PR = DIVIDE_BY_16;
}

void watchdog_feed(void) {
    IWDG_KR = KEY_FEED;
}

reset_cause watchdog_reset_cause(void) {
    if ((reset_flags & RCC_CSR_PORRSTF) != 0) {
        return RESET_POWER;
    }
    if ((reset_flags & RCC_CSR_IWDGRSTF) != 0) {
        return RESET_WATCHDOG;
    }
    /* Every reset also pulls the pin low, so the pin's flag says nothing more. */
    return (reset_flags & RCC_CSR_SFTRSTF) != 0 ? RESET_SOFTWARE : RESET_PIN;
}
