"""Records that describe the parts of a payload."""

from collections.abc import Sequence
from functools import cache
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

Role = Literal["signal", "code", "counter", "checksum", "noise"]


class Field(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`width` bits, `shift` bits up in the payload read as one 64-bit number of the given byte order."""

    shift: int
    width: int  # 1 to 32
    big_endian: bool = False
    signed: bool = False
    name: str = ""

    @property
    def mask(self) -> int:
        """The field's bits, in the layout of `Capture.payloads`."""
        bits = ((1 << self.width) - 1) << self.shift
        return int.from_bytes(bits.to_bytes(8, "big" if self.big_endian else "little"), "little")

    def read(self, payloads: NDArray[np.uint64]) -> NDArray[np.int64]:
        words = payloads.byteswap() if self.big_endian else payloads
        topmost = words << np.uint64(64 - self.shift - self.width)
        if self.signed:
            return topmost.view(np.int64) >> (64 - self.width)
        return (topmost >> np.uint64(64 - self.width)).view(np.int64)

    def write(self, payloads: NDArray[np.uint64], values: NDArray[np.int64]) -> NDArray[np.uint64]:
        """Copies of the payloads with the low `width` bits of each value in this field."""
        words = values.astype(np.uint64) << np.uint64(self.shift)
        placed = words.byteswap() if self.big_endian else words
        mask = np.uint64(self.mask)
        written: NDArray[np.uint64] = (payloads & ~mask) | (placed & mask)
        return written

    def describe(self) -> str:
        """The name or else the place, with bit 0 the lowest of byte 0: "bytes 2-3", "byte 4" or "bit 18"."""
        if self.name:
            return self.name
        bits = [bit for bit in range(64) if self.mask >> bit & 1]
        first, last = bits[0], bits[-1]
        if self.shift % 8 == 0 and self.width % 8 == 0:
            return f"byte {first // 8}" if self.width == 8 else f"bytes {first // 8}-{last // 8}"
        if last - first + 1 == self.width:
            return f"bit {first}" if self.width == 1 else f"bits {first}-{last}"
        return f"{self.width} bits of bytes {first // 8}-{last // 8}"


class Counter(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A field whose next value is always `(value + step) % modulus`."""

    field: Field
    step: int
    modulus: int


class Checksum(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A byte or nibble that follows from the rest of the payload, taken with this field zeroed.

    `sum` and `negated_sum` add up units of the field's width, then add `constant`. `xor` folds the same
    units, and `crc8` the other bytes of the frame (in order, high bit first, from zero); `constant` is
    xored in. The constant absorbs the ID, the length, and a CRC's initial and final values.
    """

    field: Field
    method: Literal["sum", "negated_sum", "xor", "crc8"]
    constant: int
    polynomial: int = 0

    def compute(self, payloads: NDArray[np.uint64], length: int) -> NDArray[np.int64]:
        """The value that belongs in the field, for frames of `length` bytes."""
        width = self.field.width
        rest = payloads & ~np.uint64(self.field.mask)
        if self.method == "crc8":
            data = rest.view(np.uint8).reshape(-1, 8)
            crc = np.zeros(len(payloads), dtype=np.uint8)
            for byte in range(length):
                if not self.field.mask >> 8 * byte & 0xFF:
                    crc = _crc8_table(self.polynomial)[crc ^ data[:, byte]]
            return crc.astype(np.int64) ^ self.constant
        units = rest.view(np.int64) >> np.arange(0, 64, width)[:, None] & (1 << width) - 1
        if self.method == "xor":
            return np.asarray(np.bitwise_xor.reduce(units) ^ self.constant)
        total = units.sum(axis=0) if self.method == "sum" else -units.sum(axis=0)
        return np.asarray((total + self.constant) % (1 << width))

    def mend(self, payloads: NDArray[np.uint64], length: int) -> NDArray[np.uint64]:
        """Copies of the payloads in which the checksum is right."""
        return self.field.write(payloads, self.compute(payloads, length))


@cache
def _crc8_table(polynomial: int) -> NDArray[np.uint8]:
    table = np.arange(256)
    for _ in range(8):
        table = (table << 1 ^ (table >> 7) * polynomial) & 0xFF
    return table.astype(np.uint8)


class Layout(msgspec.Struct, frozen=True):
    """The parts of one ID's payload. No two overlap, and bits that never changed may be in none."""

    signals: tuple[Field, ...] = ()  # numbers that move in steps that are small for their range
    codes: tuple[Field, ...] = ()  # flags and small enumerations that hold a value for a while
    counters: tuple[Counter, ...] = ()
    checksum: Checksum | None = None
    noise: tuple[Field, ...] = ()  # bits that jump about and follow no known rule

    @property
    def parts(self) -> list[tuple[Role, Field]]:
        """Every field with its role, in the order of the payload."""
        groups: dict[Role, Sequence[Field]] = {
            "signal": self.signals,
            "code": self.codes,
            "counter": [counter.field for counter in self.counters],
            "checksum": [self.checksum.field] if self.checksum else [],
            "noise": self.noise,
        }
        parts = [(role, field) for role, fields in groups.items() for field in fields]
        return sorted(parts, key=lambda part: part[1].mask)

    @property
    def mask(self) -> int:
        """The bits that lie in any field."""
        return sum(field.mask for _, field in self.parts)
