"""Where a track is expected next. Lengths are in ranges and times in steps.

Speed and heading are normal over the last omega points, and cut at three deviations. They are measured as
offsets along and across the course, which keeps the cone defined for an object at rest. A young track has a
disc instead, and an older one keeps a little of that disc for sudden turns.
"""

from dataclasses import dataclass

import numpy as np

from canwarden.tracking.geometry import squared
from canwarden.tracking.records import Floats, Indices, Positions

_CUT_DEVIATIONS = 3.0
_DISC_SHARE = 0.05  # of an older track's probability: about what the cut takes from an estimated cone
_PRIOR_SWERVE = 0.25  # of the speed, in a step: a turn of 14 degrees
_PRIOR_LEGS = 2.0  # the weight of that guess against a track's own legs
_DISC_STRIDES = 5.0  # the fastest objects may be so much faster than the usual one
_MIN_DISC_RANGES = 2.0  # an object may always cross a sensor's range in one step


@dataclass(frozen=True)
class Pace:
    """How far objects go in a step, as their noisy appearances show it."""

    usual: float
    limit: float

    @classmethod
    def of(cls, strides: Floats, limit: float | None) -> "Pace":
        usual, fast = np.quantile(strides, [0.5, 0.98]) if len(strides) else (0.5, 0.5)
        usual = max(usual, 0.02)  # objects that stand exactly still would leave the disc no width
        return cls(usual, limit or max(_MIN_DISC_RANGES, _DISC_STRIDES * usual, 1.5 * fast))


@dataclass(frozen=True)
class Cones:
    centre: Positions
    heading: Positions  # of length 1
    along: Floats  # the variance of the centre, along the heading
    across: Floats
    disc_share: Floats
    disc_core: Floats  # the squared radius within which the disc is about flat; it thins out beyond
    disc_radius: Floats

    def density(self, cone: Indices, position: Positions, variance: Floats) -> Floats:
        """The probability, per area, of a cone's object appearing at a position that has this variance."""
        offset = (position - self.centre[cone]) * self.heading[cone].conj()
        along, across = self.along[cone] + variance, self.across[cone] + variance
        misfit = offset.real**2 / along + offset.imag**2 / across
        in_cone = (
            (misfit < _CUT_DEVIATIONS**2) * np.exp(-0.5 * misfit) / (2 * np.pi * np.sqrt(along * across))
        )
        distance, core, rim = squared(offset), self.disc_core[cone] + variance, self.disc_radius[cone] ** 2
        in_disc = (distance < rim) / (np.pi * np.log1p(rim / core) * (distance + core))
        share = self.disc_share[cone]
        return np.asarray((1 - share) * in_cone + share * in_disc)


def predict(position: Positions, tick: Floats, variance: Floats, now: float, pace: Pace) -> Cones:
    """Each track's last points are a row of the arrays. A short track repeats its first point."""
    span, ahead = tick[:, -1] - tick[:, 0], now - tick[:, -1]
    is_young = span == 0
    span = span + is_young
    velocity = (position[:, -1] - position[:, 0]) / span
    heading = np.exp(1j * np.angle(velocity))

    # How the legs differ from the mean course, beyond what the noise of their ends explains.
    duration = tick[:, 1:] - tick[:, :-1]
    swerve = (position[:, 1:] - position[:, :-1] - velocity[:, None] * duration) * heading.conj()[:, None]
    per_step = (duration > 0) / np.maximum(duration, 1) ** 2
    legs = np.maximum((duration > 0).sum(axis=1), 1)
    noise = ((variance[:, 1:] + variance[:, :-1]) * per_step).sum(axis=1) * (1 - 1 / legs**2)
    prior = _PRIOR_LEGS * _PRIOR_SWERVE**2 * (squared(velocity) + 0.1 * pace.usual**2)
    growth = ahead**2 * (1 + 1 / legs) / (legs - 1 + _PRIOR_LEGS)
    along = growth * (prior + np.maximum((swerve.real**2 * per_step).sum(axis=1) - noise, 0))
    across = growth * (prior + np.maximum((swerve.imag**2 * per_step).sum(axis=1) - noise, 0))

    lever = ahead / span * ~is_young
    start = variance[:, -1] * (1 + lever) ** 2 + variance[:, 0] * lever**2
    return Cones(
        centre=position[:, -1] + velocity * ahead,
        heading=heading,
        along=start + along,
        across=start + across,
        disc_share=np.where(is_young, 1.0, _DISC_SHARE),
        disc_core=start + ahead * pace.usual**2,
        disc_radius=np.sqrt(ahead) * pace.limit + _CUT_DEVIATIONS * np.sqrt(start),
    )
