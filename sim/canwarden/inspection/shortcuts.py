"""How much of each labelled attack a trivial rule would catch, and so how little it proves of a detector."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.frames import US_PER_S, Capture, format_id
from canwarden.inspection.timing import Rhythm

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


def find_attacks(
    capture: Capture, rows_by_id: Mapping[int, NDArray[np.intp]], rhythms: Mapping[int, Rhythm]
) -> list[Attack]:
    if capture.labels is None or not capture.labels.any():
        return []
    unknown, novel, too_soon = (np.zeros(len(capture), bool) for _ in range(3))
    fastest_us = min((rhythm.period_us for rhythm in rhythms.values()), default=0)
    for can_id, rows in rows_by_id.items():
        attacked, genuine = rows[capture.labels[rows]], rows[~capture.labels[rows]]
        if len(attacked):
            unknown[attacked] = not len(genuine)
            novel[attacked] = ~np.isin(capture.payloads[attacked], capture.payloads[genuine])
            period_us = rhythms[can_id].period_us if can_id in rhythms else fastest_us
            too_soon[rows[1:]] = np.diff(capture.t_us[rows]) < _TOO_SOON * period_us

    labelled = np.flatnonzero(capture.labels)
    episodes = np.split(labelled, np.flatnonzero(np.diff(capture.t_us[labelled]) > _PAUSE_US) + 1)
    attacks = []
    for rows in episodes:
        fixed = novel[rows] & _is_commonest(capture.payloads[rows])
        caught = unknown[rows], fixed, too_soon[rows], unknown[rows] | fixed | too_soon[rows]
        start_s, end_s = ((capture.t_us[rows[[0, -1]]] - capture.t_us[0]) / US_PER_S).tolist()
        ids, counts = np.unique(capture.ids[rows], return_counts=True)
        names = [format_id(can_id) for can_id in ids[np.argsort(-counts, kind="stable")].tolist()]
        attacks.append(Attack(start_s, end_s, len(rows), names, *(float(each.mean()) for each in caught)))
    return attacks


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
