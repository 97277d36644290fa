"""A built firmware: its ELF, and all that can be read from it."""

import io
import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from canwarden.errors import InputError
from canwarden.model import Model, parse_model

FLASH_START = 0x0800_0000
FLASH_BYTES = 64 * 1024
RAM_START = 0x2000_0000
RAM_BYTES = 20 * 1024
MODEL_SECTION = ".canwarden.model"
PINS_SECTION = ".canwarden.pins"

_BOOT_SETTINGS = struct.Struct("<I?")  # the bit rate and the mode, which lead the firmware's `settings`
_THUMB_BIT = 1
_PIN_DEFINITION = re.compile(r"^\s*#\s*define\s+(PIN_\w+)\s+P([A-Z])\s*\(\s*(\d{1,3})U?\s*\)", re.MULTILINE)
_PINS_OF_PORT = {"A": range(16), "B": range(16), "C": range(13, 16)}
_RESERVED_PINS = {"PA13": "SWD", "PA14": "SWD", "PC14": "the RTC's crystal", "PC15": "the RTC's crystal"}


class ImageTooBigError(InputError):
    def __init__(self, flash_bytes: int, ram_bytes: int) -> None:
        super().__init__(
            f"the model is too big for the STM32F103C8: the firmware would take {flash_bytes:,} of its "
            f"{FLASH_BYTES:,} bytes of flash and {ram_bytes:,} of its {RAM_BYTES:,} bytes of RAM; "
            "learn a smaller one"
        )
        self.flash_bytes = flash_bytes
        self.ram_bytes = ram_bytes


@dataclass(frozen=True)
class Symbol:
    address: int  # without the Thumb bit
    size: int
    is_function: bool


@dataclass(frozen=True, eq=False)
class Image:
    elf: bytes = field(repr=False)
    binary: bytes = field(repr=False)  # what is flashed, from FLASH_START
    ram_bytes: int  # the stack included
    symbols: Mapping[str, Symbol] = field(repr=False)
    pins: Mapping[str, int] = field(repr=False)  # as `parse_pins` gives them
    model: Model
    bitrate: int  # at boot; a PC can change this and the next
    timing_only: bool  # the timing baseline runs in place of the learned detector

    @property
    def flash_bytes(self) -> int:
        return len(self.binary)


def parse_image(content: bytes, name: str) -> Image:
    """Read an ELF that `build` made."""
    try:
        elf = ELFFile(io.BytesIO(content))
        model_section, pins_section = map(elf.get_section_by_name, (MODEL_SECTION, PINS_SECTION))
        symbols = read_symbols(elf)
        if model_section is None or pins_section is None or "boot_settings" not in symbols:
            raise InputError(f"{name}: this ELF is not from `canwarden build`, or it has been stripped")
        model = parse_model(model_section.data().rstrip(b"\0"), name)
        pins = parse_pins(pins_section.data().decode(errors="replace"), name)
        binary, ram_bytes = _lay_out(elf)
        settings_offset = symbols["boot_settings"].address - FLASH_START
        bitrate, timing_only = _BOOT_SETTINGS.unpack_from(binary, settings_offset)
    except (ELFError, struct.error, OverflowError) as error:
        raise InputError(f"{name}: the ELF is damaged: {error}") from error
    return Image(content, binary, ram_bytes, symbols, pins, model, bitrate, timing_only)


def parse_pins(header: str, name: str) -> dict[str, int]:
    """The wires of a pins.h, such as "PIN_BUZZER", each with 16 * port + number."""
    owners = dict(_RESERVED_PINS)
    pins = {}
    for wire, port, number in _PIN_DEFINITION.findall(header):
        pin = f"P{port}{int(number)}"
        if int(number) not in _PINS_OF_PORT.get(port, ()):
            raise InputError(f"{name}: {wire} is on {pin}, which the STM32F103C8 does not have")
        if owners.setdefault(pin, wire) != wire:
            raise InputError(f"{name}: {wire} is on {pin}, which {owners[pin]} needs")
        pins[wire] = 16 * "ABC".index(port) + int(number)
    return pins


def read_symbols(elf: ELFFile) -> dict[str, Symbol]:
    table = elf.get_section_by_name(".symtab")
    if not isinstance(table, SymbolTableSection):
        return {}
    symbols = {}
    for symbol in table.iter_symbols():
        kind = symbol["st_info"]["type"]
        if (
            symbol.name and kind != "STT_FILE" and not symbol.name.startswith("$")
        ):  # $t and $d mark code, data
            is_function = kind == "STT_FUNC"
            address = symbol["st_value"] & ~_THUMB_BIT if is_function else symbol["st_value"]
            symbols[symbol.name] = Symbol(address, symbol["st_size"], is_function)
    return symbols


def _lay_out(elf: ELFFile) -> tuple[bytes, int]:
    """The contents of flash, and the bytes of RAM in use."""
    segments = [segment for segment in elf.iter_segments("PT_LOAD") if segment["p_filesz"]]
    stored = [segment for segment in segments if FLASH_START <= segment["p_paddr"] < RAM_START]
    flash_bytes = max((each["p_paddr"] + each["p_filesz"] - FLASH_START for each in stored), default=0)
    allocated = [section for section in elf.iter_sections() if section["sh_flags"] & SH_FLAGS.SHF_ALLOC]
    ram_bytes = max((each["sh_addr"] + each["sh_size"] - RAM_START for each in allocated), default=0)
    if flash_bytes > FLASH_BYTES or ram_bytes > RAM_BYTES:
        raise ImageTooBigError(flash_bytes, ram_bytes)
    binary = bytearray(b"\xff" * flash_bytes)
    for segment in stored:
        start = segment["p_paddr"] - FLASH_START
        binary[start : start + segment["p_filesz"]] = segment.data()
    return bytes(binary), ram_bytes
