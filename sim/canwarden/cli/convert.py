"""canwarden convert"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from canwarden.cli._logs import LogArgument, Reader, reads_logs
from canwarden.cli._output import JsonFlag, print_json


@reads_logs
def command(
    log: LogArgument,
    output: Annotated[
        Path,
        typer.Argument(metavar="OUT", help="Ends in .log (candump), .csv, .asc or .blf; .gz may follow."),
    ],
    reader: Reader,
    labels: Annotated[bool, typer.Option(help="Keep attack labels, which some other tools refuse.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Write the classic frames of one bus in another log format."""
    from canwarden.capture.writing import output_suffix, write
    from canwarden.errors import InputError

    output_suffix(output)
    if output.exists() and log.exists() and output.samefile(log):
        raise InputError(f"{output}: is the log being read; choose another name")
    capture = reader.read(log)
    write(capture if labels else replace(capture, labels=None), output)
    if as_json:
        print_json({"frames": len(capture), "output": str(output)})
    else:
        print(f"Wrote {len(capture):,} frames to {output}")
