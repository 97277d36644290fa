"""Nearest-neighbour and Kalman tracking, and their tuning.

Stone Soup is too slow to tune on whole runs, so the same Kalman tracker is also written in numpy. Every
baseline gets the same finishing: short tracks are dropped, coasting tails cut and gaps filled.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
from scipy.optimize import linear_sum_assignment

from canwarden.tracking.records import POINT, Floats, Indices, Positions, Rows

from .scoring import score
from .simulation import World

_HOLDING_PATIENCE = 2  # the misses in a row that end a track which is not yet confirmed


@dataclass(frozen=True)
class Tuning:
    threshold: float = 0.0  # the least log odds of a detection
    gate: float = 4.0  # in deviations for Kalman, and quarters of a sensor spacing for nearest neighbour
    patience: int = 5  # the misses in a row that end a track
    confirm: int = 3  # the detections after which a track has first pick
    least_points: int = 8
    acceleration: float = 0.01  # Kalman's process noise
    error: float = 0.15  # Kalman's deviation of a detection
    first_speed: float = 0.4  # Kalman's deviation of a new track's velocity


CHOICES = {
    "threshold": (-4, -3, -2, -1, 0, 2, 5),
    "gate": (2, 3, 4, 5, 7, 10, 14),
    "patience": (2, 3, 5, 8, 12),
    "confirm": (2, 3, 5),
    "least_points": (3, 5, 8, 12, 20, 40),
}
KALMAN_CHOICES = CHOICES | {
    "acceleration": (1e-4, 1e-3, 0.003, 0.01, 0.03, 0.1),
    "error": (0.08, 0.12, 0.15, 0.22, 0.3),
    "first_speed": (0.1, 0.2, 0.4, 0.8),
}
Baseline = Callable[[Rows, int, Tuning], Rows]

_STATE = np.dtype(
    [("track", int), ("hits", int), ("misses", int), ("position", complex), ("velocity", complex)]
    + [(name, float) for name in ("xx", "xv", "vv")]  # the covariance, which both axes share
)


def tune(baseline: Baseline, detections: Rows, world: World) -> Tuning:
    """Change one setting at a time, for as long as that lowers the errors."""
    errors: dict[Tuning, int] = {}

    def cost(tuning: Tuning) -> int:
        if tuning not in errors:
            errors[tuning] = score(baseline(detections, world.steps, tuning), world).errors
        return errors[tuning]

    best, before = Tuning(), None
    while best != before:
        before = best
        for name, values in (CHOICES if baseline is nearest_neighbour else KALMAN_CHOICES).items():
            best = min([best, *(replace(best, **{name: value}) for value in values)], key=cost)
    return best


def nearest_neighbour(detections: Rows, steps: int, tuning: Tuning) -> Rows:
    """A Kalman filter with no velocity, which believes each detection outright."""
    return kalman(detections, steps, tuning, has_motion=False)


def kalman(detections: Rows, steps: int, tuning: Tuning, *, has_motion: bool = True) -> Rows:
    tracks, started, seen = np.zeros(0, _STATE), 0, []
    for step, found in enumerate(_by_step(detections, steps, tuning)):
        if has_motion:
            _predict(tracks, tuning.acceleration)
        deviation = np.sqrt(tracks["xx"] + tuning.error**2)[:, None] if has_motion else 0.25
        distance = np.abs(tracks["position"][:, None] - found) / deviation
        track, match = _assign(tuning.gate - distance, tracks["hits"] >= tuning.confirm)
        if has_motion:
            tracks[track] = _correct(tracks[track], found[match], tuning.error)
        else:
            tracks["position"][track] = found[match]
        tracks["misses"] += 1
        tracks["misses"][track] = 0
        tracks["hits"][track] += 1
        born = np.zeros(len(found) - len(match), _STATE)
        born["track"], born["hits"], born["position"] = (
            started + np.arange(len(born)),
            1,
            np.delete(found, match),
        )
        born["xx"], born["vv"] = tuning.error**2, tuning.first_speed**2
        started += len(born)
        patience = np.where(tracks["hits"] >= tuning.confirm, tuning.patience, _HOLDING_PATIENCE)
        tracks = np.concatenate([tracks[tracks["misses"] < patience], born], dtype=_STATE)
        fresh = tracks[tracks["misses"] == 0]
        seen.append((fresh["track"], np.full(len(fresh), step), fresh["position"]))
    return _finish(*map(np.concatenate, zip(*seen, strict=True)), tuning)


def stone_soup(detections: Rows, steps: int, tuning: Tuning) -> Rows:
    """Stone Soup's multi-target tracker, with the k-d tree that makes its association fastest."""
    from stonesoup.dataassociator.tree import DetectionKDTreeGNN2D
    from stonesoup.deleter.time import UpdateTimeStepsDeleter
    from stonesoup.hypothesiser.distance import DistanceHypothesiser
    from stonesoup.initiator.simple import MultiMeasurementInitiator
    from stonesoup.measures import Mahalanobis
    from stonesoup.models.measurement.linear import LinearGaussian
    from stonesoup.models.transition.linear import CombinedLinearGaussianTransitionModel, ConstantVelocity
    from stonesoup.predictor.kalman import KalmanPredictor
    from stonesoup.tracker.simple import MultiTargetTracker
    from stonesoup.types.detection import Detection
    from stonesoup.types.state import GaussianState
    from stonesoup.types.update import Update
    from stonesoup.updater.kalman import KalmanUpdater

    sensor = LinearGaussian(4, (0, 2), np.eye(2) * tuning.error**2)
    predictor = KalmanPredictor(
        CombinedLinearGaussianTransitionModel([ConstantVelocity(tuning.acceleration)] * 2)
    )
    updater = KalmanUpdater(sensor)
    hypothesiser = DistanceHypothesiser(predictor, updater, Mahalanobis(), missed_distance=tuning.gate)
    associator = DetectionKDTreeGNN2D(hypothesiser, predictor, updater, number_of_neighbours=3)
    initiator = MultiMeasurementInitiator(
        prior_state=GaussianState(np.zeros(4), np.diag([0, tuning.first_speed**2] * 2)),
        deleter=UpdateTimeStepsDeleter(_HOLDING_PATIENCE),
        data_associator=associator,
        updater=updater,
        measurement_model=sensor,
        min_points=tuning.confirm,
    )
    start, second = datetime(2000, 1, 1), timedelta(seconds=1)

    def scans() -> Iterator[tuple[datetime, set[Detection]]]:
        for step, found in enumerate(_by_step(detections, steps, tuning)):
            time = start + step * second
            yield time, {Detection([each.real, each.imag], time, measurement_model=sensor) for each in found}

    tracks = set()
    for _, living in MultiTargetTracker(
        initiator, UpdateTimeStepsDeleter(tuning.patience), scans(), associator, updater
    ):
        tracks |= living
    seen = [
        (
            number,
            (state.timestamp - start) // second,
            complex(state.state_vector[0, 0], state.state_vector[2, 0]),
        )
        for number, track in enumerate(tracks)
        for state in track
        if isinstance(state, Update)
    ]
    return _finish(*map(np.array, zip(*seen, strict=True)), tuning)


