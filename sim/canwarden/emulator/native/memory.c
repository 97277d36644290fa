/* The address map (3.3), and what an access to each part of it costs. */
#include "machine.h"

#define PERIPHERAL_START 0x40000000U
#define SLOT_BYTES 0x400U
#define CORE_START 0xE0000000U
#define CORE_BYTES 0x100000U
#define FLASH_DATA_START 0x18000000U /* nothing is here on the chip */
#define UNIQUE_ID_PAGE 0x1FFFF400U
#define UNIQUE_ID_OFFSET 0x3E8U /* 96 bits that differ for each chip (30.2) */
#define BRANCH_TO_SELF 0xE7FEU

/* SysTick lies within the NVIC's range, so it comes first. */
static const peripheral *const models[] = {
    &systick_model, &nvic_model, &dwt_model,   &dbgmcu_model, &flash_interface_model, &rcc_model, &pwr_model,
    &afio_model,    &gpio_model, &timer_model, &can_model,    &usart_model,           &dma_model, &spi_model,
    &rtc_model,     &iwdg_model};

void reset_peripherals(machine *m) {
    for (size_t index = 0; index < COUNT_OF(models); index++) {
        models[index]->reset(m);
    }
}

void reset_peripherals_on(machine *m, bus_kind bus, uint32_t bits) {
    for (size_t index = 0; index < COUNT_OF(models); index++) {
        if (models[index]->bus == bus && models[index]->clock & bits) {
            models[index]->reset(m);
        }
    }
}

uint8_t *ram_at(const machine *m, uint32_t address, uint32_t size) {
    uint32_t offset = address - RAM_START;
    return offset <= m->setup->ram_bytes - size ? m->setup->ram + offset : NULL;
}

/* Flash also appears at 0 when the chip boots from it. */
static const uint8_t *flash_at(const machine *m, uint32_t address, uint32_t size) {
    uint32_t offset = address < FLASH_START ? address : address - FLASH_START;
    return offset <= m->setup->flash_bytes - size ? m->setup->flash + offset : NULL;
}

static const peripheral *search_models(uint32_t address) {
    for (size_t index = 0; index < COUNT_OF(models); index++) {
        if (address - models[index]->base < models[index]->size) {
            return models[index];
        }
    }
    return NULL;
}

/* The peripheral at the address, if it can answer. */
static const peripheral *reach(machine *m, uint32_t address) {
    uint32_t slot = (address - PERIPHERAL_START) / SLOT_BYTES;
    const peripheral *model = slot < PERIPHERAL_SLOTS ? m->peripheral_at[slot] : search_models(address);
    if (!model) {
        complain(m, "the emulator models nothing at address 0x%08X", address);
    } else if (model->clock & (~m->rcc.enabled[model->bus] | m->rcc.in_reset[model->bus])) {
        complain(m, "%s was accessed with its clock off in RCC, or while held in reset", model->name);
        return NULL;
    }
    return model;
}

static uint32_t size_mask(unsigned size) {
    return size < 4 ? BIT(8 * size) - 1 : UINT32_MAX;
}

static uint32_t read_register(machine *m, const peripheral *model, uint32_t address, unsigned size) {
    return model->read(m, (address & ~3U) - model->base) >> 8 * (address & 3U) & size_mask(size);
}

static void write_register(machine *m, const peripheral *model, uint32_t address, unsigned size,
                           uint32_t value) {
    uint32_t offset = (address & ~3U) - model->base;
    if (size < 4 && (model->bus == BUS_APB1 || model->bus == BUS_APB2)) {
        value = (value & size_mask(size)) *
                (size == 1 ? 0x01010101U : 0x00010001U); /* the bridge repeats it (3.1) */
    } else if (size < 4) {
        uint32_t lanes = size_mask(size) << 8 * (address & 3U);
        value = (model->read(m, offset) & ~lanes) | (value << 8 * (address & 3U) & lanes);
    }
    model->write(m, offset, value);
}

uint32_t emu_peek(machine *m, uint32_t address, unsigned size) {
    const uint8_t *memory = address < RAM_START ? flash_at(m, address, size) : ram_at(m, address, size);
    uint32_t value = 0;
    if (memory) {
        memcpy(&value, memory, size);
        return value;
    }
    const peripheral *model = reach(m, address);
    return model ? read_register(m, model, address, size) : 0;
}

void emu_poke(machine *m, uint32_t address, unsigned size, uint32_t value) {
    uint8_t *memory = ram_at(m, address, size);
    const peripheral *model = memory ? NULL : reach(m, address);
    if (memory) {
        memcpy(memory, &value, size);
    } else if (model) {
        write_register(m, model, address, size, value);
    }
}

/* As `reach`, for the processor, which waits for the bus. */
static const peripheral *wait_for(machine *m, uint32_t address) {
    const emu_costs *costs = &m->setup->costs;
    const uint32_t waits[BUS_COUNT] = {0, costs->ahb_access, costs->apb2_access, costs->apb1_access};
    const peripheral *model = reach(m, address);
    if (model) {
        charge(m, waits[model->bus]);
    }
    if (m->time.cycles >= m->time.attention_cycle) {
        run_due_events(m);
    }
    return m->cpu.mode == CPU_OFF ? NULL : model;
}

