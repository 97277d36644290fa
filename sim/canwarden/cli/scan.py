"""canwarden scan"""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from canwarden.cli._alarms import alarms_as_json, print_alarms
from canwarden.cli._faults import FaultsOption, known_faults, print_known_faults
from canwarden.cli._logs import LogsArgument, Reader, reads_logs
from canwarden.cli._output import JsonFlag, ReportOption, print_json
from canwarden.cli._overwriting import refuse_overwriting
from canwarden.cli._workers import JobsOption, SchedulerOption
from canwarden.errors import InputError

if TYPE_CHECKING:
    from canwarden.model import Model
    from canwarden.study.fleet import LogScan

logger = logging.getLogger(__name__)


@reads_logs
def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model file from `learn`.")],
    locations: LogsArgument,
    reader: Reader,
    verdicts: Annotated[Path | None, typer.Option(help="Write a CSV with a row for each frame.")] = None,
    report: ReportOption = None,
    faults: FaultsOption = None,
    fail_on_alarm: Annotated[bool, typer.Option("--fail-on-alarm", help="Exit 1 if there is one.")] = False,
    scheduler: SchedulerOption = None,
    jobs: JobsOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the detector over logs, on this computer or on a Dask cluster.

    If one of several logs cannot be read, the rest are still shown, and the exit status is 2.
    """
    from canwarden.capture.options import ReadOptions
    from canwarden.model import load_model
    from canwarden.study.fleet import list_logs, scan_logs
    from canwarden.workers import Workers

    logs = list_logs(locations)
    refuse_overwriting([verdicts, report], [model, *locations, *logs, *filter(None, [faults])])
    if faults:
        known_faults(faults, [])  # a wrong name is refused before the long work
    if len(logs) == 1 and not scheduler:
        scans = [_scan_one(load_model(model), reader, logs[0], verdicts, report)]
    elif verdicts:
        raise InputError("--verdicts takes one log, and no --scheduler")
    else:
        scans = scan_logs(load_model(model), logs, ReadOptions(**asdict(reader)), Workers(scheduler, jobs))
        if report:
            from canwarden.report.fleet import write_fleet_report

            write_fleet_report(scans, report)

    _show(scans, faults, as_json)
    if errors := [scan.error for scan in scans if scan.error]:
        for error in errors[1:]:
            logger.warning(error)
        raise InputError(f"{len(errors)} of {len(scans)} logs could not be read: {errors[0]}")
    if fail_on_alarm and any(scan.alarms for scan in scans):
        raise typer.Exit(1)


def _show(scans: "list[LogScan]", faults: Path | None, as_json: bool) -> None:
    alarms = [alarm | {"log": scan.log} for scan in scans for alarm in alarms_as_json(scan.alarms)]
    if faults:
        alarms = known_faults(faults, alarms)
    if as_json:
        totals = {
            "frames": sum(scan.frames for scan in scans),
            "flagged": sum(scan.flagged for scan in scans),
        }
        print_json(totals | {"alarms": alarms, "logs": [_log_as_json(scan) for scan in scans]})
    else:
        _print_scans(scans)
        if faults:
            print_known_faults(alarms)


def _scan_one(
    model: "Model", reader: Reader, log: Path, verdicts: Path | None, report: Path | None
) -> "LogScan":
    from canwarden.detector import Detector
    from canwarden.detector.verdict_csv import write_verdicts
    from canwarden.study.fleet import LogScan

    scan = Detector(model).scan(reader.read(log))
    if verdicts:
        write_verdicts(scan, verdicts)
    if report:
        from canwarden.report.scan import write_scan_report

        write_scan_report(scan, report)
    return LogScan.of(str(log), scan)


def _log_as_json(scan: "LogScan") -> dict[str, object]:
    return {
        "log": scan.log,
        "frames": scan.frames,
        "duration_s": scan.seconds,
        "flagged": scan.flagged,
        "error": scan.error,
    }


def _print_scans(scans: "list[LogScan]") -> None:
    for scan in scans:
        if len(scans) > 1:
            print(f"\n{scan.log}: ", end="")
        if scan.error:
            print("could not be read.")
        else:
            print(f"{scan.frames:,} frames in {scan.seconds:.1f} s, {scan.flagged:,} flagged.")
            print_alarms(scan.alarms)
