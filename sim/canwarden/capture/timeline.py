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
_MAX_STEP_US = US_PER_S  # from one frame to the next, on a live bus


def look_like_steps(t_us: NDArray[np.int64]) -> bool:
    """Whether times count from the frame before, as from `candump -td`: small, and with no trend."""
    sample = t_us[:1000]
    if len(sample) < 3 or not 0 < np.sort(sample)[len(sample) // 2] < _MAX_STEP_US:
        return False
    changes = np.diff(sample[1:])
    return bool((changes < 0).mean() > 0.2 or (not changes.any() and sample[0] == 0))


def in_order_of_time(capture: Capture) -> tuple[Capture, NDArray[np.intp]]:
    """The frames sorted, and the places at which time ran backwards.

    Where the clock jumped back, the frames after the jump are moved to follow those before it.
    """
    t_us = capture.t_us
    backwards = np.flatnonzero(t_us[1:] < t_us[:-1]) + 1
    if not len(backwards):
        return capture, backwards
    if not (t_us[1:] > t_us[:-1]).any() and len(backwards) > 1:  # newest first
        return capture[np.arange(len(capture))[::-1]], backwards
    steps_us = t_us[backwards - 1] - t_us[backwards]
    jumps = steps_us > _MAX_REORDERING_US
    grouped_by_id = np.count_nonzero(np.diff(capture.ids)) + 1 == len(np.unique(capture.ids)) > 1
    if jumps.any() and not (grouped_by_id and (capture.ids[backwards] != capture.ids[backwards - 1]).all()):
        shifts_us = np.zeros(len(capture), np.int64)
        shifts_us[backwards[jumps]] = steps_us[jumps] + SEAM_US
        capture = replace(capture, t_us=t_us + np.cumsum(shifts_us, out=shifts_us))
        logger.warning(
            f"{capture.name}: the clock jumps back {jumps.sum()} time(s); "
            f"what follows is moved to {SEAM_US // US_PER_S} s after what came before"
        )
    return capture[np.argsort(capture.t_us, kind="stable")], backwards


def join(captures: Sequence[Capture], name: str) -> Capture:
    """Recordings end to end, with a silence between them."""
    times, end_us = [], int(captures[0].t_us[0]) - SEAM_US
    for capture in captures:
        times.append(capture.t_us + (end_us + SEAM_US - capture.t_us[0]))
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
