"""Points and segments against the truth.

At each time, points and objects are paired one to one, within the detection range, so a second point on one
object is an error. A track keeps its object while that stays in range, as in the CLEAR MOT metrics. A segment
joins a track's successive points, and is valid if both are paired with one object.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from canwarden.tracking.records import Indices, Rows

from .simulation import World


@dataclass(frozen=True)
class Tally:
    valid: int
    reported: int
    true: int

    @property
    def precision(self) -> float:
        return self.valid / max(self.reported, 1)

    @property
    def recall(self) -> float:
        return self.valid / max(self.true, 1)

    @property
    def errors(self) -> int:
        return self.reported + self.true - 2 * self.valid


@dataclass(frozen=True)
class Score:
    points: Tally
    segments: Tally
    tracks_per_object: float

    @property
    def errors(self) -> int:
        return self.points.errors + self.segments.errors

    def cells(self) -> list[str]:
        shares = self.points.precision, self.points.recall, self.segments.precision, self.segments.recall
        return [*(f"{share:.3f}" for share in shares), f"{self.tracks_per_object:.2f}", f"{self.errors:,}"]


HEADINGS = ["point P", "point R", "segment P", "segment R", "tracks/object", "errors"]


def score(points: Rows, world: World) -> Score:
    points = points[np.argsort(points["time"], kind="stable")]
    paired = _pair(points, world)
    by_track = np.argsort(points["track"], kind="stable")
    is_segment = np.diff(points["track"][by_track]) == 0
    is_valid = is_segment & (np.diff(paired[by_track]) == 0) & (paired[by_track][1:] >= 0)
    objects = len(np.unique(world.truth["object"]))
    return Score(
        Tally(int((paired >= 0).sum()), len(points), len(world.truth)),
        Tally(int(is_valid.sum()), int(is_segment.sum()), len(world.truth) - objects),
        len(np.unique(points["track"])) / objects,
    )


def _pair(points: Rows, world: World) -> Indices:
    """Each point's object, or -1."""
    truth = world.truth[np.argsort(world.truth["time"], kind="stable")]
    times = np.arange(world.steps + 1)
    point_bounds, truth_bounds = np.searchsorted(points["time"], times), np.searchsorted(truth["time"], times)
    paired, last_object = np.full(len(points), -1), np.full(points["track"].max(initial=0) + 1, -1)
    for step in range(world.steps):
        found = points[point_bounds[step] : point_bounds[step + 1]]
        real = truth[truth_bounds[step] : truth_bounds[step + 1]]
        distance = np.abs((found["x"] + 1j * found["y"])[:, None] - real["position"]) / world.scenario.range
        is_kept = last_object[found["track"]][:, None] == real["object"]
        gain = (distance <= 1) * (100 + 2 * is_kept - distance)
        rows, columns = linear_sum_assignment(gain, maximize=True)
        is_close = gain[rows, columns] > 0
        rows, objects = rows[is_close], real["object"][columns[is_close]]
        paired[point_bounds[step] + rows] = last_object[found["track"][rows]] = objects
    return paired
