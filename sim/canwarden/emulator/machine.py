"""The C machine of native/, through cffi."""

import ctypes
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import unicorn
from numpy.typing import NDArray
from unicorn.unicorn_py3.unicorn import uclib

from canwarden.capture import Capture
from canwarden.codegen.bindings import load_ffi
from canwarden.codegen.image import FLASH_BYTES, FLASH_START, RAM_BYTES, Symbol
from canwarden.codegen.toolchain import C_ROOT, compile_host_library, read_sources
from canwarden.detector import VERDICT_DTYPE
from canwarden.emulator import cycles
from canwarden.emulator.bound import FRAME_FUNCTION, STEP_FUNCTION
from canwarden.errors import InputError
from canwarden.traffic.bus import BITRATE

UART_BAUD = 921_600
ERASED = 0xFF

# As `emu_block`, `cw_frame`, `emu_wire_frame` and `emu_measurement`.
BLOCK_DTYPE = np.dtype(
    [(name, "<u2") for name in ("size", "instructions", "cycles", "branch_cycles", "stack_bytes", "aligned")]
    + [(name, "<u8") for name in ("runs", "branches", "spent")],
    align=True,
)
FRAME_DTYPE = np.dtype(
    [("time_us", "<u4"), ("id", "<u4"), ("payload", "<u8"), ("length", "u1"), ("remote", "?"), ("", "V2")]
)
WIRE_DTYPE = np.dtype(
    [("end_us", "<u8"), ("payload", "<u8"), ("id", "<u4"), ("dlc", "u1"), ("remote", "?"), ("error", "u1")],
    align=True,
)
MEASURES = ("core_cycles", "core_instructions", "cycles", "instructions", "latency_ns")
MEASUREMENT_DTYPE = np.dtype(
    [
        ("time_us", "<u8"),
        ("frame", FRAME_DTYPE),
        ("verdict", VERDICT_DTYPE),
        *((name, "<u4") for name in ("index", *MEASURES)),
    ]
)


class FirmwareError(InputError):
    """The firmware did something that would go wrong on a board."""


