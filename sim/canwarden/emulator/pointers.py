"""What each register may point at, which decides how long a load waits and where a call can go.

This rests on C's rule that arithmetic keeps a pointer within its object.
"""

from dataclasses import dataclass

from canwarden.codegen.image import FLASH_START, RAM_START
from canwarden.emulator import thumb
from canwarden.emulator.cycles import RUN_COSTS
from canwarden.emulator.thumb import LR, PC, SP, Instruction


@dataclass(frozen=True, slots=True)
class Near:
    """A pointer into the object at this address."""

    address: int


@dataclass(frozen=True, slots=True)
class OnStack:
    offset: int  # from the stack pointer at the function's entry


@dataclass(frozen=True, slots=True)
class Entry:
    """A word from the table in flash at this address."""

    address: int


Value = int | Near | OnStack | Entry  # an int is a known constant
State = dict[int | OnStack, Value]  # by register number or stack slot; what is missing is unknown

_WORD = 4
_ARGUMENT_REGISTERS = (0, 1, 2, 3)
_STACK_ARGUMENTS = 8  # more than any function of the core takes
_SCRATCH_REGISTERS = (*_ARGUMENT_REGISTERS, 12, LR)
# Each region's start, end and wait (RM0008, 3.3).
_REGIONS = (
    (RAM_START, 0x2010_0000, 0),
    (FLASH_START, 0x0810_0000, RUN_COSTS["flash_read"]),
    (0x4000_0000, 0x4001_0000, RUN_COSTS["apb1_access"]),
    (0x4001_0000, 0x4001_8000, RUN_COSTS["apb2_access"]),
    (0x4001_8000, 0x4002_4000, RUN_COSTS["ahb_access"]),
    (0xE000_0000, 0xE010_0000, 0),
)
_ANYWHERE = (0, 2**32, max(wait for _, _, wait in _REGIONS))


def join(first: State, second: State) -> State:
    """What is known whichever of the two holds."""
    joined = {place: _either(value, second.get(place)) for place, value in first.items()}
    return {place: value for place, value in joined.items() if value is not None}


def callee_state(caller: State) -> State:
    """Only the pointers among the arguments, so that most calls of a function look alike."""
    passed: dict[int | OnStack, Value | None] = {number: caller.get(number) for number in _ARGUMENT_REGISTERS}
    if isinstance(stack := caller.get(SP), OnStack):
        for offset in range(0, _WORD * _STACK_ARGUMENTS, _WORD):
            passed[OnStack(offset)] = caller.get(OnStack(stack.offset + offset))
    pointers = {place: _widened(value) for place, value in passed.items()}
    return {SP: OnStack(0), **{place: value for place, value in pointers.items() if value}}


def forget_scratch(state: State) -> None:
    for number in _SCRATCH_REGISTERS:
        state.pop(number, None)


def execute(instruction: Instruction, state: State, flash: bytes) -> int:
    """Apply an instruction to `state`, and return the longest that it can wait for memory."""
    state[PC] = (instruction.address + 4) & ~3
    if instruction.operands.address:
        changes, wait = _access(instruction, state, flash)
    else:
        changes, wait = dict.fromkeys(instruction.results, _compute(instruction, state)), 0
    for place, value in changes.items():
        known = _either(value, state.get(place)) if instruction.conditional else value
        if instruction.conditional and instruction.branches and place != PC:
            continue  # a return that is not taken pops nothing
        if known is None:
            state.pop(place, None)
        else:
            state[place] = known
    return wait


def _access(
    instruction: Instruction, state: State, flash: bytes
) -> tuple[dict[int | OnStack, Value | None], int]:
    name, (data, (base, *index), immediate, _, writes_back) = instruction.name, instruction.operands
    step = immediate or 0
    if writes_back and immediate is None:
        step = _WORD * len(data) * (-1 if name in {"push", "stmdb", "ldmdb"} else 1)
    moved = _add(state.get(base), _widened(state.get(index[0])) if index else step)
    # Writing back, compiled code steps down before an access and up after it.
    start = state.get(base) if writes_back and step >= 0 else moved

    changes: dict[int | OnStack, Value | None] = {base: moved} if writes_back else {}
    whole_words = name in {"ldr", "str"} | thumb.MULTIPLE_LOADS | thumb.MULTIPLE_STORES
    for number, register in enumerate(data):
        address = _add(start, _WORD * number)
        if register in instruction.results:
            changes[register] = _load(address, state, flash) if whole_words else None
        elif isinstance(address, OnStack):
            changes[OnStack(address.offset & -_WORD)] = state.get(register) if whole_words else None
    return changes, _region(start)[2] * max(len(data), 1)


def _load(address: Value | None, state: State, flash: bytes) -> Value | None:
    if isinstance(address, OnStack):
        return state.get(address)
    if _region(address)[0] != FLASH_START:
        return None
    if isinstance(address, int):
        offset = address - FLASH_START
        return int.from_bytes(flash[offset : offset + _WORD], "little")
    return Entry(address.address) if address else None


def _compute(instruction: Instruction, state: State) -> Value | None:
    name, (data, _, immediate, shift, _) = instruction.name, instruction.operands
    sources = [state.get(register) for register in data[1:]]
    if name in {"mov", "movs", "movw"} and not shift:
        return sources[0] if sources else (immediate or 0) % 2**32
    if name == "movt":
        low = state.get(data[0])
        return low & 0xFFFF | (immediate or 0) << 16 if isinstance(low, int) else None
    if name == "adr":
        return _add(state[PC], immediate)
    if name == "mla":
        return _widened(sources[2])
    if name not in {"add", "adds", "addw", "sub", "subs", "subw"}:
        return None
    terms = [state.get(register) for register in data] + ([] if immediate is None or shift else [immediate])
    first, second = terms[-2:]
    if name.startswith("sub"):
        second = -second if isinstance(second, int) and not _widened(second) else None
    return _add(first, None if shift else second)


def _add(first: Value | None, second: Value | None) -> Value | None:
    if isinstance(second, int):
        if isinstance(first, int):
            return (first + second) % 2**32
        if isinstance(first, OnStack):
            return OnStack(first.offset + second)
    return _widened(first) or _widened(second)


def _widened(value: Value | None) -> Near | None:
    """The value as a pointer to no place in particular within its object, if it is a pointer."""
    start, _, _ = region = _region(value)
    if region is _ANYWHERE:
        return None
    if start != FLASH_START:  # only in flash does it matter which object
        return Near(start)
    return Near(value) if isinstance(value, int) else value if isinstance(value, Near) else None


def _either(first: Value | None, second: Value | None) -> Value | None:
    if first == second:
        return first
    region = _region(first)
    if region is _ANYWHERE or region is not _region(second):
        return None
    return _widened(first) if _widened(first) == _widened(second) else Near(region[0])


def _region(value: Value | None) -> tuple[int, int, int]:
    if value is None or isinstance(value, Entry):
        return _ANYWHERE
    address = RAM_START if isinstance(value, OnStack) else value if isinstance(value, int) else value.address
    return next((region for region in _REGIONS if region[0] <= address < region[1]), _ANYWHERE)
