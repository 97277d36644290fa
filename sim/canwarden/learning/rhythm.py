"""When an ID sends: its period and jitter, or the most that it sends at once."""

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import US_PER_S, format_id
from canwarden.learning.history import History, Traffic
from canwarden.model import Profile
from canwarden.model.profile import MAX_JITTER_SHARE, MAX_PERIOD_US

_MIN_PERIOD_US = 200  # a bus carries no frame faster
_MIN_GAPS = 5  # fewer do not show a rhythm
_MAX_EXTRA_SHARE = 0.01  # an ID with more frames than this between its slots is event-driven
_MIN_JITTER_SHARE = 0.02  # of the period
_WINDOW_US = 2 << 16  # the core's sliding window at its longest
_MIN_SILENCE_US = 500_000
_SILENCE_MARGIN = 4


def learn_rhythm(history: History, traffic: Traffic) -> Profile:
    """The ID's profile, as yet without payload checks."""
    gaps = history.gaps_us
    period = _period(gaps)
    periodic = len(gaps) >= _MIN_GAPS and _extra_share(history, period) <= _MAX_EXTRA_SHARE
    return Profile(
        id=format_id(history.can_id),
        lengths=tuple(np.unique(history.lengths).tolist()),
        remote=history.requests > 0,
        period_us=period,
        jitter_us=_jitter(gaps, period),
        min_gap_us=int(gaps.min(initial=period // 2)) if gaps.size else 0,
        flood_limit=0 if periodic else _flood_limit(history.t_us),
        silence_ms=_silence_ms(history, traffic, period),
    )


def _period(gaps: NDArray[np.int64]) -> int:
    if not gaps.size:
        return MAX_PERIOD_US
    usual = np.median(gaps)
    # Late frames are followed by early ones, so a mean over both is far more exact than the median.
    period = np.mean(gaps[gaps <= 1.5 * usual])
    slots = np.maximum(np.round(gaps / max(period, 1)), 1)
    if np.mean(gaps < period / 2) > np.mean(slots > 1) / 2:
        period = np.mean(gaps[gaps <= 4 * usual])  # long gaps are delays here, not dropped frames
    return int(np.clip(round(period), _MIN_PERIOD_US, MAX_PERIOD_US))


def _extra_share(history: History, period: int) -> float:
    """The share of gaps that are neither whole periods nor made up for by a neighbour."""
    periods = history.gaps_us / period
    whole = np.abs(periods - np.maximum(np.round(periods), 1)) < MAX_JITTER_SHARE
    pairs = periods[1:] + periods[:-1]
    made_up = (pairs > 2 - MAX_JITTER_SHARE) & (np.abs(pairs - np.round(pairs)) < MAX_JITTER_SHARE)
    return float(np.mean(~(whole | np.append(made_up, False) | np.append(False, made_up))))


def _jitter(gaps: NDArray[np.int64], period: int) -> int:
    errors = np.abs(gaps - period)
    single = errors[errors < period / 2]
    usual = np.quantile(single, 0.99) if single.size else period
    return int(np.clip(1.25 * usual, _MIN_JITTER_SHARE * period, MAX_JITTER_SHARE * period))


def _flood_limit(t_us: NDArray[np.int64]) -> int:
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
