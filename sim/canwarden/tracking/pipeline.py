"""LiSM's loop: appearances, candidates, validation, and feedback once a batch's tracks are settled."""

from collections import deque
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from canwarden.tracking.appearances import Appearances, chance_of_silence, find_appearances
from canwarden.tracking.candidates import STEP, Candidates
from canwarden.tracking.cone import Pace
from canwarden.tracking.network import Batch, Network
from canwarden.tracking.records import Floats, Indices, Mask, Rows, Settings
from canwarden.tracking.trust import Counts, Trust

_KEPT_STRIDES = 2000  # the newest strides of reported tracks, from which the pace is taken
_OUTVOTED_SHARE = 0.6  # of the responses that an object would get
_STILL_RANGES = 0.4  # a track that stays this near its start has not moved


@dataclass(frozen=True)
class Calibration:
    """What the first snapshots say about a stream."""

    step: float  # the usual time between snapshots
    strides: Floats  # a sample of how far objects go in a step
    counts: Counts
    noise: float  # a reading's deviation, in its own radii
    least_radius: float  # a smaller one overstates its reading's accuracy

    def trust(self, *, feedback: bool) -> Trust:
        return Trust(self.counts, self.noise, self.least_radius, feedback=feedback)


@dataclass(frozen=True)
class Settled:
    """A batch whose candidates are all reported or dropped."""

    times: Floats
    steps: Rows  # of STEP: the appearances of the reported tracks
    spare: Rows  # and the others
    continuing: set[int]  # the reported candidates that have later steps
    pace: Pace
    is_last: bool


@dataclass(frozen=True)
class _Waiting:
    batch: Batch
    appearances: Appearances
    steps: Rows  # of STEP, one for each appearance
    end: int  # the number of the next batch's first snapshot


@dataclass
class _Record:
    """A reported track's sums since its start."""

    start: complex
    points: int = 0
    wander: float = 0.0  # distances from the start
    responses: float = 0.0
    watchers: float = 0.0

    def add(self, found: Appearances, own: Indices) -> None:
        responses, watchers = found.turnout
        self.points += len(own)
        self.wander += np.abs(found.position[own] - self.start).sum()
        self.responses += responses[own].sum()
        self.watchers += watchers[own].sum()

    def looks_stuck(self, detection: float, cover: float) -> bool:
        """Whether it has only ever stood still, on the word of unusually few sensors.

        That is how stuck sensors look, where few others watch or where several happen to agree.
        """
        expected = detection * max(self.watchers, self.points * cover / 2)
        return self.wander < _STILL_RANGES * self.points and self.responses < _OUTVOTED_SHARE * expected


class Pipeline:
    def __init__(self, network: Network, settings: Settings, calibration: Calibration) -> None:
        self.trust = calibration.trust(feedback=settings.feedback)
        self.counts = Counts.none(len(network))
        self.strides = calibration.strides
        self._network, self._step = network, calibration.step
        self._speed_limit = settings.speed and settings.speed * calibration.step / network.unit
        self._candidates = Candidates(settings, partial(chance_of_silence, network=network, trust=self.trust))
        self._waiting: deque[_Waiting] = deque()
        self._snapshots = 0
        self._records: dict[int, _Record] = {}  # of the reported candidates

    def process(self, batch: Batch, *, is_last: bool) -> list[Settled]:
        """Take in a batch, and return the earlier ones that it settles."""
        found = find_appearances(batch, self._network, self.trust)
        ticks, steps = batch.times / self._step, np.zeros(len(found.position), STEP)
        steps["candidate"], steps["snapshot"], steps["tick"] = (
            -1,
            self._snapshots + found.snapshot,
            ticks[found.snapshot],
        )
        steps["position"], steps["variance"], steps["evidence"] = (
            found.position,
            found.variance,
            found.evidence,
        )
        pace = Pace.of(self.strides, self._speed_limit)
        bounds = np.searchsorted(found.snapshot, np.arange(len(ticks) + 1)).tolist()
        for tick, (start, end) in zip(ticks.tolist(), pairwise(bounds), strict=True):
            self._candidates.advance(self._snapshots, tick, steps[start:end], pace)
            self._snapshots += 1
        self._waiting.append(_Waiting(batch, found, steps, self._snapshots))

        settled = []
        while self._waiting and (is_last or self._candidates.are_settled_before(self._waiting[0].end)):
            waiting = self._waiting.popleft()
            is_true = self._reported(waiting)
            self._feed_back(waiting, is_true)
            self._candidates.forget_those_ending_before(waiting.end)
            continuing = set(self._candidates.vouched)
            self._records = {each: self._records[each] for each in continuing & self._records.keys()}
            parts = waiting.steps[is_true], waiting.steps[~is_true]
            settled.append(
                Settled(waiting.batch.times, *parts, continuing, pace, is_last and not self._waiting)
            )
        return settled

    def _reported(self, waiting: _Waiting) -> Mask:
        """For each appearance, whether it is a point of a reported track."""
        steps, vouched = waiting.steps, self._candidates.vouched
        is_true = np.zeros(len(steps), bool)
        for candidate in vouched.keys() & steps["candidate"].tolist():
            own = np.flatnonzero(
                (steps["candidate"] == candidate) & (steps["snapshot"] <= vouched[candidate])
            )
            if len(own):
                record = self._records.setdefault(candidate, _Record(steps["position"][own[0]]))
                record.add(waiting.appearances, own)
                is_true[own] = not record.looks_stuck(self.trust.detection.mean(), self._network.cover)
        return is_true

    def _feed_back(self, waiting: _Waiting, is_true: Mask) -> None:
        """Readings outside the reported tracks were false alarms, and silence along them was a miss."""
        counts = waiting.appearances.counts(waiting.batch, is_true, self.trust)
        self.trust.learn(counts)
        self.counts = self.counts.plus(counts)
        strides = waiting.steps["stride"][is_true]
        strides = strides[strides > 0]
        self.strides = np.concatenate([self.strides, strides])[-max(_KEPT_STRIDES, len(strides)) :]
