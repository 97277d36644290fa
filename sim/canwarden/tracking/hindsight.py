"""Mending reported tracks once both their past and their future are known.

A cone looks only forward, so a track may start on a false alarm, break at a turn, or change objects where two
meet. Tracks wait here for some snapshots, in which their ends are redone, breaks joined and swaps undone.
"""

from itertools import count

import numpy as np

from canwarden.tracking.candidates import BIRTH_DENSITY, MAX_UNSETTLED_STEPS, STEP
from canwarden.tracking.cone import Pace
from canwarden.tracking.ends import redo_end
from canwarden.tracking.meetings import Meeting, filled, meetings
from canwarden.tracking.pipeline import Settled
from canwarden.tracking.records import POINT, Rows
from canwarden.tracking.smoothness import CONTEXT_POINTS, log_likelihood

_HELD_SNAPSHOTS = MAX_UNSETTLED_STEPS + 2  # the far side of any gap is known before the gap is written
_SWAP_POINTS = 20  # on each side of a meeting: slow objects take this long to show their course
_SWAP_LOG_ODDS = 0.5  # what hindsight must gain to overrule the cone
_MAX_BREAK_STEPS = 20  # a longer break would reach back to points that are already written
_BREAK_LOG_ODDS = -0.7  # for each step in which a joined track would have gone unseen
_RELAY_RANGES = 1.0  # a track that starts this near another is likely of the same object
_STUB_POINTS = 9  # what is left of a track after a join is dropped, unless it is longer


