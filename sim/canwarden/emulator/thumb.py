"""Thumb-2 instructions, decoded just far enough to price them and to follow their data."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import capstone

SP, LR, PC = 13, 14, 15

_CONDITIONS = {"eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"}
_REGISTER_NUMBERS = {f"r{number}": number for number in range(16)} | {"sp": SP, "lr": LR, "pc": PC}
_REGISTER = re.compile(r"\b(?:r\d+|sp|lr|pc)\b")
_IMMEDIATE = re.compile(r"#(-?(?:0x[0-9a-f]+|\d+))")
_SHIFT = re.compile(r"\b(lsl|lsr|asr|ror|rrx)\b")

LOADS = frozenset({"ldr", "ldrb", "ldrh", "ldrsb", "ldrsh", "ldrex", "ldrexb", "ldrexh"})
STORES = frozenset({"str", "strb", "strh"})
MULTIPLE_LOADS = frozenset({"ldm", "ldmdb", "pop", "ldrd"})
MULTIPLE_STORES = frozenset({"stm", "stmdb", "push", "strd"})
LONG_MULTIPLIES = frozenset({"umull", "smull", "umlal", "smlal"})
BRANCHES = frozenset({"b", "bl", "bx", "blx", "cbz", "cbnz", "tbb", "tbh"})
_WITHOUT_RESULT = STORES | MULTIPLE_STORES | BRANCHES | {"cmp", "cmn", "tst", "teq", "msr"}


class Operands(NamedTuple):
    data: tuple[int, ...]  # the registers outside any address, in order
    address: tuple[int, ...]  # the base and the index
    immediate: int | None  # a value, an offset, a shift or a branch's target
    shift: str | None
    writes_back: bool


class Instruction(NamedTuple):
    address: int
    size: int
    name: str  # without its condition and width
    conditional: bool
    operands: Operands

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def results(self) -> tuple[int, ...]:
        """The registers that get a new value, but for a base that is written back."""
        if self.name in _WITHOUT_RESULT:
            return ()
        if self.name in MULTIPLE_LOADS:
            return self.operands.data
        return self.operands.data[: 2 if self.name in LONG_MULTIPLIES else 1]

    @property
    def branches(self) -> bool:
        return self.name in BRANCHES or PC in self.results


def decode(code: bytes, address: int) -> Iterator[Instruction]:
    """The instructions from the start of `code`, up to its end or to the first that is not one."""
    left_in_it_block = 0
    for start, size, mnemonic, text in _disassembler().disasm_lite(code, address):
        name = mnemonic.removesuffix(".w")
        conditional = name in {"cbz", "cbnz"}
        if name[-2:] in _CONDITIONS and (left_in_it_block or (len(name) == 3 and name[0] == "b")):
            name, conditional = name[:-2], True
        left_in_it_block = max(left_in_it_block - 1, 0)
        if name.startswith("it"):
            name, left_in_it_block = "it", len(name) - 1
        yield Instruction(start, size, name, conditional, _parse_operands(name, text))


@lru_cache(maxsize=1 << 14)
def _parse_operands(name: str, text: str) -> Operands:
    if name in {"push", "pop"}:
        text = f"sp!, {text}"
    if "{" in text:
        address, _, data = text.partition("{")
    else:
        data, _, address = text.partition("[")
    immediate, shift = _IMMEDIATE.search(text), _SHIFT.search(text)
    return Operands(
        data=_registers_in(data),
        address=_registers_in(address),
        immediate=int(immediate[1], 0) if immediate else None,
        shift=shift[1] if shift else None,
        writes_back="!" in address or "]," in address,
    )


def _registers_in(text: str) -> tuple[int, ...]:
    return tuple(_REGISTER_NUMBERS[name] for name in _REGISTER.findall(text))


@cache
def _disassembler() -> capstone.Cs:
    disassembler = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
    disassembler.syntax = capstone.CS_OPT_SYNTAX_NOREGNAME
    return disassembler
