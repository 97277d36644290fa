"""How much a condition says about when bursts start.

Each run of a condition starts a stopwatch. A rule is a window of readings in which bursts start more often
than at other times, and its evidence is the log-likelihood ratio of those two Poisson rates against one.
A burst counts once, however many samples come before it.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from canwarden.bursts.conditions import Runs
from canwarden.bursts.timeline import Indices

FOREVER = 1 << 40  # samples
MAX_LAG = 1200  # samples: a minute at the default horizon
EDGES = np.array([0, *np.unique(np.geomspace(2, MAX_LAG, 26).round()), FOREVER], np.intp)
EDGE_COST = 2.5  # nats for each end of a window that the search was free to place

Floats = NDArray[np.floating]


class Windows(NamedTuple):
    """The best window for each condition: from `firsts` up to, but without, `lasts`."""

    evidence: Floats  # in nats, less the price of the window
    firsts: NDArray[np.intp]
    lasts: NDArray[np.intp]


def stopwatches(runs: Runs, hold: int, samples: int) -> Runs:
    """A stopwatch stops with its run, unless that lasted `hold` samples: then it goes on until the next."""
    if hold >= FOREVER or not len(runs.starts):
        return runs
    following = np.append(np.where(np.diff(runs.owners) == 0, runs.starts[1:], samples), samples)
    return runs._replace(ends=np.where(runs.ends - runs.starts >= hold, following, runs.ends))


def readings(
    watches: Runs, count: int, at: Indices, samples: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each of `count` conditions and each sample: the latest stopwatch and its reading, or else -1."""
    keys = np.append(-1, watches.owners * samples + watches.starts)
    asked = np.arange(count)[:, None] * samples + at
    latest = keys.searchsorted(asked, "right") - 1
    ages = asked - keys[latest]
    running = ages < np.append(0, watches.ends - watches.starts)[latest]
    return latest - 1, np.where(running, ages, -1)


def log_ratio(hits: NDArray[np.number] | int, share: Floats, bursts: int) -> Floats:
    """The evidence of `hits` of the bursts in a `share` of the time; 0 unless that is more than its due."""
    tiny = np.float32(1e-9)
    inside = np.asarray(hits / bursts, np.float32)
    gain = inside * np.log((inside + tiny) / (share + tiny))
    gain += (1 - inside) * np.log((1 - inside + tiny) / (np.abs(1 - share) + tiny))
    return np.asarray(np.where(inside > share, bursts * gain, 0))


def best_windows(
    watches: Runs, count: int, anchors: Indices, samples: int, edges: NDArray[np.intp] = EDGES
) -> Windows:
    """Try every window between two of the edges, which ascend from 0 to FOREVER."""
    width = len(edges)
    _, ages = readings(watches, count, anchors, samples)
    owners, bursts = np.nonzero(ages >= 0)
    cells = owners * width + edges.searchsorted(ages[owners, bursts], "right")
    hits_below = _running_totals(cells, None, count, width)

    # The time spent below an edge: all of each shorter stopwatch, and the edge for each of the others.
    lengths = watches.ends - watches.starts
    cells = watches.owners * width + edges.searchsorted(lengths, "right")
    shorter = _running_totals(cells, None, count, width)
    time_below = _running_totals(cells, lengths, count, width) + edges * (shorter[:, -1:] - shorter)

    low, high = _edge_pairs(width)
    share = ((time_below[:, high] - time_below[:, low]) / samples).astype(np.float32)
    evidence = log_ratio(hits_below[:, high] - hits_below[:, low], share, len(anchors))
    evidence -= EDGE_COST * (low > 0) + EDGE_COST * (high < width - 1)
    best = evidence.argmax(axis=1)
    return Windows(evidence[np.arange(count), best], edges[low[best]], edges[high[best]])


def _running_totals(
    cells: NDArray[np.intp], weights: NDArray[np.intp] | None, count: int, width: int
) -> NDArray[np.number]:
    return np.bincount(cells, weights, count * width).reshape(count, width).cumsum(axis=1)


@cache
def _edge_pairs(width: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    return np.triu_indices(width, 1)
