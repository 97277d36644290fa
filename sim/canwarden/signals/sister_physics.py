"""What a sister of the built-in vehicle measures. Every range is a guess at how widely real cars differ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from canwarden.signals.traces import Series
from canwarden.traffic.motion import SAMPLE_HZ, journey

_FAST_MS = (10, 10, 12, 20, 20, 25, 50)
_ANY_MS = (10, 20, 20, 30, 50, 100, 100, 250, 500, 1000)
_WAYS = {"town": 0.45, "creep": 0.2, "motorway": 0.2, "stand": 0.15}  # and how often each is driven
_UPSHIFT_KMH = np.array([18, 35, 55, 75, 95])
_RPM_PER_KMH = np.array([125.0, 72, 48, 36, 28, 23])
_MAX_RPM = 7500


@dataclass(frozen=True)
class Message:
    counts: list[Series]  # raw values at SAMPLE_HZ, for up to four fields
    kind: str = ""
    periods_ms: tuple[int, ...] = _ANY_MS  # to choose from


@dataclass(frozen=True)
class _Drive:
    speed: Series  # km/h
    pedal: Series  # percent
    brake: Series  # bar
    steering: Series  # degrees
    running: Series  # 1 while the engine is on


def sister_messages(seed: int, rng: Generator) -> list[Message]:
    drive = _drive(seed, rng)
    return [message for part in (_road, _engine, _steering, _body) for message in part(drive, rng)]


def between(rng: Generator, low: float, high: float) -> float:
    """Uniform on a logarithmic scale."""
    return float(low * (high / low) ** rng.random())


def _drive(seed: int, rng: Generator) -> _Drive:
    """A stretch of the built-in journey, quicker or slower, or turned into a creep, a cruise or a stand."""
    count, haste = int(between(rng, 10, 100) * SAMPLE_HZ), between(rng, 0.6, 3.5)
    samples = (rng.uniform(0, 60) * SAMPLE_HZ + haste * np.arange(count)).astype(int)
    whole = journey(samples[-1] / SAMPLE_HZ + 1, seed)
    names = ("speed_kmh", "pedal_percent", "brake_bar", "steering_deg")
    speed, pedal, brake, steering = (whole[name][samples] for name in names)

    hands = _wander(speed, rng, 0.4, 3)
    way = rng.choice(list(_WAYS), p=list(_WAYS.values()))
    if way == "town":
        speed, steering = speed * between(rng, 0.4, 1.2), steering * between(rng, 0.2, 2) + 2 * hands
    elif way == "motorway":
        speed, steering = rng.uniform(40, 100) + speed * between(rng, 0.1, 0.5), hands * between(rng, 1, 6)
    else:
        moves = way == "creep"
        speed, brake = speed * between(rng, 0.05, 0.25) * moves, brake * moves
        pedal = pedal * rng.choice([0, 0.3]) * moves
        steering = 500 * np.tanh(_wander(speed, rng, 1.5, 5) * rng.choice([0, 0.1, 0.5, 1, 3]))
    blips = 30 * np.maximum(_wander(speed, rng, 0.4, 2) - rng.uniform(0.5, 3), 0) * (brake < 1)
    pedal = pedal * (1 + 0.3 * _wander(speed, rng, 1, 1)) + blips - rng.uniform(0, 4)
    running = _after_start(speed, rng) * _after_start(speed[::-1], rng)[::-1]
    return _Drive(speed, pedal.clip(0, 100), brake, _with_holds(steering, rng), running)


def _after_start(speed: Series, rng: Generator) -> Series:
    """Some logs begin before the engine starts."""
    standing = np.argmax(speed > 0) if speed.any() else len(speed)
    return (np.arange(len(speed)) >= rng.uniform(0.1, 0.6) * standing * (rng.random() < 0.4)).astype(float)


def _with_holds(angle: Series, rng: Generator) -> Series:
    """A driver moves the wheel, holds it, and moves it again."""
    moving = _wander(angle, rng, 0.5, 3) > rng.uniform(-2, 0.3)
    return _lag(angle[np.maximum.accumulate(np.arange(len(angle)) * moving)], 0.2)


def _road(drive: _Drive, rng: Generator) -> Iterator[Message]:
    speed = drive.speed * (1 + between(rng, 0.001, 0.04) * _wander(drive.speed, rng, 0.1, 0.5))
    speed = speed * (speed > rng.uniform(0, 2.5))  # wheel sensors are blind at a crawl
    noise_kmh = between(rng, 0.01, 0.2) * (speed > 0)
    wheels = [
        np.maximum(
            speed * (1 + side * drive.steering / 3000) + noise_kmh * _wander(speed, rng, 0.04, 0.04), 0
        )
        for side in (-1, 1, -0.9, 0.9)
    ]
    per_kmh, offset = between(rng, 10, 130), rng.choice([0, 0, 0, rng.uniform(1000, 10_000)])
    counts = [offset + per_kmh * wheel for wheel in wheels]
    for group in [counts] if rng.random() < 0.6 else [counts[:2], counts[2:]]:
        yield Message(group, "speed", _FAST_MS)
    mean = (wheels[0] + wheels[1]) / 2
    for periods_ms in [_FAST_MS, _ANY_MS, _ANY_MS][: rng.integers(1, 4)]:
        per_kmh = rng.choice([1, 10, 16, 64, 100, 128])
        yield Message([_lag(mean, between(rng, 0.01, 0.3)) * per_kmh], "speed", periods_ms)
    for _ in range(rng.integers(0, 3)):
        yield Message([np.cumsum(mean) / (3.6 * SAMPLE_HZ) * between(rng, 0.1, 40) // 1 % 256])
    yield _sensor(_rate(drive.speed), rng, noise=0.15)
    yield _sensor(_lag(_rate(drive.speed) + _wander(speed, rng, 0.5, 3), 0.2), rng)  # cruise control's wish
    yield _with_twins(_sensor(drive.brake, rng), rng)


def _engine(drive: _Drive, rng: Generator) -> Iterator[Message]:
    idle = rng.uniform(580, 1100)
    rpm, turbine = _shafts(drive, idle, rng)
    per_rpm = rng.choice([0.5, 1, 1, 1, 1.28, 2, 4, 4, 8])
    yield Message([rpm * per_rpm], "rpm", _FAST_MS)
    if rng.random() < 0.5:
        yield Message([rpm * rng.choice([1, 4])], "rpm", _FAST_MS + _ANY_MS[:7])
    if rng.random() < 0.7:
        yield Message([turbine * min(8, per_rpm * rng.choice([0.5, 1, 1, 2]))], "", (*_FAST_MS, 100))
    idle_target = _lag(idle + 200 * (drive.speed > 5), between(rng, 0.5, 5))
    yield Message([idle_target * rng.choice([0.5, 1, 4])])
    for _ in range(rng.integers(1, 3)):
        counts = drive.pedal * rng.choice([2, 2.55, 10]) + rng.choice([0, 0, 0, 40])
        yield _with_twins(Message([counts], "pedal", _FAST_MS), rng)

    load = (
        _lag(drive.pedal, 0.15) + 8 * (rpm < 1.2 * idle) + 1.5 * _wander(rpm, rng, 0.4, 0.4)
    ) * drive.running
    for _ in range(rng.integers(3, 9)):  # torques, throttle and air
        mix = _lag(load, between(rng, 0.03, 0.5)) * (rpm / idle) ** rng.choice([0, 0, 0.5, 1])
        yield _with_twins(_sensor(mix - rng.choice([0, 0, 1]) * rpm / 400, rng, noise=0.02), rng)
    fuel_flow = _lag(np.abs(load) * rpm, between(rng, 0.1, 1.5))
    yield _sensor(fuel_flow, rng)
    yield Message([np.cumsum(fuel_flow) * between(rng, 1e-7, 1e-5) // 1 % rng.choice([256, 1024, 65_536])])
    for _ in range(2):  # oil pressure and the like
        yield _sensor(_lag(np.sqrt(rpm), between(rng, 0.3, 3)), rng, noise=0.05)


def _shafts(drive: _Drive, idle: float, rng: Generator) -> tuple[Series, Series]:
    """The speeds of the engine and of the gearbox's input, in rpm."""
    speed, pedal = drive.speed, drive.pedal
    kickdown = rng.uniform(0, 0.3) * _lag(pedal, 1.0)
    gear = np.searchsorted(_UPSHIFT_KMH * rng.uniform(0.6, 1.3), _lag(speed, 1.0) - kickdown)
    shift_s = rng.choice([0.1, 0.2, 0.4, 2.0])  # the slowest is a stepless gearbox
    geared = speed * _lag(_RPM_PER_KMH[gear], shift_s) * rng.uniform(0.7, 1.3)
    slip_per_percent = np.where(geared > 1.2 * idle, between(rng, 0.5, 15), rng.uniform(15, 60))
    flare = rng.uniform(0.2, 1) * np.maximum(drive.running - _lag(drive.running, between(rng, 0.5, 6)), 0)
    rpm = np.maximum(geared, idle * (1 + flare)) + _lag(slip_per_percent * pedal, between(rng, 0.2, 0.8))
    rpm *= 1 + between(rng, 0.004, 0.2) * _wander(rpm, rng, 0.2, 2) * (
        geared < 1.3 * idle
    )  # clutch and loads
    rpm = (
        _lag(rpm * drive.running, 0.08) + between(rng, 1, 20) * _wander(rpm, rng, 0.02, 0.15) * drive.running
    )
    parked = _lag(
        np.where(_lag(speed, 1.0) < 0.01, float(rng.random() < 0.5), 0.0), 0.3
    )  # the input then spins freely
    turbine = (geared + 0.96 * parked * rpm) * (1 + 0.003 * _wander(rpm, rng, 0.05, 0.05))
    return rpm.clip(0, _MAX_RPM), turbine.clip(0, _MAX_RPM)


