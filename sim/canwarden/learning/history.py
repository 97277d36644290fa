"""The training traffic, sorted by ID."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import US_PER_S, Capture
from canwarden.capture.timeline import join

GRACE_US = US_PER_S  # CW_GRACE_US
_BETWEEN_CAPTURES_US = 30 * US_PER_S  # longer than any bus silence limit
_MIN_BUS_SILENCE_US = 500_000  # a shorter pause is a stalled logger or a jammed bus, and earns no grace
MAX_BUS_SILENCE_US = 5 * US_PER_S


@dataclass(frozen=True, eq=False)
class History:
    """The data frames of one ID. A stretch is a time in which the bus never fell silent."""

    can_id: int
    t_us: NDArray[np.int64]
    payloads: NDArray[np.uint64]
    lengths: NDArray[np.uint8]
    stretches: NDArray[np.intp]
    requests: int  # remote frames

    @cached_property
    def joined(self) -> NDArray[np.bool_]:
        """For each pair of neighbours, whether they lie in one stretch."""
        same: NDArray[np.bool_] = np.diff(self.stretches) == 0
        return same

    @cached_property
    def gaps_us(self) -> NDArray[np.int64]:
        return np.diff(self.t_us)[self.joined]

    @property
    def seconds(self) -> float:
        return int(self.gaps_us.sum()) / US_PER_S

    def rows_at(self, t_us: NDArray[np.int64]) -> NDArray[np.intp]:
        """The latest frame at each time, or else the first."""
        return np.maximum(np.searchsorted(self.t_us, t_us, side="right") - 1, 0)


@dataclass(frozen=True, eq=False)
class Traffic:
    capture: Capture  # all recordings, end to end
    bus_silence_us: int
    starts_us: NDArray[np.int64]  # of each stretch
    ends_us: NDArray[np.int64]
    histories: dict[int, History]

    @property
    def seconds(self) -> float:
        return int((self.ends_us - self.starts_us).sum()) / US_PER_S

    def settled(self, t_us: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Whether each time is past the grace that the core gives a bus that has just woken."""
        return t_us - self.starts_us[np.searchsorted(self.starts_us, t_us, side="right") - 1] > GRACE_US


def end_to_end(captures: Sequence[Capture]) -> Capture:
    """One capture in which a long silence parts the recordings, so that the core wakes anew for each."""
    whole = join(captures, captures[0].name, seam_us=_BETWEEN_CAPTURES_US)
    whole.t_us[:] -= whole.t_us[0]  # so that a model does not depend on when its logs were recorded
    return whole


def sort_traffic(capture: Capture) -> Traffic:
    gaps = np.diff(capture.t_us)
    usual_pause = np.quantile(gaps, 0.99) if gaps.size else 0
    silence_us = int(np.clip(4 * usual_pause, _MIN_BUS_SILENCE_US, MAX_BUS_SILENCE_US))
    breaks = np.flatnonzero(gaps > silence_us)
    starts_us = capture.t_us[np.append(0, breaks + 1)]
    histories = {}
    for can_id, all_rows in capture.rows_by_id().items():
        rows = all_rows[~capture.remote[all_rows]]
        t_us = capture.t_us[rows]
        stretches = np.searchsorted(starts_us, t_us, side="right") - 1
        requests = len(all_rows) - len(rows)
        histories[can_id] = History(
            can_id, t_us, capture.payloads[rows], capture.lengths[rows], stretches, requests
        )
    return Traffic(capture, silence_us, starts_us, capture.t_us[np.append(breaks, -1)], histories)
