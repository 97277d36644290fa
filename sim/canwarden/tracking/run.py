"""From the tables of readings and sensors to a table of tracks."""

import logging
import math
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from canwarden.errors import InputError
from canwarden.files import StrPath, atomic_path
from canwarden.progress import progress
from canwarden.tracking.reading import ReadingsFile, read_sensors
from canwarden.tracking.records import POINT, Rows, Sensors, Settings, Snapshot
from canwarden.tracking.timeline import Spool, snapshots
from canwarden.tracking.tracker import Tracker
from canwarden.tracking.trust import Reliability

logger = logging.getLogger(__name__)

_SAMPLE_POINTS = 40_000  # more than a picture can show
_POSITION_DIGITS = 4  # after the first digit of the median range
_NOTABLE_STRAY_SHARE = 0.5
_MAX_STRAY_SHARE = 0.99


@dataclass
class Track:
    track: int
    start: float
    end: float
    points: int = 0
    confidence: float = 0.0  # the mean


@dataclass(frozen=True)
class Result:
    readings: ReadingsFile
    sensors: Sensors
    snapshots: int
    tracks: list[Track]
    sample: Rows  # of the points, for drawing
    reliability: Reliability

    @property
    def points(self) -> int:
        return sum(track.points for track in self.tracks)

    @property
    def distrusted(self) -> list[int]:
        """The numbers of the distrusted sensors, the worst first."""
        order = np.argsort(self.reliability.reliability, kind="stable")
        return list(map(int, order[self.reliability.distrusted[order]]))

    def track_rows(self) -> list[tuple[int, str, str, int, float]]:
        spell = self.readings.format_time
        return [(t.track, spell(t.start), spell(t.end), t.points, t.confidence) for t in self.tracks]


def track_file(
    readings_path: StrPath,
    sensors_path: StrPath,
    output: StrPath,
    settings: Settings,
    step: float | None = None,
) -> Result:
    """The whole input is checked before any tracking. `step` is as for `timeline.snapshots`."""
    if step is not None and not 0 <= step < math.inf:
        raise InputError(f"step is {step:g}; it must be 0 or more")
    sensors = read_sensors(sensors_path)
    readings, tracker = ReadingsFile(readings_path, sensors), Tracker(sensors, settings)
    with tempfile.TemporaryDirectory(prefix="canwarden-") as folder:
        spool, strays = Spool(Path(folder)), 0
        with progress("Reading"):
            for batch in readings:
                spool.add(batch)
                strays += int(tracker.network.is_stray(batch).sum())
        _check_strays(strays / readings.readings, readings_path)
        with atomic_path(output) as draft, draft.open("w") as file:
            writer = _Writer(file, readings.format_time, tracker.network.unit)
            count = 0
            for snapshot in _with_progress(snapshots(spool, step), readings.readings):
                writer.write(tracker.add(snapshot))
                count += 1
            writer.write(tracker.finish())
    return Result(readings, sensors, count, list(writer.tracks.values()), writer.sample, tracker.reliability)


def _check_strays(share: float, path: StrPath) -> None:
    problem = f"{path}: {share:.0%} of the readings lie far outside their sensor's range"
    if share > _MAX_STRAY_SHARE:
        raise InputError(f"{problem}; both tables must use the same origin, axes and unit of length")
    if share > _NOTABLE_STRAY_SHARE:
        logger.warning(f"{problem} and count as false alarms; do both tables use the same unit of length?")


def _with_progress(stream: Iterator[Snapshot], readings: int) -> Iterator[Snapshot]:
    with progress("Tracking", readings) as advance:
        for snapshot in stream:
            yield snapshot
            advance(len(snapshot.readings))


class _Writer:
    """Writes points as they come, and keeps only a line for each track and an even sample."""

    def __init__(self, file: TextIO, format_time: Callable[[float], str], unit: float) -> None:
        self._file, self._format_time = file, format_time
        self._decimals = max(0, _POSITION_DIGITS - math.floor(math.log10(unit)))
        self.tracks: dict[int, Track] = {}
        self.sample = np.zeros(0, POINT)
        self._random, self._sampled_share = np.random.default_rng(0), 1.0
        print(*POINT.names or (), sep=",", file=file)

    def write(self, points: Rows) -> None:
        if not len(points):
            return
        spelled = {time: self._format_time(time) for time in np.unique(points["time"]).tolist()}
        for number, time, x, y, confidence in points.tolist():
            place = f"{x:.{self._decimals}f},{y:.{self._decimals}f}"
            self._file.write(f"{number},{spelled[time]},{place},{confidence:.3f}\n")
            if number not in self.tracks:
                self.tracks[number] = Track(number, time, time)
            track = self.tracks[number]
            track.end, track.points = time, track.points + 1
            track.confidence += (confidence - track.confidence) / track.points
        self.sample = np.concatenate([self.sample, self._share_of(points, self._sampled_share)])
        if len(self.sample) > _SAMPLE_POINTS:
            self.sample, self._sampled_share = self._share_of(self.sample, 0.5), self._sampled_share / 2

    def _share_of(self, points: Rows, share: float) -> Rows:
        return points[self._random.random(len(points)) < share]
