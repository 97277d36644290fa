"""The defaults, taken from the first snapshots: the time step, the noise, the pace and the sensors' rates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from canwarden.tracking.appearances import Appearances, find_appearances
from canwarden.tracking.geometry import coordinates, tree
from canwarden.tracking.network import Batch, Network
from canwarden.tracking.pipeline import Calibration, Pipeline
from canwarden.tracking.records import Floats, Settings, Snapshot
from canwarden.tracking.trust import Counts

_TRIAL_DEVIATIONS = 0.015, 0.03, 0.06, 0.12, 0.24, 0.45  # in ranges; feedback refines the best of them
_TRIAL_READINGS = 20_000  # plenty to tell them apart
_TRIAL_SNAPSHOTS = 3  # at least, to have strides
_LEAST_RADIUS_SHARE = 0.5  # of the median
_REHEARSALS = 2  # the first still takes the objects' readings for false alarms
_SURE_LOG_ODDS = 2.0  # about nine to one


def calibrate(
    snapshots: Sequence[Snapshot], network: Network, settings: Settings
) -> tuple[Calibration, bool]:
    """Guess, then track the snapshots and learn from that. Also says whether they hold any track."""
    batch = network.batch(snapshots)
    calibration = _guess(snapshots, batch, network, settings)
    for _ in range(_REHEARSALS):
        rehearsal = Pipeline(network, settings, calibration)
        if not len(rehearsal.process(batch, is_last=True)[0].steps):
            return calibration, False
        calibration = replace(
            calibration, strides=rehearsal.strides, counts=rehearsal.counts, noise=rehearsal.trust.noise
        )
    return calibration, True


def _guess(snapshots: Sequence[Snapshot], batch: Batch, network: Network, settings: Settings) -> Calibration:
    """A radius may mean one deviation, three, or the whole range: take the noise that explains most."""
    step = float(np.median(np.diff(batch.times))) if len(snapshots) > 1 else 1.0
    counts = Counts.without_tracks(batch, len(network))
    stated = batch.radius[batch.radius > 0]
    radius = float(np.median(stated)) if len(stated) else 1.0
    # The newest snapshots, since an object may only just have come.
    enough = max(_TRIAL_SNAPSHOTS, len(snapshots) * _TRIAL_READINGS // max(len(batch.sensor), 1))
    sample = network.batch(snapshots[-enough:])
    guesses = [
        Calibration(step, np.zeros(0), counts, deviation / radius, _LEAST_RADIUS_SHARE * radius)
        for deviation in _TRIAL_DEVIATIONS
    ]
    trials = [find_appearances(sample, network, guess.trust(feedback=settings.feedback)) for guess in guesses]
    best = int(np.argmax([np.logaddexp(0, found.log_odds).sum() for found in trials]))
    return replace(guesses[best], strides=_first_strides(trials[best]))


def _first_strides(found: Appearances) -> Floats:
    """From each sure appearance to the nearest in the next snapshot, less the longest, which are jumps."""
    is_sure = found.log_odds > _SURE_LOG_ODDS
    snapshot, position = found.snapshot[is_sure], found.position[is_sure]
    distances: list[float] = []
    for each in np.intersect1d(snapshot, snapshot - 1):
        later = tree(position[snapshot == each + 1])
        distances.extend(np.asarray(later.query(coordinates(position[snapshot == each]))[0]))
    return np.sort(distances)[: len(distances) * 2 // 3]
