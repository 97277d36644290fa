"""Candidate tracks: matched to appearances, and validated by their expectation.

A point's confidence is the chance, from even odds, that it is the track's object: its odds are the watching
network's likelihood ratio times the probability under the cone. The expectation is the sum of a track's
confidences less beta times its age.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from canwarden.tracking.appearances import LOG_OBJECT_DENSITY
from canwarden.tracking.cone import Cones, Pace, predict
from canwarden.tracking.geometry import nearest
from canwarden.tracking.records import Floats, Indices, Positions, Rows, Settings

BIRTH_DENSITY = 1e-4  # new objects per step and squared range: the rival explanation of any appearance
MAX_UNSETTLED_STEPS = 40  # bounds the wait in a blind spot, and so the delay and the memory
_REPORT_AT = 2.0  # five sure points in a row, at the default beta
_DROP_AT = -0.3  # a new candidate survives a miss only if it began well
_MAX_EXPECTATION = 3.0  # however long its past, a track that sensors no longer see is soon dropped
_PEAK_TOLERANCE = 0.6  # a reported track is back at its peak when no more than one miss below it
_MIN_LOG_ODDS = -2.5  # a match must be better than this
_MIN_BIRTH_LOG_ODDS = -4.5  # weaker appearances may continue a track, but start none
_RIVALS = 16  # the appearances nearest to a cone that are tried in it
_SENIORITY = 1.5  # the log odds by which each unit of expectation favours a track that contests a match

STEP = np.dtype(  # an appearance, as a step of a track
    [
        ("snapshot", np.int64),  # counted from the start of the stream
        ("tick", float),  # the time, in usual steps
        ("position", complex),
        ("variance", float),
        ("evidence", float),
        ("candidate", np.int64),  # -1 for none
        ("confidence", float),
        ("stride", float),  # from the candidate's point before, for each tick
    ]
)


class Candidates:
    def __init__(self, settings: Settings, chance_of_silence: Callable[[Positions, Floats], Floats]) -> None:
        self._beta, self._chance_of_silence = settings.beta, chance_of_silence
        recent = (settings.omega,)
        self._living = np.zeros(
            0,
            [
                ("candidate", np.int64),
                ("position", complex, recent),
                ("tick", float, recent),
                ("variance", float, recent),
                ("expectation", float),
                ("peak", float),  # the expectation that it must reach to vouch for its newest points
                ("unsettled_from", np.int64),  # the first snapshot that it has not vouched for
            ],
        )
        self._started = 0
        self.vouched: dict[int, int] = {}  # for each reported candidate, the snapshot up to which it stands

    def are_settled_before(self, snapshot: int) -> bool:
        """Whether each earlier point is vouched for or dropped, and each track's next point is too."""
        return bool((self._living["unsettled_from"] >= snapshot + (self._living["peak"] > _REPORT_AT)).all())

    def forget_those_ending_before(self, snapshot: int) -> None:
        self.vouched = {candidate: last for candidate, last in self.vouched.items() if last >= snapshot}

    def advance(self, snapshot: int, tick: float, steps: Rows, pace: Pace) -> None:
        """Take in a snapshot's appearances, and fill in the candidate, confidence and stride of each."""
        tracks = self._living
        is_stale = tick - tracks["tick"][:, -1] > MAX_UNSETTLED_STEPS  # the recording has a gap
        if is_stale.any():
            tracks = tracks[~is_stale]
        cones = predict(tracks["position"], tracks["tick"], tracks["variance"], tick, pace)
        track, seen, log_odds = _match(cones, tracks["expectation"], steps)

        confidence = np.zeros(len(tracks))
        is_unseen = tracks["peak"] > _REPORT_AT
        is_unseen[track] = False
        if is_unseen.any():  # silence says nothing where no sensor watches
            silence = self._chance_of_silence(cones.centre[is_unseen], np.sqrt(cones.along[is_unseen]))
            confidence[is_unseen] = silence / (1 + silence)
        confidence[track] = steps["confidence"][seen] = expit(log_odds)
        steps["candidate"][seen] = tracks["candidate"][track]
        moved = np.abs(steps["position"][seen] - tracks["position"][track, -1])
        steps["stride"][seen] = moved / (tick - tracks["tick"][track, -1])
        for name in ("position", "tick", "variance"):
            tracks[name][track, :-1] = tracks[name][track, 1:]
            tracks[name][track, -1] = steps[name][seen]
        self._living = self._validate(tracks, confidence, snapshot, tick)
        self._start(steps, snapshot)

    def _validate(self, tracks: Rows, confidence: Floats, snapshot: int, tick: float) -> Rows:
        """A track vouches for its points when its expectation is at its peak, so no weak tail counts."""
        expectation = np.minimum(tracks["expectation"] + confidence - self._beta, _MAX_EXPECTATION)
        enough = np.maximum(tracks["peak"] - _PEAK_TOLERANCE, _REPORT_AT)
        is_high = (expectation > enough) & (confidence > self._beta) & (tracks["tick"][:, -1] == tick)
        tracks["expectation"] = expectation
        tracks["peak"][is_high] = expectation[is_high]
        tracks["unsettled_from"][is_high] = snapshot + 1
        self.vouched.update(dict.fromkeys(tracks["candidate"][is_high].tolist(), snapshot))
        is_alive = (expectation > _DROP_AT) & (snapshot - tracks["unsettled_from"] < MAX_UNSETTLED_STEPS)
        return tracks if is_alive.all() else tracks[is_alive]

    def _start(self, steps: Rows, snapshot: int) -> None:
        """Unmatched appearances start candidates."""
        log_odds = steps["evidence"] + LOG_OBJECT_DENSITY
        new = np.flatnonzero((steps["candidate"] < 0) & (log_odds > _MIN_BIRTH_LOG_ODDS))
        if not len(new):
            return
        born = np.zeros(len(new), self._living.dtype)
        born["candidate"] = steps["candidate"][new] = self._started + np.arange(len(new))
        for name in ("position", "tick", "variance"):
            born[name] = steps[name][new, None]
        steps["confidence"][new] = expit(log_odds[new])
        born["expectation"] = steps["confidence"][new] * (1 - self._beta)
        born["peak"], born["unsettled_from"] = _REPORT_AT, snapshot
        self._started += len(new)
        self._living = np.concatenate([self._living, born], dtype=born.dtype)


