"""How likely a run of points is to be one object's path, with no direction of time.

The velocity drifts at random, at a rate that is not known: the likelihood is averaged over rates from a
straight course to a sharp turn.
"""

import numpy as np

from canwarden.tracking.cone import Pace
from canwarden.tracking.records import Rows

CONTEXT_POINTS = 10  # on each side of a question; points further off say little about it
_SWERVES = np.array([0.01, 0.03, 0.1, 0.3, 1.0, 3.0])  # the change of velocity in a step, in usual strides
_SPEED_STRIDES = 2.0  # the deviation of an unknown velocity, in usual strides


def log_likelihood(pace: Pace, *parts: Rows) -> float:
    """The log density of all the steps but the first, given the first. They may come in any order."""
    if sum(map(len, parts)) < 2:
        return 0.0
    tick, position, variance = (
        np.concatenate([part[name] for part in parts]) for name in ("tick", "position", "variance")
    )
    first = np.argmin(tick)
    others = np.arange(len(tick)) != first
    age, offset = tick[others] - tick[first], position[others] - position[first]
    earlier, later = np.minimum.outer(age, age), np.maximum.outer(age, age)
    drift = earlier**2 * (later / 2 - earlier / 6)  # the covariance of integrated Brownian motion
    motion = _SPEED_STRIDES**2 * earlier * later + _SWERVES[:, None, None] ** 2 * drift
    covariance = pace.usual**2 * motion + variance[first] + np.diag(variance[others])
    axes = np.column_stack([offset.real, offset.imag])
    misfit = (axes * np.linalg.solve(covariance, axes)).sum(axis=(1, 2))
    log_densities = -0.5 * misfit - np.linalg.slogdet(2 * np.pi * covariance)[1]
    return float(np.logaddexp.reduce(log_densities) - np.log(len(_SWERVES)))
