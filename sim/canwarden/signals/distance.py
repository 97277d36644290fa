"""Finding odometers and other distance counters: totals that add up the speed."""

from collections.abc import Mapping

import numpy as np

from canwarden.fields import Field, Layout
from canwarden.signals.relations import forward_steps, from_standstill
from canwarden.signals.traces import TICK_HZ, Series, Timeline, measurable_fields

MIN_COUNTS = 4  # fewer ticks would fit a clock or a thermometer as well
MAX_BACKWARD_SHARE = 0.01  # of the steps: room for a reset
MIN_WRAPS = 2  # a single fall from the top may be a pedal that is let go
MAX_ERROR_COUNTS = 0.45  # counting in whole units alone leaves an error of 0.29
MAX_ERROR_SHARE = 0.008  # of the whole count, for slow frames and slipping wheels
MIN_CONFIDENCE = 0.5  # the error against distance is at most half that against time


def find_distances(
    timeline: Timeline, layouts: Mapping[int, Layout], speed: Series
) -> list[tuple[int, Field, float]]:
    """The ID, field and confidence of each distance counter. First is the one that wraps least."""
    distance = np.cumsum(from_standstill(speed))
    found = []
    for can_id, field in measurable_fields(timeline, layouts):
        steps = forward_steps(field.read(timeline.frames[can_id].payloads).astype(np.float64), field.width)
        if not _only_rises(steps):
            continue
        # What was counted during a silence, or between captures, is left out as the distance is.
        total = np.cumsum(
            timeline.changes(timeline.sample(can_id, np.cumsum(steps.clip(min=0))), 1 / TICK_HZ)
        )
        if total[-1] < MIN_COUNTS:
            continue
        error = _error(total, distance)
        confidence = 1 - error / max(_error(total, np.arange(len(total), dtype=np.float64)), 1e-9)
        if error <= MAX_ERROR_COUNTS + MAX_ERROR_SHARE * total[-1] and confidence >= MIN_CONFIDENCE:
            found.append((2**field.width / total[-1], can_id, field, confidence))
    found.sort(key=lambda each: -each[0])
    return [(can_id, field, confidence) for _, can_id, field, confidence in found]


def is_wrapping_total(values: Series, width: int) -> bool:
    """Whether a field only counts upwards, and goes round: a sawtooth, which no measurement is."""
    steps = forward_steps(values, width)
    wraps = np.count_nonzero((np.diff(values) < 0) & (steps[1:] > 0))
    return _only_rises(steps) and bool(wraps >= MIN_WRAPS)


def _only_rises(steps: Series) -> bool:
    rises = np.count_nonzero(steps > 0)
    return bool(rises >= MIN_COUNTS and np.count_nonzero(steps < 0) <= MAX_BACKWARD_SHARE * rises)


def _error(total: Series, cause: Series) -> float:
    """The standard deviation of what a straight line through `cause` leaves unexplained."""
    return float(np.std(total - np.polyval(np.polyfit(cause, total, 1), cause)))
