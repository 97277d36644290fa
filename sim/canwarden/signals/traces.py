"""The fields that could be physical signals, sampled side by side on one clock."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import US_PER_S, Capture
from canwarden.fields import Field, Layout
from canwarden.fields.history import MAX_FRAMES, sample_runs

Series = NDArray[np.float64]

TICK_HZ = 20  # quick enough for a gear change or a stab at the pedal
MAX_SECONDS = 1200  # a longer log is sampled; it would add time and no knowledge
MIN_VALUES = 8  # a field with fewer shows no shape
MAX_TRACES = 600  # every pair is compared; real buses have under 300, and of more the smoothest stay
_TICK_US = US_PER_S // TICK_HZ
_SLOT_TICKS = TICK_HZ // 2  # half a second without a frame is a silence, which the clock skips
_PAUSE_US = 10 * US_PER_S  # between captures on the joined clock; longer than any lag


@dataclass(frozen=True, eq=False)
class Timeline:
    """Captures laid end to end: the ticks when the bus is awake, and each ID's frames of usual length."""

    ticks: NDArray[np.int64]
    frames: dict[int, Capture]

    @property
    def seconds(self) -> float:
        return len(self.ticks) / TICK_HZ

    def sample(self, can_id: int, values: NDArray[np.float64]) -> Series:
        """Of a value for each of an ID's frames, the latest at each tick."""
        latest = np.searchsorted(self.frames[can_id].t_us, self.ticks * _TICK_US, side="right") - 1
        return values[np.maximum(latest, 0)]

    def changes(self, values: Series, lag_s: float) -> Series:
        """How far each row moves in the next `lag_s`; zero where a silence or the end comes first."""
        lag = round(lag_s * TICK_HZ)
        unbroken = self.ticks[lag:] - self.ticks[:-lag] == lag
        changes = np.zeros_like(values)
        changes[..., :-lag] = (values[..., lag:] - values[..., :-lag]) * unbroken
        return changes


@dataclass(frozen=True, eq=False)
class Traces:
    """A row of raw values for each field."""

    timeline: Timeline
    places: list[tuple[int, Field]]  # the ID and the field of each row
    values: Series

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def ids(self) -> NDArray[np.int64]:
        return np.array([can_id for can_id, _ in self.places], dtype=np.int64)

    @cached_property
    def likeness(self) -> Series:
        """The correlation of each row with each other row, and zero with itself."""
        return correlations(self.values, self.values) * (1 - np.eye(len(self)))


def join_captures(captures: Sequence[Capture]) -> Timeline:
    total_s = sum(capture.duration_s for capture in captures)
    wanted = int(sum(map(len, captures)) * MAX_SECONDS / max(total_s, MAX_SECONDS))
    runs = [run.without_attacks() for run in sample_runs(captures, min(wanted, MAX_FRAMES))]
    runs = [run for run in runs if len(run)]
    if not runs:
        return Timeline(np.zeros(0, dtype=np.int64), {})
    starts = np.cumsum([0, *(run.t_us[-1] - run.t_us[0] + _PAUSE_US for run in runs)])
    joined = Capture(
        np.concatenate([run.t_us - run.t_us[0] + start for run, start in zip(runs, starts, strict=False)]),
        np.concatenate([run.ids for run in runs]),
        np.concatenate([run.lengths for run in runs]),
        np.concatenate([run.payloads for run in runs]),
        np.concatenate([run.remote for run in runs]),
    )
    joined = joined[~joined.remote]
    frames = {}
    for can_id, rows in joined.rows_by_id().items():
        lengths = joined.lengths[rows]
        frames[can_id] = joined[rows[lengths == np.bincount(lengths).argmax()]]
    slots = np.unique(joined.t_us // (_SLOT_TICKS * _TICK_US))
    return Timeline(np.add.outer(slots * _SLOT_TICKS, np.arange(1, _SLOT_TICKS + 1)).ravel(), frames)


def trace_fields(timeline: Timeline, layouts: Mapping[int, Layout]) -> Traces:
    """The traces of the fields that take enough values to be a measurement."""
    places, rows = [], []
    for can_id, field in measurable_fields(timeline, layouts):
        values = timeline.sample(can_id, readings(field.read(timeline.frames[can_id].payloads)))
        if len(np.unique(values)) >= MIN_VALUES:
            places.append((can_id, field))
            rows.append(values)
    if len(rows) > MAX_TRACES:
        roughness = [np.abs(np.diff(values)).mean() / values.std() for values in rows]
        kept = np.sort(np.argsort(roughness)[:MAX_TRACES])
        places, rows = [places[row] for row in kept], [rows[row] for row in kept]
    return Traces(timeline, places, np.array(rows).reshape(len(rows), len(timeline.ticks)))


def measurable_fields(timeline: Timeline, layouts: Mapping[int, Layout]) -> Iterable[tuple[int, Field]]:
    """Not only the signals: in a short log, a pedal jumps like noise and an odometer rests like a code."""
    for can_id in timeline.frames:
        for role, field in layouts.get(can_id, Layout()).parts:
            if role not in ("counter", "checksum") and field.width > 1:
                yield can_id, field


def readings(values: NDArray[np.int64] | Series) -> Series:
    """A value far off from all others means "not available", and gives way to the last good one."""
    distinct = np.unique(values)
    if len(distinct) > MIN_VALUES:
        spread = distinct[-2] - distinct[1]
        good = (values >= distinct[1] - spread) & (values <= distinct[-2] + spread)
        values = values[np.maximum.accumulate(np.where(good, np.arange(len(values)), good.argmax()))]
    return values.astype(np.float64)


def unit_rows(rows: Series) -> Series:
    """Each row centred and scaled to a length of one; a constant row becomes zeros."""
    centred = rows - rows.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=-1, keepdims=True), 1e-6))


def correlations(rows: Series, others: Series) -> Series:
    return np.asarray(unit_rows(rows) @ unit_rows(others).T)
