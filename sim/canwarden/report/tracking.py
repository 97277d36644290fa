"""The page of `track`: the field, the tracks and the distrusted sensors."""

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from canwarden.report.figures import BLUE, GREEN, GREY, INK, PURPLE, RED, SKY, legend_above
from canwarden.report.page import Page
from canwarden.tracking.run import Result

_TRACK_COLOURS = BLUE, GREEN, PURPLE, SKY, INK  # red is for distrust
_NUMBERED_TRACKS = 60  # more numbers would hide the lines
_TABLE_ROWS = 200


def tracking_page(result: Result) -> Page:
    page = Page("Tracks", Path(result.readings.path).name)
    page.facts(
        {
            "tracks": len(result.tracks),
            "readings": result.readings.readings,
            "time steps": result.snapshots,
            "sensors": len(result.sensors),
            "distrusted": len(result.distrusted),
        }
    )
    if result.readings.incomplete:
        page.note(f"{result.readings.incomplete:,} row(s) lack a value and are left out.")
    with page.figure("The field. A dot marks the end of each track.", height_in=7) as figure:
        _draw_field(figure.subplots(), result)

    page.heading("Tracks")
    if result.tracks:
        columns = "track", "from", "to", "points", ("mean confidence", ".2f")
        page.table(columns, result.track_rows()[:_TABLE_ROWS], _caption("tracks", len(result.tracks)))
    else:
        page.text("No candidate's expectation rose high enough to report it.")

    page.heading("Sensors")
    page.text(
        "Reliability is hits / (hits + misses + false alarms), as if the sensor had met as many objects as "
        "the average one. A sensor is distrusted if that is far below the median, and not by chance."
    )
    with page.figure("The sensors by reliability.") as figure:
        _draw_reliability(figure.subplots(), result)
    if result.distrusted:
        _list_distrusted(page, result)
    return page


def _draw_field(axes: Axes, result: Result) -> None:
    _draw_sensors(axes, result)
    _draw_tracks(axes, result)
    axes.set(xlabel="x", ylabel="y")
    axes.set_aspect("equal", adjustable="datalim")
    axes.grid(visible=False)
    legend_above(axes)


def _draw_sensors(axes: Axes, result: Result) -> None:
    x, y, is_bad = result.sensors.x, result.sensors.y, result.reliability.distrusted
    size = float(np.clip(20_000 / len(x), 1, 16))  # in squared points: smaller in a crowd
    draw = partial(axes.scatter, rasterized=True)
    draw(x[~is_bad], y[~is_bad], size, GREY, alpha=0.4, lw=0, label="sensor")
    draw(x[is_bad], y[is_bad], 2 * size, RED, marker="x", lw=0.2 * size**0.5, label="distrusted sensor")


def _draw_tracks(axes: Axes, result: Result) -> None:
    points = result.sample[np.argsort(result.sample["track"], kind="stable")]
    numbers, starts = np.unique(points["track"], return_index=True)
    lines = np.split(np.column_stack([points["x"], points["y"]]), starts)[1:]
    colours = [_TRACK_COLOURS[number % len(_TRACK_COLOURS)] for number in numbers]
    axes.add_collection(LineCollection(lines, colors=colours, lw=1.1, rasterized=True))
    axes.plot([], [], color=BLUE, label="track")
    ends = np.reshape([line[-1] for line in lines], (-1, 2))
    axes.scatter(ends[:, 0], ends[:, 1], 14, colours, zorder=3)
    if len(lines) <= _NUMBERED_TRACKS:
        for number, end in zip(numbers, ends, strict=True):
            box = {"facecolor": "white", "alpha": 0.8, "lw": 0, "pad": 0.6}
            axes.annotate(str(number), end, (3, 3), textcoords="offset points", bbox=box)


def _draw_reliability(axes: Axes, result: Result) -> None:
    reliability, is_distrusted = result.reliability.reliability, result.reliability.distrusted
    groups = [reliability[~is_distrusted], reliability[is_distrusted]]
    axes.hist(
        groups,
        50,
        range=(0, reliability.max()),
        stacked=True,
        color=[GREY, RED],
        label=["trusted", "distrusted"],
    )
    axes.set(xlabel="reliability", ylabel="sensors")
    legend_above(axes)


def _list_distrusted(page: Page, result: Result) -> None:
    sensors, judged = result.sensors, result.reliability
    values = sensors.x, sensors.y, judged.reliability, judged.hits, judged.misses, judged.false_alarms
    page.table(
        [
            "sensor",
            ("x", ".7g"),
            ("y", ".7g"),
            ("reliability", ".3f"),
            *((name, ",.0f") for name in ("hits", "misses", "false alarms")),
        ],
        [
            (sensors.names[sensor], *(each[sensor] for each in values))
            for sensor in result.distrusted[:_TABLE_ROWS]
        ],
        _caption("distrusted sensors, from the worst", len(result.distrusted)),
    )


def _caption(things: str, count: int) -> str:
    return f"The {things}." if count <= _TABLE_ROWS else f"The first {_TABLE_ROWS} of {count:,} {things}."
