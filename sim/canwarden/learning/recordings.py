"""Which of the recorded frames a model learns from."""

import logging
from collections.abc import Sequence

import numpy as np

from canwarden.capture import Capture, format_id
from canwarden.errors import InputError
from canwarden.model.file import MAX_IDS

MIN_SECONDS = 5
_MIN_FRAMES = 10
_ONE_OFF_FRAMES = 2
_RARE_LENGTH_FRAMES = 5  # fewer than would raise an alarm
_RARE_LENGTH_SHARE = 0.02
_FLOOD_GAP_US = 2500  # no ECU repeats one payload this fast, and only for a moment
_FLOOD_FRAMES = 10
_FLOOD_SHARE = 0.25  # of the recording, at most

log = logging.getLogger(__name__)


def clean_frames(captures: Sequence[Capture]) -> list[Capture]:
    """The captures without labelled frames, and without those that look like attacks that nobody labelled."""
    names = ", ".join(capture.name for capture in captures) or "no recording"
    clean = [
        _without_oddities(part) for part in (capture.without_attacks() for capture in captures) if len(part)
    ]
    seconds = sum(capture.duration_s for capture in clean)
    if seconds < MIN_SECONDS:
        raise InputError(
            f"{names}: {int(seconds * 10) / 10} s of clean traffic; learning needs {MIN_SECONDS} s or more"
        )
    if (frames := sum(map(len, clean))) < _MIN_FRAMES:
        raise InputError(f"{names}: {frames} clean frames; learning needs {_MIN_FRAMES} or more")
    ids, counts = np.unique(np.concatenate([capture.ids for capture in clean]), return_counts=True)
    if len(ids) <= MAX_IDS:
        return clean
    regular = ids[counts > _ONE_OFF_FRAMES]
    if not 0 < len(regular) <= MAX_IDS:
        raise InputError(f"{names}: {len(ids)} IDs, and a model holds {MAX_IDS} at most")
    log.warning("left out %d IDs that came only once or twice, as in fuzzing", len(ids) - len(regular))
    return [part for part in (capture[np.isin(capture.ids, regular)] for capture in clean) if len(part)]


def _without_oddities(capture: Capture) -> Capture:
    keep = np.ones(len(capture), bool)
    for can_id, rows in capture.rows_by_id().items():
        if _is_flood(capture, rows):
            log.warning(
                "%s: left out %d frames of %s that look like a flood",
                capture.name,
                len(rows),
                format_id(can_id),
            )
            keep[rows] = False
        lengths = capture.lengths[rows]
        keep[rows] &= np.bincount(lengths)[lengths] > min(_RARE_LENGTH_FRAMES, _RARE_LENGTH_SHARE * len(rows))
    return capture if keep.all() else capture[keep]


def _is_flood(capture: Capture, rows: np.typing.NDArray[np.intp]) -> bool:
    brief = len(rows) * _FLOOD_GAP_US < _FLOOD_SHARE * (capture.t_us[-1] - capture.t_us[0])
    if len(rows) < _FLOOD_FRAMES or not brief or np.ptp(capture.payloads[rows]):
        return False
    return bool(np.median(np.diff(capture.t_us[rows])) <= _FLOOD_GAP_US)
