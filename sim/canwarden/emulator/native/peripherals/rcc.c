/* Reset and clock control (7). Start-up times are the data sheet's typical ones, and the PLL's longest. */
#include "machine.h"

enum {
    CR = 0x00,
    CFGR = 0x04,
    APB2RSTR = 0x0C,
    APB1RSTR = 0x10,
    AHBENR = 0x14,
    APB2ENR = 0x18,
    APB1ENR = 0x1C,
    BDCR = 0x20,
    CSR = 0x24
};
enum {
    HSION = BIT(0),
    HSIRDY = BIT(1),
    HSEON = BIT(16),
    HSERDY = BIT(17),
    PLLON = BIT(24),
    PLLRDY = BIT(25)
};
enum { PLLSRC = BIT(16), PLLXTPRE = BIT(17), PLL_SETTINGS = 0x3F << 16, SWS = 3 << 2 };
enum { LSEON = BIT(0), LSERDY = BIT(1), RTCSEL = 3 << 8, BDRST = BIT(16) };
enum { LSION = BIT(0), LSIRDY = BIT(1), RMVF = BIT(24) };
enum { SOURCE_HSI, SOURCE_HSE, SOURCE_PLL };

#define OSCILLATOR_HZ 8000000U /* both the internal one and the board's crystal */
#define MOST_SYSTEM_HZ 72000000U
#define MOST_APB1_HZ 36000000U
#define HSE_START (2 * TICKS_PER_MS)
#define PLL_LOCK (200 * TICKS_PER_US)
#define LSE_START (2500 * TICKS_PER_MS)
#define CR_AT_RESET 0x81U
#define AHBENR_AT_RESET 0x14U
#define RESET_FLAGS 0xFC000000U

static uint32_t pll_hz(uint32_t cfgr) {
    uint32_t multiplier = FIELD(cfgr, 18, 4) + 2;
    bool halved = !(cfgr & PLLSRC) || cfgr & PLLXTPRE;
    return OSCILLATOR_HZ / (halved ? 2 : 1) * (multiplier < 16 ? multiplier : 16);
}

static uint32_t apb_hz(uint32_t ahb_hz, uint32_t prescaler) {
    return prescaler < 4 ? ahb_hz : ahb_hz >> (prescaler - 3);
}

static void derive_clocks(machine *m) {
    static const uint8_t ahb_shifts[16] = {[8] = 1, 2, 3, 4, 6, 7, 8, 9};
    rcc_state *rcc = &m->rcc;
    rcc->system_hz = FIELD(rcc->cfgr, 2, 2) == SOURCE_PLL ? pll_hz(rcc->cfgr) : OSCILLATOR_HZ;
    rcc->hz[BUS_AHB] = rcc->system_hz >> ahb_shifts[FIELD(rcc->cfgr, 4, 4)];
    rcc->hz[BUS_APB1] = apb_hz(rcc->hz[BUS_AHB], FIELD(rcc->cfgr, 8, 3));
    rcc->hz[BUS_APB2] = apb_hz(rcc->hz[BUS_AHB], FIELD(rcc->cfgr, 11, 3));
    if (rcc->system_hz > MOST_SYSTEM_HZ) {
        complain(m, "RCC: the system clock is %u Hz, above the chip's 72 MHz", rcc->system_hz);
    } else if (rcc->hz[BUS_APB1] > MOST_APB1_HZ) {
        complain(m, "RCC: APB1 runs at %u Hz, above its limit of 36 MHz", rcc->hz[BUS_APB1]);
    }
    check_flash_latency(m);
    set_frequency(m, rcc->hz[BUS_AHB]);
    systick_schedule(m);
}

/* The switch waits for the chosen source to be ready. */
static void follow_switch(machine *m) {
    rcc_state *rcc = &m->rcc;
    const uint64_t ready[] = {0, rcc->hse_ready, rcc->pll_ready, NEVER};
    uint32_t chosen = FIELD(rcc->cfgr, 0, 2);
    if (chosen != FIELD(rcc->cfgr, 2, 2) && ready[chosen] <= now(m)) {
        rcc->cfgr = (rcc->cfgr & ~(uint32_t)SWS) | chosen << 2;
        derive_clocks(m);
    }
}

