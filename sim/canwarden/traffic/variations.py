"""Harmless differences between one vehicle or logger and the next. A detector should let them pass."""

from dataclasses import replace

import numpy as np

from canwarden.capture.frames import Capture, format_id
from canwarden.errors import InputError
from canwarden.traffic.edits import Edit, apply_edits, labels_of, new_frames

MAX_SHIFT_PERCENT = 50  # beyond that it is another schedule, not another clock
MAX_JITTER_MS = 1000
_ACCESSORY_IDS = range(0x400, 0x700)  # low in priority, and below the diagnostic IDs


def shift_periods(capture: Capture, percent: float) -> Capture:
    """Lengthen every period, or shorten it if `percent` is negative, by stretching time."""
    if not abs(percent) <= MAX_SHIFT_PERCENT:
        raise InputError(f"periods can shift by at most {MAX_SHIFT_PERCENT}% either way, not {percent:g}%")
    elapsed_us = capture.t_us - capture.t_us[:1]
    t_us = capture.t_us + np.rint(elapsed_us * percent / 100).astype(np.int64)
    return replace(capture, t_us=t_us, labels=labels_of(capture))


def add_id(capture: Capture, can_id: int | None = None, seed: int = 0) -> Capture:
    """Add an accessory that sends one fixed frame ten times a second, on an ID that nothing else uses."""
    rng = np.random.default_rng(seed)
    if can_id is None:
        free = np.setdiff1d(_ACCESSORY_IDS, capture.ids)
        can_id = int(rng.choice(free if len(free) else _ACCESSORY_IDS))
    if can_id in capture.ids:
        raise InputError(f"{capture.name}: {format_id(can_id)} is already in use, so it would not be new")
    period_us = 100_000
    elapsed_us = np.arange(rng.integers(period_us), capture.duration_s * 1e6, period_us, dtype=np.int64)
    payload = rng.integers(1 << 64, dtype=np.uint64)
    return apply_edits(
        capture, [Edit(new_frames(capture.t_us[:1] + elapsed_us, can_id, 8, payload, attack=False))]
    )


def add_jitter(capture: Capture, most_ms: float, seed: int = 0) -> Capture:
    """Delay each frame by a random time of up to `most_ms`. The frames of one ID keep their order."""
    if not 0 <= most_ms <= MAX_JITTER_MS:
        raise InputError(f"jitter must be from 0 to {MAX_JITTER_MS} ms, not {most_ms:g}")
    t_us = capture.t_us + np.random.default_rng(seed).integers(round(1000 * most_ms) + 1, size=len(capture))
    for rows in capture.rows_by_id().values():
        t_us[rows] = np.maximum.accumulate(t_us[rows])
    return replace(capture, t_us=t_us, labels=labels_of(capture))[np.argsort(t_us, kind="stable")]


def drop_frames(capture: Capture, percent: float, seed: int = 0) -> Capture:
    """Lose frames at random, as an overloaded logger does."""
    if not 0 <= percent < 100:
        raise InputError(f"the share of frames to drop must be from 0% to under 100%, not {percent:g}%")
    lost = np.random.default_rng(seed).random(len(capture)) < percent / 100
    return apply_edits(capture, [Edit(removed=np.flatnonzero(lost))])
