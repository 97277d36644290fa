"""Sisters of the built-in vehicle, for training: its drive with other gearing, sensors, scales and rates.

Three makes of real logs teach a classifier those makes' habits. Hundreds of synthetic sisters leave it
nothing to rely on but the physics that all cars share.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from canwarden.capture import US_PER_S, Capture
from canwarden.fields import Field, Layout
from canwarden.signals.traces import Series
from canwarden.traffic.motion import SAMPLE_HZ, journey

_WORDS = tuple(Field(16 * word, 16, signed=True) for word in range(4))  # the places in every message
_FAST_MS, _ANY_MS = (10, 10, 12, 20, 20, 25, 50), (10, 20, 20, 30, 50, 100, 100, 250, 500, 1000)


@dataclass(frozen=True)
class Sister:
    capture: Capture
    layouts: dict[int, Layout]
    kinds: dict[tuple[int, Field], str]  # what each field carries; "" for anything unnamed


@dataclass(frozen=True)
class _Message:
    counts: list[Series]  # at SAMPLE_HZ, for up to four fields
    kind: str = ""
    periods_ms: tuple[int, ...] = _ANY_MS


def sister(seed: int) -> Sister:
    rng = np.random.default_rng([seed, 8])
    drive = _drive(seed, rng)
    messages = [*_road(drive, rng), *_engine(drive, rng), *_steering(drive, rng), *_others(drive, rng)]
    kept_share = rng.uniform(0.5, 1)  # a gateway passes only some messages
    messages = [message for message in messages if rng.random() < kept_share]
    times, ids, payloads, layouts, kinds = [], [], [], {}, {}
    for can_id, message in enumerate(messages):
        period_s, end_s = rng.choice(message.periods_ms) / 1000, len(drive["speed"]) / SAMPLE_HZ
        t = np.arange(rng.uniform(0, period_s), end_s, period_s)
        samples = (np.maximum(t - rng.exponential(0.02), 0) * SAMPLE_HZ).astype(int)
        payload = np.zeros(len(t), dtype=np.uint64)
        fields = [
            Field(word.shift, word.width, signed=bool(counts.min() < 0))
            for word, counts in zip(_WORDS, message.counts, strict=False)
        ]
        for field, counts in zip(fields, message.counts, strict=True):
            payload = field.write(payload, np.rint(counts[samples]).astype(np.int64))
            kinds[can_id, field] = message.kind
        layouts[can_id] = Layout(signals=tuple(fields))
        times.append((t * US_PER_S).astype(np.int64))
        ids.append(np.full(len(t), can_id, dtype=np.uint32))
        payloads.append(payload)
    t_us = np.concatenate(times)
    capture = Capture(
        t_us,
        np.concatenate(ids),
        np.full(len(t_us), 8, np.uint8),
        np.concatenate(payloads),
        np.zeros(len(t_us), bool),
    )
    return Sister(_logged(capture[np.argsort(t_us, kind="stable")], rng), layouts, kinds)


def _logged(capture: Capture, rng: Generator) -> Capture:
    """Some loggers drop single frames, and some stall."""
    kept = rng.random(len(capture)) > rng.choice([0, 0, 0, 0.3, 0.6])
    spells = (capture.seconds / _between(rng, 0.05, 1)).astype(int)
    stalled = rng.random(spells[-1] + 1) < rng.choice([0, 0, 0, 0.2, 0.5])
    return capture[kept & ~stalled[spells]]


def _drive(seed: int, rng: Generator) -> dict[str, Series]:
    """A stretch of the built-in journey, as it was or turned into a creep, a motorway cruise or a stand."""
    seconds, start_s = _between(rng, 10, 100), rng.uniform(0, 60)
    ticks = (start_s * SAMPLE_HZ + np.arange(int(seconds * SAMPLE_HZ)) * _between(rng, 0.6, 3.5)).astype(int)
    whole = journey(ticks[-1] / SAMPLE_HZ + 1, seed)
    speed, pedal, brake, steering = (
        whole[name][ticks] for name in ("speed_kmh", "pedal_percent", "brake_bar", "steering_deg")
    )
    hands = _wander(speed, rng, _between(rng, 0.4, 3))
    way = rng.choice(["town", "creep", "motorway", "stand"], p=[0.45, 0.2, 0.2, 0.15])
    if way == "town":
        speed, steering = speed * _between(rng, 0.4, 1.2), steering * _between(rng, 0.2, 2) + 2 * hands
    elif way == "motorway":
        speed, steering = rng.uniform(40, 100) + speed * _between(rng, 0.1, 0.5), hands * _between(rng, 1, 6)
    else:
        speed = speed * _between(rng, 0.05, 0.25) * (way == "creep")
        pedal = pedal * rng.choice([0, 0.3]) if way == "creep" else 0 * pedal
        steering = 500 * np.tanh(_wander(speed, rng, _between(rng, 1.5, 5)) * rng.choice([0, 0.1, 0.5, 1, 3]))
    blips = np.maximum(_wander(speed, rng, _between(rng, 0.4, 2)) - rng.uniform(0.5, 3), 0)
    pedal = np.clip(
        pedal * (1 + 0.3 * _wander(speed, rng, 1.0))
        + 30 * blips * (brake < 1 if way != "stand" else 1)
        - rng.uniform(0, 4),
        0,
        100,
    )
    running = np.ones(len(speed))
    if speed[0] == 0 and rng.random() < 0.4:  # the log starts before the engine does
        running[: int(rng.uniform(0.1, 0.6) * (np.argmax(speed > 0) or len(speed)))] = 0
    if speed[-1] == 0 and rng.random() < 0.4:
        running[len(speed) - int(rng.uniform(0.1, 0.6) * (np.argmax(speed[::-1] > 0) or len(speed))) :] = 0
    return {
        "speed": speed,
        "pedal": pedal,
        "brake": brake,
        "steering": _stick(steering, rng),
        "running": running,
    }


def _road(drive: dict[str, Series], rng: Generator) -> Iterator[_Message]:
    speed = drive["speed"]
    speed = speed * (1 + _between(rng, 0.001, 0.04) * _wander(speed, rng, _between(rng, 0.1, 0.5)))
    speed = speed * (speed > rng.uniform(0, 2.5))  # wheel sensors are blind at a crawl
    curve = drive["steering"] / 3000
    per_kmh, offset = _between(rng, 10, 130), rng.choice([0, 0, 0, rng.uniform(1000, 10_000)])
    noise = _between(rng, 0.01, 0.2)
    wheels = [
        speed * (1 + side * curve) + noise * _wander(speed, rng, 0.04) * (speed > 0)
        for side in (-1, 1, -0.9, 0.9)
    ]
    counts = [offset + per_kmh * np.maximum(wheel, 0) for wheel in wheels]
    for group in [counts] if rng.random() < 0.6 else [counts[:2], counts[2:]]:
        yield _Message(group, "speed", _FAST_MS)
    mean = np.maximum(np.mean(wheels[:2], axis=0), 0)
    for periods_ms in [_FAST_MS, _ANY_MS, _ANY_MS][: rng.integers(1, 4)]:
        yield _Message(
            [_lag(mean, _between(rng, 0.01, 0.3)) * rng.choice([1, 10, 16, 64, 100, 128])],
            "speed",
            periods_ms,
        )
    for _ in range(rng.integers(0, 3)):
        yield _Message([np.cumsum(mean) / 360 * _between(rng, 0.1, 40) // 1 % 256])
    yield _sensor(_rate(drive["speed"]), rng, noise=0.15)
    yield _sensor(drive["brake"], rng)


def _engine(drive: dict[str, Series], rng: Generator) -> Iterator[_Message]:
    speed, pedal, running = drive["speed"], drive["pedal"], drive["running"]
    idle, spread = rng.uniform(580, 1100), rng.uniform(0.6, 1.3)
    gear = np.searchsorted(
        np.array([18, 35, 55, 75, 95]) * spread, _lag(speed, 1.0) - rng.uniform(0, 0.3) * _lag(pedal, 1.0)
    )
    ratio = np.take([125.0, 72, 48, 36, 28, 23], gear) * rng.uniform(0.7, 1.3)
    geared = speed * _lag(ratio, rng.choice([0.1, 0.2, 0.4, 2.0]))  # the slowest is a stepless gearbox
    slip = np.where(geared > 1.2 * idle, _between(rng, 0.5, 15), rng.uniform(15, 60))
    flare = rng.uniform(0.2, 1) * (running - _lag(running, _between(rng, 0.5, 6)))
    rpm = np.maximum(geared, idle * (1 + np.maximum(flare, 0))) + _lag(slip * pedal, _between(rng, 0.2, 0.8))
    rpm *= 1 + _between(rng, 0.004, 0.2) * _wander(rpm, rng, _between(rng, 0.2, 2)) * (geared < 1.3 * idle)
    rpm = (
        _lag(rpm * running, 0.08)
        + _between(rng, 1, 20) * _wander(rpm, rng, _between(rng, 0.02, 0.15)) * running
    )
    for periods_ms in [_FAST_MS, _FAST_MS + _ANY_MS[:7]][: rng.integers(1, 3)]:
        yield _Message([rpm.clip(0, 7500) * rng.choice([0.5, 1, 1, 1, 1.28, 2, 4, 4, 8])], "rpm", periods_ms)
    turbine = geared * (1 + 0.003 * _wander(rpm, rng, 0.05))
    yield _Message(
        [turbine.clip(0, 7500) * rng.choice([1, 2, 4])] * (rng.random() < 0.5) or [idle + 0 * rpm],
        "",
        _FAST_MS,
    )
    yield _Message([_lag(idle + 200 * (speed > 5), _between(rng, 0.5, 5)) * rng.choice([0.5, 1, 4])])
    for _ in range(rng.integers(1, 3)):
        yield _Message([pedal * rng.choice([2, 2.55, 10]) + rng.choice([0, 0, 0, 40])], "pedal", _FAST_MS)
    load = (_lag(pedal, 0.15) + 8 * (rpm < 1.2 * idle) + 1.5 * _wander(rpm, rng, 0.4)) * running
    for _ in range(rng.integers(3, 9)):  # torques, throttle, air and fuel
        mix = _lag(load, _between(rng, 0.03, 0.5)) * (np.maximum(rpm, 1) / idle) ** rng.choice([0, 0, 0.5, 1])
        yield _sensor(mix - rng.choice([0, 0, 1]) * rpm / 400, rng, noise=0.02)
    flow = _lag(np.abs(load) * rpm, _between(rng, 0.1, 1.5))
    yield _sensor(flow, rng)
    yield _sensor(
        _lag(np.sqrt(np.abs(rpm)) * running, _between(rng, 0.3, 3)), rng, noise=0.05
    )  # oil pressure
    yield _Message([np.cumsum(flow) * _between(rng, 1e-7, 1e-5) // 1 % rng.choice([256, 1024])])


def _steering(drive: dict[str, Series], rng: Generator) -> Iterator[_Message]:
    angle, speed = drive["steering"] + rng.normal(0, 3), drive["speed"]
    for _ in range(rng.integers(1, 3)):
        counts = angle * rng.choice([-1, 1]) * rng.choice([0.67, 2, 10, 10, 10, 16, 23])
        counts += rng.choice([0, 0, 0.3, 0.8]) * _wander(angle, rng, 0.03)
        yield _Message([counts + rng.choice([0, 0, 16_000, 32_768])], "steering", _FAST_MS)
    rate = _rate(angle)
    yaw = _lag(angle * speed / (1 + (speed / 100) ** 2), 0.12)
    effort = np.tanh(angle / 80) + 0.5 * np.tanh(rate / 10) + 0.2 * _wander(angle, rng, 0.5)
    yield _sensor(rate, rng)
    for derived in (yaw, yaw, yaw * speed, effort, effort):
        yield _sensor(derived, rng, noise=0.1)


def _others(drive: dict[str, Series], rng: Generator) -> Iterator[_Message]:
    """Temperatures, voltages, timers and the like."""
    clock = np.cumsum(1 + rng.choice([0, 0.1]) * _wander(drive["speed"], rng, 5.0)) / SAMPLE_HZ
    for _ in range(rng.integers(0, 3)):
        timer = (clock * _between(rng, 1, 200) + rng.choice([0, rng.uniform(0, 30_000)])) % rng.choice(
            [256, 65_536]
        )
        yield _Message([timer // 1, (timer * 1.02 + 3) // 1 % 65_536][: rng.integers(1, 3)])
    for _ in range(rng.integers(2, 7)):
        yield _sensor(_wander(drive["speed"], rng, _between(rng, 0.2, 40)), rng, noise=0.1)


def _sensor(values: Series, rng: Generator, noise: float = 0.0) -> _Message:
    """A quantity on any scale, from zero or from an offset, with up to so much noise for its spread."""
    values = values / max(np.abs(values).max(), 1e-9)
    values = values + noise * _between(rng, 0.03, 1) * (values.std() + 0.02) * _wander(
        values, rng, _between(rng, 0.02, 0.2)
    )
    peak = _between(rng, 20, 4000)
    return _Message(
        [peak * values + rng.choice([0, 0, peak * _between(rng, 0.5, 8)])], "", _FAST_MS + _ANY_MS
    )


def _between(rng: Generator, low: float, high: float) -> float:
    """Uniform on a logarithmic scale."""
    return float(low * (high / low) ** rng.random())


def _wander(like: Series, rng: Generator, time_s: float) -> Series:
    """Smooth noise of unit spread that changes its mind about every `time_s`."""
    knots = np.arange(len(like)) / (SAMPLE_HZ * time_s)
    points = rng.normal(size=int(knots[-1]) + 2)
    return _lag(np.interp(knots, np.arange(len(points)), points), time_s / 4)


def _lag(values: Series, time_s: float) -> Series:
    from scipy.signal import lfilter

    kept = np.exp(-1 / (SAMPLE_HZ * time_s))
    return np.asarray(values[0] + lfilter([1 - kept], [1, -kept], values - values[0]))


def _rate(values: Series) -> Series:
    return _lag(np.gradient(values) * SAMPLE_HZ, 0.05)


def _stick(angle: Series, rng: Generator) -> Series:
    """A driver moves the wheel, holds it, and moves it again."""
    moving = _wander(angle, rng, _between(rng, 0.5, 3)) > rng.uniform(-2, 0.3)
    return (
        _lag(angle[np.maximum.accumulate(np.where(moving, np.arange(len(angle)), 0))], 0.2)
        if moving.any()
        else angle
    )
