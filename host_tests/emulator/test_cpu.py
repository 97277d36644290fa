"""The processor and the cycle model, on programs short enough to work out on paper."""

import struct

import numpy as np
import pytest

from canwarden.emulator import FirmwareError, cycles, machine

RESULTS = "ldr r7, =0x20000000"
ENABLE_IRQS = "ldr r0, =0xE000E100; movs r1, #3; str r1, [r0]; ldr r6, =0xE000E200"


def words(chip, count):
    return struct.unpack_from(f"<{count}I", chip.ram)


def run(chip):
    chip.run_until(chip.status.time_us + 5000)
    return chip


@pytest.mark.parametrize("before_page_end", range(7))
@pytest.mark.parametrize(("equal", "expected"), [(True, 1 + 4), (False, 2 + 8)])
def test_an_interrupt_at_every_instruction_of_an_it_block(assembled, before_page_end, equal, expected):
    # A block ends where a page does, and that is where the interrupt, made pending within it, comes in.
    sequence = "cmp r2, #1; itete eq; addeq r3, #1; addne r3, #2; addeq r3, #4; addne r3, #8"
    padding = 1024 - 2 * (before_page_end + 1)
    main = f"""{RESULTS}; {ENABLE_IRQS}; movs r1, #1; movs r2, #{int(equal)}; movs r3, #0; b 2f; .ltorg
        .org {padding}; 2: str r1, [r6]; {sequence}; str r3, [r7]"""
    handler = """ldr r0, [sp, #24]; str r0, [r7, #4]; ldr r0, [sp, #28]; str r0, [r7, #8]
        movs r3, #0; adds r3, #16; adds r3, #32; adds r3, #64; str r3, [r7, #12]; cmp r3, r7"""

    total, return_address, xpsr, handler_total = words(run(assembled(main, handler)), 4)

    assert return_address == 0x0800_0400
    assert bool(xpsr & 0x0600_FC00) == (2 <= before_page_end <= 5)
    assert handler_total == 112
    assert total == expected


@pytest.mark.parametrize("before_page_end", range(1, 5))
def test_a_run_can_stop_and_go_on_inside_an_it_block(assembled, before_page_end):
    main = f"""{RESULTS}; movs r3, #0; movs r4, #100; b 2f; .ltorg; .org {1024 - 2 * before_page_end - 2}
        2: cmp r3, r3; itete eq; addeq r3, #1; addne r3, #2; addeq r3, #4; addne r3, #8
        subs r4, #1; bne 2b; str r3, [r7]"""
    chip = assembled(main)
    for microsecond in range(400):
        chip.run_until(microsecond)
    assert words(chip, 1) == (500,)


def test_first_reads_of_a_page_inside_an_it_block_leave_later_code_alone(assembled):
    main = f"""{RESULTS}; ldr r0, =0x20002000; ldr r4, =0x08000800; movs r3, #0; cmp r0, r0
        ittte eq; streq r3, [r0]; ldreq r1, [r4]; addeq r3, #1; addne r3, #2; b 2f
        2: adds r3, #4; adds r3, #8; adds r3, #16; str r3, [r7]"""
    assert words(run(assembled(main)), 1) == (29,)


@pytest.mark.parametrize(("priorities", "order"), [(0x0000, 0x123), (0x0010, 0x132), (0x0001, 0x123)])
def test_only_a_more_urgent_interrupt_nests(assembled, priorities, order):
    def note(digit):
        return f"ldr r0, [r7]; lsls r0, #4; adds r0, #{digit}; str r0, [r7]"

    main = f"""{RESULTS}; {ENABLE_IRQS}; ldr r0, =0xE000E400; movs r1, #{priorities}; strh r1, [r0]
        movs r1, #0; str r1, [r7]; movs r1, #1; str r1, [r6]; isb"""
    chip = assembled(main, f"{note(1)}; movs r1, #2; str r1, [r6]; isb; {note(2)}", note(3))
    assert words(run(chip), 1) == (order,)


def test_a_masked_interrupt_ends_the_sleep_and_waits(assembled):
    main = f"""{RESULTS}; {ENABLE_IRQS}; cpsid i; movs r1, #1; str r1, [r6]; str r1, [r7, #4]; wfi
        ldr r0, [r7, #4]; str r0, [r7]; cpsie i"""
    assert words(run(assembled(main, "movs r0, #2; str r0, [r7, #4]")), 2) == (1, 2)


