"""The state of the bus at evenly spaced samples, stored as each variable's changes and never as a matrix.

There are no samples in a burst or a long silence, so a time that is counted in samples leaves those out.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from canwarden.bursts.load import Spans, inside, merged
from canwarden.capture import US_PER_S, format_id
from canwarden.errors import InputError

Indices = NDArray[np.integer]

STEPS_PER_HORIZON = 10
GUARD_US = 30_000  # a burst's start is known no better, and its first frames must not pass for a warning
MAX_SAMPLES = 100_000_000  # two months at the default horizon
FIRST_TEXT_CODE = -(2.0**52)  # a category is stored as a number from here down, far from any measurement


@dataclass(frozen=True, eq=False)
class Variable:
    """A field, a message's rate, or a name in a state table. NaN is a missing value."""

    can_id: int | None
    field: str
    rows: NDArray[np.int32]  # the first sample to see each change; they ascend from 0
    values: NDArray[np.float64]  # may repeat, where a value changed and came back between two samples
    early: NDArray[np.float16]  # how long before its sample each change came, in steps
    kind: Literal["state", "rate"] = "state"
    labels: Mapping[float, str] = dataclasses.field(default_factory=dict)  # the categories' texts, by code

    @property
    def name(self) -> str:
        return self.field if self.can_id is None else f"{format_id(self.can_id)} {self.field}"

    def latest(self, samples: Indices) -> NDArray[np.intp]:
        """The change that is in force at each sample."""
        return self.rows.searchsorted(samples.astype(np.int32), "right") - 1

    def until(self, end: int) -> Self:
        kept = self.rows.searchsorted(np.int32(end))
        return replace(self, rows=self.rows[:kept], values=self.values[:kept], early=self.early[:kept])


@dataclass(frozen=True, eq=False)
class Timeline:
    """One or more recordings, end to end."""

    step_s: float
    positive: NDArray[np.bool_]  # for each sample, whether a burst starts within the horizon
    anchors: NDArray[np.intp]  # the last sample before each burst
    leads: NDArray[np.float64]  # how long after that sample each burst starts, in steps
    firsts: NDArray[np.intp]  # the first sample of each recording
    variables: list[Variable]

    def __len__(self) -> int:
        return len(self.positive)

    @property
    def restarts(self) -> NDArray[np.intp]:
        """The first sample of each recording, and the first after each burst."""
        return np.union1d(self.anchors + 1, self.firsts)

    def until(self, end: int) -> "Timeline":
        variables = [variable.until(end) for variable in self.variables]
        before, firsts = self.anchors < end, self.firsts[self.firsts < end]
        return Timeline(
            self.step_s, self.positive[:end], self.anchors[before], self.leads[before], firsts, variables
        )


@dataclass(frozen=True, eq=False)
class Clock:
    """The samples of one recording."""

    t_us: NDArray[np.int64]
    step_us: int
    spans: Spans

    def changes(
        self, t_us: NDArray[np.int64], values: NDArray[np.float64]
    ) -> tuple[NDArray[np.int32], NDArray[np.float64], NDArray[np.float16]]:
        """A variable's arrays, from its readings in order of time. No sample sees a later reading."""
        before = np.append(np.nan, values)[:-1]
        differs = (values != before) & ~(np.isnan(values) & np.isnan(before))
        changed_us, values = np.append(0, t_us[differs]), np.append(np.nan, values[differs])
        rows = np.append(0, self.t_us.searchsorted(changed_us[1:]))
        last = np.diff(rows, append=len(self.t_us)) > 0
        early = ((self.t_us[rows[last]] - changed_us[last]) / self.step_us).clip(0, 1)
        return rows[last].astype(np.int32), values[last], early.astype(np.float16)

    def timeline(self, variables: list[Variable]) -> Timeline:
        starts_us = self.spans[:, 0]
        upcoming_us = np.append(starts_us, np.iinfo(np.int64).max)[starts_us.searchsorted(self.t_us)]
        positive = upcoming_us <= self.t_us + STEPS_PER_HORIZON * self.step_us
        anchors = np.unique(self.t_us.searchsorted(starts_us)) - 1
        anchors = anchors[anchors >= 0]
        anchors = anchors[positive[anchors]]
        leads = (upcoming_us[anchors] - self.t_us[anchors]) / self.step_us
        return Timeline(self.step_us / US_PER_S, positive, anchors, leads, np.zeros(1, np.intp), variables)


