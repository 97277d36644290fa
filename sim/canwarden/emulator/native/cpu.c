/* What Unicorn's Cortex-M3 lacks: reset, interrupt entry and return, and the passing of time.
 * All of it happens between blocks, since hooks on instructions and on memory break IT blocks. */
#include "machine.h"

#define XPSR_STACK_PADDED BIT(9)
#define XPSR_EXCEPTION 0x1FFU
#define XPSR_FLAGS 0xF8000000U
#define RETURN_TO_HANDLER 0xFFFFFFF1U
#define RETURN_TO_THREAD 0xFFFFFFF9U
#define THUMB_BIT 1U

/* An exception frame, in the order of the ARMv7-M manual, B1.5.6. */
static const int saved_registers[] = {UC_ARM_REG_R0, UC_ARM_REG_R1,  UC_ARM_REG_R2,
                                      UC_ARM_REG_R3, UC_ARM_REG_R12, UC_ARM_REG_LR};
enum { FRAME_PC = 6, FRAME_XPSR, FRAME_WORDS, FRAME_BYTES = 4 * FRAME_WORDS };

/* A fault's handler could only wait for the watchdog, so the processor does that without one. */
void cpu_hang(machine *m) {
    m->cpu.mode = CPU_HUNG;
    request_attention(m);
}

/* Leave the block that was about to run. */
static void go_on_at(machine *m, uint32_t address) {
    m->cpu.next_address = address;
    m->cpu.block = &m->cpu.overhead;
}

static void yield(machine *m, uint32_t address) {
    go_on_at(m, address);
    m->cpu.yielded = true;
    m->uc.emu_stop(m->uc.engine);
}

static void jump(machine *m, uint32_t address) {
    go_on_at(m, address);
    cpu_set_register(m, UC_ARM_REG_PC, address | THUMB_BIT);
}

static void fault(machine *m, uint32_t address, const char *cause) {
    complain(m, "fault near 0x%08X: %s", address, cause);
    cpu_hang(m);
    yield(m, address);
}

static void note_stack(machine *m, uint32_t stack) {
    if (stack < m->cpu.lowest_stack) {
        m->cpu.lowest_stack = stack;
    }
}

static uint32_t vector(machine *m, unsigned number) {
    return emu_peek(m, m->nvic.vtor + 4 * number, 4);
}

static void enter_exception(machine *m, unsigned exception, uint32_t return_address) {
    uint32_t handler = vector(m, exception);
    uint32_t old_stack = cpu_register(m, UC_ARM_REG_SP);
    uint32_t stack = (old_stack - FRAME_BYTES) & ~7U;
    uint8_t *memory = ram_at(m, stack, FRAME_BYTES);
    if (!memory || !(handler & THUMB_BIT)) {
        fault(m, return_address, memory ? "an interrupt has no valid vector" : "the stack has left RAM");
        return;
    }
    uint32_t frame[FRAME_WORDS];
    for (size_t index = 0; index < COUNT_OF(saved_registers); index++) {
        frame[index] = cpu_register(m, saved_registers[index]);
    }
    frame[FRAME_PC] = return_address;
    frame[FRAME_XPSR] = cpu_register(m, UC_ARM_REG_XPSR) | ((old_stack & 4U) ? XPSR_STACK_PADDED : 0);
    memcpy(memory, frame, sizeof frame);
    note_stack(m, stack);

    cpu_set_register(m, UC_ARM_REG_SP, stack);
    cpu_set_register(m, UC_ARM_REG_LR, m->cpu.depth ? RETURN_TO_HANDLER : RETURN_TO_THREAD);
    cpu_set_register(m, UC_ARM_REG_XPSR, (frame[FRAME_XPSR] & XPSR_FLAGS) | XPSR_THUMB | exception);
    nvic_enter(m, exception);
    m->cpu.accounts[++m->cpu.depth] = (tally){0};
    jump(m, handler & ~THUMB_BIT);
    charge(m, m->setup->costs.interrupt_entry);
}

