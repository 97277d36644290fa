"""The files that `build` leaves for flashers, debuggers and other projects."""

import struct
from collections.abc import Mapping
from pathlib import Path

from canwarden.codegen.image import FLASH_START, Image
from canwarden.codegen.source import detector_sources
from canwarden.files import write_atomically

_HEX_LINE_BYTES = 16
_HEX_DATA, _HEX_END, _HEX_UPPER_ADDRESS = 0, 1, 4


def export(image: Image, kit_sources: Mapping[str, str], folder: Path) -> None:
    """Write the image three ways, the detector as plain C in detector/, and the rest of the C in kit/."""
    files: dict[str, str | bytes] = {
        "firmware.elf": image.elf,
        "firmware.bin": image.binary,
        "firmware.hex": intel_hex(image.binary),
    }
    files |= {f"detector/{name}": text for name, text in detector_sources(image.model).items()}
    files |= {f"kit/{name}": text for name, text in kit_sources.items()}
    for name, content in files.items():
        write_atomically(folder / name, content)


def intel_hex(binary: bytes) -> str:
    """One upper address serves, since the chip has 64 KB. (zig's objcopy first compiles itself for 12 s.)"""
    lines = [_hex_line(_HEX_UPPER_ADDRESS, 0, struct.pack(">H", FLASH_START >> 16))]
    for offset in range(0, len(binary), _HEX_LINE_BYTES):
        lines.append(_hex_line(_HEX_DATA, offset, binary[offset : offset + _HEX_LINE_BYTES]))
    return "".join([*lines, _hex_line(_HEX_END, 0, b"")])


def _hex_line(kind: int, offset: int, content: bytes) -> str:
    record = struct.pack(">BHB", len(content), offset, kind) + content
    return f":{record.hex().upper()}{-sum(record) % 256:02X}\n"