def _by_step(detections: Rows, steps: int, tuning: Tuning) -> list[Positions]:
    kept = detections[detections["log_odds"] > tuning.threshold]
    return np.split(kept["position"], np.searchsorted(kept["time"], np.arange(1, steps)))


def _predict(tracks: Rows, acceleration: float) -> None:
    tracks["position"] += tracks["velocity"]
    tracks["xx"] += 2 * tracks["xv"] + tracks["vv"] + acceleration / 3
    tracks["xv"] += tracks["vv"] + acceleration / 2
    tracks["vv"] += acceleration


def _correct(tracks: Rows, found: Positions, error: float) -> Rows:
    variance, surprise = tracks["xx"] + error**2, found - tracks["position"]
    position_gain, velocity_gain = tracks["xx"] / variance, tracks["xv"] / variance
    tracks["position"] += position_gain * surprise
    tracks["velocity"] += velocity_gain * surprise
    tracks["vv"] -= velocity_gain * tracks["xv"]
    tracks["xv"] *= 1 - position_gain
    tracks["xx"] *= 1 - position_gain
    return tracks


def _assign(gain: Floats, is_confirmed: np.ndarray) -> tuple[Indices, Indices]:
    """Global nearest neighbours, for the confirmed tracks and then for the others."""
    gain, pairs = np.maximum(gain, 0), []
    for group in (np.flatnonzero(is_confirmed), np.flatnonzero(~is_confirmed)):
        rows, columns = linear_sum_assignment(gain[group], maximize=True)
        is_in_gate = gain[group[rows], columns] > 0
        pairs.append((group[rows[is_in_gate]], columns[is_in_gate]))
        gain[:, columns[is_in_gate]] = 0
    track, match = map(np.concatenate, zip(*pairs, strict=True))
    return track, match


def _finish(track: Indices, step: Indices, position: Positions, tuning: Tuning) -> Rows:
    parts = [np.zeros(0, POINT)]
    for number in np.flatnonzero(np.bincount(track) >= max(tuning.least_points, tuning.confirm)):
        own = np.flatnonzero(track == number)
        times = np.arange(step[own[0]], step[own[-1]] + 1)
        line, points = np.interp(times, step[own], position[own]), np.zeros(len(times), POINT)
        points["track"], points["time"], points["x"], points["y"] = number, times, line.real, line.imag
        parts.append(points)
    return np.concatenate(parts)
