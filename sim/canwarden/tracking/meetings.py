"""Where tracks come so close that their objects may have been confused."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from canwarden.tracking.geometry import side_by_side, tree
from canwarden.tracking.records import Indices, Positions, Rows

_MEETING_DEVIATIONS = 5.0  # of the distance between two appearances
_MAX_PARTING_SNAPSHOTS = 3  # noise parts two tracks for so long within one meeting


class Meeting(NamedTuple):
    """A run of snapshots in which two candidates are close. Meetings sort by when they end."""

    last: int
    one: int
    other: int
    first: int
    closest: int


def meetings(paths: Mapping[int, Rows]) -> Iterator[Meeting]:
    if len(paths) < 2:
        return
    lines = [filled(path) for path in paths.values()]
    owner = np.repeat(list(paths), [len(snapshots) for snapshots, _ in lines])
    snapshot, position = map(np.concatenate, zip(*lines, strict=True))
    variance = np.median(np.concatenate([path["variance"] for path in paths.values()]))
    reach = _MEETING_DEVIATIONS * np.sqrt(2 * variance)
    points = tree(side_by_side(position, snapshot - snapshot.min(), reach))
    one, other = points.query_pairs(reach, output_type="ndarray").T
    if not len(one):
        return
    order = np.lexsort((one, owner[other], owner[one]))
    one, other = one[order], other[order]
    distance = np.abs(position[one] - position[other])
    is_new_pair = (np.diff(owner[one]) != 0) | (np.diff(owner[other]) != 0)
    breaks = np.flatnonzero(is_new_pair | (np.diff(snapshot[one]) > _MAX_PARTING_SNAPSHOTS))
    for run in np.split(np.arange(len(one)), breaks + 1):
        when, start = snapshot[one[run]].tolist(), run[0]
        closest = when[np.argmin(distance[run])]
        yield Meeting(when[-1], int(owner[one[start]]), int(owner[other[start]]), when[0], closest)


def filled(path: Rows) -> tuple[Indices, Positions]:
    """Every snapshot from a path's first to its last, with a straight line where it was not seen."""
    snapshot = np.arange(path["snapshot"][0], path["snapshot"][-1] + 1)
    return snapshot, np.interp(snapshot, path["snapshot"], path["position"])
