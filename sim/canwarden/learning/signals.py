"""How far each signal can move from one frame to the next."""

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import US_PER_S
from canwarden.fields import Field
from canwarden.learning.history import History
from canwarden.model import Signal
from canwarden.model.profile import MAX_RESTS, MAX_SIGNAL_BITS

_STEP_MARGIN = 2.4  # over the largest step in training; the core asks for more unless the bus is calm
_FULL_ACTIVITY_S = 20  # a signal that has moved for less than this gets a wider margin
_MIN_STEPS_IN_RANGE = 4  # a field that can cross its range in fewer steps is no smooth signal
_REST_GAIN = 2  # a value is a rest if the largest step shrinks this much without it
_FAR_SHARE = 1 / 8  # of the range
_MAX_STRAY_FRAMES = 5  # a few forged frames in a row; fewer than would raise an alarm

Values = NDArray[np.int64]


def learn_signal(field: Field, history: History, steady: NDArray[np.bool_]) -> Signal | None:
    """`steady` marks the pairs of neighbours that are one period apart."""
    if field.width > MAX_SIGNAL_BITS:
        return None
    values = field.read(history.payloads)
    steady = steady & ~_touches_stray(values)
    rests: list[int] = []
    while (
        len(rests) < MAX_RESTS and (rest := _find_rest(values[:-1][steady], values[1:][steady])) is not None
    ):
        rests.append(rest)
        steady &= (values[:-1] != rest) & (values[1:] != rest)
    before, now = values[:-1][steady], values[1:][steady]
    if not now.size:
        return None
    low, high = int(min(before.min(), now.min())), int(max(before.max(), now.max()))
    steps = _unwrapped(now - before, high - low)
    largest = int(np.abs(steps).max())
    if not 0 < _MIN_STEPS_IN_RANGE * largest <= high - low:
        return None
    if steps.min() >= 0 and 0 not in rests and len(rests) < MAX_RESTS:
        rests.append(0)  # a total, such as a trip's distance, starts again from zero
    active_s = len(np.unique(history.t_us[1:][steady][steps != 0] // US_PER_S))
    caution = max(_FULL_ACTIVITY_S / active_s, 1) ** 0.5
    limit = min(int(largest * _STEP_MARGIN * caution), (1 << field.width) - 1)
    return Signal(field, limit, low, high, tuple(rests))


def _unwrapped(steps: Values, span: int) -> Values:
    half = 1 << max(span.bit_length() - 1, 0)
    wraps = np.abs(steps) > 1.5 * half
    return np.where(wraps, steps - np.sign(steps) * 2 * half, steps)


def _touches_stray(values: Values) -> NDArray[np.bool_]:
    """The pairs around a few frames that leap away and straight back, as forged ones do."""
    steps = np.diff(values)
    sizes = np.abs(steps)
    touched = np.zeros(len(steps), bool)
    if sizes.any():
        leaps = np.flatnonzero(sizes > 4 * np.quantile(sizes[sizes > 0], 0.75))
        out, back = leaps[:-1], leaps[1:]
        returns = (back - out <= _MAX_STRAY_FRAMES) & (4 * np.abs(steps[out] + steps[back]) < sizes[out])
        for offset in range(_MAX_STRAY_FRAMES + 1):
            touched[np.minimum(out[returns] + offset, back[returns])] = True
    return touched


def _find_rest(before: Values, now: Values) -> int | None:
    """A value apart from the others, such as "not available", that accounts for all of the largest steps."""
    if not now.size:
        return None
    span = int(np.ptp(np.append(before, now)))
    sizes = np.abs(_unwrapped(now - before, span))
    worst, middle = sizes.argmax(), np.median(now)
    left = {end: sizes[(before != end) & (now != end)].max(initial=0) for end in (before[worst], now[worst])}
    rest = min(left, key=lambda end: (left[end], -abs(end - middle)))
    if sizes[worst] <= _FAR_SHARE * span or not 0 < _REST_GAIN * left[rest] < sizes[worst]:
        return None
    others = now[now != rest]
    apart = max(others.min() - rest, rest - others.max()) > _FAR_SHARE * np.ptp(others)
    return int(rest) if apart or rest == 0 else None
