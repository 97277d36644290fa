"""How much of each labelled attack a trivial rule would catch, and so how little it proves of a detector."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.frames import US_PER_S, Capture, format_id
from canwarden.capture.timing import find_rhythms

_PAUSE_US = 3 * US_PER_S  # ends an attack; the slowest IDs that attacks ride on come about once a second
_TOO_SOON = 0.5  # of the period: the usual timing rule
_UNBROKEN_SHARE = 0.95
_MIN_IDS_IN_INTERVAL = 3


@dataclass(frozen=True)
class Attack:
    start_s: float
    end_s: float
    frames: int
    arbitration_ids: list[str]  # the busiest first
    # The shares of its frames that each shortcut catches:
    unknown_id: float  # no genuine frame has the ID
    fixed_payload: float  # the attack's commonest payload, where no genuine frame of the ID has it
    rate_rule: float  # less than half a period after the ID's last frame
    any_shortcut: float


def shortcut_masks(capture: Capture) -> dict[str, NDArray[np.bool_]]:
    """For each shortcut, which frames are attacks that it catches. `Attack` says what the names mean."""
    unknown, novel, too_soon, fixed = (np.zeros(len(capture), bool) for _ in range(4))
    masks = {"unknown_id": unknown, "fixed_payload": fixed, "rate_rule": too_soon}
    if capture.labels is None or not capture.labels.any():
        return masks
    rows_by_id = capture.rows_by_id()
    periods_us = {can_id: rhythm.period_us for can_id, rhythm in find_rhythms(capture, rows_by_id).items()}
    fastest_us = min(periods_us.values(), default=0)
    for can_id, rows in rows_by_id.items():
        attacked, genuine = rows[capture.labels[rows]], rows[~capture.labels[rows]]
        if len(attacked):
            unknown[attacked] = not len(genuine)
            novel[attacked] = ~np.isin(capture.payloads[attacked], capture.payloads[genuine])
            too_soon[rows[1:]] = np.diff(capture.t_us[rows]) < _TOO_SOON * periods_us.get(can_id, fastest_us)
    too_soon &= capture.labels
    for rows in _episodes(capture):
        fixed[rows] = novel[rows] & _is_commonest(capture.payloads[rows])
    return masks


def find_attacks(capture: Capture) -> list[Attack]:
    masks = shortcut_masks(capture)
    attacks = []
    for rows in _episodes(capture):
        caught = {name: mask[rows] for name, mask in masks.items()}
        caught["any_shortcut"] = np.logical_or.reduce(list(caught.values()))
        start_s, end_s = ((capture.t_us[rows[[0, -1]]] - capture.t_us[0]) / US_PER_S).tolist()
        ids, counts = np.unique(capture.ids[rows], return_counts=True)
        names = [format_id(can_id) for can_id in ids[np.argsort(-counts, kind="stable")].tolist()]
        shares = {name: float(mask.mean()) for name, mask in caught.items()}
        attacks.append(Attack(start_s, end_s, len(rows), names, **shares))
    return attacks


def _episodes(capture: Capture) -> list[NDArray[np.intp]]:
    """The labelled rows, split at pauses."""
    if capture.labels is None or not capture.labels.any():
        return []
    labelled = np.flatnonzero(capture.labels)
    return np.split(labelled, np.flatnonzero(np.diff(capture.t_us[labelled]) > _PAUSE_US) + 1)


def labels_cover_intervals(capture: Capture) -> bool:
    """Whether the labels mark all traffic for a while, the genuine frames with it."""
    if capture.labels is None or not capture.labels.any():
        return False
    unbroken = np.count_nonzero(capture.labels[1:] & capture.labels[:-1]) / np.count_nonzero(capture.labels)
    genuine_ids = np.unique(capture.ids[~capture.labels])
    marked = np.isin(genuine_ids, capture.ids[capture.labels]).sum()
    return bool(unbroken >= _UNBROKEN_SHARE and marked >= max(len(genuine_ids) / 2, _MIN_IDS_IN_INTERVAL))


def _is_commonest(payloads: NDArray[np.uint64]) -> NDArray[np.bool_]:
    values, counts = np.unique(payloads, return_counts=True)
    return np.asarray((payloads == values[counts.argmax()]) & (counts.max() > 1))