static uint64_t read_at(machine *m, uint32_t address, unsigned size) {
    const peripheral *model = wait_for(m, address);
    return model ? read_register(m, model, address, size) : 0;
}

static void write_at(machine *m, uint32_t address, unsigned size, uint64_t value) {
    const peripheral *model = wait_for(m, address);
    if (model) {
        write_register(m, model, address, size, (uint32_t)value);
    }
}

static uint64_t on_peripheral_read(uc_engine *engine, uint64_t offset, unsigned size, void *m) {
    (void)engine;
    return read_at(m, PERIPHERAL_START + (uint32_t)offset, size);
}

static void on_peripheral_write(uc_engine *engine, uint64_t offset, unsigned size, uint64_t value, void *m) {
    (void)engine;
    write_at(m, PERIPHERAL_START + (uint32_t)offset, size, value);
}

static uint64_t on_core_read(uc_engine *engine, uint64_t offset, unsigned size, void *m) {
    (void)engine;
    return read_at(m, CORE_START + (uint32_t)offset, size);
}

static void on_core_write(uc_engine *engine, uint64_t offset, unsigned size, uint64_t value, void *m) {
    (void)engine;
    write_at(m, CORE_START + (uint32_t)offset, size, value);
}

static uint64_t on_flash_read(uc_engine *engine, uint64_t offset, unsigned size, void *context) {
    (void)engine;
    machine *m = context;
    charge(m, m->setup->costs.flash_read);
    return emu_peek(m, FLASH_START + (uint32_t)offset, size);
}

/* Sends reads of data in flash, but not fetches, through a callback that can charge their wait states. */
static bool on_page_lookup(uc_engine *engine, uint64_t page, uc_mem_type access, uc_tlb_entry *entry,
                           void *context) {
    (void)engine;
    const machine *m = context;
    if (access == UC_MEM_FETCH) {
        *entry = (uc_tlb_entry){page, UC_PROT_EXEC};
        return true;
    }
    /* No page is both executable and writable, since Unicorn takes a slow path for each store to one. */
    if (page - FLASH_START >= m->setup->flash_bytes) {
        *entry = (uc_tlb_entry){page, UC_PROT_READ | UC_PROT_WRITE};
    } else if (access == UC_MEM_READ) {
        *entry = (uc_tlb_entry){page - FLASH_START + FLASH_DATA_START, UC_PROT_READ};
    } else {
        *entry = (uc_tlb_entry){page, UC_PROT_WRITE}; /* the mapping itself then refuses */
    }
    /* For this hook, Unicorn has written out the IT state, which must be zero while a block runs. */
    cpu_set_register(m, UC_ARM_REG_EPSR, XPSR_THUMB);
    return true;
}

bool memory_open(machine *m) {
    for (uint32_t slot = 0; slot < PERIPHERAL_SLOTS; slot++) {
        m->peripheral_at[slot] = search_models(PERIPHERAL_START + slot * SLOT_BYTES);
    }
    for (size_t index = 0; index < COUNT_OF(m->return_page); index++) {
        m->return_page[index] = BRANCH_TO_SELF;
    }
    memcpy(m->unique_id_page + UNIQUE_ID_OFFSET, "EMULATED KIT", 12);
    const unicorn *uc = &m->uc;
    const emu_setup *setup = m->setup;
    const uint32_t code = UC_PROT_READ | UC_PROT_EXEC;
    uc_hook hook;
    return !uc->ctl(uc->engine, UC_CTL_WRITE(UC_CTL_TLB_TYPE, 1), UC_TLB_VIRTUAL) &&
           !uc->hook_add(uc->engine, &hook, UC_HOOK_TLB_FILL, (void *)on_page_lookup, m, 1, 0) &&
           !uc->mem_map_ptr(uc->engine, FLASH_START, setup->flash_bytes, code, setup->flash) &&
           !uc->mem_map_ptr(uc->engine, RAM_START, setup->ram_bytes, UC_PROT_READ | UC_PROT_WRITE,
                            setup->ram) &&
           !uc->mem_map_ptr(uc->engine, RETURN_PAGE, sizeof m->return_page, code, m->return_page) &&
           !uc->mem_map_ptr(uc->engine, UNIQUE_ID_PAGE, sizeof m->unique_id_page, UC_PROT_READ,
                            m->unique_id_page) &&
           !uc->mmio_map(uc->engine, FLASH_DATA_START, setup->flash_bytes, on_flash_read, m, NULL, NULL) &&
           !uc->mmio_map(uc->engine, PERIPHERAL_START, PERIPHERAL_SLOTS * SLOT_BYTES, on_peripheral_read, m,
                         on_peripheral_write, m) &&
           !uc->mmio_map(uc->engine, CORE_START, CORE_BYTES, on_core_read, m, on_core_write, m);
}