def _steering(drive: _Drive, rng: Generator) -> Iterator[Message]:
    angle, speed = drive.steering + rng.normal(0, 3), drive.speed
    for _ in range(rng.integers(1, 3)):
        counts = angle * rng.choice([-1, 1]) * rng.choice([0.67, 2, 10, 10, 10, 16, 23])
        counts += rng.choice([0, 0, 0.3, 0.8]) * _wander(angle, rng, 0.03, 0.03)
        yield _with_twins(Message([counts + rng.choice([0, 0, 16_000, 32_768])], "steering", _FAST_MS), rng)
    rate = _rate(angle)
    yaw = _lag(angle * speed / (1 + (speed / 100) ** 2), 0.12)
    effort = np.tanh(angle / 80) + 0.5 * np.tanh(rate / 10) + 0.2 * _wander(angle, rng, 0.5, 0.5)
    yield _sensor(rate, rng)
    for derived in (yaw, yaw, yaw * speed, effort, effort):
        yield _sensor(derived, rng, noise=0.1)


def _body(drive: _Drive, rng: Generator) -> Iterator[Message]:
    """Timers, temperatures, voltages and the like."""
    clock_s = np.cumsum(1 + rng.choice([0, 0.1]) * _wander(drive.speed, rng, 5, 5)) / SAMPLE_HZ
    for _ in range(rng.integers(0, 3)):
        timer = clock_s * between(rng, 1, 200) + rng.choice([0, rng.uniform(0, 30_000)])
        timer %= rng.choice([256, 60_000])
        yield Message([timer, 1.02 * timer + 3][: rng.integers(1, 3)])
    for _ in range(rng.integers(2, 7)):
        yield _with_twins(_sensor(_wander(drive.speed, rng, 0.2, 40), rng, noise=rng.choice([0, 0.1])), rng)


