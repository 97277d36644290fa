"""Readings that agree on a place are gathered into clusters, with one reading from each sensor at most.

Each round takes the readings around which agreement peaks, moves each to the weighted mean of its neighbours,
and claims those that fit. Later rounds work on what is left, which is how two objects at one place are found.
"""

from dataclasses import dataclass

import numpy as np

from canwarden.tracking.geometry import side_by_side, squared, tree
from canwarden.tracking.network import Batch
from canwarden.tracking.records import Floats, Indices, Mask, Positions

SOLID_READINGS = 3  # a cluster of so many is taken for an object when its neighbours are judged
_NEIGHBOUR_DEVIATIONS = 3.3  # nearly all of an object's readings are this close to its most central one
_WIDE_QUANTILE = 0.9  # the vaguest readings do not set the width of the search
_SHIFTS = 2  # a peak starts so near its mean that more change nothing
_MAX_PEAK_ODDS = 50.0  # so no cluster claims past 2.8 deviations, where a neighbour's readings may lie
_MAX_ROUNDS = 12  # and so the objects that can be told apart at one place


@dataclass(frozen=True)
class Clusters:
    snapshot: Indices
    position: Positions
    variance: Floats  # of the position, along each axis
    owner: Indices  # for each reading, its cluster or -1
    is_outlier: (
        Mask  # for each reading, whether it may be a poor one of an earlier cluster that lacks its sensor
    )


def cluster(batch: Batch, variance: Floats, peak_odds: Floats) -> Clusters:
    """`peak_odds` are each reading's odds of being true if an object stands at its very centre."""
    centre, other = _neighbours(batch, variance)
    peak_odds = np.minimum(peak_odds, _MAX_PEAK_ODDS)
    joint_variance = variance[centre] + variance[other]
    fit = np.exp(-0.5 * squared(batch.position[centre] - batch.position[other]) / joint_variance)
    agreement = np.log1p(peak_odds[other] * fit * variance[other] / joint_variance)
    owner = np.full(len(variance), -1)
    position, position_variance = (
        batch.position.copy(),
        variance.copy(),
    )  # of the cluster that a reading seeds
    is_free, is_outlier = np.ones(len(variance), bool), np.zeros(len(variance), bool)
    for _ in range(_MAX_ROUNDS):
        if not len(centre):
            break
        is_peak = _peaks(centre, other, agreement, is_free)
        around_peak = np.flatnonzero(is_peak[centre])
        seed, member = centre[around_peak], other[around_peak]
        for _ in range(_SHIFTS):
            chosen, odds = _best_of_each_sensor(batch, seed, member, position, variance, peak_odds)
            _move(position, position_variance, seed[chosen], member[chosen], odds, batch, variance)
        claims = chosen[odds > 1]
        claims = claims[np.argsort(odds[odds > 1], kind="stable")]
        owner[member[claims]] = seed[claims]  # of two claims, the later and better stands
        is_solid = np.bincount(seed[claims], minlength=len(owner)) >= SOLID_READINGS
        passed_over = chosen[(odds <= 1) & is_solid[seed[chosen]]]
        is_outlier[member[passed_over]] |= owner[member[passed_over]] < 0
        is_free &= (owner < 0) & ~is_peak
        left = np.flatnonzero(is_free[centre] & is_free[other])
        centre, other, agreement = centre[left], other[left], agreement[left]
    seeds = np.flatnonzero(np.bincount(owner + 1, minlength=len(owner) + 1)[1:])
    number = np.full(len(owner) + 1, -1)
    number[seeds] = np.arange(len(seeds))
    return Clusters(
        batch.snapshot[seeds], position[seeds], position_variance[seeds], number[owner], is_outlier
    )


def _neighbours(batch: Batch, variance: Floats) -> tuple[Indices, Indices]:
    """All pairs of close readings, both ways and each with itself, in order of the first and the second."""
    count = len(variance)
    reach = _NEIGHBOUR_DEVIATIONS * np.sqrt(np.quantile(variance, _WIDE_QUANTILE)) if count else 0.0
    readings = tree(side_by_side(batch.position, batch.snapshot, reach))
    first, second = readings.query_pairs(reach, output_type="ndarray").T
    keys = np.concatenate([first << 32 | second, second << 32 | first, np.arange(count) * (1 << 32 | 1)])
    keys.sort()
    return keys >> 32, keys & 0xFFFFFFFF


def _peaks(centre: Indices, other: Indices, agreement: Floats, is_free: Mask) -> Mask:
    """The free readings with more agreement around them than any neighbour has. The first wins a tie."""
    height = np.bincount(centre, agreement, len(is_free))
    rise = height[other] - height[centre]
    is_peak = is_free.copy()
    is_peak[centre[(rise > 0) | ((rise == 0) & (other < centre))]] = False
    return is_peak


def _best_of_each_sensor(
    batch: Batch, seed: Indices, member: Indices, position: Positions, variance: Floats, peak_odds: Floats
) -> tuple[Indices, Floats]:
    """Of the pairs of a seed and a reading, the best for each seed and sensor, and its odds."""
    misfit = squared(batch.position[member] - position[seed]) / variance[member]
    odds = peak_odds[member] * np.exp(-0.5 * misfit)
    is_first = (np.diff(seed, prepend=-1) != 0) | (np.diff(batch.sensor[member], prepend=-1) != 0)
    group = np.cumsum(is_first) - 1
    best_odds = np.zeros(group[-1] + 1)
    np.maximum.at(best_odds, group, odds)
    winners = np.flatnonzero(odds == best_odds[group])
    chosen = np.empty(len(best_odds), np.intp)
    chosen[group[winners]] = winners
    return chosen, best_odds


def _move(
    position: Positions,
    position_variance: Floats,
    seed: Indices,
    member: Indices,
    odds: Floats,
    batch: Batch,
    variance: Floats,
) -> None:
    """Put each seed at the mean of its readings, weighted by their precision and chance of being true."""
    starts = np.flatnonzero(np.diff(seed, prepend=-1))
    weight = odds / (1 + odds) / variance[member]
    precision = np.add.reduceat(weight, starts)
    position[seed[starts]] = np.add.reduceat(weight * batch.position[member], starts) / precision
    position_variance[seed[starts]] = np.minimum(1 / precision, variance[seed[starts]])
