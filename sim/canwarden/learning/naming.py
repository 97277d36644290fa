"""Layouts in which the user's DBC has the last word on the fields that it defines."""

import logging
import re
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from canwarden.capture import Capture
from canwarden.errors import InputError
from canwarden.fields import Field, Layout
from canwarden.files import StrPath
from canwarden.learning.history import History
from canwarden.model.profile import MAX_CODE_BITS

_PLACEHOLDER = re.compile(r"(Signal|Code|Counter|Checksum|Noise)_[0-9A-F]+_\d+")  # from `canwarden signals`
_MAX_CODE_CHANGE_SHARE = 0.1  # of frames; a small field that changes more often is a number or noise
_MIN_SHARED = 0.25  # of the smaller set of IDs; two unrelated cars share some by chance

log = logging.getLogger(__name__)


def dbc_fields(path: StrPath, captures: Sequence[Capture]) -> dict[int, tuple[Field, ...]]:
    """The fields of the messages that the recordings have too, with the length that the DBC gives them."""
    from canwarden.fields.dbc import read_dbc

    lengths: dict[int, int] = {}
    for capture in captures:
        ids, first_rows = np.unique(capture.ids, return_index=True)
        lengths |= zip(ids.tolist(), capture.lengths[first_rows].tolist(), strict=True)
    messages = read_dbc(path)
    fitting = {can_id: each.fields for can_id, each in messages.items() if lengths.get(can_id) == each.length}
    if len(fitting) < max(_MIN_SHARED * min(len(messages), len(lengths)), 1):
        raise InputError(
            f"{path}: only {len(fitting)} of its {len(messages)} messages match the {len(lengths)} IDs of "
            "the logs in ID and length; is it for another vehicle or bus?"
        )
    log.info("%s: describes %d of the %d IDs", path, len(fitting), len(lengths))
    return fitting


def apply_dbc(
    layouts: Mapping[int, Layout], defined: Mapping[int, Sequence[Field]], histories: Mapping[int, History]
) -> dict[int, Layout]:
    return {
        can_id: _merge(layout, defined.get(can_id, ()), histories[can_id])
        for can_id, layout in layouts.items()
    }


def _merge(layout: Layout, defined: Sequence[Field], history: History) -> Layout:
    """Counters and checksums stay as found, since a DBC does not say how they work."""
    proven = [counter.field for counter in layout.counters] + (
        [layout.checksum.field] if layout.checksum else []
    )
    signals, codes, noise = [], [], []
    for field in _outside([each for each in defined if not _PLACEHOLDER.fullmatch(each.name)], proven):
        changes = np.diff(field.read(history.payloads)) != 0
        if not changes.any():
            continue
        if field.width > MAX_CODE_BITS:
            signals.append(field)
        elif changes.mean() <= _MAX_CODE_CHANGE_SHARE:
            codes.append(field)
        else:
            noise.append(field)
    return replace(
        layout,
        signals=(*signals, *_outside(layout.signals, [*signals, *codes, *noise])),
        codes=(*codes, *_outside(layout.codes, [*signals, *codes, *noise])),
        noise=(*noise, *_outside(layout.noise, [*signals, *codes, *noise])),
    )


def _outside(fields: Sequence[Field], others: Sequence[Field]) -> list[Field]:
    return [field for field in fields if not any(field.mask & other.mask for other in others)]
