"""Where the modelled cycles of a run went, by function."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from elftools.dwarf.ranges import BaseAddressEntry
from elftools.elf.elffile import ELFFile

from canwarden.codegen.image import FLASH_START, Image
from canwarden.emulator import cycles, thumb
from canwarden.emulator.replay import Emulation
from canwarden.errors import InputError

_INTERRUPTS = "(interrupt entry and exit)"


@dataclass(frozen=True)
class Cost:
    function: str  # those that differ only in a number, such as one for each ID, count as one
    cycles_per_frame: float  # without its callees, but with what is inlined into it
    inlined: dict[str, float]  # that part, by the innermost function that it came from


def profile(result: Emulation) -> list[Cost]:
    """Everything that the processor did while frames were arriving, dearest first."""
    image = result.image
    functions = _function_by_halfword(image)
    try:
        inlined = _inlined_by_halfword(image)
    except Exception as error:  # pyelftools meets damage with errors of every kind
        raise InputError(f"the ELF's debugging information is damaged ({error!r}); build it again") from error
    totals: dict[str, Counter[str]] = {_INTERRUPTS: Counter({"": result.interrupt_cycles})}
    for address, spent in _spent_by_instruction(result):
        halfword = (address - FLASH_START) // 2
        totals.setdefault(functions[halfword], Counter())[inlined[halfword]] += spent
    frames = max(result.frames - result.frames_lost, 1)
    costs = [
        Cost(
            function,
            parts.total() / frames,
            {name: part / frames for name, part in parts.most_common() if name},
        )
        for function, parts in totals.items()
    ]
    return sorted(costs, key=lambda cost: -cost.cycles_per_frame)


def _spent_by_instruction(result: Emulation) -> Iterator[tuple[int, int]]:
    """Waits for slow memory are known only by block, so they go to the block's first access."""
    blocks = result.blocks
    for halfword in np.flatnonzero(blocks["spent"]).tolist():
        block, start = blocks[halfword], 2 * halfword
        runs, size = int(block["runs"]), int(block["size"])
        instructions, prices = cycles.decode_block(result.image.binary[start:], FLASH_START + start, size)
        branching = int(block["branches"]) * int(block["branch_cycles"])
        accesses = (each for each in instructions if each.operands.address[:1] not in {(), (thumb.SP,)})
        yield from ((each.address, runs * price) for each, price in zip(instructions, prices, strict=True))
        yield instructions[-1].address, branching
        yield next(accesses, instructions[0]).address, int(block["spent"]) - runs * sum(prices) - branching


def _function_by_halfword(image: Image) -> list[str]:
    names = ["(unknown)"] * (len(image.binary) // 2 + 1)
    for name, symbol in image.symbols.items():
        if symbol.is_function:
            _paint(names, symbol.address, symbol.address + symbol.size, name)
    return names


def _inlined_by_halfword(image: Image) -> list[str]:
    names = [""] * (len(image.binary) // 2 + 1)
    elf = ELFFile(io.BytesIO(image.elf))
    if not elf.has_dwarf_info():
        return names
    dwarf = elf.get_dwarf_info()
    for unit in dwarf.iter_CUs():
        for entry in unit.iter_DIEs():  # an inner one comes after its outer one, and paints over it
            if entry.tag == "DW_TAG_inlined_subroutine":
                name = entry.get_DIE_from_attribute("DW_AT_abstract_origin").attributes["DW_AT_name"]
                for start, end in _ranges(dwarf, entry):
                    _paint(names, start, end, name.value.decode())
    return names


def _ranges(dwarf: Any, entry: Any) -> Iterator[tuple[int, int]]:
    attributes = entry.attributes
    if "DW_AT_low_pc" in attributes:
        start = attributes["DW_AT_low_pc"].value
        yield start, start + attributes["DW_AT_high_pc"].value
    elif "DW_AT_ranges" in attributes:
        base = entry.cu.get_top_DIE().attributes["DW_AT_low_pc"].value
        for item in dwarf.range_lists().get_range_list_at_offset(attributes["DW_AT_ranges"].value, entry.cu):
            if isinstance(item, BaseAddressEntry):
                base = item.base_address
            else:
                origin = 0 if item.is_absolute else base
                yield origin + item.begin_offset, origin + item.end_offset


def _paint(names: list[str], start: int, end: int, name: str) -> None:
    first, last = (start - FLASH_START) // 2, (end - FLASH_START) // 2
    if 0 <= first <= last <= len(names):  # the linker leaves discarded functions at address 0
        names[first:last] = [re.sub(r"_\d+$", "_*", name)] * (last - first)