static void write_cr(machine *m, uint32_t value) {
    rcc_state *rcc = &m->rcc;
    uint32_t source = FIELD(rcc->cfgr, 2, 2);
    if (source == SOURCE_PLL) { /* a clock that is in use cannot be stopped */
        value |= PLLON | ((rcc->cfgr & PLLSRC) ? HSEON : HSION);
    } else {
        value |= source == SOURCE_HSE ? HSEON : HSION;
    }
    if (!(value & HSEON) || !m->setup->has_crystal) {
        rcc->hse_ready = NEVER;
    } else if (!(rcc->cr & HSEON)) {
        rcc->hse_ready = now(m) + HSE_START;
    }
    uint64_t input_ready = (rcc->cfgr & PLLSRC) ? rcc->hse_ready : 0;
    if (!(value & PLLON) || input_ready == NEVER) {
        rcc->pll_ready = NEVER;
    } else if (rcc->pll_ready == NEVER) {
        rcc->pll_ready = (input_ready > now(m) ? input_ready : now(m)) + PLL_LOCK;
    }
    rcc->cr = value & ~(uint32_t)(HSIRDY | HSERDY | PLLRDY);
}

static void write_cfgr(machine *m, uint32_t value) {
    rcc_state *rcc = &m->rcc;
    uint32_t fixed = SWS | ((rcc->cr & PLLON) ? PLL_SETTINGS : 0);
    if ((value ^ rcc->cfgr) & fixed & PLL_SETTINGS) {
        complain(m, "RCC: the PLL's settings cannot change while it is on");
    }
    rcc->cfgr = (rcc->cfgr & fixed) | (value & ~fixed);
    follow_switch(m);
    derive_clocks(m);
}

static void write_bdcr(machine *m, uint32_t value) {
    rcc_state *rcc = &m->rcc;
    if (!backup_domain_writable(m)) {
        return;
    }
    rtc_catch_up(m);
    if (value & BDRST) {
        rtc_reset_domain(m);
        rcc->bdcr = BDRST;
        return;
    }
    if (!(value & LSEON)) {
        rcc->lse_ready = NEVER;
    } else if (!(rcc->bdcr & LSEON)) {
        rcc->lse_ready = now(m) + LSE_START;
    }
    uint32_t fixed = LSERDY | ((rcc->bdcr & RTCSEL) ? RTCSEL : 0); /* the source can be chosen once */
    rcc->bdcr = (rcc->bdcr & fixed) | (value & ~fixed);
}

static uint32_t flag_if_ready(const machine *m, uint64_t ready, uint32_t flag) {
    return ready <= now(m) ? flag : 0;
}

static uint32_t read_rcc(machine *m, uint32_t offset) {
    const rcc_state *rcc = &m->rcc;
    follow_switch(m);
    switch (offset) {
    case CR:
        return rcc->cr | ((rcc->cr & HSION) ? HSIRDY : 0) | flag_if_ready(m, rcc->hse_ready, HSERDY) |
               flag_if_ready(m, rcc->pll_ready, PLLRDY);
    case CFGR:
        return rcc->cfgr;
    case APB2RSTR:
    case APB1RSTR:
        return rcc->in_reset[BUS_APB2 + (offset - APB2RSTR) / 4];
    case AHBENR:
    case APB2ENR:
    case APB1ENR:
        return rcc->enabled[BUS_AHB + (offset - AHBENR) / 4];
    case BDCR:
        return rcc->bdcr | flag_if_ready(m, rcc->lse_ready, LSERDY);
    case CSR:
        return rcc->csr | ((rcc->csr & LSION) ? LSIRDY : 0);
    default:
        complain_unmodelled(m, "RCC", offset);
        return 0;
    }
}

static void write_rcc(machine *m, uint32_t offset, uint32_t value) {
    rcc_state *rcc = &m->rcc;
    switch (offset) {
    case CR:
        write_cr(m, value);
        break;
    case CFGR:
        write_cfgr(m, value);
        break;
    case APB2RSTR:
    case APB1RSTR: {
        bus_kind bus = offset == APB2RSTR ? BUS_APB2 : BUS_APB1;
        rcc->in_reset[bus] = value;
        reset_peripherals_on(m, bus, value);
        break;
    }
    case AHBENR:
    case APB2ENR:
    case APB1ENR:
        rcc->enabled[BUS_AHB + (offset - AHBENR) / 4] = value;
        break;
    case BDCR:
        write_bdcr(m, value);
        break;
    case CSR:
        rcc->csr = ((value & RMVF) ? 0 : rcc->csr & RESET_FLAGS) | (value & LSION);
        break;
    default:
        complain_unmodelled(m, "RCC", offset);
    }
}

/* The reset flags and the backup domain outlast a reset. */
static void reset_rcc(machine *m) {
    m->rcc = (rcc_state){
        .cr = CR_AT_RESET,
        .csr = m->rcc.csr & RESET_FLAGS,
        .bdcr = m->rcc.bdcr,
        .enabled[BUS_AHB] = AHBENR_AT_RESET,
        .hse_ready = NEVER,
        .pll_ready = NEVER,
        .lse_ready = m->rcc.lse_ready,
    };
    derive_clocks(m);
}

const peripheral rcc_model = {"RCC", 0x40021000U, 0x400, BUS_AHB, 0, read_rcc, write_rcc, reset_rcc};
