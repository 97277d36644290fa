"""From readings in any order to snapshots in order of time, through the disk so that memory stays flat."""

import logging
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from canwarden.tracking.records import READING, Floats, Indices, Rows, Snapshot

logger = logging.getLogger(__name__)

_PART_READINGS = 100_000  # 4 MB
_READINGS_PER_LANDMARK = 5_000  # the times of this sample say where to cut the parts
_WINDOW_STEPS = 0.9  # a snapshot ends before its first sensor can report again
_LULL_STEPS = 0.5  # or where all are silent for so long
_BINS_PER_OCTAVE = 4  # of the gaps between a sensor's readings: jitter of a tenth stays in one bin


class Spool:
    """An external sort: each batch is saved in order, and they are merged a span of time at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._runs: list[tuple[Path, float, float]] = []  # each with its first and last time
        self._landmarks: list[float] = []

    def add(self, readings: Rows) -> None:
        if len(readings):
            readings = readings.take(np.argsort(readings["time"], kind="stable"))
            path, times = self._folder / str(len(self._runs)), readings["time"]
            readings.tofile(path)
            self._runs.append((path, float(times[0]), float(times[-1])))
            self._landmarks += times[::_READINGS_PER_LANDMARK].tolist()

    def __iter__(self) -> Iterator[Rows]:
        """Parts in order of time. Readings of the same time are in the same part."""
        cuts = np.unique(np.sort(self._landmarks)[:: _PART_READINGS // _READINGS_PER_LANDMARK])
        for start, end in pairwise([*cuts, np.inf]):
            pieces = [
                _read(path, start, end) for path, first, last in self._runs if first < end and start <= last
            ]
            part = np.concatenate(pieces, dtype=READING)
            yield part.take(np.argsort(part["time"], kind="stable"))


def _read(path: Path, start: float, end: float) -> Rows:
    run = np.memmap(path, READING, "r")
    return np.array(run[bisect_left(run["time"], start) : bisect_left(run["time"], end)])


def snapshots(parts: Iterable[Rows], step: float | None) -> Iterator[Snapshot]:
    """Gather sorted readings by time step. With a step of 0, each distinct time is a snapshot."""
    left = np.zeros(0, READING)
    for part in parts:
        readings = np.concatenate([left, part], dtype=READING)
        times, start = readings["time"].copy(), 0
        if step is None:
            step = infer_step(times, readings["sensor"])
            if step:
                logger.info(f"The sensors share no clock, so readings are gathered in steps of {step:.3g}.")
        while (end := _end_of_snapshot(times, start, step)) < len(times):
            yield _snapshot(readings[start:end])
            start = end
        left = readings[start:]
    if len(left):
        yield _snapshot(left)


def _end_of_snapshot(times: Floats, start: int, step: float) -> int:
    end = int(np.searchsorted(times, times[start] + _WINDOW_STEPS * step, "right"))
    lulls = np.flatnonzero(np.diff(times[start:end]) > _LULL_STEPS * step)
    return start + 1 + int(lulls[0]) if len(lulls) else end


def _snapshot(readings: Rows) -> Snapshot:
    return Snapshot(float(readings["time"][len(readings) // 2]), readings)


def infer_step(times: Floats, sensor: Indices) -> float:
    """0 if the sensors report at shared times, or else the usual time between one sensor's readings."""
    distinct, rank = np.unique(times, return_inverse=True)
    owner, rank = np.divmod(np.unique(sensor * len(distinct) + rank), len(distinct))
    is_repeat = np.diff(owner) == 0
    if not is_repeat.any():
        return 0.0
    repeats_after = np.bincount(np.diff(rank)[is_repeat])  # so many distinct times
    if len(rank) > 1.5 * len(distinct) and repeats_after[1] > repeats_after.max() / 2:
        return 0.0
    # An object in range makes a sharp peak at the period, above the smooth spread of the false alarms.
    gaps = np.diff(distinct[rank])[is_repeat]
    bins = np.round(_BINS_PER_OCTAVE * np.log2(gaps / gaps.min())).astype(int)
    counts = np.pad(np.bincount(bins), 2)
    peak = np.argmax(2 * counts[2:-2] - counts[:-4] - counts[4:])
    return float(np.median(gaps[np.abs(bins - peak) <= 1]))
