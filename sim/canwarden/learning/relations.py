"""Signals that predict one another: copies in other IDs, siblings, and the same quantity in other units."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from canwarden.learning.history import History, Traffic
from canwarden.learning.snapshots import STEP_US, Snapshots
from canwarden.model import Profile, Relation, Signal, Witness
from canwarden.model.profile import GAIN_ONE, MAX_DISTANCE, MAX_PATIENCE, MAX_PREDICTION, parse_id

# The least correlation of two signals' levels, and of their changes over a second. Two slow trends
# correlate by chance; their changes do not.
_SAME_QUANTITY = 0.997, 0.985  # looser pairs part for good in states that training has not seen
_SECOND_WITNESS = 0.985, 0.85
_MOVING_TOGETHER = 0.98, 0.9  # enough to tell that one of them has frozen
_CHANGE_SNAPSHOTS = 1_000_000 // STEP_US
_MIN_SNAPSHOTS = 100
_MAX_WITNESS_PERIOD_US = 600_000

_PATIENCE_US = 500_000
_LONE_PATIENCE = 3  # times as long, since either side may have a glitch
_SLACK_MARGIN = 2.5  # over the worst disagreement in training that lasted as long as the patience
_MIN_SLACK_SHARE = 0.08  # of the signal's range
_MAX_SLACK_SHARE = 0.6
_FULL_TRAINING_S = 240  # with less, the slack widens
_STILL_MARGIN = 2
_MIN_STILL_US = 300_000
_MAX_STILL_US = 1_500_000  # a signal that rests longer is not lively


@dataclass(frozen=True, eq=False)
class _Series:
    profile: Profile
    signal: Signal
    values: NDArray[np.float64]  # at each snapshot


def learn_relations(
    profiles: Mapping[int, Profile], traffic: Traffic, snapshots: Snapshots
) -> dict[int, Profile]:
    series = [
        _Series(profile, signal, snapshots.read(can_id, signal.field).clip(signal.low, signal.high) * 1.0)
        for can_id, profile in profiles.items()
        if can_id in snapshots.payloads
        for signal in profile.signals
    ]
    if len(series) < 2 or len(snapshots.t_us) < _MIN_SNAPSHOTS:
        return dict(profiles)
    relations = {}
    for target, likeness in zip(series, _correlations(series, snapshots), strict=True):
        same = bool((likeness >= _SAME_QUANTITY).all(axis=1).any())
        alike = (likeness >= (_SECOND_WITNESS if same else _MOVING_TOGETHER)).all(axis=1)
        best_first = [series[row] for row in np.argsort(-likeness[:, 0], kind="stable") if alike[row]]
        if witnesses := _choose_witnesses(target, best_first):
            relations[target.profile.id, target.signal] = _relation(target, witnesses, traffic, same)
    return {
        can_id: profile.with_signals(
            replace(signal, relation=relations.get((profile.id, signal))) for signal in profile.signals
        )
        for can_id, profile in profiles.items()
    }


def _correlations(series: list[_Series], snapshots: Snapshots) -> NDArray[np.float64]:
    """For each pair of different signals, how alike their levels and their changes are, whatever the sign."""
    values, lag = np.array([each.values for each in series]), _CHANGE_SNAPSHOTS
    unbroken = snapshots.t_us[lag:] - snapshots.t_us[:-lag] == lag * STEP_US
    changes = (values[:, lag:] - values[:, :-lag]) * unbroken
    with np.errstate(invalid="ignore", divide="ignore"):
        of_levels, of_changes = np.corrcoef(values), np.corrcoef(changes)
    np.fill_diagonal(of_levels, 0)
    return np.stack([np.abs(of_levels), of_changes * np.sign(of_levels)], axis=-1)


def _choose_witnesses(target: _Series, candidates: list[_Series]) -> tuple[Witness, ...]:
    """Witnesses in two other IDs also show a message that is forged whole, and tell which side lies."""
    siblings: list[Witness] = []
    by_id: dict[str, Witness] = {}
    for witness in filter(None, (_fit(target, candidate) for candidate in candidates)):
        if witness.id == target.profile.id:
            siblings.append(witness)
        else:
            by_id.setdefault(witness.id, witness)
    if by_id:
        return tuple(by_id.values())[:2]
    return tuple(siblings[:2]) if len(siblings) >= 2 else ()


def _fit(target: _Series, source: _Series) -> Witness | None:
    direction = np.sign(np.cov(source.values, target.values)[0, 1])
    slope = direction * target.values.std() / source.values.std()
    gain = round(slope * GAIN_ONE)
    offset = round(target.values.mean() - source.values.mean() * gain / GAIN_ONE)
    field = source.signal.field
    in_range = abs(slope) * 2 ** max(field.width, 14) < MAX_PREDICTION and abs(offset) <= MAX_PREDICTION
    if not in_range or source.profile.period_us > _MAX_WITNESS_PERIOD_US:
        return None
    return Witness(source.profile.id, field, gain, offset)


def _relation(
    target: _Series, witnesses: tuple[Witness, ...], traffic: Traffic, same: bool
) -> Relation | None:
    signal, period_us = target.signal, target.profile.period_us
    history = traffic.histories[target.profile.can_id]
    patience = int(np.clip(_PATIENCE_US // period_us, 2, MAX_PATIENCE // _LONE_PATIENCE))
    span = signal.high - signal.low
    slack: float = MAX_DISTANCE
    if same:
        worst = np.convolve(_disagreement(signal, witnesses, history, traffic), np.ones(patience)).max()
        caution = max(_FULL_TRAINING_S / max(history.seconds, 1), 1) ** 0.3
        slack = caution * max(_SLACK_MARGIN * worst / patience, _MIN_SLACK_SHARE * span, 2)
    still_limit = _still_limit(signal, history, period_us)
    if slack > _MAX_SLACK_SHARE * span and not still_limit:
        return None
    patience *= _LONE_PATIENCE if len(witnesses) == 1 else 1
    return Relation(witnesses, min(round(slack), MAX_DISTANCE), patience, still_limit)


def _disagreement(
    signal: Signal, witnesses: tuple[Witness, ...], history: History, traffic: Traffic
) -> NDArray[np.int64]:
    """Each frame's distance from the predictions, within the range so that a stray frame weighs little."""
    values = signal.field.read(history.payloads)
    heard = traffic.settled(history.t_us) & ~np.isin(values, signal.rests)
    predictions = []
    for witness in witnesses:
        source = traffic.histories[parse_id(witness.id)]
        rows = source.rows_at(history.t_us)
        predictions.append(witness.predict(source.payloads[rows]))
        heard &= source.stretches[rows] == history.stretches
    values = values.clip(signal.low, signal.high)
    nearest = values.clip(np.min(predictions, axis=0), np.max(predictions, axis=0))
    return np.where(heard, np.abs(values - nearest.clip(signal.low, signal.high)), 0)


def _still_limit(signal: Signal, history: History, period_us: int) -> int:
    """A limit on rests, for a signal that never rests for long except at the ends of its range."""
    values = signal.field.read(history.payloads)
    starts = np.flatnonzero(np.append(True, (np.diff(values) != 0) | ~history.joined))
    inside = (values[starts] > signal.low) & (values[starts] < signal.high)
    longest = int(np.diff(starts, append=len(values))[inside].max(initial=0))
    frames = max(_STILL_MARGIN * longest, _MIN_STILL_US // period_us, 4)
    return frames if frames * period_us <= _MAX_STILL_US and frames <= MAX_PATIENCE else 0