class Hindsight:
    def __init__(self) -> None:
        # A track goes by the candidate that made its newest step, since that is where more may come from.
        self._paths: dict[int, Rows] = {}  # its recent steps
        self._numbers: dict[int, int] = {}  # its number in the output, from its first written point
        self._new_numbers = count(1)
        self._spare = np.zeros(0, STEP)  # the appearances that no track has
        self._times = np.zeros(0)  # of the snapshots that are not written yet
        self._written = self._unswapped = 0  # in snapshots
        self._has_start: set[int] = set()  # the candidates whose start is redone
        self._has_end: set[int] = set()

    def add(self, settled: Settled) -> Rows:
        """Return the points that are now final, in order of time and in the tracker's units."""
        for candidate in np.unique(settled.steps["candidate"]).tolist():
            steps = settled.steps[settled.steps["candidate"] == candidate]
            earlier = self._paths.get(candidate, steps[:0])
            self._paths[candidate] = np.concatenate([earlier, steps], dtype=STEP)
        self._spare = np.concatenate([self._spare, settled.spare], dtype=STEP)
        self._times = np.concatenate([self._times, settled.times])
        known = self._written + len(self._times)
        horizon = known if settled.is_last else known - CONTEXT_POINTS
        ended = self._paths.keys() - settled.continuing
        starting = self._redo_ends(horizon, ended, settled.pace)
        for candidate in starting:
            if candidate not in self._paths:  # it was the stub of a join
                continue
            if candidate in ended and self._is_echo(candidate):
                del self._paths[candidate]
            elif (robbed := self._join(candidate, ended, settled.pace)) is not None:
                self._join(robbed, ended, settled.pace)
        self._undo_swaps(known if settled.is_last else known - _SWAP_POINTS, settled.pace)
        return self._write(known if settled.is_last else known - _HELD_SNAPSHOTS, ended)

    def _redo_ends(self, horizon: int, ended: set[int], pace: Pace) -> list[int]:
        """Return the tracks that start, in order of time."""
        starting = []
        for candidate, path in self._paths.items():
            if candidate not in self._has_start and path["snapshot"][0] < horizon:
                path, self._spare = redo_end(path, self._spare, -1, self._written, pace)
                self._has_start.add(candidate)
                starting.append(candidate)
            if candidate in ended and candidate not in self._has_end and path["snapshot"][-1] < horizon:
                path, self._spare = redo_end(path, self._spare, 1, self._written, pace)
                self._has_end.add(candidate)
            self._paths[candidate] = path
        return sorted(starting, key=lambda candidate: self._paths[candidate]["snapshot"][0])

    def _is_echo(self, candidate: int) -> bool:
        """Whether a short track lies beside a longer one from end to end, as that one's outliers would."""
        path = self._paths[candidate]
        snapshot = path["snapshot"]
        if len(path) > _STUB_POINTS or candidate in self._numbers:
            return False
        for other in self._paths.values():
            if other["snapshot"][0] < snapshot[0] and snapshot[-1] < other["snapshot"][-1]:
                beside = np.interp(snapshot, other["snapshot"], other["position"])
                if np.abs(beside - path["position"]).mean() < _RELAY_RANGES:
                    return True
        return False

    def _join(self, candidate: int, ended: set[int], pace: Pace) -> int | None:
        """Give a new track the past of another, if that explains it better than a birth.

        Returns the other if it goes on, since it is now the one without a past.
        """
        new = self._paths[candidate][:CONTEXT_POINTS]
        start, best_gain, best = new["snapshot"][0], 0.0, None
        for other, path in self._paths.items():
            cut = np.searchsorted(path["snapshot"], start)
            past, future = path[:cut][-CONTEXT_POINTS:], path[cut:][:CONTEXT_POINTS]
            if len(past) < 2 or start <= self._written or (not len(future) and other not in ended):
                continue
            steps = new["tick"][0] - past["tick"][-1]
            distance = abs(new["position"][0] - past["position"][-1])
            if steps > _MAX_BREAK_STEPS or distance > steps * pace.limit:
                continue
            is_stub = other in ended and len(future) <= _STUB_POINTS
            rival = np.log(BIRTH_DENSITY) if is_stub else _link(pace, past, future)
            gain = _link(pace, past, new) - rival
            if is_stub:  # however rough the path, one track seldom ends just where another object begins
                gain = max(gain, _RELAY_RANGES - distance)
            if gain > best_gain:
                best_gain, best = gain, (other, is_stub)
        if best is None:
            return None
        other, is_stub = best
        self._exchange_pasts(candidate, other, start)
        if not is_stub:
            return other
        del self._paths[other]
        return None

    def _undo_swaps(self, horizon: int, pace: Pace) -> None:
        """In order of time. An exchange renames the pasts of later meetings, so those are found anew."""
        done, self._unswapped = Meeting(self._unswapped, -1, -1, 0, 0), horizon
        while True:
            due = sorted(each for each in meetings(self._paths) if done < each and each.last < horizon)
            swap = next((each for each in due if self._is_swap(each, pace)), None)
            if swap is None:
                return
            self._exchange_pasts(swap.one, swap.other, swap.closest)
            done = swap._replace(first=horizon)  # sorts after the same meeting, however that is found again

    def _is_swap(self, meeting: Meeting, pace: Pace) -> bool:
        """Whether the paths into a meeting fit each other's paths out of it better than their own."""
        paths = self._paths[meeting.one], self._paths[meeting.other]
        pasts = [path[path["snapshot"] < meeting.first][-_SWAP_POINTS:] for path in paths]
        futures = [path[path["snapshot"] > meeting.last][:_SWAP_POINTS] for path in paths]
        if not all(map(len, pasts + futures)) or meeting.closest <= self._written:
            return False
        kept = sum(log_likelihood(pace, *pair) for pair in zip(pasts, futures, strict=True))
        swapped = sum(log_likelihood(pace, *pair) for pair in zip(pasts, futures[::-1], strict=True))
        return swapped > kept + _SWAP_LOG_ODDS

    def _exchange_pasts(self, one: int, other: int, snapshot: int) -> None:
        first, second = self._paths[one], self._paths[other]
        for candidate, past, future in ((one, second, first), (other, first, second)):
            parts = past[past["snapshot"] < snapshot], future[future["snapshot"] >= snapshot]
            self._paths[candidate] = np.concatenate(parts, dtype=STEP)
        numbers = {one: self._numbers.pop(other, 0), other: self._numbers.pop(one, 0)}
        self._numbers |= {candidate: number for candidate, number in numbers.items() if number}

    def _write(self, before: int, ended: set[int]) -> Rows:
        before, parts = max(before, self._written), [np.zeros(0, POINT)]
        for candidate, path in sorted(self._paths.items(), key=lambda item: item[1]["snapshot"][0]):
            parts.append(self._points(candidate, before))
            written = int(np.searchsorted(path["snapshot"], before))
            self._paths[candidate] = path[max(0, written - _SWAP_POINTS) :]
            if candidate in ended and written == len(path):
                del self._paths[candidate]
                self._numbers.pop(candidate, None)
        self._has_start &= self._paths.keys()
        self._has_end &= self._paths.keys()
        self._spare = self._spare[self._spare["snapshot"] >= before]
        self._times, self._written = self._times[before - self._written :], before
        points = np.concatenate(parts, dtype=POINT)
        return points[np.lexsort((points["track"], points["time"]))]

    def _points(self, candidate: int, before: int) -> Rows:
        """Those of a track that are not yet written, up to a snapshot."""
        path = self._paths[candidate]
        snapshot, position = filled(path)
        points = np.zeros(len(snapshot), POINT)
        points["x"], points["y"] = position.real, position.imag
        points["confidence"][path["snapshot"] - snapshot[0]] = path["confidence"]
        is_due = (self._written <= snapshot) & (snapshot < before)
        points = points[is_due]
        if len(points) and candidate not in self._numbers:
            self._numbers[candidate] = next(self._new_numbers)
        points["track"] = self._numbers.get(candidate, 0)
        points["time"] = self._times[snapshot[is_due] - self._written]
        return points


def _link(pace: Pace, past: Rows, future: Rows) -> float:
    """The log density of a future's start, given the past and the future's own shape."""
    unseen = future["snapshot"][0] - past["snapshot"][-1] - 1
    together = log_likelihood(pace, past, future) + _BREAK_LOG_ODDS * float(unseen)
    return together - log_likelihood(pace, past) - log_likelihood(pace, future)
