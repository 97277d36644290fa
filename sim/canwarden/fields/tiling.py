"""Cutting moving bits into the fields that describe their steps in the fewest bits.

A number's steps are cheap to write down. Cut it at a carry and the upper part's steps are paid for twice;
join it to a neighbour and each step of the upper one becomes a long number. So the shortest description
has its cuts between the fields. Steps are taken modulo the field's size, which leaves the sign for later.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from canwarden.fields.history import History, bit_columns
from canwarden.fields.layout import Field
from canwarden.fields.windows import runs_of

MAX_WIDTH = 24  # more bits than this hardly ever move in one number
STEPS_PER_BIT = 150  # the sample has about this many flips of each bit, or all of a rare one's
CLASS_COST_BITS = 1.0  # for naming a size of step that occurs
HOLE_COST_BITS = 1.0  # for each resting bit inside a field, as in a code that takes only some values
CUT_COST_BITS = 1.0  # for a cut within a byte, where makers cut less often than between bytes
BUSY_FLIP_SHARE = 0.1  # bits that flip this often are the noisy end of a field, seldom its top
BUSY_CUT_COST_BITS = 0.5  # for each flip beside a cut between busy bits; joining true neighbours costs more
BUSY_BYTE_CUT_COST_BITS = 0.3  # the same between bytes, where an unknown checksum may start
CLASSES = 2 * (MAX_WIDTH + 1)  # a sign and a bit length


@dataclass(frozen=True)
class Tiling:
    fields: list[Field]  # ascending, and all spelled in the tiling's byte order
    cost_bits: float


@dataclass(frozen=True, eq=False)
class _Sample:
    before: NDArray[np.uint64]
    after: NDArray[np.uint64]
    weights: NDArray[np.float64]  # how many steps each stands for


def tile(history: History, free: int) -> tuple[Tiling, Tiling]:
    """The best little-endian and the best big-endian fields for the bits of the mask `free`."""
    sample = _sample(history, free)
    resting = ~history.moving
    return _tile(sample, free, resting, big_endian=False), _tile(sample, free, resting, big_endian=True)


def _sample(history: History, free: int) -> _Sample:
    """Thin out the common steps. The rare ones, which decide where a field's top is, all stay."""
    flips = (history.before ^ history.after) & np.uint64(free)
    rows = np.flatnonzero(flips)
    flipped = bit_columns(flips[rows]).view(bool)
    chance_of_bit = np.minimum(1, STEPS_PER_BIT / np.maximum(1, flipped.sum(axis=0))).astype(np.float32)
    chances = (flipped * chance_of_bit).max(axis=1)
    kept = np.random.default_rng(0).random(len(rows)) < chances
    still = np.zeros(1, dtype=np.uint64)  # one step stands for all in which nothing moved
    return _Sample(
        np.append(history.before[rows[kept]], still),
        np.append(history.after[rows[kept]], still),
        np.append(1 / chances[kept], len(flips) - len(rows)).astype(np.float64),
    )


def _tile(sample: _Sample, free: int, resting: int, big_endian: bool) -> Tiling:
    before, after = sample.before, sample.after
    if big_endian:
        before, after = before.byteswap(), after.byteswap()
    cut_costs = _cut_costs(before ^ after, sample.weights)
    fields, total = [], 0.0
    for shifts in _stretches(free, resting, big_endian):
        count = len(shifts)
        best = {count: (0.0, count)}  # from each bit to the top: the cost, and where the second field starts
        for first, shift in reversed(list(enumerate(shifts))):
            widths = [top + 1 - shift for top in shifts[first:] if top - shift < MAX_WIDTH]
            steps = ((after >> np.uint64(shift)) - (before >> np.uint64(shift))).astype(np.uint32)
            costs = _costs(steps, sample.weights, widths[-1])
            cut = cut_costs[shift] if shift - 1 in shifts else 0.0
            options = []
            for end, width in enumerate(widths, first + 1):
                holes = width - (end - first)
                if not holes or shift % 8 + width <= 8:  # a longer number would jump at its hole
                    options.append((cut + costs[width - 1] + HOLE_COST_BITS * holes + best[end][0], end))
            best[first] = min(options)
        total += best[0][0]
        first = 0
        while first < count:
            end = best[first][1]
            fields.append(Field(shifts[first], shifts[end - 1] + 1 - shifts[first], big_endian))
            first = end
    return Tiling(fields, total)


def _stretches(free: int, resting: int, big_endian: bool) -> list[list[int]]:
    """The shifts of free bits that could share a field: at most a hole within a byte parts them."""
    stretches: list[list[int]] = []
    for run in runs_of(free, big_endian):
        hole = stretches[-1][-1] + 1 if stretches else 0
        same_byte = stretches and (hole - 1) // 8 == run.start // 8
        if same_byte and not Field(hole, run.start - hole, big_endian).mask & ~resting:
            stretches[-1].extend(run)
        else:
            stretches.append(list(run))
    return stretches


def _cut_costs(flips: NDArray[np.uint64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The price of a cut below each bit. Noise is as cheap in pieces as whole, so this keeps it whole."""
    counts = weights @ bit_columns(flips)
    shared = np.minimum(counts, np.roll(counts, 1))
    shared[shared < BUSY_FLIP_SHARE * weights.sum()] = 0
    return np.where(
        np.arange(64) % 8, CUT_COST_BITS + BUSY_CUT_COST_BITS * shared, BUSY_BYTE_CUT_COST_BITS * shared
    )


def _costs(steps: NDArray[np.uint32], weights: NDArray[np.float64], widest: int) -> list[float]:
    """For each width from 1, the bits needed to write the steps as a class and then the digits within it."""
    total = weights.sum()
    moved = np.flatnonzero(steps & np.uint32((1 << widest) - 1))
    spare = np.arange(31, 31 - widest, -1, dtype=np.int32)[:, None]
    wrapped = steps[moved].view(np.int32) << spare >> spare
    bit_lengths = np.frexp(wrapped.astype(np.float32))[1]
    classes = 2 * bit_lengths + (wrapped < 0) + CLASSES * np.arange(widest)[:, None]
    counts = np.bincount(classes.ravel(), np.tile(weights[moved], widest), CLASSES * widest)
    counts = counts.reshape(widest, CLASSES)[:, 2:]
    lengths = np.arange(2, CLASSES) // 2
    digits = np.where(lengths > np.arange(widest)[:, None], 0, lengths - 1)  # only one step is half a turn
    still = total - counts.sum(axis=1)
    choice = entropy_bits(np.column_stack([still, counts]))
    table = (CLASS_COST_BITS * (counts > 0) + np.log2(1 + counts) / 2).sum(axis=1)
    costs: list[float] = (choice + (counts * digits).sum(axis=1) + table).tolist()
    return costs


def entropy_bits(counts: NDArray[Any]) -> NDArray[np.float64]:
    """The bits that it takes to write down symbols that occur so often, for each row of counts."""
    total = np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    return np.asarray((counts * np.log2(total / np.maximum(counts, 1))).sum(axis=-1))