def weigh(log_density: Floats, evidence: Floats) -> Floats:
    """The log odds that appearances continue a track, against their being false or of a new object."""
    return np.asarray(log_density - np.logaddexp(-evidence, np.log(BIRTH_DENSITY)))


def _match(cones: Cones, expectation: Floats, steps: Rows) -> tuple[Indices, Indices, Floats]:
    """The best one-to-one pairs of a track and an appearance, and the log odds of each."""
    track, seen = nearest(steps["position"], cones.centre, _RIVALS, cones.disc_radius.max(initial=0))
    density = cones.density(track, steps["position"][seen], steps["variance"][seen])
    log_odds = weigh(np.log(density + np.finfo(float).tiny), steps["evidence"][seen])
    fair = np.flatnonzero(log_odds > _MIN_LOG_ODDS)
    track, seen, log_odds = track[fair], seen[fair], log_odds[fair]

    is_chosen = (np.bincount(track)[track] == 1) & (np.bincount(seen)[seen] == 1)
    contested = np.flatnonzero(~is_chosen)
    if len(contested):
        row, column = _ranks(track[contested]), _ranks(seen[contested])
        gain = np.zeros((row.max() + 1, column.max() + 1))
        seniority = _SENIORITY * (expectation[track[contested]] - _DROP_AT)
        gain[row, column] = log_odds[contested] - _MIN_LOG_ODDS + seniority
        partner = np.full(len(gain), -1)
        rows, columns = linear_sum_assignment(gain, maximize=True)
        partner[rows] = columns
        is_chosen[contested] = partner[row] == column
    return track[is_chosen], seen[is_chosen], log_odds[is_chosen]


def _ranks(indices: Indices) -> Indices:
    """The same indices, renumbered from 0 without holes."""
    return np.cumsum(np.bincount(indices) > 0)[indices] - 1
