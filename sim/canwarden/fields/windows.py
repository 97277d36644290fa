"""The places where a field could lie."""

from canwarden.fields.layout import Field


def runs_of(mask: int, big_endian: bool) -> list[range]:
    """The shifts of each unbroken run of a mask's bits, with the payload read in the given byte order."""
    word = int.from_bytes(mask.to_bytes(8, "little"), "big" if big_endian else "little")
    starts = [shift for shift in range(64) if (word & ~(word << 1)) >> shift & 1]
    ends = [shift + 1 for shift in range(64) if (word & ~(word >> 1)) >> shift & 1]
    return [range(start, end) for start, end in zip(starts, ends, strict=True)]


def window(shift: int, width: int, big_endian: bool) -> Field:
    """A field in its one spelling: within a single byte there is no byte order, so it is little-endian."""
    byte, bit = divmod(shift, 8)
    if big_endian and bit + width <= 8:
        return Field(8 * (7 - byte) + bit, width)
    return Field(shift, width, big_endian)


def bits_above(field: Field) -> int:
    """A mask of the bit that would come next above a field's top bit, in each byte order."""
    top = window(field.shift + field.width - 1, 1, field.big_endian).shift
    above = [top + 1, top - 15] if top % 8 == 7 else [top + 1]
    return sum(1 << bit for bit in above if 0 <= bit < 64)
