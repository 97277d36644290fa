import logging
from typing import Annotated

import typer

from canwarden.cli._emulation import (
    BitrateOption,
    FirmwareArgument,
    emulation_as_json,
    print_emulation,
    print_profile,
)
from canwarden.cli._logs import LogArgument, Reader, reads_logs
from canwarden.cli._output import JsonFlag, ReportOption, print_json
from canwarden.cli._overwriting import refuse_overwriting


@reads_logs
def command(
    firmware: FirmwareArgument,
    log: LogArgument,
    reader: Reader,
    load: Annotated[
        float | None,
        typer.Option(metavar="PERCENT", help="Respace the frames to this bus load: 100 is back to back."),
    ] = None,
    by_function: Annotated[bool, typer.Option("--profile", help="Show where the cycles go.")] = False,
    bitrate: BitrateOption = None,
    report: ReportOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the real firmware on a log, in an emulated STM32F103C8."""
    from canwarden.codegen.firmware import load_image
    from canwarden.emulator import emulate
    from canwarden.emulator.profile import profile

    refuse_overwriting([report], [firmware, log])
    capture = reader.read(log)
    result = emulate(load_image(firmware, bitrate), capture, load=None if load is None else load / 100)
    if load is not None:
        logging.getLogger(__name__).info(
            "--load changes every ID's rhythm, so expect alarms on clean traffic."
        )
    if report:
        from canwarden.report.emulation import write_emulation_report

        write_emulation_report(result, report)
    if as_json:
        print_json(emulation_as_json(result) | ({"profile": profile(result)} if by_function else {}))
        return
    print_emulation(result)
    if by_function:
        print()
        print_profile(profile(result))
