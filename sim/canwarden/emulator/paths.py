"""The longest path through a function and all that it calls, under the cycle model."""

import heapq
import io
import struct
from bisect import bisect_right
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from canwarden.codegen.image import FLASH_START, Image
from canwarden.emulator import cycles, pointers, thumb
from canwarden.emulator.pointers import Entry, Near, State
from canwarden.emulator.thumb import LR, PC, SP, Instruction
from canwarden.errors import InputError

_RETURN = -1  # stands for the address after the function
_FIRST_DECODE_BYTES = 48  # most runs end within this
_THUMB_BIT = 1


class UnboundedError(InputError):
    """A loop, recursion, or a jump whose targets cannot be told."""


class _Run(NamedTuple):
    """Instructions up to the first branch."""

    instructions: list[Instruction]
    cycles: int


class PathFinder:
    """Every branch counts as able to go either way, so the longest path may be one that no input takes."""

    def __init__(self, image: Image) -> None:
        self._image = image
        self._functions = {each.address for each in image.symbols.values() if each.is_function}
        self._runs: dict[int, _Run] = {}
        self._longest: dict[tuple[int, frozenset[object]], int] = {}
        self._callers: list[int] = []

    def longest(self, function: int, caller: State) -> int:
        """The cycles from the function's first instruction until it has returned."""
        state = pointers.callee_state(caller)
        key = function, frozenset(state.items())
        if key not in self._longest:
            if function in self._callers:
                raise self._unbounded(function, "recursion")
            self._callers.append(function)
            self._longest[key] = self._longest_through(self._explore(function, state), function)
            self._callers.pop()
        return self._longest[key]

    def _explore(self, function: int, state: State) -> dict[int, dict[int, int]]:
        """For each run, the cycles that it takes to reach each run that can follow it."""
        states, waiting = {function: state}, [function]
        edges = {}
        while waiting:
            address = heapq.heappop(waiting)  # code mostly runs forward, so few runs are seen twice
            state = dict(states[address])
            run = self._run_at(address)
            waits = sum(pointers.execute(each, state, self._image.binary) for each in run.instructions)
            exits = self._exits(run.instructions[-1], state)
            edges[address] = {target: run.cycles + waits + extra for target, extra in exits.items()}
            for target in exits.keys() - {_RETURN}:
                joined = pointers.join(states[target], state) if target in states else state
                if joined != states.get(target):
                    states[target] = joined
                    if target not in waiting:
                        heapq.heappush(waiting, target)
        return edges

    def _longest_through(self, edges: dict[int, dict[int, int]], function: int) -> int:
        remaining = {_RETURN: 0}
        try:
            for address in TopologicalSorter(edges).static_order():
                if address != _RETURN:
                    remaining[address] = max(cost + remaining[to] for to, cost in edges[address].items())
        except CycleError as error:
            raise self._unbounded(error.args[1][0], "a loop") from None
        return remaining[function]

    def _exits(self, branch: Instruction, state: State) -> dict[int, int]:
        """Where the program can go on after a branch, with the cycles that the branch adds."""
        exits = {branch.end: 0} if branch.conditional else {}
        name, operands = branch.name, branch.operands
        if (name == "bx" and operands.data == (LR,)) or operands.address == (SP,):
            return exits | {_RETURN: cycles.TAKEN_BRANCH}
        for target in self._targets(branch, state):
            if name in {"bl", "blx"} or target in self._functions:
                after = branch.end if name in {"bl", "blx"} else _RETURN  # else it is a tail call
                exits[after] = max(exits.get(after, 0), cycles.TAKEN_BRANCH + self.longest(target, state))
            else:
                exits[target] = cycles.TAKEN_BRANCH
        if name in {"bl", "blx"}:
            pointers.forget_scratch(state)
        return exits

    def _targets(self, branch: Instruction, state: State) -> set[int]:
        name, operands = branch.name, branch.operands
        if name in {"b", "bl", "cbz", "cbnz"} and operands.immediate is not None:
            return {operands.immediate}
        if name in {"tbb", "tbh"} and operands.address[0] == PC:
            offsets = self._table(branch.end, "B" if name == "tbb" else "H")
            return {branch.end + 2 * offset for offset in offsets if offset}  # a zero is padding
        target = state.get(operands.data[0]) if operands.data else None
        targets: set[int] = set()
        if isinstance(target, int):
            targets = {target & ~_THUMB_BIT}
        elif isinstance(target, Entry):
            targets = self._code_in_table(target.address)
        elif isinstance(target, Near) and name == "mov":  # into a row of wide branches
            address = target.address
            while (row := self._run_at(address).instructions[0]).name == "b" and row.size == 4:
                targets.add(address)
                address = row.end
        if not targets:
            raise self._unbounded(branch.address, "a jump to an address that is not from a constant table")
        return targets

    def _code_in_table(self, address: int) -> set[int]:
        for symbol in self._image.symbols.values():
            if symbol.address <= address < symbol.address + symbol.size:
                if symbol.is_function:  # a switch's table of addresses
                    return {word & ~_THUMB_BIT for word in self._table(address, "I")}
                words = self._unpack(symbol.address, symbol.address + symbol.size, "I")
                return {word - _THUMB_BIT for word in words} & self._functions
        return set()

    def _table(self, address: int, code: str) -> tuple[int, ...]:
        """The items of a table that lies among instructions."""
        starts = self._code_starts
        return self._unpack(address, starts[min(bisect_right(starts, address), len(starts) - 1)], code)

    def _unpack(self, start: int, end: int, code: str) -> tuple[int, ...]:
        content = self._image.binary[start - FLASH_START : end - FLASH_START]
        return struct.unpack_from(f"<{len(content) // struct.calcsize(code)}{code}", content)

    @cached_property
    def _code_starts(self) -> list[int]:
        """The compiler marks with `$t` each place where instructions follow data."""
        table = ELFFile(io.BytesIO(self._image.elf)).get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        return sorted(symbol["st_value"] for symbol in table.iter_symbols() if symbol.name.startswith("$t"))

    def _run_at(self, address: int) -> _Run:
        if address not in self._runs:
            instructions = self._decode_run(address)
            self._runs[address] = _Run(instructions, sum(cycles.prices(instructions)))
        return self._runs[address]

    def _decode_run(self, address: int) -> list[Instruction]:
        code = self._image.binary[address - FLASH_START :] if address >= FLASH_START else b""
        size = _FIRST_DECODE_BYTES
        while True:
            instructions = []
            for instruction in thumb.decode(code[:size], address):
                if not cycles.is_supported(instruction):
                    raise self._unbounded(instruction.address, f"the instruction {instruction.name}")
                instructions.append(instruction)
                if instruction.branches:
                    return instructions
            if size >= len(code):
                raise self._unbounded(address, "something that is not code")
            size *= 4

    def _unbounded(self, address: int, cause: str) -> UnboundedError:
        symbols = self._image.symbols.items()
        inside = (name for name, each in symbols if each.address <= address < each.address + each.size)
        place = f"{next(inside, 'the firmware')} at 0x{address:08X}"
        return UnboundedError(f"a frame's worst case cannot be computed: there is {cause} in {place}")
