"""Count the cycles of any C that defines `cw_step`, with no kit around it, to compare detectors."""

import io
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from elftools.elf.elffile import ELFFile
from numpy.typing import NDArray

from canwarden.capture import US_PER_S, Capture
from canwarden.codegen.firmware import TARGET_FLAGS
from canwarden.codegen.image import FLASH_START, RAM_START, read_symbols
from canwarden.codegen.toolchain import C_ROOT, compile_cached, read_sources
from canwarden.detector.verdicts import Verdicts
from canwarden.emulator.bound import STEP_FUNCTION
from canwarden.emulator.machine import FRAME_DTYPE, FirmwareError, Machine
from canwarden.errors import InputError

_MEMORY_BYTES = 1 << 20  # of flash and of RAM: a detector that is too big for the chip can still be timed
_STACK = RAM_START + _MEMORY_BYTES
_STATE = RAM_START + _MEMORY_BYTES // 2  # the program's own variables lie below it
_FRAME, _VERDICT = _STATE - 64, _STATE - 32
_LAYOUT = f"""EXTERN(cw_init)
SECTIONS {{
    .text {FLASH_START:#x} : {{ *(.text .text.* .rodata .rodata.*) }}
    .data {RAM_START:#x} : {{ *(.data .data.* .bss .bss.* COMMON) }}
    /DISCARD/ : {{ *(.ARM.exidx* .ARM.extab* .eh_frame*) }}
}}
ASSERT(SIZEOF(.text) <= {_MEMORY_BYTES} && SIZEOF(.data) <= {_FRAME - RAM_START}, "too big to time")
"""


@dataclass(frozen=True, eq=False)
class CoreRun:
    """The arrays have a value for each frame."""

    cycles: NDArray[np.uint32]  # modelled, as `Emulation.core_cycles`
    instructions: NDArray[np.uint32]
    verdicts: Verdicts
    flash_bytes: int


def run_core(sources: Mapping[str, str], capture: Capture) -> CoreRun:
    """Compile the sources as the firmware's detector is compiled, and call `cw_step` on each frame.

    The `cw_detector` starts as zeros, and `cw_init` is called first if there is one.
    """
    link = ("-Wl,--gc-sections", "-Wl,-T,bare.ld", f"-Wl,-e,{STEP_FUNCTION}")
    files = {**read_sources([C_ROOT / "include"]), **sources, "bare.ld": _LAYOUT}
    elf = ELFFile(io.BytesIO(compile_cached(files, [*TARGET_FLAGS, "-O2", *link], "core.elf").read_bytes()))
    symbols = {name: symbol for name, symbol in read_symbols(elf).items() if symbol.is_function}
    if STEP_FUNCTION not in symbols:
        raise InputError(f"the sources do not define {STEP_FUNCTION}")
    code, variables = _section(elf, ".text"), _section(elf, ".data")
    machine = Machine(code, symbols, flash_bytes=_MEMORY_BYTES, ram_bytes=_MEMORY_BYTES)
    machine.ram[: len(variables)] = variables

    def call(function: str, *arguments: int) -> None:
        if not machine.lib.emu_call(machine.handle, symbols[function].address, arguments, _STACK, US_PER_S):
            machine.check()
            raise FirmwareError(f"{function} did not return")

    if "cw_init" in symbols:
        call("cw_init", _STATE, machine.lib.CW_MODE_LEARNED, 0)
    slot = np.frombuffer(machine.ram, FRAME_DTYPE, count=1, offset=_FRAME - RAM_START)
    for slot[0] in as_frames(capture):
        call(STEP_FUNCTION, _STATE, _FRAME, _VERDICT)
    measured = machine.take_measurements()
    return CoreRun(measured["core_cycles"], measured["core_instructions"], measured["verdict"], len(code))


def _section(elf: ELFFile, name: str) -> bytes:
    section = elf.get_section_by_name(name)
    return b"" if section is None else bytes(section.data())


def as_frames(capture: Capture) -> NDArray[np.void]:
    """Each frame as a `cw_frame`."""
    frames = np.zeros(len(capture), FRAME_DTYPE)
    frames["time_us"], frames["id"], frames["payload"] = capture.t_us, capture.ids, capture.payloads
    frames["length"], frames["remote"] = capture.lengths, capture.remote
    return frames
