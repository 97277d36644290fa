"""Rejoining the halves of a number that moves in coarse quanta.

A speed that moves 126 counts at a time is cheaper to describe as two fields that each move by one or two.
What gives it away is the carry: the upper half's step depends on whether the lower half wrapped.
"""

import numpy as np
from numpy.typing import NDArray

from canwarden.fields.history import History
from canwarden.fields.layout import Field
from canwarden.fields.tiling import MAX_WIDTH, entropy_bits

MIN_SAVING_BITS = 10.0  # chance saves this much about one time in a thousand
MIN_SAVING_BITS_PER_CARRY = 0.5  # so that a faint relation in a long log does not add up to proof


def rejoin(fields: list[Field], history: History) -> list[Field]:
    """Join neighbours that carry into one another. The fields ascend, and are spelled in one byte order."""
    joined: list[Field] = []
    for field in fields:
        while joined and _carries_into(joined[-1], field, history):
            lower = joined.pop()
            field = Field(lower.shift, lower.width + field.width, field.big_endian)
        joined.append(field)
    return joined


def _carries_into(lower: Field, upper: Field, history: History) -> bool:
    width = lower.width + upper.width
    if lower.shift + lower.width != upper.shift or width > MAX_WIDTH:
        return False
    low, high = history.differences(lower), history.differences(upper)
    moved = (low | high) != 0
    low, high = low[moved], high[moved] << lower.width
    with_carry, without = (high + low) % (1 << width), (high + low % (1 << lower.width)) % (1 << width)
    carries = np.count_nonzero(np.abs(low) > 1 << (lower.width - 1))
    return _cost(without) - _cost(with_carry) > max(MIN_SAVING_BITS, MIN_SAVING_BITS_PER_CARRY * int(carries))


def _cost(steps: NDArray[np.int64]) -> float:
    return float(entropy_bits(np.unique(steps, return_counts=True)[1]))
