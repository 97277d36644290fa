"""Records that describe the parts of a payload."""

from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray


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


class Layout(msgspec.Struct, frozen=True):
    """The parts of one ID's payload. No two overlap, and bits that never changed may be in none."""

    signals: tuple[Field, ...] = ()  # numbers that move in steps that are small for their range
    codes: tuple[Field, ...] = ()  # flags and small enumerations that hold a value for a while
    counters: tuple[Counter, ...] = ()
    checksum: Checksum | None = None
    noise: tuple[Field, ...] = ()  # busy bits that follow no known rule
