"""A trigger: one or two conditions, and the time after their onset at which bursts start."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from canwarden.bursts.conditions import Condition, Runs, find_runs, intersect, phrase
from canwarden.bursts.evidence import FOREVER, best_windows, readings, stopwatches
from canwarden.bursts.timeline import STEPS_PER_HORIZON, Indices, Timeline

Conjunction = tuple[Condition, ...]

_AFTERMATH = 4 * STEPS_PER_HORIZON  # samples after a burst in which a change may be its effect
_ECHO_SHARE = 0.7
_ALIKE_FACTOR = 1.3  # wide enough that a sharp trigger still shows among bursts as regular as a clock
_JUDGED_BURSTS = 5000  # more add nothing but time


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

    def lags(self, timeline: Timeline, anchors: Indices) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The steps from its onset to each burst that it foretold: counted in samples, and exactly."""
        hits = self.hits(timeline, anchors)
        foretold, onsets = anchors[hits >= 0], self.watches(timeline).starts[hits[hits >= 0]]
        early = np.ones(len(onsets))
        for variable in (timeline.variables[each.variable] for each in self.conditions):
            latest = variable.latest(onsets)
            early = np.minimum(early, np.where(variable.rows[latest] == onsets, variable.early[latest], 1))
        return foretold - onsets, foretold - onsets + early + timeline.leads[
            timeline.anchors.searchsorted(foretold)
        ]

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
        cases, firsts = np.unique(hits[hits >= 0], return_index=True)
        if not len(cases):
            return True
        onsets = self.watches(timeline).starts[cases]
        marks = timeline.restarts
        since, until = (
            onsets - marks[marks.searchsorted(onsets, "right") - 1],
            anchors[hits >= 0][firsts] - onsets,
        )
        if np.mean(since <= min(_AFTERMATH, np.median(np.diff(marks)) / 4)) >= _ECHO_SHARE:
            return True
        if np.median(since) >= np.median(until):
            return False
        # It is nearer to the burst before than to the next, so it must tell more than that burst's time does.
        gaps = Runs(np.zeros_like(marks), marks, np.append(marks[1:], len(timeline)))
        return bool(self.evidence < best_windows(gaps, 1, anchors, len(timeline)).evidence[0])

    def p_value(self, timeline: Timeline, cut: int, unexplained: NDArray[np.bool_]) -> float:
        """The chance of foretelling as many of the unexplained bursts from `cut` on by luck.

        Bursts may come regularly or in trains, so luck is how often the trigger is due at about the same time
        after the burst before.
        """
        marks, due = timeline.restarts, self.due(timeline)
        since = np.arange(len(timeline)) - np.repeat(marks, np.diff(marks, append=len(timeline)))
        anchors = timeline.anchors[(timeline.anchors >= cut) & unexplained[timeline.anchors]][:_JUDGED_BURSTS]
        bounds = np.array([since[anchors] / _ALIKE_FACTOR, since[anchors] * _ALIKE_FACTOR + 1], np.intp)
        alike, alike_and_due = (
            np.diff(np.sort(since[among]).searchsorted(bounds), axis=0)[0]
            for among in (unexplained, unexplained & due)
        )
        chances = np.ones(1)  # of each number of hits
        for luck in (alike_and_due / alike).tolist():
            chances = np.convolve(chances, [1 - luck, luck])
        return min(1.0, float(chances[np.count_nonzero(due[anchors]) :].sum()))

    def subject(self, timeline: Timeline, verb: str = "is") -> str:
        return " and ".join(phrase(each, timeline.variables[each.variable], verb) for each in self.conditions)

    def sentence(self, timeline: Timeline) -> str:
        def seconds(samples: int) -> str:
            return f"{samples * timeline.step_s:.4g}"

        cases, followed, _ = self.support(timeline)
        ending = f"in {followed} of {cases} cases"
        alone = len(self.conditions) == 1
        if self.hold < FOREVER:
            subject = self.subject(timeline, "becomes" if alone else "is")
            after = "later" if alone else "after both come to hold"
            if self.hold > 1:
                subject += f" and stay{'s' * alone} so for {seconds(self.hold)} s"
                after = "after the change" if alone else after
            latest = f"to {seconds(self.last + 1)} s" if self.last < FOREVER else "s or more"
            return f"{subject}: a burst follows {seconds(self.first)} {latest} {after} {ending}"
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