class Machine:
    """A chip with `binary` in its flash and its power off. `setup` is its `emu_setup`.

    With `strict`, a problem raises FirmwareError. Otherwise it joins `problems`, and the run goes on as the
    board's would.
    """

    def __init__(
        self,
        binary: bytes,
        symbols: Mapping[str, Symbol],
        *,
        pins: Mapping[str, int] | None = None,
        strict: bool = True,
        flash_bytes: int = FLASH_BYTES,
        ram_bytes: int = RAM_BYTES,
    ) -> None:
        self.ffi, self.lib = ffi, lib = _native()
        self.strict = strict
        self.problems: list[str] = []
        flash = binary.ljust(flash_bytes, bytes([ERASED]))
        self.ram = bytearray(ram_bytes)
        self.spi_flash: bytearray = bytearray([ERASED]) * lib.EMU_SPI_FLASH_BYTES
        self.blocks = np.zeros(flash_bytes // 2, BLOCK_DTYPE)
        self._errors: list[BaseException] = []  # such as Ctrl-C, which cannot pass through C
        errors = self._errors

        def keep_error(_kind: object, error: BaseException, _traceback: object) -> None:
            errors.append(error)

        self._borrowed = {  # C holds these by pointer, so they must live as long as it does
            "find_symbol": ffi.callback("void *(*)(char *)", _find_in_unicorn),
            "price_block": ffi.callback(
                "bool (*)(uint32_t, emu_block *)", _pricer(flash), onerror=keep_error
            ),
            "flash": ffi.new("uint8_t[]", flash),
            "ram": ffi.from_buffer("uint8_t[]", self.ram),
            "spi_flash": ffi.from_buffer("uint8_t[]", self.spi_flash),
            "blocks": ffi.from_buffer("emu_block[]", self.blocks),
        }
        self.setup = setup = ffi.new("emu_setup *", self._borrowed | {"costs": cycles.RUN_COSTS})
        setup.flash_bytes, setup.ram_bytes = flash_bytes, ram_bytes
        setup.bus_bitrate, setup.uart_baud = BITRATE, UART_BAUD
        setup.repeats_problems = strict
        setup.has_crystal = setup.has_other_nodes = True
        if STEP_FUNCTION in symbols:
            setup.step_address = symbols[STEP_FUNCTION].address
            setup.frame_address = symbols.get(FRAME_FUNCTION, symbols[STEP_FUNCTION]).address
        for name, pin in (pins or {}).items():
            setup.pins[getattr(lib, f"EMU_{name}")] = pin
        handle = lib.emu_open(setup)
        if not handle:
            raise RuntimeError("Unicorn could not make a Cortex-M3")
        self.handle = ffi.gc(handle, lib.emu_close)

    @property
    def status(self) -> Any:
        """A fresh `emu_status`."""
        status = self.ffi.new("emu_status *")
        self.lib.emu_observe(self.handle, status)
        return status

    def act(self, action: str) -> None:
        """Take an `emu_action`, such as "POWER_ON"."""
        self.lib.emu_act(self.handle, getattr(self.lib, f"EMU_{action}"))
        self.check()

    def run_until(self, time_us: int) -> None:
        self.lib.emu_run(self.handle, time_us)
        while self.check():
            self.lib.emu_run(self.handle, time_us)

    def check(self) -> bool:
        """Deal with new problems, and say whether there were any."""
        if self._errors:
            raise self._errors.pop()
        problems = self.take("PROBLEMS").decode().splitlines()
        self.problems += problems
        if problems and self.strict:
            raise FirmwareError(f"{self.status.time_us / 1000:,.1f} ms into the emulation: {problems[0]}")
        return bool(problems)

    def put(self, channel: str, content: bytes | NDArray[np.void]) -> None:
        """Add to an `emu_channel`, such as "UART_IN"."""
        buffer = self.ffi.from_buffer(content)
        self.lib.emu_put(self.handle, getattr(self.lib, f"EMU_{channel}"), buffer, len(buffer))

    def waiting(self, channel: str) -> int:
        return int(self.lib.emu_waiting(self.handle, getattr(self.lib, f"EMU_{channel}")))

    def take(self, channel: str, most: int | None = None) -> bytearray:
        waiting = self.waiting(channel)
        content = bytearray(waiting if most is None else min(waiting, most))
        buffer = self.ffi.from_buffer(content)
        self.lib.emu_take(self.handle, getattr(self.lib, f"EMU_{channel}"), buffer, len(content))
        return content

    def put_frames(self, frames: Capture, shift_us: int) -> None:
        """Queue frames that are already timed for the wire."""
        wire = np.zeros(len(frames), WIRE_DTYPE)
        wire["end_us"], wire["payload"], wire["id"] = frames.t_us + shift_us, frames.payloads, frames.ids
        wire["dlc"], wire["remote"] = frames.lengths, frames.remote
        self.put("CAN_IN", wire)

    def take_measurements(self) -> NDArray[np.void]:
        return np.frombuffer(self.take("MEASUREMENTS"), MEASUREMENT_DTYPE)


@cache
def _native() -> tuple[Any, Any]:
    sources = read_sources([Path(__file__).with_name("native"), C_ROOT / "include"])
    unicorn_headers = str(Path(unicorn.__file__).with_name("include"))
    ffi = load_ffi(sources, "emulator.h")
    library = compile_host_library(sources, "emulator", ["-std=gnu11", "-isystem", unicorn_headers])
    return ffi, ffi.dlopen(str(library))


def _find_in_unicorn(name: Any) -> Any:
    ffi, _ = _native()
    function = getattr(uclib, ffi.string(name).decode())
    return ffi.cast("void *", ctypes.cast(function, ctypes.c_void_p).value)


def _pricer(flash: bytes) -> Any:
    def price_block(address: int, block: Any) -> bool:
        priced = cycles.price_block(flash[address - FLASH_START :], address, block.size)
        if priced:
            for name, value in vars(priced).items():
                setattr(block, name, value)
        return True

    return price_block
