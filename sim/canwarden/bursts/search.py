"""The search for triggers: every variable alone, then likely pairs, then the best of both in finer detail.

Evidence is net of a price, the logarithm of the number of choices, so that a plain rule beats a lucky one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from canwarden.bursts.conditions import Condition, Runs, find_runs, intersect, propose, spread, stack, truth
from canwarden.bursts.evidence import (
    EDGE_COST,
    FOREVER,
    MAX_LAG,
    best_windows,
    log_ratio,
    readings,
    stopwatches,
)
from canwarden.bursts.timeline import Indices, Timeline
from canwarden.bursts.triggers import Conjunction, Trigger, joint_runs
from canwarden.progress import progress

_SCREENED_BURSTS = 300  # enough to rank by; the finalists are judged on all
_LOOK_BACK = np.array([0, 5, 12, 25])  # samples before a burst, since its cause may have ended by then
_BACKGROUND_SAMPLES = 4096
_HALVES_PER_VARIABLE = 3
_HALVES = 500  # conditions whose every pair is screened
_PAIRS = 150  # and the pairs that are then tried in full
_CONTEXTS = 30  # conditions tried as the setting of each of the best single triggers
_SINGLES = 100  # variables that are kept after the screening
_FINALISTS = 20  # of each kind: single and paired
_TUNED = 6  # finalists whose thresholds are tried on a fine grid
_FINE_THRESHOLDS = 48
_FINE_EDGES = 24
_FINEST_STEPS = 0.2  # 10 ms at the default horizon: the start of a burst is known about this well
_STOPWATCHES = {FOREVER: 0.0, 1: 0.1}  # holds, and prices that leave a tie to the plainer wording


@dataclass(frozen=True)
class Findings:
    triggers: list[Trigger]  # the best first
    variables: list[int]  # the most telling ones, the best first


def search(timeline: Timeline, anchors: Indices, among: Sequence[int] | None = None) -> Findings:
    """Triggers for the bursts after `anchors`, on all the variables or some."""
    among = range(len(timeline.variables)) if among is None else among
    state = _Search(timeline, anchors)
    singles, halves = [], []
    with progress("Looking for causes", len(among)) as advance:
        for index in among:
            single, its_halves = state.screen(index)
            singles += single
            halves += its_halves
            advance(1)
    singles = state.without_echoes(_ranked(singles)[:_SINGLES], state.screened)
    likely = [condition for _, condition in sorted(halves, reverse=True)[:_HALVES]]
    settings = [(*single.conditions, half) for single in singles[:3] for half in likely[:_CONTEXTS]]
    pairs = _ranked(state.fit(state.likely_pairs(likely) + settings))
    pairs = state.without_echoes(pairs[: 2 * _FINALISTS], state.screened)

    finalists = _ranked([state.polish(each) for each in (*singles[:_FINALISTS], *pairs[:_FINALISTS])])
    tuned = [state.polish(state.tune(trigger)) for trigger in finalists[:_TUNED]]
    triggers = _ranked([state.sharpen(each) for each in state.without_echoes(finalists + tuned, anchors)])
    telling = [each.variable for trigger in (*triggers, *singles) for each in trigger.conditions]
    return Findings([state.loosen(trigger) for trigger in triggers], list(dict.fromkeys(telling)))


class _Search:
    def __init__(self, timeline: Timeline, anchors: Indices) -> None:
        self.timeline, self.anchors, self.samples = timeline, anchors, len(timeline)
        self.screened = anchors[:: -(-len(anchors) // _SCREENED_BURSTS)]
        self.before = (self.screened - _LOOK_BACK[:, None]).clip(0)
        self.prices: dict[int, float] = {}  # of a condition on each variable
        self.alone: dict[int, float] = {}  # the evidence of each variable by itself

    def screen(self, index: int) -> tuple[list[Trigger], list[tuple[float, Condition]]]:
        """A variable's best trigger, and the conditions on it that are likeliest to be half of a pair."""
        variable = self.timeline.variables[index]
        conditions = propose(index, variable, self.samples, self.before[::2].ravel())
        if not conditions:
            return [], []
        self.prices[index] = math.log(len(self.timeline.variables) * len(conditions))
        runs = find_runs(conditions, variable, self.samples)
        best = _ranked(self._windows([(each,) for each in conditions], runs))
        self.alone[index] = best[0].evidence

        held = truth(conditions, variable.values[variable.latest(self.before.ravel())])
        hits = held.reshape(len(conditions), *self.before.shape).sum(axis=2).max(axis=1)
        share = np.bincount(runs.owners, runs.ends - runs.starts, len(conditions)) / self.samples
        # Half of a pair holds before nearly all of the pair's bursts, however common it is otherwise.
        promise = log_ratio(hits, share, len(self.screened)) * hits / len(self.screened)
        promise -= math.log(len(conditions))
        likeliest = np.argsort(-promise)[:_HALVES_PER_VARIABLE]
        return best, [(float(promise[row]), conditions[row]) for row in likeliest if hits[row]]

    def likely_pairs(self, halves: list[Condition]) -> list[Conjunction]:
        """The pairs that hold before the most bursts for the least time, going by a sample of the time."""
        if len(halves) < 2:
            return []
        background = np.linspace(0, self.samples - 1, _BACKGROUND_SAMPLES, dtype=np.intp)
        share = (self._together(halves, background) + 1) / (_BACKGROUND_SAMPLES + 1)
        hits = np.max([self._together(halves, samples) for samples in self.before], axis=0)
        prices = np.array([self.prices[half.variable] for half in halves])
        evidence = log_ratio(hits, share, len(self.screened)) - prices - prices[:, None]
        firsts, seconds = np.triu_indices(len(halves), 1)
        best = np.argsort(-evidence[firsts, seconds])[:_PAIRS]
        return [(halves[firsts[pair]], halves[seconds[pair]]) for pair in best]

    def fit(self, conjunctions: list[Conjunction]) -> list[Trigger]:
        """Triggers for each, in which the condition that tells more by itself comes first."""
        conjunctions = [tuple(sorted(each, key=lambda c: -self.alone[c.variable])) for each in conjunctions]
        runs = {each: joint_runs((each,), self.timeline) for each in set().union(*conjunctions)}
        joint = [reduce(intersect, map(runs.__getitem__, conjunction)) for conjunction in conjunctions]
        return self._windows(conjunctions, stack(joint)) if joint else []

    def without_echoes(self, triggers: list[Trigger], anchors: Indices) -> list[Trigger]:
        return [trigger for trigger in triggers if not trigger.is_echo(self.timeline, anchors)]

    def tune(self, trigger: Trigger) -> Trigger:
        """With each threshold moved to its best place."""
        for place, condition in enumerate(trigger.conditions):
            if condition.test in (">=", "<="):
                levels = self._levels_near(condition)
                others = trigger.conditions[:place], trigger.conditions[place + 1 :]
                variants = [(*others[0], condition._replace(level=level), *others[1]) for level in levels]
                trigger = _ranked(self.fit(variants))[0]
        return trigger

    def polish(self, trigger: Trigger) -> Trigger:
        """With its hold and its window fitted to the sample, on all the bursts."""
        runs = joint_runs(trigger.conditions, self.timeline)
        latest, ages = readings(stopwatches(runs, 1, self.samples), 1, self.anchors, self.samples)
        near = (ages[0] >= 0) & (ages[0] < MAX_LAG)
        shares = np.linspace(0, 1, _FINE_EDGES)
        lags = np.quantile(ages[0][near], shares, method="nearest") if near.any() else ages[0][near]
        edges = np.unique([0, *lags, *(lags + 1), trigger.first, trigger.last, FOREVER])
        holds = dict(_STOPWATCHES)
        if near.any():
            lasted = np.minimum((runs.ends - runs.starts)[latest[0][near]], ages[0][near] + 1)
            for hold in np.quantile(lasted, [0, 0.1, 0.3], method="lower").tolist():
                holds.setdefault(hold, EDGE_COST)
        variants = []
        for hold, price in holds.items():
            best = best_windows(stopwatches(runs, hold, self.samples), 1, self.anchors, self.samples, edges)
            evidence = float(best.evidence[0]) - price - self._price(trigger.conditions)
            variants.append(
                Trigger(trigger.conditions, hold, int(best.firsts[0]), int(best.lasts[0]), evidence)
            )
        return _ranked(variants)[0]

    def sharpen(self, trigger: Trigger) -> Trigger:
        """Two corrections that are too slow for the screening."""
        _, starts, ends = trigger.watches(self.timeline)
        hits = trigger.hits(self.timeline, self.anchors)
        foretold = hits >= 0
        # A case ends with its last burst. Otherwise any effect of bursts would pay as a second condition.
        closes = np.minimum(starts + trigger.last, ends)
        spent = closes.copy()
        spent[hits[foretold]] = self.anchors[foretold] + 1
        shares = (np.array([closes, spent]) - starts - trigger.first).clip(0).sum(axis=1) / self.samples
        whole, cut_short = log_ratio(int(foretold.sum()), shares, len(self.anchors)).tolist()
        gain = cut_short - whole

        # Timing that is steadier than the samples can show tells a cause from its near copies.
        counted, exact = trigger.lags(self.timeline, self.anchors)
        if trigger.last < FOREVER and len(exact) > 2:
            gain += (len(exact) - 2) * math.log((np.ptp(counted) + 1) / (np.ptp(exact) + _FINEST_STEPS))
        return replace(trigger, evidence=trigger.evidence + gain)

    def loosen(self, trigger: Trigger) -> Trigger:
        """A fit to a few bursts is too tight for the next one, so leave as much room as lay between two."""
        hits = np.count_nonzero(trigger.hits(self.timeline, self.anchors) >= 0)
        reach = trigger.last - trigger.first if trigger.last < FOREVER else trigger.first
        margin, hold = math.ceil(reach / (hits + 1)), trigger.hold
        if 1 < hold < FOREVER:  # halfway down to the longest run that was too short
            _, starts, ends = joint_runs(trigger.conditions, self.timeline)
            hold = int(hold + 1 + np.max(ends - starts, where=ends - starts < hold, initial=0)) // 2
        first, last = max(trigger.first - margin, 0), min(trigger.last + margin, FOREVER)
        return replace(trigger, hold=hold, first=first, last=last)

    def _windows(self, conjunctions: list[Conjunction], runs: Runs) -> list[Trigger]:
        triggers = []
        for hold, price in _STOPWATCHES.items():
            watches = stopwatches(runs, hold, self.samples)
            best = best_windows(watches, len(conjunctions), self.screened, self.samples)
            for conditions, evidence, first, last in zip(
                conjunctions, *map(np.ndarray.tolist, best), strict=True
            ):
                triggers.append(
                    Trigger(conditions, hold, first, last, evidence - price - self._price(conditions))
                )
        return triggers

    def _price(self, conditions: Conjunction) -> float:
        return sum(self.prices[each.variable] for each in conditions)

    def _together(self, conditions: list[Condition], samples: Indices) -> NDArray[np.float32]:
        """For each two conditions, the number of the samples at which both hold."""
        held = np.empty((len(conditions), len(samples)), np.float32)
        for row, condition in zip(held, conditions, strict=True):
            variable = self.timeline.variables[condition.variable]
            row[:] = truth([condition], variable.values[variable.latest(samples)])[0]
        return held @ held.T

    def _levels_near(self, condition: Condition) -> list[float]:
        variable = self.timeline.variables[condition.variable]
        levels = spread(variable, self.samples, 4 * _FINE_THRESHOLDS)
        first = max(0, int(levels.searchsorted(condition.level)) - _FINE_THRESHOLDS // 2)
        return [condition.level, *levels[first : first + _FINE_THRESHOLDS].tolist()]


def _ranked(triggers: list[Trigger]) -> list[Trigger]:
    """The best first, and only the best of those on the same variables."""
    best: dict[frozenset[int], Trigger] = {}
    for trigger in sorted(triggers, key=lambda trigger: -trigger.evidence):
        best.setdefault(frozenset(each.variable for each in trigger.conditions), trigger)
    return list(best.values())
