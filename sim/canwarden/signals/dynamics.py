"""Features of how each field moves, taken by itself."""

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import US_PER_S
from canwarden.signals.traces import Series, Traces, correlations, readings

Features = dict[str, Series]  # a value for each trace

_NEAR_SHARE = 0.03  # of the range, within which a value is at its floor or ceiling
_MIN_TICKS = 5  # a mean over fewer is chance
_TINY = 1e-6


def dynamics(traces: Traces) -> Features:
    return _levels(traces) | _proportions(traces) | _motion(traces) | _frames(traces)


def scaled(values: Series) -> Series:
    """Each row from 0 at its lowest to 1 at its highest."""
    return np.asarray((values - values.min(axis=1, keepdims=True)) / np.ptp(values, axis=1, keepdims=True))


def mean_where(values: Series | NDArray[np.bool_], where: NDArray[np.bool_]) -> Series:
    """The mean of each row over the chosen ticks, or -1 if there are hardly any."""
    counts = np.broadcast_to(where, values.shape).sum(axis=1)
    return np.where(counts >= _MIN_TICKS, (values * where).sum(axis=1) / np.maximum(counts, 1), -1.0)


def _levels(traces: Traces) -> Features:
    """A pedal rests on its floor, an engine idles well above zero, and steering rests in the middle."""
    values, levels = traces.values, scaled(traces.values)
    return {
        "priority": np.searchsorted(list(traces.timeline.frames), traces.ids) / len(traces.timeline.frames),
        "signed": np.array([field.signed for _, field in traces.places], dtype=np.float64),
        "range_bits": np.log2(np.ptp(values, axis=1)),
        "negative": (values < 0).mean(axis=1),
        "zero": np.log2(0.003 + (values == 0).mean(axis=1)),
        "median_level": np.median(levels, axis=1),
        "level_spread": levels.std(axis=1),
        "near_floor": (levels < _NEAR_SHARE).mean(axis=1),
        "on_floor": (levels == 0).mean(axis=1),
        "near_ceiling": (levels > 1 - _NEAR_SHARE).mean(axis=1),
    }


def _proportions(traces: Traces) -> Features:
    """RPM has no offset: it idles at hundreds or thousands of counts, and revs to a few times that."""
    rows = []
    for values in traces.values:
        logs = np.log2(np.maximum(np.abs(values), 0.5))
        running = np.abs(values) > np.abs(values).max() / 16
        idle, high = np.quantile(logs[running], [0.1, 1.0])
        quick, slow = (np.abs(traces.timeline.changes(logs, lag_s))[running] for lag_s in (0.1, 1.0))
        above_idle = np.maximum(logs - idle, 0)
        rows.append(
            {
                "idle_bits": idle,
                "rev_span": np.log2(high - idle + 0.01),
                "below_idle": np.log2(0.003 + np.mean((values != 0) & (logs < idle - 0.5))),
                "near_idle": np.mean(above_idle[running] < 0.2),
                "usual_quick_share": np.log2(np.quantile(quick, 0.75) + 1e-4),
                "large_quick_share": np.log2(np.quantile(quick, 0.97) + 1e-4),
                "large_slow_share": np.log2(np.quantile(slow, 0.9) + 1e-4),
                "running_still": np.mean(slow == 0),
            }
        )
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _motion(traces: Traces) -> Features:
    """Mass makes speed smooth for seconds, and steering for tenths; noise is rough at every lag."""
    timeline, levels = traces.timeline, scaled(traces.values)
    changes = {lag_s: timeline.changes(levels, lag_s) for lag_s in (0.05, 0.2, 1.0, 3.0)}
    sizes = {lag_s: np.abs(change).mean(axis=1) + _TINY for lag_s, change in changes.items()}
    bends = {lag_s: np.abs(timeline.changes(changes[lag_s], lag_s)).mean(axis=1) for lag_s in (0.2, 1.0)}
    quick = changes[0.2]
    rises, falls = quick.max(axis=1) + _TINY, _TINY - quick.min(axis=1)
    resting = (changes[0.05] == 0) & (quick == 0) & (changes[1.0] == 0)
    low = levels <= np.quantile(levels, 0.2, axis=1, keepdims=True)
    return {
        "pace": np.log2(sizes[1.0] / levels.std(axis=1)),
        "growth_to_200ms": np.log2(sizes[0.2] / sizes[0.05]),
        "growth_to_1s": np.log2(sizes[1.0] / sizes[0.2]),
        "growth_to_3s": np.log2(sizes[3.0] / sizes[1.0]),
        "bend_200ms": bends[0.2] / sizes[0.2],
        "bend_1s": bends[1.0] / sizes[1.0],
        "largest_move": np.log2(np.maximum(rises, falls)),
        "rise_over_fall": np.clip(np.log2(rises / falls), -4, 4),
        "rising_share": mean_where(quick > 0, quick != 0),
        "abruptness": np.log2(quick.std(axis=1) / sizes[0.2] + _TINY),
        "straightness": np.arctanh(0.9999 * np.abs(correlations(levels, timeline.ticks.astype(np.float64)))),
        "resting": resting.mean(axis=1),
        "resting_level": mean_where(levels, resting),
        "resting_level_spread": mean_where(np.abs(levels - mean_where(levels, resting)[:, None]), resting),
        "restless_when_low": mean_where(quick != 0, low),
    }


def _frames(traces: Traces) -> Features:
    """What shows only from frame to frame: the rate, and how the last digit trembles."""
    rows = []
    for can_id, field in traces.places:
        frames = traces.timeline.frames[can_id]
        values = readings(field.read(frames.payloads))
        steps = np.diff(values)
        moves = steps[steps != 0]
        gap_s = np.quantile(np.diff(frames.t_us), 0.6) / US_PER_S
        reversals = np.mean(moves[1:] * moves[:-1] < 0)
        quantum = np.median(np.diff(np.unique(values)))
        rows.append(
            [
                np.log2(max(gap_s, 0.005)),
                len(moves) / len(steps),
                reversals,
                np.log2(np.ptp(values) / quantum),
            ]
        )
    return dict(zip(["period", "changing", "reversals", "resolution_bits"], np.transpose(rows), strict=True))
