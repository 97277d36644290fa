"""When an ID sends: its period and jitter, or the most that it sends at once."""

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import US_PER_S, format_id
from canwarden.learning.history import History, Traffic
from canwarden.model import Profile
from canwarden.model.profile import MAX_JITTER_SHARE, MAX_PERIOD_US

_MIN_PERIOD_US = 200  # a bus carries no frame faster
_MIN_GAPS = 5  # fewer do not show a rhythm
_MIN_COHERENCE = 0.2  # events score about 0, and a rhythm behind a bad logger 0.3 or more
_MIN_COMPLETE_SHARE = 0.9  # of spans of several frames that have none missing
_PAUSE_PERIODS = 30  # no logger drops this many in a row as a habit
_MAX_PAUSE_SHARE = 0.05
_MAX_GAPS = 4000  # enough to fix a period to a part in 10,000
_LAGS = 1, 2, 4, 8  # a wrong period still fits neighbours, but not frames further apart
_MIN_JITTER_SHARE = 0.02  # of the period
_WINDOW_US = 2 << 16  # the core's sliding window at its longest
_MIN_SILENCE_US = 500_000
_SILENCE_MARGIN = 4


def learn_rhythm(history: History, traffic: Traffic) -> Profile:
    """The ID's profile, as yet without payload checks."""
    gaps = history.gaps_us
    period, coherence = _period(gaps)
    periodic = len(gaps) >= _MIN_GAPS and coherence >= _MIN_COHERENCE and not _comes_in_bursts(gaps, period)
    return Profile(
        id=format_id(history.can_id),
        lengths=tuple(np.unique(history.lengths).tolist()),
        remote=history.requests > 0,
        period_us=period,
        jitter_us=_jitter(gaps, period),
        min_gap_us=int(gaps.min(initial=period // 2)) if gaps.size else 0,
        flood_limit=0 if periodic else flood_limit(history.t_us),
        silence_ms=_silence_ms(history, traffic, period),
    )


def _period(gaps: NDArray[np.int64]) -> tuple[int, float]:
    """The likeliest period, and how well the frames keep its phase, from 0 to 1.

    A long gap is a dropped frame to one logger and a delay to another, so each reading makes a candidate.
    """
    if not gaps.size:
        return MAX_PERIOD_US, 0
    gaps = gaps[:_MAX_GAPS]
    usual = max(np.median(gaps), _MIN_PERIOD_US)
    guesses = np.maximum(np.quantile(gaps, [0.5, 0.2, 0.05]), _MIN_PERIOD_US)
    candidates = [gaps[gaps <= 3 * usual].mean(), *(_fit_slots(gaps, guess) for guess in guesses)]
    times = np.cumsum(np.append(0, gaps))
    spans = np.concatenate([times[lag:] - times[:-lag] for lag in _LAGS])
    periods = np.clip(candidates, _MIN_PERIOD_US, MAX_PERIOD_US)
    coherence = np.cos(2 * np.pi * spans / periods[:, None]).mean(axis=1)
    longest = _LAGS[-1]
    errors = times[longest:] - times[:-longest] - longest * periods[0]
    if errors.size and np.mean(np.abs(errors) < periods[0] / 2) >= _MIN_COMPLETE_SHARE:
        return round(periods[0]), 1  # the frames are all there, however unevenly they come
    best = int(np.argmax(coherence + 0.1 * periods / periods.max()))  # a fraction of the period fits too
    return round(periods[best]), float(coherence[best])


def _comes_in_bursts(gaps: NDArray[np.int64], period: int) -> bool:
    """An event is often sent several times over, evenly, and then not at all."""
    return bool(np.mean(gaps > _PAUSE_PERIODS * period) > _MAX_PAUSE_SHARE)


def _fit_slots(gaps: NDArray[np.int64], period: float) -> float:
    for _ in range(4):
        slots = np.round(gaps / period)
        near = (slots >= 1) & (slots <= 8)
        period = gaps[near].sum() / slots[near].sum() if near.any() else period
    return period


def _jitter(gaps: NDArray[np.int64], period: int) -> int:
    errors = np.abs(gaps - period * np.clip(np.round(gaps / period), 1, 4))
    single = errors[errors < period / 2]
    usual = np.quantile(single, 0.99) if single.size else period
    return int(np.clip(1.25 * usual, _MIN_JITTER_SHARE * period, MAX_JITTER_SHARE * period))


def flood_limit(t_us: NDArray[np.int64]) -> int:
    counts = np.arange(1, len(t_us) + 1) - np.searchsorted(t_us, t_us - _WINDOW_US)
    return min(254, 2 * int(counts.max(initial=0)) + 4)


def _silence_ms(history: History, traffic: Traffic, period: int) -> int:
    """Only an ID that kept sending for as long as the bus did can be missed."""
    if len(history.gaps_us) < _MIN_GAPS:
        return 0
    last_rows = np.flatnonzero(np.append(~history.joined, True))
    last_us = traffic.starts_us.copy()
    last_us[history.stretches[last_rows]] = history.t_us[last_rows]
    longest = max(history.gaps_us.max(), (traffic.ends_us - last_us).max())
    if longest > max(_SILENCE_MARGIN * period, _MIN_SILENCE_US):
        return 0
    limit_us = max(_SILENCE_MARGIN * longest, _MIN_SILENCE_US)
    return int(limit_us) // 1000 if limit_us < 60 * US_PER_S else 0
