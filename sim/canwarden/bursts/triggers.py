"""A trigger: one or two conditions, and the time after their onset at which bursts start."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from canwarden.bursts.conditions import Condition, Runs, find_runs, intersect, phrase
from canwarden.bursts.evidence import FOREVER, readings, stopwatches
from canwarden.bursts.timeline import STEPS_PER_HORIZON, Indices, Timeline

Conjunction = tuple[Condition, ...]

_AFTERMATH = 4 * STEPS_PER_HORIZON  # samples after a burst in which a change may be its effect
_ECHO_SHARE = 0.7
_TRAIN_GAP = 2 * STEPS_PER_HORIZON  # samples; bursts closer than this are one piece of evidence


@dataclass(frozen=True)
class Trigger:
    """Times are in samples, from the moment at which all the conditions came to hold."""

    conditions: Conjunction
    hold: int  # how long they must last for a burst to follow even if they end; FOREVER if none does then
    first: int
    last: int  # the first reading that is too late
    evidence: float  # in nats, less the price of the search

    def watches(self, timeline: Timeline) -> Runs:
        return stopwatches(joint_runs(self.conditions, timeline), self.hold, len(timeline))

    def hits(self, timeline: Timeline, anchors: Indices) -> NDArray[np.intp]:
        """For each burst, the number of the run that foretold it, or -1."""
        runs, ages = readings(self.watches(timeline), 1, anchors, len(timeline))
        return np.where((self.first <= ages[0]) & (ages[0] < self.last), runs[0], -1)

    def due(self, timeline: Timeline) -> NDArray[np.bool_]:
        """The samples right after which it expects a burst."""
        _, starts, ends = self.watches(timeline)
        opens, closes = np.minimum(starts + self.first, ends), np.minimum(starts + self.last, ends)
        steps = np.zeros(len(timeline) + 1, np.int8)
        np.add.at(steps, opens, 1)
        np.add.at(steps, closes, -1)
        return steps.cumsum(dtype=np.int8)[:-1] > 0

    def support(self, timeline: Timeline) -> tuple[int, int, int]:
        """Its cases, those of them that a burst followed, and the bursts that it accounts for."""
        _, starts, ends = self.watches(timeline)
        hits = self.hits(timeline, timeline.anchors)
        hits = hits[hits >= 0]
        return int(np.count_nonzero(ends - starts > self.first)), len(np.unique(hits)), len(hits)

    def is_echo(self, timeline: Timeline, anchors: Indices) -> bool:
        """Whether it only marks the burst before, or the log's start, and so reads off the bursts' rhythm."""
        hits = self.hits(timeline, anchors)
        onsets = self.watches(timeline).starts[hits[hits >= 0]]
        marks = np.union1d(timeline.anchors + 1, timeline.firsts)
        aftermath = min(_AFTERMATH, np.median(np.diff(marks)) / 4)
        since = onsets - marks[marks.searchsorted(onsets, "right") - 1]
        return bool(np.count_nonzero(since <= aftermath) >= _ECHO_SHARE * len(onsets))

    def p_value(self, timeline: Timeline, judged: NDArray[np.bool_]) -> float:
        """The chance of foretelling as many of the bursts after the judged samples, were their times random."""
        from scipy.special import bdtrc

        anchors = timeline.anchors[np.diff(timeline.anchors, prepend=-FOREVER) > _TRAIN_GAP]
        anchors = anchors[judged[anchors]]
        due = self.due(timeline)
        hits = np.count_nonzero(due[anchors])
        return float(bdtrc(hits - 1, len(anchors), due[judged].mean())) if hits else 1.0

    def subject(self, timeline: Timeline, verb: str = "is") -> str:
        return " and ".join(phrase(each, timeline.variables[each.variable], verb) for each in self.conditions)

    def sentence(self, timeline: Timeline) -> str:
        def seconds(samples: int) -> str:
            return f"{samples * timeline.step_s:.4g}"

        cases, followed, _ = self.support(timeline)
        ending = f"in {followed} of {cases} cases"
        alone = len(self.conditions) == 1
        if self.hold < FOREVER:
            subject = self.subject(timeline, "becomes") if alone else f"once {self.subject(timeline)}"
            if self.hold > 1:
                subject += f" for at least {seconds(self.hold)} s"
            latest = f"to {seconds(self.last + 1)} s" if self.last < FOREVER else "s or more"
            return f"{subject}: a burst follows {seconds(self.first)} {latest} after that began {ending}"
        subject = self.subject(timeline)
        if self.first and alone:
            subject = f"{self.subject(timeline, 'has been')} for over {seconds(self.first)} s"
        elif self.first:
            subject += f", both for over {seconds(self.first)} s"
        wait = f"within {seconds(self.last + 1 - self.first)} s" if self.last < FOREVER else "while it lasts"
        return f"{subject}: a burst follows {wait} {ending}"


def joint_runs(conditions: Conjunction, timeline: Timeline) -> Runs:
    runs = [find_runs([each], timeline.variables[each.variable], len(timeline)) for each in conditions]
    return reduce(intersect, runs)
