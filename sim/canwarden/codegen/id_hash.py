"""A perfect hash of a vehicle's IDs: one multiplication and one table look-up, for 11 bits or 29."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

TRIES_PER_SIZE = 4096  # more would halve the table now and then, and slow every start-up
_ODD_STRIDE = 0x9E3779B1  # 2**32 over the golden ratio: its multiples spread evenly


@dataclass(frozen=True)
class IdHash:
    """`table[(id * multiplier mod 2**32) >> (32 - bits)]` is the index of a known ID."""

    multiplier: int
    bits: int
    table: list[int]


def find_id_hash(ids: Sequence[int]) -> IdHash:
    multipliers = np.arange(1, 2 * TRIES_PER_SIZE, 2, dtype=np.uint32) * np.uint32(_ODD_STRIDE)
    products = multipliers[:, None] * np.array(ids, dtype=np.uint32)
    ordered = np.sort(products, axis=1)
    # Two IDs fall in different buckets if their products differ within the top bits.
    closest = (ordered[:, 1:] ^ ordered[:, :-1]).min(axis=1, initial=0xFFFF_FFFF)
    best = int(closest.argmax())
    bits = next(bits for bits in count(1) if closest[best] >> (32 - bits))
    table = np.zeros(1 << bits, dtype=np.uint8)
    table[products[best] >> (32 - bits)] = np.arange(len(ids))
    return IdHash(int(multipliers[best]), bits, table.tolist())
