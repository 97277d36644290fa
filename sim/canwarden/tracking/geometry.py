"""Distances between positions."""

import numpy as np
from scipy.spatial import KDTree

from canwarden.tracking.records import Floats, Indices, Positions


def squared(offsets: Positions) -> Floats:
    return offsets.real**2 + offsets.imag**2


def coordinates(positions: Positions) -> Floats:
    return np.ascontiguousarray(positions).view(float).reshape(-1, 2)


def tree(positions: Positions) -> KDTree:
    """Most trees here answer one query, so they are built the quick way."""
    return KDTree(coordinates(positions), balanced_tree=False, compact_nodes=False)


def nearest(positions: Positions, places: Positions, count: int, distance: float) -> tuple[Indices, Indices]:
    """The indices of each place and of the positions nearest to it, up to a count and a distance."""
    _, neighbours = tree(positions).query(coordinates(places), count, distance_upper_bound=distance)
    neighbours = np.asarray(neighbours)
    place, rank = np.nonzero(neighbours < len(positions))
    return place, neighbours[place, rank]


def pairs_within(first: KDTree, second: KDTree, distance: float) -> tuple[Indices, Indices, Floats]:
    """The index in each tree, and the distance, of every pair that is so close."""
    pairs = first.sparse_distance_matrix(second, distance, output_type="ndarray")
    return pairs["i"].copy(), pairs["j"].copy(), pairs["v"]


def side_by_side(positions: Positions, snapshot: Indices, margin: float) -> Positions:
    """Each snapshot's field moved clear of the one before, so that one tree serves them all."""
    width = np.ptp(positions.real) if len(positions) else 0.0
    return positions + snapshot * (width + 2 * margin)
