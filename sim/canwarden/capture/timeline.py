"""Putting frames in order of time."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.frames import US_PER_S, Capture

logger = logging.getLogger(__name__)

SEAM_US = US_PER_S  # the silence put where the true gap is unknown, so that no timing spans it
_MAX_REORDERING_US = US_PER_S // 2  # a logger's queues hold frames for less; a longer step is its clock
_SHUFFLED_SHARE = 0.05  # of frames earlier than the one before; no clock wraps round that often
_CLOCK_TURNS_US = 86_400 * US_PER_S, 1 << 32  # a time of day, and a logger's count of microseconds
_MAX_STEP_US = US_PER_S  # from one frame to the next, on a live bus


def look_like_steps(t_us: NDArray[np.int64]) -> bool:
    """Whether times count from the frame before, as from `candump -td`: small, and with no trend."""
    sample = t_us[:1000]
    if len(sample) < 3 or not 0 < np.sort(sample)[len(sample) // 2] < _MAX_STEP_US:
        return False
    changes = np.diff(sample[1:])
    return bool(0.2 < (changes < 0).mean() < 0.8 or (not changes.any() and sample[0] == 0))


def in_order_of_time(capture: Capture) -> tuple[Capture, NDArray[np.intp]]:
    """The frames sorted, and the places at which time ran backwards.

    Where the clock jumped back, the frames after the jump are moved to follow those before it.
    """
    t_us = capture.t_us
    backwards = np.flatnonzero(t_us[1:] < t_us[:-1]) + 1
    if not len(backwards):
        return capture, backwards
    if not (t_us[1:] > t_us[:-1]).any() and len(backwards) > 1:  # newest first
        return _reordered(capture, np.arange(len(capture))[::-1]), backwards
    if not _is_shuffled(capture, backwards):
        capture = _mend_clock(capture)
    return _reordered(capture, np.argsort(capture.t_us, kind="stable")), backwards


def _reordered(capture: Capture, order: NDArray[np.intp]) -> Capture:
    file_order = np.empty_like(order)
    file_order[order] = np.arange(len(order))
    return replace(capture[order], file_order=file_order)


def _is_shuffled(capture: Capture, backwards: NDArray[np.intp]) -> bool:
    """Whether the times are right and the order is not, as in a table sorted by another column."""
    if len(backwards) > max(len(capture) * _SHUFFLED_SHARE, 2):
        return True
    new_id = np.flatnonzero(np.diff(capture.ids)) + 1
    return bool(np.isin(backwards, new_id).all()) and len(new_id) + 1 == len(np.unique(capture.ids))


def _mend_clock(capture: Capture) -> Capture:
    steps_us = np.diff(capture.t_us)
    jumps = np.flatnonzero(steps_us < -_MAX_REORDERING_US)
    if not len(jumps):
        return capture
    logger.warning(
        f"{capture.name}: the clock jumps back {len(jumps)} time(s); frames are moved to follow those before"
    )
    for jump in jumps.tolist():
        for pair in steps_us[jump : jump + 2], steps_us[max(jump - 1, 0) : jump + 1]:
            if len(pair) == 2 and 0 <= pair.sum() <= _MAX_REORDERING_US:  # one frame's time is stray
                pair[:] = 0, pair.sum()
                break
        else:
            wrapped = (steps_us[jump] + turn_us for turn_us in _CLOCK_TURNS_US)
            steps_us[jump] = next((step for step in wrapped if 0 <= step <= _MAX_STEP_US), SEAM_US)
    return replace(capture, t_us=np.cumsum(np.concatenate((capture.t_us[:1], steps_us))))


def join(captures: Sequence[Capture], name: str, seam_us: int = SEAM_US) -> Capture:
    """Recordings end to end, with a silence between them."""
    times, end_us = [], int(captures[0].t_us[0]) - seam_us
    for capture in captures:
        times.append(capture.t_us + (end_us + seam_us - capture.t_us[0]))
        end_us = int(times[-1][-1])
    labels = [np.zeros(len(each), bool) if each.labels is None else each.labels for each in captures]
    return Capture(
        np.concatenate(times),
        np.concatenate([capture.ids for capture in captures]),
        np.concatenate([capture.lengths for capture in captures]),
        np.concatenate([capture.payloads for capture in captures]),
        np.concatenate([capture.remote for capture in captures]),
        np.concatenate(labels) if any(capture.labels is not None for capture in captures) else None,
        name,
    )
