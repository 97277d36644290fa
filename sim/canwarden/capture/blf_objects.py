"""The messages and error frames among a BLF file's objects, decoded a column at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.frames import EXTENDED
from canwarden.capture.rows import Block, Kind, Rows, Traits

_HEADER_BYTES_AT, _SIZE_AT, _TYPE_AT, _UNIT_AT, _TIME_AT = 4, 8, 12, 16, 24  # within an object
_TIMED_HEADER_BYTES = 32
_ID_AT = 4  # within the body of any message
_TENS_OF_MICROSECONDS = 1  # any other unit is nanoseconds
_ID_BITS = 0x1FFF_FFFF


class _Message(NamedTuple):
    """Where a type of message has its fields, in bytes from the end of the object's header."""

    channel_dtype: str
    length_at: int
    remote_bit: tuple[int, int]  # the place, and the mask
    fd_bit: tuple[int, int]
    data_at: int
    min_bytes: int


_CLASSIC = _Message("<u2", 3, (2, 0x80), (2, 0), 8, 16)
_MESSAGES = {
    1: _CLASSIC,
    86: _CLASSIC,
    100: _Message("<u2", 3, (2, 0x80), (13, 0x01), 20, 28),
    101: _Message("u1", 1, (12, 0x10), (13, 0x10), 40, 40),
}
_ERROR_CHANNEL_DTYPES = {2: "<u2", 73: "<u2", 104: "u1"}
# A row's `Traits`, in eight bytes that numpy can sort as one number.
_TRAITS = np.dtype([("kind", "u2"), ("channel", "u2"), ("length", "u2"), ("extended", "?"), ("remote", "?")])


def decode_objects(data: bytes, starts: NDArray[np.int64], rows: Rows) -> Block:
    """A row for each object, with codes for the traits of `rows`. Damage raises ValueError."""
    data += bytes(8)  # the last object may hold fewer data bytes than are read
    types = _gather(data, starts + _TYPE_AT, "<u4")
    bodies = starts + _gather(data, starts + _HEADER_BYTES_AT, "<u2")
    ends = starts + _gather(data, starts + _SIZE_AT, "<u4")
    block, traits = Block.unreadable(len(starts)), np.zeros(len(starts), _TRAITS)
    traits["kind"] = Kind.OTHER.value
    for object_type, dtype in _ERROR_CHANNEL_DTYPES.items():
        errors = np.flatnonzero(types == object_type)
        _require_room(ends[errors] - bodies[errors], np.dtype(dtype).itemsize)
        traits["kind"][errors] = Kind.BUS_ERROR.value
        traits["channel"][errors] = _gather(data, bodies[errors], dtype)
    for object_type, layout in _MESSAGES.items():
        messages = np.flatnonzero(types == object_type)
        _require_room(ends[messages] - bodies[messages], layout.min_bytes)
        is_fd = _is_set(data, bodies[messages], layout.fd_bit)
        traits["kind"][messages] = np.where(is_fd, Kind.FD_FRAME.value, Kind.FRAME.value)
        traits["channel"][messages] = _gather(data, bodies[messages], layout.channel_dtype)

        frames = messages[~is_fd]
        _require_room(ends[frames] - starts[frames], _TIMED_HEADER_BYTES)
        body = bodies[frames]
        ids, remote = _gather(data, body + _ID_AT, "<u4"), _is_set(data, body, layout.remote_bit)
        lengths = np.minimum(_gather(data, body + layout.length_at, "u1"), 8)
        data_bytes = np.minimum(lengths * ~remote, ends[frames] - body - layout.data_at)
        traits["length"][frames], traits["remote"][frames] = lengths, remote
        traits["extended"][frames] = ids >= EXTENDED
        block.t_us[frames], block.ids[frames] = _times_us(data, starts[frames]), ids & _ID_BITS
        unused = ~np.uint64(0) << (8 * data_bytes).astype(np.uint64)
        block.payloads[frames] = _gather(data, body + layout.data_at, "<u8") & ~unused
    block.codes[:] = _codes(traits, rows)
    return block


def _gather(data: bytes, places: NDArray[np.int64], dtype: str) -> NDArray[Any]:
    """The number that starts at each place, aligned or not."""
    count = len(data) - np.dtype(dtype).itemsize + 1
    return np.ndarray(count, dtype, data, strides=1)[places]


def _is_set(data: bytes, bodies: NDArray[np.int64], bit: tuple[int, int]) -> NDArray[np.bool_]:
    place, mask = bit
    return np.asarray(_gather(data, bodies + place, "u1") & mask, np.bool_)


def _require_room(sizes: NDArray[np.int64], needed: int) -> None:
    if (sizes < needed).any():
        raise ValueError("an object is too short for its type")


def _times_us(data: bytes, starts: NDArray[np.int64]) -> NDArray[np.uint64]:
    times = _gather(data, starts + _TIME_AT, "<u8")
    coarse = _gather(data, starts + _UNIT_AT, "<u4") == _TENS_OF_MICROSECONDS
    if (times[coarse] > (1 << 62) // 10).any():
        raise ValueError("a time is out of range")
    rounded_us = (times // 500 + 1) // 2  # from nanoseconds, with no sum that could overflow
    return np.asarray(np.where(coarse, 10 * times, rounded_us), np.uint64)


def _codes(traits: NDArray[np.void], rows: Rows) -> NDArray[np.uint16]:
    _, firsts, inverse = np.unique(traits.view(np.uint64), return_index=True, return_inverse=True)
    codes = np.zeros(len(firsts), np.uint16)
    for index in np.argsort(firsts):
        number, channel, *rest = traits[firsts[index]].item()
        kind = Kind(number)
        codes[index] = rows.code(Traits(kind, "" if kind == Kind.OTHER else str(channel), *rest))
    return codes[inverse]
