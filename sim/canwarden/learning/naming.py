"""Layouts in which the user's DBC has the last word on the fields that it defines."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from canwarden.fields import Field, Layout
from canwarden.learning.history import History
from canwarden.model.profile import MAX_CODE_BITS

_PLACEHOLDER = re.compile(r"(Signal|Code|Counter|Checksum|Noise)_[0-9A-F]+_\d+")  # from `canwarden signals`
_MAX_CODE_CHANGE_SHARE = 0.1  # of frames; a small field that changes more often is a number or noise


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
