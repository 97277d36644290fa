"""canwarden convert"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from canwarden.cli._logs import LogArgument, Reader, reads_logs
from canwarden.cli._output import JsonFlag, print_json
from canwarden.cli._overwriting import refuse_overwriting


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
    from canwarden.capture.source import find_logs
    from canwarden.capture.writing import output_suffix, write

    output_suffix(output)
    refuse_overwriting([output], [source.path for source in find_logs(log)])
    capture = reader.read(log)
    write(capture if labels else replace(capture, labels=None), output)
    if as_json:
        print_json({"frames": len(capture), "output": str(output)})
    else:
        print(f"Wrote {len(capture):,} frames to {output}")