static void leave_exception(machine *m, uint32_t code) {
    uint32_t stack = cpu_register(m, UC_ARM_REG_SP);
    const uint8_t *memory = ram_at(m, stack, FRAME_BYTES);
    if (!memory || !m->cpu.depth || code != (m->cpu.depth > 1 ? RETURN_TO_HANDLER : RETURN_TO_THREAD)) {
        fault(m, m->cpu.next_address, "an invalid return from an interrupt");
        return;
    }
    uint32_t frame[FRAME_WORDS];
    memcpy(frame, memory, sizeof frame);
    nvic_leave(m, cpu_register(m, UC_ARM_REG_XPSR) & XPSR_EXCEPTION);
    for (size_t index = 0; index < COUNT_OF(saved_registers); index++) {
        cpu_set_register(m, saved_registers[index], frame[index]);
    }
    cpu_set_register(m, UC_ARM_REG_SP,
                     stack + FRAME_BYTES + ((frame[FRAME_XPSR] & XPSR_STACK_PADDED) ? 4 : 0));
    cpu_set_register(m, UC_ARM_REG_XPSR, frame[FRAME_XPSR] & ~XPSR_STACK_PADDED);
    jump(m, frame[FRAME_PC]);
    charge(m, m->setup->costs.interrupt_exit);
    meter_interrupt_ends(m, m->cpu.accounts[m->cpu.depth--]);
}

static bool masked(const machine *m, unsigned exception) {
    if (cpu_register(m, UC_ARM_REG_PRIMASK)) {
        return true;
    }
    uint32_t limit = cpu_register(m, UC_ARM_REG_BASEPRI);
    return limit && m->nvic.priorities[exception] >= limit;
}

/* Whether something else happens in place of the block at `address`. */
static bool divert(machine *m, uint32_t address) {
    run_due_events(m);
    if (m->stopping || m->reset_request || m->cpu.mode != CPU_RUNNING) {
        yield(m, address);
        return true;
    }
    unsigned exception = nvic_next(m);
    if (!exception) {
        m->time.attention_cycle = next_event_cycle(m);
    } else if (!masked(m, exception)) {
        enter_exception(m, exception, address);
        return true;
    }
    return false;
}

/* Unicorn lets LDRD, STRD, LDM and STM through at any address, where the chip faults. */
static bool misaligned(const machine *m, unsigned registers) {
    uint32_t all = 0;
    for (; registers; registers &= registers - 1) {
        int number = __builtin_ctz(registers);
        all |= cpu_register(m, number <= 12 ? UC_ARM_REG_R0 + number : UC_ARM_REG_LR);
    }
    return all & 3U;
}

static bool price(machine *m, uint32_t address, uint32_t size, emu_block *block) {
    block->size = (uint16_t)size;
    block->instructions = 0;
    if (!m->setup->price_block(address, block)) {
        request_stop(m);
        yield(m, address);
    } else if (!block->instructions) {
        fault(m, address, "an instruction that this chip lacks or the emulator does not model");
    } else {
        return true;
    }
    block->size = 0;
    return false;
}

static void run_block(machine *m, uint32_t address, uint32_t size) {
    const emu_setup *setup = m->setup;
    emu_block *block = &setup->blocks[(address - FLASH_START) / 2];
    if (block->size != size && !price(m, address, size, block)) {
        return;
    }
    if (block->aligned && misaligned(m, block->aligned)) {
        fault(m, address, "an unaligned access to several words");
        return;
    }
    if (block->stack_bytes) {
        note_stack(m, cpu_register(m, UC_ARM_REG_SP) - block->stack_bytes);
    }
    if (address == setup->frame_address || address == setup->step_address) {
        meter_call(m, address);
    }
    m->cpu.block = block;
    m->cpu.next_address = address + size;
    m->cpu.accounts[m->cpu.depth].instructions += block->instructions;
    block->runs++;
    charge(m, block->cycles);
}

