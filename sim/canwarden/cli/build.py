from pathlib import Path
from typing import Annotated

import typer

from canwarden.cli._output import JsonFlag, print_json, print_table


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file from `learn`.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")],
    bitrate: Annotated[int, typer.Option(help="At boot: 125000, 250000, 500000 or 1000000.")] = 500_000,
    timing_only: Annotated[bool, typer.Option("--timing-only", help="Boot into the timing rule.")] = False,
    pins: Annotated[Path | None, typer.Option(help="Your edited copy of kit/board/pins.h.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Build the firmware: .elf, .bin, .hex, and C sources for another project."""
    from canwarden.codegen.export import export
    from canwarden.codegen.firmware import FLASH_BYTES, RAM_BYTES, build, kit_sources, read_model
    from canwarden.emulator.bound import cycle_budget, require_real_time

    image = build(read_model(model), bitrate=bitrate, timing_only=timing_only, pins=pins)
    bound, budget = require_real_time(image), cycle_budget(bitrate)
    export(image, kit_sources(image.model, bitrate=bitrate, timing_only=timing_only, pins=pins), output)
    if as_json:
        print_json(
            {
                "model_hash": f"{image.model.hash:08X}",
                "bitrate": image.bitrate,
                "flash_bytes": image.flash_bytes,
                "flash_free_bytes": FLASH_BYTES - image.flash_bytes,
                "ram_bytes": image.ram_bytes,
                "ram_free_bytes": RAM_BYTES - image.ram_bytes,
                "cycles": {"bound": bound.cycles, "limit": budget},
                "core_cycles": {"bound": bound.core_cycles},
            }
        )
        return
    print(f"Wrote firmware.elf, firmware.bin, firmware.hex, detector/ and kit/ to {output}.")
    limits = [
        ("flash (bytes)", image.flash_bytes, FLASH_BYTES),
        ("RAM with the stack (bytes)", image.ram_bytes, RAM_BYTES),
        (f"worst frame at {bitrate // 1000:,} kbit/s (modelled cycles)", bound.cycles, budget),
    ]
    rows = [(name, f"{used:,}", f"{limit:,}", f"{limit - used:,}") for name, used, limit in limits]
    print_table(["STM32F103C8", "used", "limit", "free"], rows)
