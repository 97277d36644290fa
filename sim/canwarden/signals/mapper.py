"""A Mapper graph of messages: which are built alike, and in which windows of the payload."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from canwarden.errors import import_extra
from canwarden.fields import Field
from canwarden.signals.topology import CONVOLUTIONS, convolve
from canwarden.signals.traces import Series, Timeline

MIN_MESSAGES = 4  # fewer make no graph worth drawing
MAX_MESSAGES = 300  # the busiest; fuzzing leaves thousands of IDs
SAMPLED_STEPS = 400
INTERVALS = 4  # of the cover, along each of the lens's two axes
OVERLAP = 0.35
SAME_CLUSTER_SHARE = 0.5  # of the distance between two messages that are far apart
TELLING_COLUMNS = 3


@dataclass(frozen=True)
class Node:
    ids: list[int]
    position: tuple[float, float]  # the mean of its messages under the lens
    cluster: int


@dataclass(frozen=True)
class Cluster:
    """A connected part of the graph."""

    ids: list[int]
    columns: list[tuple[Field, float]]  # the windows that set it apart, and how much busier they are in it


@dataclass(frozen=True)
class MessageMap:
    nodes: list[Node]
    edges: list[tuple[int, int]]
    clusters: list[Cluster]  # largest first


def map_messages(timeline: Timeline) -> MessageMap | None:
    """A message's point is how busy its 716 convolutions are. The lens is two principal components."""
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial.distance import pdist
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.decomposition import PCA

    kmapper = import_extra("kmapper", "signals")
    changing = [can_id for can_id, frames in timeline.frames.items() if np.ptp(frames.payloads)]
    ids = np.sort(sorted(changing, key=lambda can_id: -len(timeline.frames[can_id]))[:MAX_MESSAGES])
    points = np.array([_busyness(timeline.frames[can_id].payloads) for can_id in ids])
    if len(np.unique(points, axis=0)) < MIN_MESSAGES:
        return None
    lens = PCA(2, svd_solver="full").fit_transform(points)
    reach = SAME_CLUSTER_SHARE * np.quantile(pdist(np.unique(points, axis=0)), 0.9)
    graph = kmapper.KeplerMapper().map(
        lens,
        points,
        cover=kmapper.Cover(INTERVALS, OVERLAP),
        clusterer=AgglomerativeClustering(n_clusters=None, distance_threshold=reach, linkage="average"),
        remove_duplicate_nodes=True,
    )
    members = list(graph["nodes"].values())
    placed = {row for rows in members for row in rows}
    members += [
        [row] for row in range(len(ids)) if row not in placed
    ]  # kmapper drops a point alone in its cell
    touching = np.array([[not set(first).isdisjoint(second) for second in members] for first in members])
    count, part_of_node = connected_components(touching)
    parts = [
        sorted({row for node in np.flatnonzero(part_of_node == part) for row in members[node]})
        for part in range(count)
    ]
    by_size = sorted(range(count), key=lambda part: -len(parts[part]))
    return MessageMap(
        [
            Node(ids[rows].tolist(), tuple(lens[rows].mean(axis=0)), by_size.index(part))
            for rows, part in zip(members, part_of_node.tolist(), strict=True)
        ],
        [(first, second) for first, second in np.argwhere(np.triu(touching, 1)).tolist()],
        [Cluster(ids[parts[part]].tolist(), _telling_columns(points, parts[part])) for part in by_size],
    )


def _busyness(payloads: NDArray[np.uint64]) -> Series:
    """The mean step of each column. The root keeps checksums from drowning the signals."""
    rows = np.linspace(0, len(payloads) - 2, SAMPLED_STEPS, dtype=int)
    return np.asarray(np.sqrt(np.abs(convolve(payloads[rows + 1]) - convolve(payloads[rows])).mean(axis=0)))


def _telling_columns(points: Series, rows: list[int]) -> list[tuple[Field, float]]:
    """The windows in which these messages differ most from the others, without two that overlap."""
    others = np.delete(points, rows, axis=0)
    excess = points[rows].mean(axis=0) - (others.mean(axis=0) if len(others) else 0)
    columns: list[tuple[Field, float]] = []
    for column in np.argsort(-np.abs(excess), kind="stable"):
        if not any(CONVOLUTIONS[column].mask & window.mask for window, _ in columns):
            columns.append((CONVOLUTIONS[column], float(excess[column])))
        if len(columns) == TELLING_COLUMNS:
            break
    return columns
