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

import numpy as np

from canwarden.capture.blf_objects import decode_objects
from canwarden.capture.frames import EXTENDED, US_PER_S, Capture
from canwarden.capture.rows import Rows
from canwarden.capture.source import Stream
from canwarden.errors import InputError

logger = logging.getLogger(__name__)

_FILE_HEADER = struct.Struct("<4xI8xQ16x8H")  # its size, the file's size, the start as a Windows SYSTEMTIME
_OBJECT = struct.Struct("<4sH2xII")  # signature, header size, size, type
_CONTAINER = struct.Struct("<16xH14x")  # compression
_CONTAINER_TYPE = 10
_BATCH_BYTES = 1 << 20  # of objects are decoded at once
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

        for data, starts in _objects(_unpacked(stream, body())):
            rows.append(decode_objects(data, np.array(starts, np.int64), rows))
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


def _objects(pieces: Iterable[bytes]) -> Iterator[tuple[bytes, list[int]]]:
    """Bytes, and where whole objects start in them. An object may run on into the next piece."""
    data = b""
    for piece in pieces:
        data += piece
        starts, end = _find_objects(data)
        if starts:
            yield data, starts
        data = data[end:]
    if data.strip(b"\0"):
        raise ValueError("it ends within an object")


def _find_objects(data: bytes) -> tuple[list[int], int]:
    """The start of each whole object, and the end of the last."""
    starts: list[int] = []
    end = 0
    while len(data) - end >= _OBJECT.size:
        start = data.find(b"LOBJ", end, end + _MAX_PADDING_BYTES + 4)
        if start < 0:
            raise ValueError("an object lacks its signature")
        if start + _OBJECT.size > len(data):
            break
        _, header_bytes, size, _ = _OBJECT.unpack_from(data, start)
        if not _OBJECT.size <= header_bytes <= size <= _MAX_OBJECT_BYTES:
            raise ValueError(f"an object claims {size:,} bytes")
        if start + size > len(data):
            break
        # Most objects have the same type and size as the one before, and need no second check.
        header = data[start : start + _OBJECT.size]
        for place in range(start, len(data) - size + 1, size):
            if not data.startswith(header, place):
                break
            starts.append(place)
        end = starts[-1] + size
    return starts, end


def _unpacked(stream: Stream, pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The contents of the containers, and any objects outside them, in batches."""
    total, batch = 0, bytearray()
    for data, starts in _objects(pieces):
        for start in starts:
            _, _, size, kind = _OBJECT.unpack_from(data, start)
            content = data[start : start + size]
            if kind == _CONTAINER_TYPE:
                content = _contents(content)
            total += len(content)
            stream.check_size(total)
            batch += content
            if len(batch) >= _BATCH_BYTES:
                yield bytes(batch)
                batch.clear()
    yield bytes(batch)


def _contents(container: bytes) -> bytes:
    (compressed,) = _CONTAINER.unpack_from(container)
    content = container[_CONTAINER.size :]
    if compressed:
        inflater = zlib.decompressobj()
        content = inflater.decompress(content, _MAX_OBJECT_BYTES)
        if not inflater.eof:
            raise ValueError(f"a container is incomplete, or over {_MAX_OBJECT_BYTES >> 20} MiB")
    return content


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
