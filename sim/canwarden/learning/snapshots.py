"""The latest payload of every ID at even times, which is what the core's guards see."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from canwarden.fields import Field
from canwarden.learning.history import GRACE_US, Traffic

STEP_US = 100_000
_MAX_SNAPSHOTS = 20_000  # beyond half an hour, evenly spaced blocks stand for the rest
_BLOCK = 200
_MIN_PRESENCE = 0.9  # an ID that is often away is no use as a witness


@dataclass(frozen=True, eq=False)
class Snapshots:
    t_us: NDArray[np.int64]
    payloads: dict[int, NDArray[np.uint64]]

    @property
    def joined(self) -> NDArray[np.bool_]:
        """For each pair of neighbours, whether they are one step apart."""
        one_step: NDArray[np.bool_] = np.diff(self.t_us) == STEP_US
        return one_step

    def read(self, can_id: int, field: Field) -> NDArray[np.int64]:
        return field.read(self.payloads[can_id])


def take_snapshots(traffic: Traffic) -> Snapshots:
    spans = zip(traffic.starts_us + GRACE_US, traffic.ends_us, strict=True)
    t_us = np.concatenate([np.arange(start, end, STEP_US) for start, end in spans])
    t_us = t_us[np.arange(len(t_us)) // _BLOCK % (len(t_us) // _MAX_SNAPSHOTS + 1) == 0]
    stretches = np.searchsorted(traffic.starts_us, t_us, side="right") - 1
    payloads = {}
    for can_id, history in traffic.histories.items():
        if len(history.t_us) and len(t_us):
            rows = history.rows_at(t_us)
            if (
                np.mean((history.stretches[rows] == stretches) & (history.t_us[rows] <= t_us))
                >= _MIN_PRESENCE
            ):
                payloads[can_id] = history.payloads[rows]
    return Snapshots(t_us, payloads)
