"""The cycle model: a Cortex-M3 at 72 MHz, running from flash with two wait states.

The figures are from the processor's technical reference manual and ST's RM0008; none is fitted to a board.
An instruction's price depends only on itself and on the next one in memory. So any way of cutting a path
into blocks gives the same sum, and the emulator and the computed bound cannot disagree.
"""

from dataclasses import dataclass
from itertools import zip_longest

from canwarden.emulator import thumb
from canwarden.emulator.thumb import SP, Instruction

CPU_HZ = 72_000_000
WAIT_STATES = 2
TAKEN_BRANCH = 2 + WAIT_STATES  # the pipeline refills in 1 to 3 cycles, from a line that was not prefetched

# What only the run can tell, by the names of `emu_costs`. Each comes on top of the instruction's price.
RUN_COSTS = {
    "flash_read": WAIT_STATES,
    "apb1_access": 5,  # through the bridge to a bus at half the clock: 7 for a load
    "apb2_access": 2,
    "ahb_access": 1,
    "interrupt_entry": 12 + 2 * WAIT_STATES,  # the vector and the first instruction are both in flash
    "interrupt_exit": 10,  # tail-chaining would be quicker, and is left out
}

_FLASH_LINE_BYTES = 8
_LONGEST_INSTRUCTION_BYTES = 4
_FLAG_SETTING = "adc add and asr bic eor lsl lsr mov mul mvn orn orr ror rrx rsb sbc sub"
_OTHER_SINGLE_CYCLE = (
    "addw adr bfc bfi clz cmn cmp movt movw rbit rev rev16 revsh sbfx ssat subw sxtb sxth teq tst ubfx usat "
    "uxtb uxth b bl blx bx cbnz cbz clrex dmb dsb it nop wfi"
)
# Where the time depends on the data, this is the longest.
_CYCLES = {
    **{name + suffix: 1 for name in _FLAG_SETTING.split() for suffix in ("", "s")},
    **dict.fromkeys(_OTHER_SINGLE_CYCLE.split(), 1),
    **dict.fromkeys(["mla", "mls", "tbb", "tbh", "cpsid", "cpsie", "mrs", "msr", *thumb.LOADS], 2),
    **dict.fromkeys(thumb.STORES | thumb.MULTIPLE_LOADS | thumb.MULTIPLE_STORES, 1),
    "umull": 5,
    "smull": 5,
    "umlal": 7,
    "smlal": 7,
    "udiv": 12,
    "sdiv": 12,
    "isb": 1 + TAKEN_BRANCH,
}
_MULTIPLE = thumb.MULTIPLE_LOADS | thumb.MULTIPLE_STORES
_SINGLE_ACCESSES = thumb.LOADS | thumb.STORES


@dataclass(frozen=True)
class Block:
    """The members of `emu_block` that are known before it runs."""

    instructions: int
    cycles: int
    branch_cycles: int
    stack_bytes: int
    aligned: int


def is_supported(instruction: Instruction) -> bool:
    return instruction.name in _CYCLES


def prices(instructions: list[Instruction]) -> list[int]:
    """Of consecutive instructions, of which the last is a branch or is there only to be looked at."""
    return [_price(*pair) for pair in zip_longest(instructions, instructions[1:]) if is_supported(pair[0])]


def decode_block(code: bytes, address: int, size: int) -> tuple[list[Instruction], list[int]]:
    """The instructions in the first `size` bytes of `code`, and their prices."""
    decoded = list(thumb.decode(code[: size + _LONGEST_INSTRUCTION_BYTES], address))
    own = [instruction for instruction in decoded if instruction.address < address + size]
    return own, prices(decoded)[: len(own)]


def price_block(code: bytes, address: int, size: int) -> Block | None:
    """The block of `size` bytes at the start of `code`, or None if the chip cannot run it."""
    own, own_prices = decode_block(code, address, size)
    if not own or own[-1].end != address + size or not all(map(is_supported, own)):
        return None
    return Block(
        instructions=len(own),
        cycles=sum(own_prices),
        branch_cycles=TAKEN_BRANCH if own[-1].branches else 0,
        stack_bytes=_stack_bytes(own),
        aligned=_aligned_registers(own),
    )


def _price(instruction: Instruction, following: Instruction | None) -> int:
    """The cycles without a taken branch or a slow memory. One whose condition fails costs the same."""
    name, operands = instruction.name, instruction.operands
    cycles = _CYCLES[name]
    if name in _MULTIPLE:
        return cycles + len(operands.data)
    if name in thumb.STORES:
        return cycles + (len(operands.address) > 1)
    if following is None or instruction.branches:
        return cycles
    if name in thumb.LOADS:
        pipelined = following.name in _SINGLE_ACCESSES and operands.data[0] not in following.operands.address
        return cycles - (pipelined and not operands.writes_back)
    return cycles + _starves_prefetch(instruction, following)


def _starves_prefetch(first: Instruction, second: Instruction) -> bool:
    """Flash gives a line every three cycles, and two wide single-cycle instructions use one up in two."""
    opens_line = first.address % _FLASH_LINE_BYTES < _LONGEST_INSTRUCTION_BYTES
    return opens_line and _is_wide_and_quick(first) and _is_wide_and_quick(second)


def _is_wide_and_quick(instruction: Instruction) -> bool:
    wide = instruction.size == _LONGEST_INSTRUCTION_BYTES
    return wide and _CYCLES.get(instruction.name) == 1 and not instruction.operands.address


def _stack_bytes(block: list[Instruction]) -> int:
    depth = deepest = 0
    for instruction in block:
        name, operands = instruction.name, instruction.operands
        if operands.writes_back and operands.address == (SP,):
            listed = 4 * len(operands.data) * (1 if name in thumb.MULTIPLE_STORES else -1)
            depth += listed if operands.immediate is None else -operands.immediate
        elif set(operands.data) == {SP} and operands.immediate is not None:
            depth += operands.immediate if name.startswith("sub") else -operands.immediate
        deepest = max(deepest, depth)
    return deepest


def _aligned_registers(block: list[Instruction]) -> int:
    """A bit for each base of an access to several words, if it has its value from before the block."""
    mask = 0
    changed = {SP, thumb.PC}
    for instruction in block:
        bases = instruction.operands.address
        if instruction.name in _MULTIPLE and not instruction.conditional and bases[0] not in changed:
            mask |= 1 << bases[0]
        changed.update(instruction.results, bases[:1] if instruction.operands.writes_back else ())
    return mask
