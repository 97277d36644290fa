"""Features of how each field moves with the others, and with the vehicle's speed."""

import numpy as np
from numpy.typing import NDArray

from canwarden.signals.dynamics import Features, mean_where, scaled
from canwarden.signals.traces import TICK_HZ, Series, Traces, correlations, unit_rows

COPY_R = 0.98  # two fields that correlate this well carry the same quantity
_KIN_R = 0.8  # ... or related ones, as the pedal and the torques do
_SAME_SCALE = 0.1  # wheels differ by less than this share of their range, on average
_MIN_REV_COUNTS = 200  # a shaft's speed spans more than this
_LOCKED_OCTAVES = 0.04  # 3%
_RATE_LAG_S = 0.2
_STEADY_RATIO = 0.02  # in gear, engine speed over road speed changes by less than this share in a second


def relations(traces: Traces) -> Features:
    """Speed has many copies, an acceleration for a derivative and distances that add it up."""
    likeness = np.abs(traces.likeness)
    same_id = traces.ids[:, None] == traces.ids
    rates = traces.timeline.changes(traces.values, _RATE_LAG_S)
    as_rate = np.abs(correlations(rates, traces.values)) * (1 - np.eye(len(traces)))
    rates_alike = np.abs(correlations(rates, rates)) * (1 - np.eye(len(traces)))
    has_twin = twins(traces).any(axis=1)
    return {
        "like_wheels": _closeness((likeness * has_twin).max(axis=1)),
        "rate_like_wheels": _closeness((rates_alike * has_twin).max(axis=1)),
        "slip": _slip(traces),
        "copies": np.log2(1 + ((likeness > COPY_R) & ~same_id).sum(axis=1)),
        "twins": twins(traces).sum(axis=1).clip(max=3).astype(np.float64),
        "kin": np.log2(1 + (rates_alike > 0.6).sum(axis=1)),
        "best_likeness": _closeness(likeness.max(axis=1)),
        "best_rate_likeness": rates_alike.max(axis=1),
        "has_derivative": as_rate.max(axis=1),
        "has_derivative_beside_it": (as_rate * same_id).max(axis=1),
        "is_derivative": as_rate.max(axis=0),
        "has_total": _closeness(correlations(traces.values, _total_rates(traces)).max(axis=1, initial=0)),
        "lead": _lead(traces, rates, rates_alike),
    }


def relations_to_speed(traces: Traces, speed_row: int | None) -> Features:
    """With the row that carries speed, or None for a vehicle that stands."""
    timeline, levels = traces.timeline, scaled(traces.values)
    speed = np.zeros(len(timeline.ticks)) if speed_row is None else from_standstill(traces.values[speed_row])
    acceleration = timeline.changes(speed, 1.0)
    standing, rolling = speed < 0.01, speed > 0.15
    slowing, gaining = acceleration < -0.01, acceleration > 0.01
    moves = np.abs(timeline.changes(levels, _RATE_LAG_S))
    ratios = np.log(np.maximum(traces.values, 1) / np.maximum(speed, 0.01))
    drift = np.abs(timeline.changes(ratios, 1.0))
    brisk = rolling & (np.abs(acceleration) > 2 * _STEADY_RATIO * speed)
    return {
        "driving": np.full(len(traces), float(speed_row is not None)),
        "with_speed": _closeness(correlations(levels, speed)),
        "with_acceleration": correlations(levels, acceleration),
        "with_thrust": correlations(levels, np.maximum(acceleration, 0)),
        "rate_with_acceleration": correlations(timeline.changes(levels, 1.0), acceleration),
        "geared": mean_where(drift < _STEADY_RATIO, brisk),
        "geared_tightly": mean_where(drift < _STEADY_RATIO / 4, rolling),
        "level_standing": mean_where(levels, standing),
        "level_slowing": mean_where(levels, slowing),
        "floor_slowing": mean_where(levels < 0.02, slowing),
        "floor_gaining": mean_where(levels < 0.02, gaining),
        "moves_standing": mean_where(moves > 0, standing),
        **_turning(traces, speed, speed_row),
    }


def twins(traces: Traces) -> NDArray[np.bool_]:
    """Pairs in one message that carry the same quantity on the same scale, yet differ, as wheels do."""
    pairs = (traces.likeness > COPY_R) & (traces.ids[:, None] == traces.ids)
    for row, other in np.argwhere(pairs):
        difference = traces.values[row] - traces.values[other]
        close = np.abs(difference).mean() < _SAME_SCALE * np.ptp(traces.values[[row, other]])
        pairs[row, other] = close and np.ptp(difference) > 0
    return np.asarray(pairs)


