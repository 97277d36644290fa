from typing import Annotated

import typer

from canwarden.cli._emulation import BitrateOption, FirmwareArgument
from canwarden.cli._output import JsonFlag, print_json
from canwarden.errors import InputError


def command(
    firmware: FirmwareArgument,
    port: Annotated[
        str | None, typer.Option("--port", "-p", metavar="PORT", help="Use the ROM bootloader on this port.")
    ] = None,
    probe: Annotated[bool, typer.Option("--probe", help="Use an SWD probe, such as an ST-Link.")] = False,
    probe_id: Annotated[
        str | None, typer.Option(metavar="ID", help="Which probe, if there are several.")
    ] = None,
    bitrate: BitrateOption = None,
    baud: Annotated[int, typer.Option(min=1200, max=115_200, help="For the bootloader.")] = 115_200,
    as_json: JsonFlag = False,
) -> None:
    """Write the firmware into a kit, and verify it. This erases the whole chip.

    For --port, first set BOOT0 to 1 and press reset.
    """
    from canwarden.codegen.firmware import load_image
    from canwarden.emulator.bound import require_real_time
    from canwarden.kit.flashing import flash_by_bootloader, flash_by_probe

    if (port is not None) == (probe or probe_id is not None):
        raise InputError("choose one way to flash: --port PORT for the ROM bootloader, or --probe for SWD")
    image = load_image(firmware, bitrate)
    require_real_time(image)
    if port is not None:
        flash_by_bootloader(image.binary, port, baud)
    else:
        flash_by_probe(image.binary, probe_id)
    if as_json:
        print_json(
            {"flash_bytes": image.flash_bytes, "model_hash": f"{image.model.hash:08X}", "verified": True}
        )
        return
    print(f"Wrote and verified {image.flash_bytes:,} bytes, with model {image.model.hash:08X}.")
    if port is not None:
        print("Now set BOOT0 to 0 and press reset.")
