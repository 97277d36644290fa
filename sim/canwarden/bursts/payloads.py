"""Variables from frames: the fields that move outside bursts, and each ID's rate."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from canwarden.bursts.load import Spans, inside
from canwarden.bursts.timeline import STEPS_PER_HORIZON, Clock, Variable
from canwarden.capture import US_PER_S, Capture
from canwarden.fields import Field, Layout, find_layouts
from canwarden.fields.dbc import DbcMessage, DbcSignal
from canwarden.fields.history import bit_columns

Signals = dict[int, list[DbcSignal]]  # by ID

MAX_BYTE_CHANGES_PER_S = 8  # a byte or a bit that changes more often holds no state of its own
MAX_BIT_CHANGES_PER_S = 2
_RATE_SLACK = 0.1  # a count this near the usual one, or off by one frame, is the usual one


@dataclass(frozen=True, eq=False)
class Survey:
    """What one log shows of its payloads outside bursts."""

    excerpt: Capture  # for the field finder
    seconds: float
    changes: dict[int, NDArray[np.int64]]  # for each ID: how often each of the 64 bits, then 8 bytes, changes


def survey(capture: Capture, spans: Spans, excerpt_frames: int) -> Survey:
    calm = replace(capture, labels=None)[~inside(spans, capture.t_us) & ~capture.remote]
    changes = {}
    for can_id, rows in calm.rows_by_id().items():
        flips = calm.payloads[rows[1:]] ^ calm.payloads[rows[:-1]]
        flips = flips[flips != 0]
        by_byte = np.count_nonzero(flips.view(np.uint8).reshape(-1, 8), axis=0)
        changes[can_id] = np.append(bit_columns(flips).sum(axis=0, dtype=np.int64), by_byte)
    skipped = (
        max(0, len(calm) - excerpt_frames) // 2
    )  # a log's middle is likelier to be a drive than its ends
    return Survey(calm[np.arange(skipped, len(calm) - skipped)], capture.duration_s, changes)


def choose_signals(surveys: Sequence[Survey], dbc: Mapping[int, DbcMessage]) -> Signals:
    """A DBC's signals and, in the bits that it leaves out, the finder's fields and the slow bytes and bits.

    Those are there because a cause may be a part of a field, or lie where the finder cut wrongly.
    """
    layouts = find_layouts([each.excerpt for each in surveys])
    seconds = max(1.0, sum(each.seconds for each in surveys))
    changes: dict[int, NDArray[np.int64]] = defaultdict(lambda: np.zeros(72, np.int64))
    for each in surveys:
        for can_id, counts in each.changes.items():
            changes[can_id] += counts
    chosen = {}
    for can_id, counts in sorted(changes.items()):
        named = list(dbc[can_id].signals) if can_id in dbc else []
        unnamed = ~int(np.bitwise_or.reduce(np.array([signal.field.mask for signal in named], np.uint64)))
        moving = sum(1 << bit for bit in np.flatnonzero(counts[:64]).tolist())
        found = _fields(layouts.get(can_id, Layout()), counts / seconds)
        signals = named + [DbcSignal(field, 1, 0, "") for field in found if field.mask & moving & unnamed]
        chosen[can_id] = [signal for signal in signals if signal.field.mask & moving]
    return chosen


def frame_variables(capture: Capture, signals: Signals, clock: Clock) -> Iterator[Variable]:
    calm = ~inside(clock.spans, capture.t_us)
    for can_id, rows in capture.rows_by_id().items():
        data = rows[~capture.remote[rows]]
        t_us, payloads = capture.t_us[data], capture.payloads[data]
        for signal in signals.get(can_id, ()):
            values = signal.decode(payloads)
            carried = ~np.isnan(values) if signal.multiplexer else slice(None)
            yield Variable(can_id, signal.field.describe(), *clock.changes(t_us[carried], values[carried]))
        if calm[rows].any():
            yield _rate(can_id, capture.t_us[rows[calm[rows]]], clock)


def _fields(layout: Layout, changes_per_s: NDArray[np.float64]) -> list[Field]:
    """Bytes come first, since of two variables that change together the first is kept."""
    bit_rates, byte_rates = changes_per_s[:64], changes_per_s[64:]
    slow_bytes = [Field(8 * byte, 8) for byte in range(8) if byte_rates[byte] <= MAX_BYTE_CHANGES_PER_S]
    slow_bits = [Field(bit, 1) for bit in range(64) if bit_rates[bit] <= MAX_BIT_CHANGES_PER_S]
    fields = (*slow_bytes, *layout.signals, *layout.codes, *slow_bits)
    return list({field.mask: field for field in fields}.values())


def _rate(can_id: int, t_us: NDArray[np.int64], clock: Clock) -> Variable:
    """Frames a second, over the last horizon's samples."""
    rows = clock.t_us.searchsorted(t_us)
    # Frames from just before a burst would all fall to the first sample after it.
    rows = rows[(rows < len(clock.t_us)) & (np.append(clock.t_us, 0)[rows] - t_us < clock.step_us)]
    arrivals = np.bincount(rows, minlength=len(clock.t_us)).cumsum()
    counts = (arrivals[STEPS_PER_HORIZON:] - arrivals[:-STEPS_PER_HORIZON]).astype(np.float64)
    usual = float(np.median(counts)) // 1 if len(counts) else 0
    if usual > 1:
        counts[np.abs(counts - usual) <= max(1, _RATE_SLACK * usual)] = usual
    rates = counts * (US_PER_S / (STEPS_PER_HORIZON * clock.step_us))
    return Variable(can_id, "rate", *clock.changes(clock.t_us[STEPS_PER_HORIZON:], rates), kind="rate")
