"""What the baselines track: maximum-likelihood detections, or canwarden's own appearances."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter

from canwarden.tracking import Tracker
from canwarden.tracking.appearances import find_appearances
from canwarden.tracking.geometry import pairs_within, squared, tree
from canwarden.tracking.records import Rows

from .simulation import World

DETECTION = np.dtype([("time", float), ("position", complex), ("log_odds", float)])
LEAST_LOG_ODDS = -4.0
_STENCIL_CELLS = 4  # a cell is one deviation wide
_OBJECT_DENSITY = 0.01  # puts both kinds of detection on about one scale; the threshold is tuned anyway


def maximum_likelihood(world: World) -> Rows:
    """The peaks of the likelihood on a grid. It is told the true noise and mean error rates."""
    scenario, sensors = world.scenario, world.sensors
    cell = scenario.noise * scenario.range
    size = int(len(sensors) ** 0.5 / cell) + 1
    centres = (np.arange(size)[:, None] + 1j * np.arange(size)).ravel() * cell
    places = sensors.x + 1j * sensors.y
    watched, _, _ = pairs_within(tree(centres), tree(places), scenario.range)
    prior = np.log(_OBJECT_DENSITY * 2 * np.pi * scenario.noise**2 / 4)
    all_silent = np.bincount(watched, minlength=size**2) * np.log(scenario.misses) + prior
    peak_odds = (1 - scenario.misses) / scenario.misses / (2 * scenario.noise**2 * world.false_rate)
    stencil = np.mgrid[-_STENCIL_CELLS : _STENCIL_CELLS + 1, -_STENCIL_CELLS : _STENCIL_CELLS + 1].reshape(
        2, 1, -1
    )
    found = []
    for time, readings in world.snapshots():
        position = readings["position"][:, None]
        column = np.round(position.real / cell).astype(int) + stencil[0]
        row = np.round(position.imag / cell).astype(int) + stencil[1]
        centre = (column + 1j * row) * cell
        counts = (np.minimum(column, row) >= 0) & (np.maximum(column, row) < size)
        counts &= squared(centre - places[readings["sensor"], None]) < scenario.range**2
        support = np.log1p(peak_odds * np.exp(-0.5 * squared(centre - position)[counts] / cell**2))
        log_odds = all_silent + np.bincount((column * size + row)[counts], support, size**2)
        highest = maximum_filter(log_odds.reshape(size, size), 3).ravel()
        peaks = np.flatnonzero((log_odds == highest) & (log_odds > np.maximum(all_silent, LEAST_LOG_ODDS)))
        found.append(
            np.rec.fromarrays([np.full(len(peaks), time), centres[peaks], log_odds[peaks]], DETECTION)
        )
    return np.concatenate(found)


def appearances(world: World, tracker: Tracker) -> Rows:
    """As a tracker finds them with all that it has learned about this world's sensors."""
    network, snapshots, found = tracker.network, world.snapshots(), []
    assert tracker.trust is not None
    for start, end in pairwise([*range(0, world.steps, 16), world.steps]):
        batch = network.batch(snapshots[start:end])
        seen = find_appearances(batch, network, tracker.trust)
        columns = [batch.times[seen.snapshot], seen.position * network.unit + network.origin, seen.log_odds]
        found.append(np.rec.fromarrays(columns, DETECTION)[seen.log_odds > LEAST_LOG_ODDS])
    return np.concatenate(found)
