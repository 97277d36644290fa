"""Messages on the serial line: a header, a body and a CRC-32, framed by COBS. See docs/protocol.md."""

import struct
import zlib
from dataclasses import dataclass

VERSION = 1

_HEADER = struct.Struct("4B")
_CRC = struct.Struct("<I")
_MAX_FRAME_BYTES = 254  # every message fits one COBS block


@dataclass(frozen=True)
class Message:
    kind: int
    body: bytes = b""
    sequence: int = 0  # the kit counts its messages, modulo 256
    run: int = 0
    version: int = VERSION


def encode(message: Message) -> bytes:
    """The bytes to send. The leading zero ends any noise that came before."""
    content = _HEADER.pack(message.version, message.kind, message.sequence, message.run) + message.body
    pieces = (content + _CRC.pack(zlib.crc32(content))).split(b"\0")
    return b"\0" + b"".join(bytes([len(piece) + 1]) + piece for piece in pieces) + b"\0"


class Decoder:
    """Finds the intact messages in a stream, however it is cut up and whatever else is in it."""

    def __init__(self) -> None:
        self.damaged = 0  # stretches between two zeros that were no message
        self._unfinished = b""

    def feed(self, received: bytes) -> list[Message]:
        *frames, unfinished = (self._unfinished + received).split(b"\0")
        self._unfinished = unfinished[: _MAX_FRAME_BYTES + 1]  # still too long to pass, but it cannot grow
        decoded = [_decode(frame) for frame in frames if frame]
        self.damaged += decoded.count(None)
        return [message for message in decoded if message is not None]


def has_valid_crc(content: bytes) -> bool:
    """Whether the last four bytes are the CRC-32 of the others."""
    return content[-_CRC.size :] == _CRC.pack(zlib.crc32(content[: -_CRC.size]))


def _decode(frame: bytes) -> Message | None:
    if not _HEADER.size + _CRC.size < len(frame) <= _MAX_FRAME_BYTES:
        return None
    restored, position = bytearray(frame), 0
    while position < len(frame):
        restored[position] = 0
        position += frame[position]
    content = bytes(restored[1:])
    if position != len(frame) or not has_valid_crc(content):
        return None
    version, kind, sequence, run = _HEADER.unpack_from(content)
    return Message(kind, content[_HEADER.size : -_CRC.size], sequence, run, version)
