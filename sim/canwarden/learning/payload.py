"""What an ID's payload does from one frame to the next."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from canwarden.fields import Counter, Field, Layout
from canwarden.learning.history import History
from canwarden.learning.signals import learn_signal
from canwarden.model import Profile
from canwarden.model.profile import MAX_COUNTERS, MAX_SIGNAL_BITS, MAX_SIGNALS, format_mask

_MIN_COUNTS = 200  # fewer steps do not tell a counter from a total that grows evenly
_MAX_MISCOUNT_SHARE = 0.002
_CALM_SHARE = 0.02  # of frames in which a calm bit may change
_RARE_S = 100  # a rare bit changes at most once in this time


def learn_payload(profile: Profile, history: History, layout: Layout) -> Profile:
    steady = history.joined & (np.diff(history.t_us) < 1.5 * profile.period_us)
    if len(profile.lengths) != 1 or not steady.any():
        return profile
    before, now = history.payloads[:-1][steady], history.payloads[1:][steady]
    found = (learn_signal(field, history, steady) for field in layout.signals)
    signals = [signal for signal in found if signal]
    counters = [
        counter for counter in layout.counters if profile.periodic and _always_counts(counter, before, now)
    ]

    flips = _flips_per_bit((history.payloads[:-1] ^ history.payloads[1:])[history.joined])
    numbers = _mask([*layout.signals, *layout.noise, *(counter.field for counter in layout.counters)])
    calm = _bits(flips <= _CALM_SHARE * len(now)) & ~numbers
    return replace(
        profile,
        calm_bits=format_mask(calm),
        rare_bits=format_mask(calm & _bits(flips <= history.seconds / _RARE_S)),
        checksum=layout.checksum,
        counters=tuple(counters[:MAX_COUNTERS]),
        signals=tuple(signals[:MAX_SIGNALS]),
    )


def _always_counts(counter: Counter, before: NDArray[np.uint64], now: NDArray[np.uint64]) -> bool:
    expected = (counter.field.read(before) + counter.step) % counter.modulus
    miscounted = expected != counter.field.read(now)
    return (
        len(now) >= _MIN_COUNTS
        and counter.field.width <= MAX_SIGNAL_BITS
        and float(miscounted.mean()) <= _MAX_MISCOUNT_SHARE
    )


def _flips_per_bit(changes: NDArray[np.uint64]) -> NDArray[np.int64]:
    distinct, counts = np.unique(changes, return_counts=True)
    bits = np.unpackbits(distinct.view(np.uint8), bitorder="little").reshape(-1, 64)
    flips: NDArray[np.int64] = counts @ bits
    return flips


def _bits(chosen: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")


def _mask(fields: Iterable[Field]) -> int:
    mask = 0
    for field in fields:
        mask |= field.mask
    return mask
