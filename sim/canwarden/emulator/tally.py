"""Statistics of a stream of whole numbers, in memory that does not grow with its length."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Spread:
    mean: float
    p99: float
    max: float


class Tally:
    """How often each value has come."""

    def __init__(self) -> None:
        self._values = np.zeros(0, np.uint32)
        self._counts = np.zeros(0, np.float64)

    def add(self, values: NDArray[np.uint32]) -> None:
        new_values, new_counts = np.unique(values, return_counts=True)
        self._values, slots = np.unique(np.concatenate([self._values, new_values]), return_inverse=True)
        self._counts = np.bincount(slots, np.concatenate([self._counts, new_counts])).astype(np.float64)

    def spread(self, per_unit: int = 1) -> Spread:
        """All zero if nothing has come. With `per_unit`, in a unit that many times larger."""
        if not len(self._values):
            return Spread(0, 0, 0)
        mean = float(np.average(self._values, weights=self._counts))
        p99 = int(np.quantile(self._values, 0.99, weights=self._counts, method="inverted_cdf"))
        largest = int(self._values[-1])
        if per_unit == 1:
            return Spread(mean, p99, largest)
        return Spread(mean / per_unit, p99 / per_unit, largest / per_unit)
