"""A capture with the core's verdicts, wherever the core ran."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import Capture
from canwarden.detector.alarms import Alarm, collect_alarms
from canwarden.detector.verdicts import Verdicts
from canwarden.model import Model


@dataclass(frozen=True, eq=False)
class Scan:
    """`flags`, `scores` and `reasons` have a value per frame, with deferred convictions applied."""

    model: Model
    capture: Capture
    verdicts: Verdicts  # as the core gave them
    features: NDArray[np.uint8] | None = None  # a column for each of FEATURES

    @cached_property
    def reasons(self) -> NDArray[np.uint8]:
        reasons: NDArray[np.uint8] = self.verdicts["reason"].copy()
        convicting = np.flatnonzero(self.verdicts["convict_previous"])
        convicted = previous_rows(self.capture.ids, convicting)
        found = convicted >= 0
        reasons[convicted[found]] = self.verdicts["convict_previous"][convicting[found]]
        return reasons

    @cached_property
    def flags(self) -> NDArray[np.bool_]:
        return self.reasons.astype(np.bool_)

    @cached_property
    def scores(self) -> NDArray[np.uint8]:
        convicted = self.flags & (self.verdicts["flag"] == 0)
        return np.where(convicted, np.uint8(255), self.verdicts["score"])

    @cached_property
    def alarms(self) -> list[Alarm]:
        return collect_alarms(self.model, self.capture, self.verdicts)


def previous_rows(ids: NDArray[np.uint32], rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each of `rows`, the row of the frame before it with the same ID, or -1."""
    previous = np.full(len(rows), -1, dtype=np.intp)
    waiting = np.arange(len(rows))
    # The frame is seldom far back, so look in ever larger windows, not through the whole capture.
    nearest, width = 1, 16
    while waiting.size:
        candidates = rows[waiting, None] - np.arange(nearest, nearest + width)
        same = (ids[np.maximum(candidates, 0)] == ids[rows[waiting], None]) & (candidates >= 0)
        found = same.any(axis=1)
        previous[waiting[found]] = candidates[found, same[found].argmax(axis=1)]
        waiting = waiting[~found & (candidates[:, -1] > 0)]
        nearest += width
        width = min(2 * width, max(16, len(ids) // max(1, waiting.size)))
    return previous
