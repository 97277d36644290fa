from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from canwarden.cli._output import JsonFlag, ReportOption, print_json, print_table
from canwarden.cli._overwriting import refuse_overwriting
from canwarden.errors import InputError
from canwarden.files import write_atomically

if TYPE_CHECKING:
    from canwarden.tracking.run import Result

_SHOWN_TRACKS = 50
_SHOWN_SENSORS = 10


def command(
    readings: Annotated[Path, typer.Argument(metavar="READINGS", help="A CSV of time,sensor,x,y,radius.")],
    sensors: Annotated[Path, typer.Option(help="A CSV of sensor,x,y,range.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Write track,time,x,y,confidence here.")],
    reliability: Annotated[
        Path | None,
        typer.Option(help="Write a row for each sensor.  [default: OUTPUT's stem + .reliability.csv]"),
    ] = None,
    omega: Annotated[
        int | None, typer.Option(help="The points that give a track's course.  [default: 6]")
    ] = None,
    beta: Annotated[
        float | None, typer.Option(help="The mean confidence that a track must beat.  [default: 0.5]")
    ] = None,
    speed: Annotated[
        float | None,
        typer.Option(help="The highest speed to expect of a new object.  [default: from the data]"),
    ] = None,
    step: Annotated[
        float | None, typer.Option(help="The time between a sensor's reports.  [default: from the data]")
    ] = None,
    feedback: Annotated[bool, typer.Option(help="Weigh each sensor by its record.")] = True,
    report: ReportOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Find trajectories in the readings of unreliable sensors, and learn which sensors to trust."""
    from canwarden.tracking import Settings
    from canwarden.tracking.run import track_file

    if reliability is None and (output.is_file() or not output.exists()):  # a device has nothing beside it
        reliability = output.with_name(f"{output.stem}.reliability.csv")
    outputs = [path.resolve() for path in (output, reliability, report) if path]
    if len(set(outputs)) < len(outputs):
        raise InputError("the tracks, the reliability and the report each need a file of their own")
    refuse_overwriting([output, reliability, report], [readings, sensors])
    given: dict[str, Any] = {
        name: value for name, value in {"omega": omega, "beta": beta}.items() if value is not None
    }
    result = track_file(readings, sensors, output, Settings(speed=speed, feedback=feedback, **given), step)
    if reliability:
        _write_reliability(result, reliability)
    if report:
        from canwarden.report.tracking import tracking_page

        tracking_page(result).save(report)
    if as_json:
        print_json(_as_json(result))
    else:
        _print(result)
        print(f"Wrote {', '.join(str(path) for path in (output, reliability, report) if path)}.")


def _write_reliability(result: "Result", path: Path) -> None:
    from canwarden.report.tables import Table

    judged = result.reliability
    counts = (each.round().astype(int).tolist() for each in (judged.hits, judged.misses, judged.false_alarms))
    rows = zip(
        result.sensors.names,
        judged.reliability.round(4).tolist(),
        *counts,
        judged.distrusted.astype(int).tolist(),
        strict=True,
    )
    write_atomically(path, Table(["sensor", *asdict(judged)], list(rows)).to_csv())


def _as_json(result: "Result") -> dict[str, object]:
    names = result.sensors.names
    return {
        "readings": result.readings.readings,
        "skipped_lines": result.readings.incomplete,
        "snapshots": result.snapshots,
        "sensors": len(names),
        "points": result.points,
        "tracks": result.tracks,
        "distrusted": [names[sensor] for sensor in result.distrusted],
        "reliability": dict(zip(names, result.reliability.reliability.round(4).tolist(), strict=True)),
    }


def _print(result: "Result") -> None:
    print(
        f"{result.readings.readings:,} readings from {len(result.sensors):,} sensors at "
        f"{result.snapshots:,} times: {len(result.tracks):,} track(s)."
    )
    if rows := [(*cells, f"{confidence:.2f}") for *cells, confidence in result.track_rows()]:
        print_table(["track", "from", "to", "points", "confidence"], rows[:_SHOWN_TRACKS])
    if len(rows) > _SHOWN_TRACKS:
        print(f"... and {len(rows) - _SHOWN_TRACKS:,} more.")
    worst = ", ".join(str(result.sensors.names[sensor]) for sensor in result.distrusted[:_SHOWN_SENSORS])
    print(f"{len(result.distrusted):,} sensor(s) distrusted" + (f"; the worst: {worst}." if worst else "."))
