"""The field finder: checksums first, then counters, then the cheapest cut of the bits that remain."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from canwarden.capture.frames import Capture
from canwarden.fields.checksums import Finding, find_checksums
from canwarden.fields.counters import find_counters
from canwarden.fields.history import History, histories
from canwarden.fields.layout import Field, Layout
from canwarden.fields.tiling import Tiling, tile

HABIT_BITS = 24.0  # the saving that it takes for one message to go against its vehicle's byte order
MIN_SIGNAL_VALUES = 8  # fewer could be an enumeration
MIN_SIGNAL_SPAN_STEPS = 4  # a signal's range holds at least this many of its large steps
LARGE_STEP_QUANTILE = 0.9  # of the steps that move; above it lie resets and "not available"
MAX_CODE_CHANGE_SHARE = 0.2  # a code holds its value for five frames or more, on average


def find_layouts(captures: Sequence[Capture]) -> dict[int, Layout]:
    """Find the fields of each ID, in frames of its usual length. The same captures give the same result."""
    by_id = histories(captures)
    checksums = find_checksums(by_id)
    ruled = {can_id: _ruled_parts(history, checksums.get(can_id)) for can_id, history in by_id.items()}
    tilings = {
        can_id: tile(history, history.moving & ~ruled[can_id].mask) for can_id, history in by_id.items()
    }
    votes = sum(
        np.clip(little.cost_bits - big.cost_bits, -HABIT_BITS, HABIT_BITS) for little, big in tilings.values()
    )
    habit_bits = float(np.clip(votes / 2, -HABIT_BITS, HABIT_BITS))
    return {
        can_id: _sort_fields(_cheaper(*tilings[can_id], habit_bits), history, ruled[can_id])
        for can_id, history in by_id.items()
    }


def _ruled_parts(history: History, finding: Finding | None) -> Layout:
    """The checksum and the counter, with whatever only resembles one as noise."""
    layout = Layout()
    if finding:
        layout = (
            Layout(checksum=finding.checksum) if finding.proven else Layout(noise=(finding.checksum.field,))
        )
    counters = find_counters(history, history.moving & ~layout.mask)
    # While the data rests, an unknown checksum counts along with the counter, so only the best is trusted.
    echoes = tuple(counter.field for counter in counters[1:])
    return replace(layout, counters=tuple(counters[:1]), noise=layout.noise + echoes)


def _cheaper(little: Tiling, big: Tiling, habit_bits: float) -> list[Field]:
    return big.fields if big.cost_bits - habit_bits < little.cost_bits else little.fields


def _sort_fields(fields: list[Field], history: History, ruled: Layout) -> Layout:
    signals, codes, noise = [], [], list(ruled.noise)
    for unsigned in sorted(fields, key=lambda field: field.mask):
        field = _with_sign(unsigned, history)
        values = field.read(history.payloads)
        sizes = np.abs(values[history.steps + 1] - values[history.steps])
        moves = sizes[sizes > 0]
        large_step = np.quantile(moves, LARGE_STEP_QUANTILE) if len(moves) else np.inf
        if (
            np.ptp(values) >= MIN_SIGNAL_SPAN_STEPS * large_step
            and len(np.unique(values)) >= MIN_SIGNAL_VALUES
        ):
            signals.append(field)
        elif len(moves) <= MAX_CODE_CHANGE_SHARE * len(sizes):
            codes.append(unsigned)
        else:
            noise.append(field)
    return replace(ruled, signals=tuple(signals), codes=tuple(codes), noise=tuple(noise))


def _with_sign(unsigned: Field, history: History) -> Field:
    """The reading under which the steps that flip the top bit are shorter."""
    signed = replace(unsigned, signed=True)
    costs = [
        np.log2(1 + np.abs(field.read(history.after) - field.read(history.before))).sum()
        for field in (unsigned, signed)
    ]
    return signed if costs[1] < costs[0] else unsigned