def test_an_interrupt_aligns_the_stack_and_gives_it_back(assembled):
    main = f"{RESULTS}; {ENABLE_IRQS}; sub sp, #4; movs r1, #1; str r1, [r6]; isb; mov r0, sp; str r0, [r7]"
    chip = run(assembled(main, "mov r0, sp; str r0, [r7, #4]; push {r4, r5}; pop {r4, r5}"))
    assert words(chip, 2) == (0x2000_0FFC, 0x2000_0FD8)
    assert chip.status.stack_bytes == 4 + 4 + 32 + 8


@pytest.mark.parametrize(
    ("code", "instructions", "expected"),
    [
        ("adds r0, #1; muls r0, r0", 2, 2),
        ("ldr r0, [r7]; nop", 2, 3),
        ("ldr r0, [r7]; ldr r1, [r7]; nop", 3, 4),  # the second is pipelined
        ("mov r0, r7; str r7, [r7]; ldr r0, [r7]; ldr r1, [r0]; nop", 5, 7),  # but not if it needs the first
        ("ldr r0, [r5]; nop", 2, 5),  # from flash
        ("ldr r0, [r4]; nop", 2, 4),  # from RCC
        ("push {r0, r1, r2}; pop {r0, r1, r2}", 2, 8),
        ("cmp r0, r0; bne 3f; nop; 3:", 3, 3),
        ("cmp r0, r0; beq 3f; nop; 3:", 2, 6),
        ("cmp r0, r0; ite eq; moveq r0, #1; movne r0, #2", 4, 4),
        ("udiv r0, r7, r7", 1, 12),
        ("add.w r8, r8, #1; " * 4, 4, 6),  # flash cannot keep up
    ],
)
def test_prices(assembled, code, instructions, expected):
    def cost(body):
        prelude = f"{RESULTS}; ldr r5, =0x08000000; ldr r4, =0x40021000; b 2f; nop; .balign 8; 2:"
        chip = run(assembled(f"{prelude} {body}"))
        counted = chip.blocks["runs"] @ chip.blocks["instructions"].astype(np.uint64)
        return np.array([counted, chip.status.busy_cycles], np.int64)

    assert (cost(code) - cost("")).tolist() == [instructions, expected]


def test_an_interrupt_costs_its_entry_and_exit(assembled):
    chip = run(assembled(f"{ENABLE_IRQS}; movs r1, #1; str r1, [r6]; isb"))
    assert chip.status.interrupt_cycles == 12 + 10 + 2 * cycles.WAIT_STATES


@pytest.mark.parametrize(
    ("main", "cause"),
    [
        (".inst.w 0xFA80F040", "instruction that this chip lacks"),  # UADD8, of the Cortex-M4
        ("udf #0", "instruction that this chip lacks"),
        ("ldr r0, =0x20000002; b 2f; 2: ldrd r1, r2, [r0]", "unaligned"),
        ("ldr r0, =0x20005000; str r0, [r0]", "WRITE_UNMAPPED"),
        ("ldr r0, =0x08000000; str r0, [r0]", "WRITE_PROT"),
        ("ldr r0, =0x20000001; bx r0", "FETCH_PROT"),
        ("ldr r0, =0x08000000; bx r0", "fault near"),
        ("2: push {r0}; b 2b", "WRITE_UNMAPPED"),
        ("ldr r0, =0xFFFFFFF9; bx r0", "invalid return"),
        ("ldr r0, =0x40012400; ldr r0, [r0]", "models nothing at address 0x40012400"),
    ],
)
def test_faults_stop_the_run_with_their_cause(assembled, main, cause):
    with pytest.raises(FirmwareError, match=cause):
        run(assembled(main))


def test_the_records_match_the_c_structs(assembled):
    ffi = assembled().ffi
    for name, dtype in [
        ("emu_block", machine.BLOCK_DTYPE),
        ("emu_wire_frame", machine.WIRE_DTYPE),
        ("emu_measurement", machine.MEASUREMENT_DTYPE),
    ]:
        assert ffi.sizeof(name) == dtype.itemsize
        assert all(ffi.offsetof(name, member) == dtype.fields[member][1] for member in dtype.names)


def test_ctrl_c_while_a_block_is_priced_does_no_harm(assembled, monkeypatch):
    def interrupted(*_arguments):
        raise KeyboardInterrupt

    chip = assembled(f"{RESULTS}; movs r0, #7; str r0, [r7]")
    with monkeypatch.context() as patch:
        patch.setattr(cycles, "price_block", interrupted)
        with pytest.raises(KeyboardInterrupt):
            run(chip)
    assert words(run(chip), 1) == (7,)
