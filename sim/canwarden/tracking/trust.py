"""What the tracks teach about each sensor: how often it misses, and how often it cries wolf."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy.special import betainc, gammainc

from canwarden.tracking.network import Batch
from canwarden.tracking.records import Floats, Mask

_FIRST_DETECTION = 0.7  # assumed until there are tracks
_DETECTION_LIMITS = 0.02, 0.97  # no silence is proof, and no response worthless
_PRIOR_WATCHES = 8.0  # the network's average counts for so many of a sensor's own chances to respond
_PRIOR_FALSE_ALARMS = 2.0  # and for so many of its own false alarms
_MIN_FALSE_RATE = 0.002  # even a flawless sensor's reading may be of another object
_PRIOR_APPEARANCES = 3.0  # the weight of the first guess at the noise
_DEVIATION_LIMITS = 0.01, 1.0  # in ranges: exact readings still need room to cluster
_HALF_LIFE_SNAPSHOTS = 500  # old counts fade, so that a sensor that fails or is mended is soon judged anew
_BLUNT_NOISE = 0.42  # for a reading that is just a disc: a little under its 0.5, to tell neighbours apart
_DISTRUST_SHARE = 0.6  # of the median reliability
_DISTRUST_CHANCE = 0.01  # that an ordinary sensor would have a record so bad


@dataclass(frozen=True)
class Counts:
    """The arrays hold a sum for each sensor."""

    snapshots: float
    readings: Floats
    strays: Floats  # further readings, from far outside its range
    watches: Floats  # times that a track was in its range
    hits: Floats  # readings that belong to a track
    shadowed_hits: float  # the hits of sensors that also reported a nearer object
    shadowed_chances: float  # and how many they would have had without it
    scatter: float  # a sum of estimates of a reading's variance, in squared radii
    appearances: float  # that gave them

    @classmethod
    def none(cls, sensors: int) -> Self:
        zeros = np.zeros(sensors)
        return cls(0, zeros, zeros, zeros, zeros, 0, 0, 0, 0)

    @classmethod
    def without_tracks(cls, batch: Batch, sensors: int) -> Self:
        readings = np.bincount(batch.sensor, minlength=sensors).astype(float)
        strays = np.bincount(batch.strays, minlength=sensors).astype(float)
        return replace(cls.none(sensors), snapshots=len(batch.times), readings=readings, strays=strays)

    def plus(self, newer: Self, *, kept: float = 1.0) -> Self:
        names = [each.name for each in fields(self)]
        return type(self)(*(kept * getattr(self, name) + getattr(newer, name) for name in names))

    def detection(self) -> Floats:
        """The mean of each sensor's Beta distribution, whose prior is the network's average."""
        hits = np.minimum(self.hits, self.watches + 1)
        prior_hits = _PRIOR_WATCHES * self.mean_detection()
        return np.clip((hits + prior_hits) / (self.watches + _PRIOR_WATCHES), *_DETECTION_LIMITS)

    def mean_detection(self) -> float:
        mean = (self.hits.sum() + _PRIOR_WATCHES * _FIRST_DETECTION) / (self.watches.sum() + _PRIOR_WATCHES)
        return float(np.clip(mean, *_DETECTION_LIMITS))

    def rate(self, events: Floats) -> Floats:
        """For each snapshot: the mean of each sensor's Gamma distribution, with the same kind of prior."""
        mean = (events.sum() + 1) / (len(events) * max(self.snapshots, 1))
        return np.asarray((events + _PRIOR_FALSE_ALARMS) / (self.snapshots + _PRIOR_FALSE_ALARMS / mean))


class Trust:
    """The present belief about the sensors, by which appearances are judged."""

    def __init__(self, counts: Counts, noise: float, least_radius: float, *, feedback: bool) -> None:
        self._counts, self._first_noise = counts, noise
        self._least_radius, self._feedback = least_radius, feedback
        self._estimate()

    def learn(self, counts: Counts) -> None:
        self._counts = self._counts.plus(counts, kept=0.5 ** (counts.snapshots / _HALF_LIFE_SNAPSHOTS))
        self._estimate()

    def radius(self, batch: Batch) -> Floats:
        return np.maximum(batch.radius, self._least_radius)

    def variance(self, batch: Batch) -> Floats:
        """Of each reading, along each axis."""
        deviation = np.where(batch.is_blunt, _BLUNT_NOISE, self.noise) * self.radius(batch)
        return np.clip(deviation, *_DEVIATION_LIMITS) ** 2

    def _estimate(self) -> None:
        counts = self._counts
        scatter = counts.scatter + _PRIOR_APPEARANCES * self._first_noise**2
        self.noise = float(
            np.sqrt(scatter / (counts.appearances + _PRIOR_APPEARANCES))
        )  # deviations in a radius
        # How much of its detection a sensor keeps while it reports a nearer object: from a half, all or none.
        through_shadow = (counts.shadowed_hits + _PRIOR_WATCHES / 2) / (
            counts.shadowed_chances + _PRIOR_WATCHES
        )
        self.through_shadow = float(np.clip(through_shadow, _DETECTION_LIMITS[0], 1))
        self.detection = counts.detection()
        self.false_rate = np.maximum(counts.rate(counts.readings - counts.hits), _MIN_FALSE_RATE)
        if not self._feedback:
            self.detection[:], self.false_rate[:] = counts.mean_detection(), self.false_rate.mean()


@dataclass(frozen=True)
class Reliability:
    """Each array holds a value for each sensor, over the whole stream."""

    reliability: Floats  # hits / (hits + misses + false alarms), had it met as many objects as the average
    hits: Floats
    misses: Floats
    false_alarms: Floats
    distrusted: Mask  # far below the median, and not by chance


def judge_sensors(counts: Counts) -> Reliability:
    misses = np.maximum(counts.watches - counts.hits, 0)
    false_alarms = counts.readings + counts.strays - counts.hits
    detection, false_rate = counts.detection(), counts.rate(false_alarms)
    # A sensor that no object came near has no hits through no fault of its own.
    watch_rate = (counts.watches.mean() + 1) / max(counts.snapshots, 1)
    reliability = detection * watch_rate / (watch_rate + false_rate)
    # The upper tails of the Poisson and the binomial distribution, for counts that need not be whole.
    chance_of_alarms = gammainc(false_alarms + 1e-9, np.median(false_rate) * counts.snapshots)
    chance_of_misses = betainc(misses + 1e-9, counts.hits + 1, 1 - np.median(detection))
    is_proven = np.minimum(chance_of_alarms, chance_of_misses) < _DISTRUST_CHANCE
    distrusted = is_proven & (reliability < _DISTRUST_SHARE * np.median(reliability))
    return Reliability(reliability, counts.hits, misses, false_alarms, distrusted)
