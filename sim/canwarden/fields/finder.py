"""The field finder: checksums first, then counters, then the cheapest cut of the bits that remain."""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from canwarden.capture.frames import Capture
from canwarden.fields.carries import rejoin
from canwarden.fields.checksums import Finding, find_checksums
from canwarden.fields.counters import find_counters
from canwarden.fields.history import History, histories
from canwarden.fields.layout import Field, Layout
from canwarden.fields.tiling import Tiling, tile
from canwarden.fields.windows import window
from canwarden.progress import progress

HABIT_BITS = 24.0  # the saving that it takes for one message to go against its vehicle's byte order
MIN_SIGNAL_VALUES = 8  # fewer could be an enumeration
MIN_SIGNAL_SPAN_STEPS = 4  # a signal's range holds at least this many of its large steps
LARGE_STEP_QUANTILE = 0.9  # of the steps that move; above it lie resets and "not available"
MAX_CODE_WIDTH = 8  # a wider field, or one with more values, is a number that the log shows too little of
MAX_CODE_VALUES = 16
MAX_CODE_CHANGE_SHARE = 0.2  # a code holds its value for five frames or more, on average


def find_layouts(captures: Sequence[Capture]) -> dict[int, Layout]:
    """Find the fields of every ID, in frames of its usual length. The same captures give the same result."""
    by_id = histories(captures)
    checksums = find_checksums(by_id)
    ruled, tilings = {}, {}
    with progress("Finding fields", len(by_id)) as advance:
        for can_id, history in by_id.items():
            ruled[can_id] = _ruled_parts(history, checksums.get(can_id))
            tilings[can_id] = tile(history, history.moving & ~ruled[can_id].mask)
            advance(1)
    habit_bits = _big_endian_habit(tilings.values())

    ids = {can_id for capture in captures for can_id in np.unique(capture.ids).tolist()}
    layouts = dict.fromkeys(sorted(ids), Layout())
    for can_id, (little, big) in tilings.items():
        cheaper = big if big.cost_bits - habit_bits < little.cost_bits else little
        joined = rejoin(cheaper.fields, by_id[can_id])
        fields = [window(field.shift, field.width, field.big_endian) for field in joined]
        layouts[can_id] = _sort_fields(fields, by_id[can_id], ruled[can_id])
    return layouts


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


def _big_endian_habit(tilings: Iterable[tuple[Tiling, Tiling]]) -> float:
    """How many bits to credit big-endian with (or to charge it), going by the vehicle's other messages."""
    savings = [little.cost_bits - big.cost_bits for little, big in tilings]
    votes = np.clip(savings, -HABIT_BITS, HABIT_BITS).sum()
    return float(np.clip(votes / 2, -HABIT_BITS, HABIT_BITS))


def _sort_fields(fields: list[Field], history: History, ruled: Layout) -> Layout:
    signals, codes, noise = [], [], list(ruled.noise)
    for unsigned in sorted(fields, key=lambda field: field.mask):
        field = _with_sign(unsigned, history)
        sizes = np.abs(history.differences(field))
        moves = sizes[sizes > 0]
        values = np.unique(field.read(history.payloads))
        if _is_smooth(values, moves):
            signals.append(_with_headroom(field, history, history.moving | ruled.mask))
        elif _is_small(field, values) and len(moves) <= MAX_CODE_CHANGE_SHARE * len(sizes):
            codes.append(unsigned)
        else:
            noise.append(field)
    layout = replace(ruled, signals=tuple(signals), codes=tuple(codes), noise=tuple(noise))
    return _with_noise_joined(layout)


def _with_noise_joined(layout: Layout) -> Layout:
    """Steps say nothing about where noise is cut, so pieces side by side in one byte become one."""
    joined: list[Field] = []
    for field in sorted(layout.noise, key=lambda field: field.mask):
        if joined:
            both = joined[-1].mask | field.mask
            low, high = (both & -both).bit_length() - 1, both.bit_length() - 1
            whole = Field(low, high + 1 - low)
            if low // 8 == high // 8 and whole.mask & layout.mask == both:
                joined[-1] = whole
                continue
        joined.append(field)
    return replace(layout, noise=tuple(joined))


def _is_smooth(values: NDArray[np.int64], moves: NDArray[np.int64]) -> bool:
    if len(moves) == 0 or len(values) < MIN_SIGNAL_VALUES:
        return False
    return bool(np.ptp(values) >= MIN_SIGNAL_SPAN_STEPS * np.quantile(moves, LARGE_STEP_QUANTILE))


def _is_small(field: Field, values: NDArray[np.int64]) -> bool:
    return field.width <= MAX_CODE_WIDTH and len(values) <= MAX_CODE_VALUES


def _with_headroom(field: Field, history: History, taken: int) -> Field:
    """Add the resting bits up to the top of the byte: four times in five, a faster drive would move them."""
    moves = history.differences(field)
    falls = moves[moves < 0]
    wraps = len(falls) > 0 and np.median(falls) < -(1 << (field.width - 1))
    if field.signed or wraps:
        return field  # its top has been seen
    while (field.shift + field.width) % 8:
        if Field(field.shift + field.width, 1, field.big_endian).mask & taken:
            break
        field = replace(field, width=field.width + 1)
    return field


def _with_sign(unsigned: Field, history: History) -> Field:
    """Signed if the value passes through zero and not through the top of its range, as a total would."""
    signed = replace(unsigned, signed=True)
    as_unsigned, as_signed = history.differences(unsigned), history.differences(signed)
    half_turn = 1 << (unsigned.width - 1)
    through_zero = np.count_nonzero(np.abs(as_unsigned) > half_turn)
    through_top = np.count_nonzero(np.abs(as_signed) > half_turn)
    only_rises = not np.any(as_signed < 0)
    return signed if through_zero > 2 * through_top and not only_rises else unsigned
