from pathlib import Path
from typing import Annotated

import typer

from canwarden.cli._alarms import alarms_as_json, print_alarms
from canwarden.cli._logs import LogArgument, Reader, reads_logs
from canwarden.cli._output import JsonFlag, print_json


@reads_logs
def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file from `learn`.")],
    log: LogArgument,
    reader: Reader,
    verdicts: Annotated[Path | None, typer.Option(help="Write a CSV with a row for each frame.")] = None,
    fail_on_alarm: Annotated[bool, typer.Option("--fail-on-alarm", help="Exit 1 if there is one.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run the detector over a log, on this computer."""
    from canwarden.detector import Detector
    from canwarden.detector.verdict_csv import write_verdicts
    from canwarden.model import load_model

    scan = Detector(load_model(model)).scan(reader.read(log))
    if verdicts:
        write_verdicts(scan, verdicts)
    frames, flagged = len(scan.capture), int(scan.flags.sum())
    if as_json:
        print_json({"frames": frames, "flagged": flagged, "alarms": alarms_as_json(scan.alarms)})
    else:
        print(f"{frames:,} frames in {scan.capture.duration_s:.1f} s, {flagged:,} flagged.")
        print_alarms(scan.alarms)
    if fail_on_alarm and scan.alarms:
        raise typer.Exit(1)
