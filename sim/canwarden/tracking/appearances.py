"""Appearances, and the watching network that says how far to believe each.

An appearance is linked to the sensors in range of it. One that responded speaks for it, by how much likelier
its reading is from an object than as a false alarm. One that stayed silent speaks against it, by how seldom
it misses.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from canwarden.tracking.clustering import SOLID_READINGS, Clusters, cluster
from canwarden.tracking.geometry import squared
from canwarden.tracking.network import Batch, Network
from canwarden.tracking.records import Floats, Indices, Mask, Positions
from canwarden.tracking.trust import Counts, Trust

LOG_OBJECT_DENSITY = math.log(0.01)  # assumed before any reading: one object in a square of ten ranges
_MIN_IN_RANGE = 0.05  # a stated range is nominal, so a response from beyond it still counts a little
_MIN_LIKELIHOOD_RATIO = 0.02  # no cone could make a weaker cluster believable
_ROUNDING_RANGES = 1e-4  # keeps an object out of its own shadow
_MAX_OUTLIER_ODDS = 150.0  # real errors have long tails, which must not add up to a second object


@dataclass(frozen=True)
class Links:
    appearance: Indices
    sensor: Indices
    weight: Floats
    is_shadowed: Mask  # the sensor responded to a nearer object, and some report only one

    def of(self, is_kept: Mask) -> "Links":
        """Those of the kept appearances, which are numbered anew."""
        links = np.flatnonzero(is_kept[self.appearance])
        number = np.cumsum(is_kept) - 1
        return Links(
            number[self.appearance[links]], self.sensor[links], self.weight[links], self.is_shadowed[links]
        )


@dataclass(frozen=True)
class Appearances:
    """Those of a batch, in order of snapshot."""

    snapshot: Indices
    position: Positions
    variance: Floats  # of the position, along each axis
    evidence: Floats  # the log of the likelihood ratio of an object against none, summed over the area nearby
    watching: Links  # weighted by the chance that the sensor is in range
    responding: Links  # weighted by the chance that the reading is true
    scatter: Floats  # the sum of its readings' squared errors, in their own radii

    @property
    def log_odds(self) -> Floats:
        """That each is an object, by the watching network alone."""
        return self.evidence + LOG_OBJECT_DENSITY

    @cached_property
    def turnout(self) -> tuple[Floats, Floats]:
        """For each, the sensors that responded, and all that were free to."""
        count, watching = len(self.position), self.watching
        responses = np.bincount(self.responding.appearance, self.responding.weight, count)
        free = np.bincount(watching.appearance, watching.weight * ~watching.is_shadowed, count)
        return responses.astype(float), free.astype(float)

    def counts(self, batch: Batch, is_true: Mask, trust: Trust) -> Counts:
        """What the batch says of each sensor, once it is known which appearances were objects."""
        watches, hits, sensors = self.watching.of(is_true), self.responding.of(is_true), len(trust.detection)
        chances = watches.weight * np.where(watches.is_shadowed, trust.through_shadow, 1)
        freedom = 2 * (np.bincount(hits.appearance, hits.weight) - 1)  # each position is fitted to its hits
        is_spread = freedom > 1
        # The median of chi-squared, as two objects that were taken for one would inflate a mean.
        scatters = self.scatter[is_true][is_spread] / chdtri(freedom[is_spread], 0.5)
        return replace(
            Counts.without_tracks(batch, sensors),
            watches=np.bincount(watches.sensor, chances, sensors).astype(float),
            hits=np.bincount(hits.sensor, hits.weight, sensors).astype(float),
            shadowed_hits=hits.weight[hits.is_shadowed].sum(),
            shadowed_chances=(watches.weight * trust.detection[watches.sensor])[watches.is_shadowed].sum(),
            scatter=np.median(scatters) * len(scatters) if len(scatters) else 0,
            appearances=len(scatters),
        )


def find_appearances(batch: Batch, network: Network, trust: Trust) -> Appearances:
    variance, detection = trust.variance(batch), trust.detection[batch.sensor]
    # A true reading is normal around the object; a false one is anywhere in the sensor's range.
    peak_ratio = network.range[batch.sensor] ** 2 / (2 * variance)
    false_rate = trust.false_rate[batch.sensor]
    clusters = cluster(batch, variance, peak_ratio / false_rate * detection / (1 - detection))
    count = len(clusters.position)

    reading = np.flatnonzero(clusters.owner >= 0)
    watching, responding = _link(batch, clusters, reading, network)
    owner = responding.appearance
    error = squared(batch.position[reading] - clusters.position[owner])
    ratio = peak_ratio[reading] * np.exp(-0.5 * error / variance[reading])
    ratio[batch.is_blunt[reading]] = 1
    chance = _chance_of_response(responding, trust)
    odds = ratio / false_rate[reading] * chance / (1 - chance)
    odds = np.where(clusters.is_outlier[reading], np.minimum(odds, _MAX_OUTLIER_ODDS), odds)
    all_silent = np.bincount(watching.appearance, np.log1p(-_chance_of_response(watching, trust)), count)
    log_ratio = all_silent + np.bincount(owner, np.log1p(odds), count)

    credit = odds / (1 + odds)
    is_kept = log_ratio > np.log(_MIN_LIKELIHOOD_RATIO)
    return Appearances(
        clusters.snapshot[is_kept],
        clusters.position[is_kept],
        clusters.variance[is_kept],
        evidence=(log_ratio + np.log(2 * np.pi * clusters.variance))[is_kept],
        watching=watching.of(is_kept),
        responding=replace(responding, weight=credit).of(is_kept),
        scatter=np.bincount(owner, credit * error / trust.radius(batch)[reading] ** 2, count)[is_kept],
    )


def chance_of_silence(positions: Positions, deviation: Floats, network: Network, trust: Trust) -> Floats:
    """That no sensor would respond to an object at each position: 1 in a blind spot."""
    place, sensor, distance = network.watchers(positions, deviation)
    chance = trust.detection[sensor] * network.in_range(sensor, distance, deviation[place])
    return np.exp(np.bincount(place, np.log1p(-chance), len(positions)))


def _link(batch: Batch, clusters: Clusters, reading: Indices, network: Network) -> tuple[Links, Links]:
    """Each cluster's links to its watchers and its responders, weighted by the chance of being in range."""
    deviation = np.sqrt(clusters.variance)
    owner, responder = clusters.owner[reading], batch.sensor[reading]
    to_owner = np.abs(clusters.position[owner] - network.position[responder])
    # For each snapshot and sensor, the distance beyond which an object lies behind one that it reported.
    shadow_from = np.full((len(batch.times), len(network)), np.inf)
    is_solid = np.bincount(owner)[owner] >= SOLID_READINGS
    slots = clusters.snapshot[owner[is_solid]], responder[is_solid]
    np.minimum.at(shadow_from, slots, to_owner[is_solid] + _ROUNDING_RANGES)

    def links(place: Indices, sensor: Indices, distance: Floats, least: float) -> Links:
        in_range = np.maximum(network.in_range(sensor, distance, deviation[place]), least)
        return Links(place, sensor, in_range, distance > shadow_from[clusters.snapshot[place], sensor])

    watching = links(*network.watchers(clusters.position, deviation), 0)
    return watching, links(owner, responder, to_owner, _MIN_IN_RANGE)


def _chance_of_response(links: Links, trust: Trust) -> Floats:
    chance = trust.detection[links.sensor] * links.weight
    chance[links.is_shadowed] *= trust.through_shadow
    return chance