static void on_block(uc_engine *engine, uint64_t wide_address, uint32_t size, void *context) {
    (void)engine;
    machine *m = context;
    uint32_t address = (uint32_t)wide_address;
    if (address != m->cpu.next_address) {
        m->cpu.block->branches++;
        charge(m, m->cpu.block->branch_cycles);
    }
    if (address == m->meter.step.return_address || address == m->meter.frame.return_address) {
        meter_return(m, address);
    }
    if (address == RETURN_PAGE) {
        request_stop(m);
        yield(m, address);
    } else if (address > RETURN_PAGE) {
        leave_exception(m, address | THUMB_BIT);
    } else if (m->time.cycles < m->time.attention_cycle || !divert(m, address)) {
        run_block(m, address, size);
    }
}

static void on_trap(uc_engine *engine, uint32_t number, void *context) {
    (void)engine;
    (void)number;
    machine *m = context;
    fault(m, m->cpu.next_address, "a breakpoint, a supervisor call or a branch out of Thumb state");
}

bool cpu_open(machine *m) {
    unicorn *uc = &m->uc;
    uc_hook hook;
    m->cpu.block = &m->cpu.overhead;
    /* UC_MODE_MCLASS would select a Cortex-M33, whatever the model. */
    return !uc->open(UC_ARCH_ARM, UC_MODE_THUMB, &uc->engine) &&
           !uc->ctl(uc->engine, UC_CTL_WRITE(UC_CTL_CPU_MODEL, 1), UC_CPU_ARM_CORTEX_M3) &&
           !uc->ctl(uc->engine, UC_CTL_WRITE(UC_CTL_UC_USE_EXITS, 1), 1) &&
           !uc->hook_add(uc->engine, &hook, UC_HOOK_BLOCK, (void *)on_block, m, 1, 0) &&
           !uc->hook_add(uc->engine, &hook, UC_HOOK_INTR, (void *)on_trap, m, 1, 0);
}

static void start_at(machine *m, uint32_t address, uint32_t stack) {
    m->cpu.mode = CPU_RUNNING;
    m->cpu.depth = 0;
    if (stack != m->cpu.initial_stack) {
        m->cpu.lowest_stack = m->cpu.initial_stack = stack;
    }
    cpu_set_register(m, UC_ARM_REG_XPSR, XPSR_THUMB);
    cpu_set_register(m, UC_ARM_REG_SP, stack);
    go_on_at(m, address & ~THUMB_BIT);
}

void cpu_reset(machine *m) {
    uint32_t entry = vector(m, 1);
    start_at(m, entry, vector(m, 0));
    cpu_set_register(m, UC_ARM_REG_LR, UINT32_MAX);
    cpu_set_register(m, UC_ARM_REG_PRIMASK, 0);
    cpu_set_register(m, UC_ARM_REG_BASEPRI, 0);
    if (!(entry & THUMB_BIT) || entry - FLASH_START >= m->setup->flash_bytes) {
        complain(m, "the reset vector, 0x%08X, is not a Thumb address in flash", entry);
        cpu_hang(m);
    }
}

void cpu_prepare_call(machine *m, uint32_t address, const uint32_t arguments[3], uint32_t stack) {
    start_at(m, address, stack);
    for (int index = 0; index < 3; index++) {
        cpu_set_register(m, UC_ARM_REG_R0 + index, arguments[index]);
    }
    cpu_set_register(m, UC_ARM_REG_LR, RETURN_PAGE | THUMB_BIT);
}

void cpu_run(machine *m) {
    m->cpu.yielded = false;
    request_attention(m);
    uc_err error = m->uc.emu_start(m->uc.engine, m->cpu.next_address | THUMB_BIT, 0, 0, 0);
    if (error) {
        fault(m, m->cpu.next_address, m->uc.strerror(error));
    } else if (!m->cpu.yielded && m->cpu.mode == CPU_RUNNING) {
        m->cpu.mode = CPU_ASLEEP;
    }
}
