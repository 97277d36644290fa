"""Each ID's payloads in order of time, and which neighbours among them make a step."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.frames import Capture
from canwarden.fields.layout import Field

MAX_FRAMES = 4_000_000  # half an hour of a busy bus; more is sampled, which bounds time and memory
RUN_FRAMES = 50_000  # about 25 s of a busy bus, so that slow IDs still make steps within a run
MIN_RUN_FRAMES = 2  # an ID needs a step to show anything, and fuzzing leaves thousands that have none
LONG_GAP_PERIODS = 3.5  # a step may span two lost frames, and no more
LONG_GAP_FLOOR_US = 50_000  # USB loggers stamp frames in batches, so shorter gaps say little
QUIET_FLIP_SHARE = 0.05  # a bit that flips less often than this is quiet
SPIKE_BITS = 4  # real pulses touch a flag or two; a forged frame upsets more quiet bits at once


@dataclass(frozen=True, eq=False)
class History:
    """The data frames of one ID that have its usual length."""

    length: int
    payloads: NDArray[np.uint64]
    steps: NDArray[np.intp]  # rows that the next row follows closely, in the same capture
    periods: NDArray[np.float64]  # how long each step took, in units of the usual gap

    @cached_property
    def before(self) -> NDArray[np.uint64]:
        return self.payloads[self.steps]

    @cached_property
    def after(self) -> NDArray[np.uint64]:
        return self.payloads[self.steps + 1]

    @cached_property
    def moving(self) -> int:
        """A mask of the bits that took both values."""
        return int(np.bitwise_or.reduce(self.payloads ^ self.payloads[:1]))

    def differences(self, field: Field) -> NDArray[np.int64]:
        """By how much a field's value changes in each step."""
        return field.read(self.after) - field.read(self.before)


def histories(captures: Sequence[Capture]) -> dict[int, History]:
    """The history of each ID, without labelled attacks and frames that look forged. The IDs ascend."""
    pieces = defaultdict(list)
    for run in sample_runs(captures, MAX_FRAMES):
        genuine = run.without_attacks()
        genuine = genuine[~genuine.remote]
        for can_id, rows in genuine.rows_by_id().items():
            if len(rows) >= MIN_RUN_FRAMES:
                pieces[can_id].append(genuine[rows])
    return {can_id: _join(pieces[can_id]) for can_id in sorted(pieces)}


def bit_columns(payloads: NDArray[np.uint64]) -> NDArray[np.uint8]:
    """A row of 64 zeros and ones for each payload, lowest bit first."""
    as_bytes = np.ascontiguousarray(payloads).view(np.uint8).reshape(-1, 8)
    return np.unpackbits(as_bytes, axis=1, bitorder="little")


def sample_runs(captures: Sequence[Capture], max_frames: int) -> Iterator[Capture]:
    """The captures whole or, if they hold more than about `max_frames`, evenly spaced runs of each."""
    share = max_frames / max(1, sum(map(len, captures)))
    for capture in captures:
        count = int(np.ceil(share * len(capture) / RUN_FRAMES))
        if count * RUN_FRAMES >= len(capture):
            yield capture
            continue
        for start in np.linspace(0, len(capture) - RUN_FRAMES, count, dtype=int):
            yield capture[start : start + RUN_FRAMES]


def _join(pieces: list[Capture]) -> History:
    lengths = np.concatenate([piece.lengths for piece in pieces])
    length = int(np.bincount(lengths).argmax())
    payloads = np.concatenate([piece.payloads for piece in pieces])
    rows = np.flatnonzero(lengths == length)
    rows = rows[~_spikes(payloads[rows])]

    t_us = np.concatenate([piece.t_us for piece in pieces])[rows]
    piece_of_row = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])[rows]
    steps = np.flatnonzero(np.diff(piece_of_row) == 0)
    gaps_us = np.diff(t_us)[steps]
    period_us = max(1.0, float(np.median(gaps_us))) if len(steps) else 1.0
    close = gaps_us <= max(LONG_GAP_PERIODS * period_us, LONG_GAP_FLOOR_US)
    return History(length, payloads[rows], steps[close], gaps_us[close] / period_us)


def _spikes(payloads: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Frames that differ from both neighbours in several bits that are otherwise quiet."""
    flips = payloads[1:] ^ payloads[:-1]
    is_quiet = bit_columns(flips[flips != 0]).sum(axis=0) < QUIET_FLIP_SHARE * len(flips)
    quiet = np.packbits(is_quiet, bitorder="little").view(np.uint64)
    spikes = np.zeros(len(payloads), dtype=bool)
    spikes[1:-1] = np.bitwise_count(flips[1:] & flips[:-1] & quiet) >= SPIKE_BITS
    return spikes