def _sensor(values: Series, rng: Generator, noise: float = 0.0) -> Message:
    """A quantity on any scale, from zero or from an offset, with up to so much noise for its spread."""
    values = values / max(np.abs(values).max(), 1e-9)
    values += noise * between(rng, 0.03, 1) * (values.std() + 0.02) * _wander(values, rng, 0.02, 0.2)
    peak = between(rng, 20, 4000)
    return Message([peak * (values + rng.choice([0, 0, between(rng, 0.5, 8)]))], "", _FAST_MS + _ANY_MS)


def _with_twins(message: Message, rng: Generator) -> Message:
    """Not only wheels come in twins: so do a request and its result, or the two tracks of a sensor."""
    (counts,) = message.counts
    twins = [_lag(counts, between(rng, 0.02, 0.15)) + 1 for _ in range(rng.choice(3, p=[0.75, 0.17, 0.08]))]
    return replace(message, counts=[counts, *twins])


def _wander(like: Series, rng: Generator, quickest_s: float, slowest_s: float) -> Series:
    """Smooth noise with a spread near one, which turns at a pace drawn between the two times."""
    time_s = between(rng, quickest_s, slowest_s)
    knots = np.arange(len(like)) / (SAMPLE_HZ * time_s)
    points = rng.normal(size=int(knots[-1]) + 2)
    return _lag(np.interp(knots, np.arange(len(points)), points), time_s / 4)


def _lag(values: Series, time_s: float) -> Series:
    from scipy.signal import lfilter

    kept = np.exp(-1 / (SAMPLE_HZ * time_s))
    return np.asarray(values[0] + lfilter([1 - kept], [1, -kept], values - values[0]))


def _rate(values: Series) -> Series:
    return _lag(np.gradient(values) * SAMPLE_HZ, 0.05)
