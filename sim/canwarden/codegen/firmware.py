"""A model as firmware for the STM32F103C8T6."""

import re
from pathlib import Path

from canwarden.codegen.image import (
    FLASH_BYTES,
    FLASH_START,
    MODEL_SECTION,
    PINS_SECTION,
    RAM_BYTES,
    RAM_START,
    Image,
    ImageTooBigError,
    Symbol,
    parse_image,
    parse_pins,
)
from canwarden.codegen.source import detector_sources
from canwarden.codegen.toolchain import C_ROOT, compile_cached, read_sources
from canwarden.errors import InputError
from canwarden.files import StrPath
from canwarden.model import Model, load_model
from canwarden.traffic.bus import BITRATE

__all__ = [
    "BITRATES",
    "FLASH_BYTES",
    "FLASH_START",
    "RAM_BYTES",
    "RAM_START",
    "TARGET_FLAGS",
    "Image",
    "ImageTooBigError",
    "Symbol",
    "build",
    "checked_bitrate",
    "kit_sources",
    "load_image",
    "read_model",
]

BITRATES = (125_000, 250_000, 500_000, 1_000_000)

_ELF_MAGIC = b"\x7fELF"
TARGET_FLAGS = (
    *("-target", "thumb-freestanding-eabi", "-mcpu=cortex_m3", "-fomit-frame-pointer"),
    *("-g", "-fdebug-compilation-dir=.", "-ffunction-sections", "-fdata-sections"),
    "-fno-lto",  # cw_step stays a function of its own, which can be timed and bounded
)
_LINK = ("-Wl,--gc-sections", "-Wl,-T,board/sections.ld", "-Wl,-e,reset_handler")
# Every frame passes through these, so they are compiled for speed. The rest is compiled for size.
_FRAME_PATH = ("app/main.c", "app/monitor.c", "board/can.c")
_BUILT_IN = "app/built_in.c"
_PINS = "board/pins.h"
# Linked with room to spare, an image that is too big can still be measured, and refused with its sizes.
_ROOMY_MEMORY = f"""MEMORY {{
    FLASH (rx) : ORIGIN = {FLASH_START:#x}, LENGTH = 64M
    RAM (rw) : ORIGIN = {RAM_START:#x}, LENGTH = 64M
}}
"""


def build(
    model: Model, *, bitrate: int = BITRATE, timing_only: bool = False, pins: StrPath | None = None
) -> Image:
    """Compile the kit's firmware around a model. `pins` is a header to use in place of board/pins.h.

    The kit boots at `bitrate`, and with `timing_only` it boots into the timing baseline.
    """
    kit = kit_sources(model, bitrate=bitrate, timing_only=timing_only, pins=pins)
    headers = {name: text for name, text in kit.items() if not name.endswith(".c")}
    headers |= read_sources([C_ROOT / "include"])
    units = {name: text for name, text in kit.items() if name.endswith(".c") and name != _BUILT_IN}
    fast = {name: units.pop(name) for name in _FRAME_PATH}
    objects = [  # the same for every model, so the cache usually has them
        str(compile_cached(headers | fast, [*TARGET_FLAGS, "-O2", "-r"], "frame_path.o").resolve()),
        str(compile_cached(headers | units, [*TARGET_FLAGS, "-Os", "-r"], "kit.o").resolve()),
    ]
    sources = (
        headers | detector_sources(model) | {_BUILT_IN: kit[_BUILT_IN], "board/memory.ld": _ROOMY_MEMORY}
    )
    elf = compile_cached(sources, [*TARGET_FLAGS, "-O2", *_LINK, *objects], "firmware.elf")
    return parse_image(elf.read_bytes(), elf.name)


def load_image(path: StrPath, bitrate: int | None = None) -> Image:
    """Read an ELF from `build`, or build one from a model file."""
    if not _is_elf(path):
        return build(load_model(path), bitrate=BITRATE if bitrate is None else bitrate)
    image = parse_image(Path(path).read_bytes(), str(path))
    if bitrate not in (None, image.bitrate):
        raise InputError(f"{path}: it was built for {image.bitrate} bit/s, not {bitrate}")
    return image


def read_model(path: StrPath) -> Model:
    """The model in a model file or an ELF, with no compiling."""
    return load_image(path).model if _is_elf(path) else load_model(path)


def kit_sources(
    model: Model, *, bitrate: int = BITRATE, timing_only: bool = False, pins: StrPath | None = None
) -> dict[str, str]:
    """Every file of the firmware but the detector's, by its relative name."""
    sources = {
        f"{folder}/{name}": text
        for folder in ("app", "board")
        for name, text in read_sources([C_ROOT / "firmware" / folder]).items()
    }
    if pins is not None:
        sources[_PINS] = _own_pins(pins, sources[_PINS])
    sources[_BUILT_IN] = _built_in(model, checked_bitrate(bitrate), timing_only, sources[_PINS])
    return sources


def checked_bitrate(bitrate: int) -> int:
    if bitrate not in BITRATES:
        raise InputError(f"the kit runs at {', '.join(map(str, BITRATES))} bit/s, not at {bitrate}")
    return bitrate


def _is_elf(path: StrPath) -> bool:
    with Path(path).open("rb") as file:
        return file.read(len(_ELF_MAGIC)) == _ELF_MAGIC


def _own_pins(path: StrPath, usual_header: str) -> str:
    header = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    if missing := parse_pins(usual_header, _PINS).keys() - parse_pins(header, str(path)).keys():
        raise InputError(f"{path}: it needs a line such as `#define {min(missing)} PB(1)`")
    return header


def _built_in(model: Model, bitrate: int, timing_only: bool, pins_header: str) -> str:
    mode = "CW_MODE_TIMING" if timing_only else "CW_MODE_LEARNED"
    return f"""/* Generated by canwarden. */
#include "app/monitor.h"
#include "cw_model.h"

cw_detector detector;
const uint32_t model_hash = CW_MODEL_HASH;
const settings boot_settings = {{.bitrate = {bitrate}U, .mode = {mode}, .bus = BUS_LISTEN}};

{_stowed("model_file", MODEL_SECTION, model.to_json())}
{_stowed("pins_file", PINS_SECTION, pins_header.encode())}
"""


def _stowed(name: str, section: str, content: bytes) -> str:
    """A file as a C string. Whatever could end the string or make a trigraph becomes an octal escape."""
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda found: b"\\%03o" % found[0][0], content).decode()
    return f'__attribute__((section("{section}"), used)) static const char {name}[] = "{escaped}";'
