"""Vector's BLF: objects inside compressed containers.

python-can writes it. It does not read it here, since it loops for ever on some damaged files and takes a cut
one for whole.
"""

import io
import logging
import struct
import zlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import IO

from canwarden.capture.frames import EXTENDED, US_PER_S, Capture
from canwarden.capture.rows import Kind, Record, Rows, Traits
from canwarden.capture.source import Stream
from canwarden.errors import InputError

logger = logging.getLogger(__name__)

_FILE_HEADER = struct.Struct("<4xI8xQ16x8H")  # its size, the file's size, the start as a Windows SYSTEMTIME
_OBJECT = struct.Struct("<4sH2xII")  # signature, header size, size, type
_TIME = struct.Struct("<16xI4xQ")  # unit, time
_CONTAINER = struct.Struct("<16xH14x")  # compression
_MESSAGE = struct.Struct("<HBBIQ")  # channel, flags, length code, ID, data
_FD_MESSAGE = struct.Struct("<HBBI5xB6xQ")  # the same, with FD flags before the data
_FD_MESSAGE_64 = struct.Struct("<BB2xI4xI24x")  # channel, length code, ID, flags; the data follows
_CHANNEL = struct.Struct("<H")

_CONTAINER_TYPE, _FD_TYPE, _FD_64_TYPE, _FD_ERROR_TYPE = 10, 100, 101, 104
_MESSAGE_TYPES, _ERROR_TYPES = (1, 86), (2, 73)
_TENS_OF_MICROSECONDS = 1  # any other unit is nanoseconds
_ID_BITS = 0x1FFF_FFFF
_MAX_OBJECT_BYTES = 64 << 20  # containers hold 128 KiB by default, and 4 MiB at most in Vector's tools
_MAX_PADDING_BYTES = 7
_DATED_S = range(631_152_000, 4_000_000_000)  # python-can writes no date before 1990


def read_blf(stream: Stream, pieces: Iterator[bytes]) -> Rows:
    try:
        first = next(pieces)
        header_bytes, file_bytes, year, month, _, *rest = _FILE_HEADER.unpack_from(first)
        rows = Rows(stream.name, "Vector BLF", unit="record", start_us=_start_us(year, month, *rest))
        size = 0

        def body() -> Iterator[bytes]:
            nonlocal size
            size = len(first)
            yield first[header_bytes:]
            for piece in pieces:
                size += len(piece)
                yield piece

        rows.extend(_record(*each) for each in _objects(_unpacked(stream, body())))
        if size < file_bytes:
            raise ValueError(f"it has {size:,} of its {file_bytes:,} bytes")
    except InputError:
        raise
    except (ValueError, struct.error, zlib.error) as error:
        raise InputError(f"{stream.name}: the BLF file is damaged or cut short ({error})") from error
    return rows


def _start_us(year: int, month: int, day: int, hour: int, minute: int, second: int, millisecond: int) -> int:
    try:
        start = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
    except ValueError:
        return 0  # all zeros stands for no date
    return int(start.timestamp()) * US_PER_S + 1000 * millisecond


def _objects(pieces: Iterable[bytes]) -> Iterator[tuple[int, int, bytes]]:
    """Each object's type, header size and bytes. An object may run on into the next piece."""
    data = b""
    for piece in pieces:
        data, end = data + piece, 0
        while len(data) - end >= _OBJECT.size:
            start = data.find(b"LOBJ", end, end + _MAX_PADDING_BYTES + 4)
            if start < 0:
                raise ValueError("an object lacks its signature")
            if start + _OBJECT.size > len(data):
                break
            _, header_bytes, size, kind = _OBJECT.unpack_from(data, start)
            if not _OBJECT.size <= header_bytes <= size <= _MAX_OBJECT_BYTES:
                raise ValueError(f"an object claims {size:,} bytes")
            if start + size > len(data):
                break
            end = start + size
            yield kind, header_bytes, data[start:end]
        data = data[end:]
    if data.strip(b"\0"):
        raise ValueError("it ends within an object")


def _unpacked(stream: Stream, pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The contents of the containers, and any objects outside them."""
    total = 0
    for kind, _, content in _objects(pieces):
        if kind == _CONTAINER_TYPE:
            (compressed,) = _CONTAINER.unpack_from(content)
            content = content[_CONTAINER.size :]
            if compressed:
                inflater = zlib.decompressobj()
                content = inflater.decompress(content, _MAX_OBJECT_BYTES)
                if not inflater.eof:
                    raise ValueError(f"a container is incomplete, or over {_MAX_OBJECT_BYTES >> 20} MiB")
        total += len(content)
        stream.check_size(total)
        yield content


def _record(kind: int, start: int, content: bytes) -> Record:
    if kind in _MESSAGE_TYPES:
        channel, flags, code, can_id, data = _MESSAGE.unpack_from(content, start)
        is_fd, remote = False, flags & 0x80
    elif kind == _FD_TYPE:
        channel, flags, code, can_id, fd_flags, data = _FD_MESSAGE.unpack_from(content, start)
        is_fd, remote = fd_flags & 0x1, flags & 0x80
    elif kind == _FD_64_TYPE:
        channel, code, can_id, flags = _FD_MESSAGE_64.unpack_from(content, start)
        data = int.from_bytes(content[start + _FD_MESSAGE_64.size :][:8], "little")
        is_fd, remote = flags & 0x1000, flags & 0x10
    elif kind in (*_ERROR_TYPES, _FD_ERROR_TYPE):
        (channel,) = _CHANNEL.unpack_from(content, start)
        return Traits(Kind.BUS_ERROR, str(channel & 0xFF if kind == _FD_ERROR_TYPE else channel)), 0, 0, 0
    else:
        return Traits(Kind.OTHER), 0, 0, 0
    if is_fd:
        return Traits(Kind.FD_FRAME, str(channel)), 0, 0, 0
    unit, time = _TIME.unpack_from(content)
    t_us = 10 * time if unit == _TENS_OF_MICROSECONDS else (time + 500) // 1000
    if t_us >> 62:
        raise ValueError("a time is out of range")
    length = min(code, 8)
    traits = Traits(Kind.FRAME, str(channel), length, can_id >= EXTENDED, bool(remote))
    return traits, t_us, can_id & _ID_BITS, 0 if remote else data & (1 << 8 * length) - 1


def write_blf(chunks: Iterable[Capture], first_us: int, file: IO[bytes]) -> None:
    import can

    start_s = first_us // US_PER_S
    if start_s < 0:
        logger.warning(f"BLF has no negative times, so all are written {-start_s} s later")
    elif start_s not in _DATED_S:
        start_s = 0
    draft = _KeptOpen()  # the header is written last, which a gzip file would not allow
    with can.BLFWriter(draft) as writer:
        writer.start_timestamp = date_s = max(start_s, 0)
        for chunk in chunks:
            times = (chunk.t_us - start_s * US_PER_S) / US_PER_S + date_s
            columns = times, chunk.ids, chunk.lengths, chunk.payloads, chunk.remote
            for time, can_id, length, payload, remote in zip(*(c.tolist() for c in columns), strict=True):
                data = payload.to_bytes(8, "little")[:length]
                extended = can_id >= EXTENDED
                writer(can.Message(time, can_id & ~EXTENDED, extended, remote, dlc=length, data=data))
    file.write(draft.getvalue())


class _KeptOpen(io.BytesIO):
    def close(self) -> None:
        """python-can closes the file that it is given."""