def make_clock(name: str, t_us: NDArray[np.int64], spans: Spans, horizon_s: float, silence_s: float) -> Clock:
    """Samples through a recording's events, which ascend. They pause `silence_s` into a silence."""
    step_us = round(horizon_s * US_PER_S / STEPS_PER_HORIZON)
    silence_us = max(round(silence_s * US_PER_S), step_us)
    lasts = np.flatnonzero(np.diff(t_us) > silence_us)
    starts_us, ends_us = t_us[np.append(0, lasts + 1)], np.append(t_us[lasts] + silence_us, t_us[-1] + 1)
    approaches = np.column_stack([(spans[:, 0] - silence_us).clip(t_us[0]), spans[:, 0].clip(t_us[0])])
    awake = merged(np.concatenate([np.column_stack([starts_us, ends_us]), approaches]))
    if np.diff(awake).sum() > MAX_SAMPLES * step_us:
        raise InputError(f"{name}: makes over {MAX_SAMPLES:,} samples; check its times, or raise --horizon")
    times_us = np.concatenate([np.arange(start, end, step_us) for start, end in awake])
    guarded = merged(spans - np.array([min(GUARD_US, step_us), 0], np.int64))
    return Clock(times_us[~inside(guarded, times_us)], step_us, spans)


def join(timelines: Sequence[Timeline]) -> Timeline:
    """End to end. A variable is missing in the recordings that lack it."""
    firsts = np.cumsum([0, *map(len, timelines[:-1])])
    parts: dict[str, dict[int, Variable]] = defaultdict(dict)
    for index, timeline in enumerate(timelines):
        for variable in timeline.variables:
            parts[variable.name.casefold()][index] = variable
    filled = {index: int(firsts[index]) for index, timeline in enumerate(timelines) if len(timeline)}
    return Timeline(
        timelines[0].step_s,
        np.concatenate([timeline.positive for timeline in timelines]),
        np.concatenate([each.anchors + first for each, first in zip(timelines, firsts, strict=True)]),
        np.concatenate([timeline.leads for timeline in timelines]),
        np.unique(firsts),
        _distinct([_joined(by_recording, filled) for by_recording in parts.values()] if filled else []),
    )


def _joined(parts: dict[int, Variable], firsts: dict[int, int]) -> Variable:
    example = next(iter(parts.values()))
    if len(parts) == 1 and list(parts) == list(firsts):
        return example
    absent = Variable(None, "", np.zeros(1, np.int32), np.full(1, np.nan), np.zeros(1, np.float16))
    pieces = [parts.get(index, absent) for index in firsts]
    return replace(
        example,
        rows=np.concatenate([each.rows + first for each, first in zip(pieces, firsts.values(), strict=True)]),
        values=np.concatenate([each.values for each in pieces]),
        early=np.concatenate([each.early for each in pieces]),
        labels={code: text for part in parts.values() for code, text in part.labels.items()},
    )


def _distinct(variables: list[Variable]) -> list[Variable]:
    """Without the constants, and with one of the fields of an ID that always change together."""
    kept: dict[object, Variable] = {}
    for variable in variables:
        if len(variable.rows) > 1:
            twins = (variable.can_id, variable.rows.tobytes(), len(np.unique(variable.values)))
            is_busy = variable.can_id is None or len(variable.rows) > variable.rows[-1] / 2
            kept.setdefault(variable.name if is_busy else twins, variable)
    return list(kept.values())