def forward_steps(values: Series, width: int) -> Series:
    """The steps of a total that wraps at the end of its range, which may come before that of its bits."""
    steps = np.diff(values, prepend=values[0])
    span = 2.0**width if np.ptp(values) > 0.9 * 2**width else np.ptp(values) + 1
    return np.where(steps < -span / 2, steps + span, steps)


def _closeness(r: Series) -> Series:
    """A correlation on a scale that tells 0.99 from 0.999."""
    return np.arctanh(np.clip(r, -0.9999, 0.9999))


def from_standstill(values: Series) -> Series:
    """Speed from 0 to 1. A field that rests on its lowest value is taken to read that at a standstill."""
    rests = np.mean(values == values.min()) > 0.03
    speed = np.abs(values - values.min() if rests and values.min() >= 0 else values)
    return np.asarray(speed / speed.max())


def _total_rates(traces: Traces) -> Series:
    """How fast each field that only counts upwards does so."""
    rates = []
    for (_, field), values in zip(traces.places, traces.values, strict=True):
        steps = forward_steps(values, field.width)
        if np.sum(steps < 0) < 0.03 * np.sum(steps > 0):
            rates.append(traces.timeline.changes(np.cumsum(steps), 1.0))
    return np.array(rates).reshape(len(rates), len(traces.timeline.ticks))


def _slip(traces: Traces) -> Series:
    """Above zero for an engine and below for its gearbox's input: they turn alike, but the engine drives."""
    logs = np.log2(np.maximum(traces.values[:, :: TICK_HZ // 4], 1))
    revs = np.flatnonzero(np.ptp(traces.values, axis=1) > _MIN_REV_COUNTS)
    slips = np.zeros(len(traces))
    for row in revs:
        others = revs[(traces.likeness[row, revs] > _KIN_R - 0.2) & (traces.ids[revs] != traces.ids[row])]
        ratios = logs[row] - logs[others]
        ratios -= np.round(np.median(ratios, axis=1, keepdims=True))  # their scales differ by a power of two
        locked = np.mean((np.abs(ratios) < _LOCKED_OCTAVES) & (logs[row] > 0), axis=1)
        leads = np.tanh(20 * ratios.clip(-0.5, 0.5).mean(axis=1)) * np.minimum(1, 3 * locked)
        slips[row] = leads[np.abs(leads).argmax()] if len(others) else 0
    return slips


def _lead(traces: Traces, rates: Series, rates_alike: Series) -> Series:
    """Above zero for a field that moves before its relatives: the driver's inputs come first."""
    later = rates + traces.timeline.changes(rates, 0.1)
    ahead = np.abs(correlations(rates, later))
    weights = np.maximum(rates_alike - 0.3, 0)
    return np.asarray(((ahead - ahead.T) * weights).sum(axis=1) / (weights.sum(axis=1) + 0.1))


def _turning(traces: Traces, speed: Series, speed_row: int | None) -> Features:
    """Yaw, and the difference between left and right wheels, go with steering times speed."""
    along = unit_rows(speed)

    def across(rows: Series) -> Series:
        """What is left when speed explains what it can, which removes the unknown centre of the steering."""
        units = unit_rows(rows)
        return units - np.outer(units @ along, along)

    alone, times_speed = across(traces.values), across(scaled(traces.values) * speed)
    others = 1 - np.eye(len(traces))
    as_steering = np.abs(correlations(times_speed, alone)) * others
    gains = _closeness(as_steering) - _closeness(np.abs(correlations(alone, alone)))
    wheels = np.zeros(len(traces), bool) if speed_row is None else traces.likeness[speed_row] > COPY_R
    first, second = np.nonzero(np.triu(twins(traces)) & (wheels | wheels[:, None]))
    differences = across(traces.values[first] - traces.values[second])
    by_wheels = np.abs(correlations(times_speed, differences)).max(axis=1, initial=0)
    return {
        "steers_another": (gains * (as_steering > _KIN_R)).max(axis=1),
        "steered_by_another": (gains * (as_steering > _KIN_R)).max(axis=0),
        "steers_wheels": by_wheels,
        "steers_wheels_gain": by_wheels - np.abs(correlations(alone, differences)).max(axis=1, initial=0),
    }
