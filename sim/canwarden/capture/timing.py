"""Each ID's period, jitter and dropped frames, and the silences of the whole bus."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.frames import US_PER_S, Capture

_MIN_GAPS = 3  # fewer cannot show a rhythm
_TOLERANCE = 0.25  # of the period: half of all random gaps come this close to one of its multiples
_PERIODIC_SHARE = 0.8
_MAX_DROPPED_IN_A_ROW = 20  # after more, the sender has paused
_MIN_SILENCE_US = 50_000  # USB loggers deliver frames in batches up to a few tens of ms apart
_SILENCE_PERIODS = 5  # of the fastest ID


@dataclass(frozen=True)
class Rhythm:
    period_us: float
    jitter_us: float  # the standard deviation of the gaps of about one period


@dataclass(frozen=True)
class Gap:
    """A time in which no frame was recorded."""

    start_s: float
    duration_s: float


def genuine_rows(capture: Capture, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """The rows that are neither attacks nor remote requests, which another node sends."""
    foreign = capture.remote[rows] if capture.labels is None else capture.remote[rows] | capture.labels[rows]
    return rows[~foreign]


def find_rhythms(capture: Capture, rows_by_id: Mapping[int, NDArray[np.intp]]) -> dict[int, Rhythm]:
    """The rhythm of each ID's genuine frames, but for the IDs that events drive."""
    found = {
        can_id: find_rhythm(capture.t_us[genuine_rows(capture, rows)]) for can_id, rows in rows_by_id.items()
    }
    return {can_id: rhythm for can_id, rhythm in found.items() if rhythm}


def find_rhythm(t_us: NDArray[np.int64]) -> Rhythm | None:
    """The rhythm of one ID's frames, unless events drive them."""
    gaps_us = np.diff(t_us)
    if len(gaps_us) < _MIN_GAPS:
        return None
    # Where many frames are dropped, the median gap is two periods or more, and the lower quartile is one.
    for guess_us in np.quantile(gaps_us, [0.5, 0.25], method="nearest"):
        single_us = gaps_us[np.abs(gaps_us - guess_us) < guess_us / 2]
        if not len(single_us):
            continue
        periods = gaps_us / single_us.mean()
        on_beat = np.abs(periods - np.maximum(np.rint(periods), 1)) <= _TOLERANCE
        if max(on_beat.mean(), len(single_us) / len(gaps_us)) >= _PERIODIC_SHARE:
            return Rhythm(float(single_us.mean()), float(single_us.std()))
    return None


def find_silences(t_us: NDArray[np.int64], rhythms: list[Rhythm]) -> NDArray[np.intp]:
    """The frames after which the bus is quiet for longer than its periodic IDs explain."""
    fastest_us = min((rhythm.period_us for rhythm in rhythms), default=US_PER_S)
    return np.flatnonzero(np.diff(t_us) > max(_MIN_SILENCE_US, _SILENCE_PERIODS * fastest_us))


def describe_silences(capture: Capture, silences: NDArray[np.intp]) -> list[Gap]:
    starts_s = (capture.t_us[silences] - capture.t_us[:1]) / US_PER_S
    durations_s = (capture.t_us[silences + 1] - capture.t_us[silences]) / US_PER_S
    return list(map(Gap, starts_s.tolist(), durations_s.tolist()))


def count_dropped(t_us: NDArray[np.int64], rhythm: Rhythm, silence_starts_us: NDArray[np.int64]) -> int:
    """Estimate one ID's missing frames, outside silences. A late frame's short gap cancels its long one."""
    periods = np.rint(np.diff(t_us) / rhythm.period_us)
    within_traffic = np.diff(np.searchsorted(silence_starts_us, t_us)) == 0
    # An ID with a slower mode shows the same long gap again and again, which chance losses seldom do.
    repeats = (periods[1:] == periods[:-1]) & (periods[1:] > 2)
    is_slower_mode = np.append(repeats, False) | np.insert(repeats, 0, False)
    counted = periods[within_traffic & ~is_slower_mode & (periods <= _MAX_DROPPED_IN_A_ROW + 1)]
    return max(int(counted.sum()) - len(counted), 0)
