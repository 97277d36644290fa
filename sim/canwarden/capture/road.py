"""ROAD's labels, which lie in a capture_metadata.json beside the logs."""

import logging
import re

import msgspec
import numpy as np
from numpy.typing import NDArray

from canwarden.capture.frames import EXTENDED, US_PER_S, Capture
from canwarden.capture.source import Source
from canwarden.errors import InputError

logger = logging.getLogger(__name__)

METADATA_NAME = "capture_metadata.json"
_MAX_METADATA_BYTES = 16 << 20


class _Injection(msgspec.Struct, frozen=True):
    injection_id: str | None = None  # XXX is any
    injection_data_str: str | None = None  # X is any digit
    injection_interval: tuple[float, float] | None = None  # seconds from the first frame, ends included
    attack_frames: int | None = None


def road_labels(source: Source, capture: Capture) -> NDArray[np.bool_] | None:
    """Which frames match the injection that the metadata gives for this log, if it gives one."""
    metadata = source.sibling(METADATA_NAME)
    if metadata is None:
        return None
    content = metadata.read_bytes(_MAX_METADATA_BYTES).decode("utf-8-sig", errors="replace")
    try:
        entry = msgspec.json.decode(content, type=dict[str, msgspec.Raw]).get(source.stem, b"{}")
        injection = msgspec.json.decode(entry, type=_Injection)
        if injection.injection_interval is None:
            if "injection_interval" in msgspec.json.decode(entry) and "attack" in source.stem:
                logger.warning(f"{source}: {METADATA_NAME} gives no injection interval, so it has no labels")
            return None
        labels = _matches(capture, injection, injection.injection_interval)
    except (ValueError, OverflowError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(f"{metadata}: is damaged ({error})") from error
    if injection.attack_frames not in (None, found := int(labels.sum())):
        logger.warning(f"{source}: {found} frames match {METADATA_NAME}, not {injection.attack_frames}")
    return labels


def _matches(capture: Capture, injection: _Injection, interval_s: tuple[float, float]) -> NDArray[np.bool_]:
    start_us, end_us = (int(capture.t_us[0]) + round(seconds * US_PER_S) for seconds in interval_s)
    labels = (capture.t_us >= start_us) & (capture.t_us <= end_us)
    can_id = (injection.injection_id or "X").upper()
    if can_id.strip("X"):
        labels &= capture.ids & (EXTENDED - 1) == int(can_id, 16)
    pattern = (injection.injection_data_str or "").upper()
    mask = bytes.fromhex(re.sub("[^X]", "F", pattern).replace("X", "0"))
    value = bytes.fromhex(pattern.replace("X", "0"))
    labels &= capture.payloads & int.from_bytes(mask, "little") == int.from_bytes(value, "little")
    return labels
