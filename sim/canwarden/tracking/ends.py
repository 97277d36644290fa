"""Where a track really starts and ends."""

import numpy as np
from scipy.special import expit

from canwarden.tracking.candidates import MAX_UNSETTLED_STEPS, STEP, weigh
from canwarden.tracking.cone import Pace
from canwarden.tracking.records import Rows
from canwarden.tracking.smoothness import CONTEXT_POINTS, log_likelihood

_DOUBTED_POINTS = 2  # at each end: the cone had no course for the first, and nothing confirms the last
_TRIED_APPEARANCES = 3  # the nearest, in each snapshot
_UNSEEN_LOG_ODDS = -4.0  # for a step in which the object would have gone unseen
_GIVE_UP_LOG_ODDS = 13.0  # below the best so far: four unseen steps


def redo_end(path: Rows, spare: Rows, direction: int, earliest: int, pace: Pace) -> tuple[Rows, Rows]:
    """Take off a path's first (-1) or last (1) points, and grow it again as far as the evidence goes.

    Returns the path and the spare appearances, both in order of snapshot.
    """
    path = path[::direction]
    doubted = np.count_nonzero(path[2:][-_DOUBTED_POINTS:]["snapshot"] >= earliest)
    path, returned = np.split(path, [len(path) - doubted])
    returned = returned[::direction]
    spare = np.insert(spare, np.searchsorted(spare["snapshot"], returned["snapshot"]), returned)
    snapshots = spare["snapshot"].copy()
    taken: list[int] = []
    best_length, lead, snapshot = 0, 0.0, path["snapshot"][-1]  # the lead is over the best length so far
    while lead > -_GIVE_UP_LOG_ODDS:
        snapshot += direction
        context = np.concatenate([path[-CONTEXT_POINTS:], spare[taken]], dtype=STEP)[-CONTEXT_POINTS:]
        start, end = np.searchsorted(snapshots, [snapshot, snapshot + 1])
        choice, log_odds = _best_next(context, spare[start:end], pace)
        if log_odds > _UNSEEN_LOG_ODDS:
            taken.append(start + choice)
            spare["confidence"][start + choice] = expit(log_odds)
        lead += max(log_odds, _UNSEEN_LOG_ODDS)
        if lead > 0:
            best_length, lead = len(taken), 0.0
    taken = taken[:best_length]
    return np.concatenate([path, spare[taken]], dtype=STEP)[::direction], np.delete(spare, taken)


def _best_next(context: Rows, offered: Rows, pace: Pace) -> tuple[int, float]:
    """The index and the log odds of the appearance that continues a path best."""
    first, last = context[-3:][0], context[-1]
    velocity = (last["position"] - first["position"]) / (last["tick"] - first["tick"] or 1)
    distance = np.abs(offered["position"] - last["position"] - velocity * (offered["tick"] - last["tick"]))
    nearest = np.argsort(distance)[:_TRIED_APPEARANCES]
    is_recent = np.abs(offered["tick"][nearest] - last["tick"]) < MAX_UNSETTLED_STEPS
    nearest = nearest[is_recent & (distance[nearest] < pace.limit)]
    if not len(nearest):
        return 0, -np.inf
    with_each = np.array([log_likelihood(pace, context, offered[[each]]) for each in nearest])
    log_odds = weigh(with_each - log_likelihood(pace, context), offered["evidence"][nearest])
    return int(nearest[np.argmax(log_odds)]), float(log_odds.max())
