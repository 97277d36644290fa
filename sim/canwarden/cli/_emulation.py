"""An emulation's result as every command shows it, and the options of the commands that emulate."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from canwarden.cli._alarms import alarms_as_json, print_alarms
from canwarden.cli._output import print_table

if TYPE_CHECKING:
    from canwarden.emulator import Emulation, Spread
    from canwarden.emulator.profile import Cost

FirmwareArgument = Annotated[
    Path, typer.Argument(metavar="MODEL_OR_ELF", help="A model file from `learn`, or an ELF from `build`.")
]
BitrateOption = Annotated[int | None, typer.Option(help="Of the bus.  [default: an ELF's own, or 500000]")]

_SMALLEST_SHARE = 0.005  # a profile leaves out what costs less
_CAVEAT = "Instruction counts are exact. Cycles, load and latency are modelled, not measured on a board."


def emulation_as_json(result: "Emulation") -> dict[str, object]:
    return {
        "frames": result.frames,
        "frames_lost": result.frames_lost,
        "fifo_overruns": result.fifo_overruns,
        "mismatches": result.mismatches,
        "flagged": int(result.scan.flags.sum()),
        "alarms": alarms_as_json(result.alarms),
        "bitrate": result.image.bitrate,
        "bus_load": result.bus_load,
        "cpu_load": result.cpu_load,
        "instructions": asdict(result.instructions),
        "core_instructions": asdict(result.core_instructions),
        "cycles": asdict(result.cycles) | {"bound": result.bound and result.bound.cycles},
        "core_cycles": asdict(result.core_cycles) | {"bound": result.bound and result.bound.core_cycles},
        "latency_us": asdict(result.latency_us),
        "flash_bytes": result.image.flash_bytes,
        "ram_bytes": result.image.ram_bytes,
        "stack_bytes": result.stack_bytes,
        "times_real_time": result.times_real_time,
        "note": _CAVEAT,
    }


def print_emulation(result: "Emulation") -> None:
    from canwarden.codegen.image import FLASH_BYTES, RAM_BYTES

    image = result.image
    print(
        f"{result.frames:,} frames at {result.bus_load:.0%} of a {image.bitrate // 1000:,} kbit/s bus: "
        f"{result.frames_lost:,} lost, {result.mismatches:,} mismatches against the host core, "
        f"CPU load {result.cpu_load:.1%}.\n"
    )
    bound = result.bound
    rows = [
        _row("detector call: instructions", result.core_instructions),
        _row("detector call: cycles", result.core_cycles, bound.core_cycles if bound else None),
        _row("with interrupt and queue: instructions", result.instructions),
        _row("with interrupt and queue: cycles", result.cycles, bound.cycles if bound else None),
        _row("end of frame to verdict: us", result.latency_us),
    ]
    print_table(["per frame", "mean", "p99", "max", "bound"], rows)
    print(
        f"\nFlash {image.flash_bytes:,} of {FLASH_BYTES:,} bytes, RAM {image.ram_bytes:,} of {RAM_BYTES:,}, "
        f"deepest stack {result.stack_bytes:,}. Emulated at {result.times_real_time:,.0f} times real time."
    )
    print(_CAVEAT, end="\n\n")
    print_alarms(result.alarms)


def print_profile(costs: list["Cost"]) -> None:
    total = sum(cost.cycles_per_frame for cost in costs)
    parts = []
    for cost in costs:
        parts.append((cost.function, cost.cycles_per_frame))
        parts += [(f"  inlined {name}", cycles) for name, cycles in cost.inlined.items()]
    shown = [(name, cycles) for name, cycles in parts if cycles >= _SMALLEST_SHARE * total]
    rows = [(name, f"{cycles:,.1f}", f"{cycles / total:.1%}") for name, cycles in [*shown, ("all", total)]]
    print_table(["function", "modelled cycles per frame", "share"], rows)


def _row(name: str, spread: "Spread", bound: int | None = None) -> list[str]:
    return [name, *(f"{value:,.0f}" for value in asdict(spread).values()), f"{bound:,}" if bound else ""]
