"""The built-in vehicle: one synthetic car, on a different drive for each seed."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.frames import US_PER_S, Capture
from canwarden.errors import InputError
from canwarden.traffic import bus
from canwarden.traffic.attacks import field_limits
from canwarden.traffic.messages import MESSAGES, SENDERS, Message, Signal
from canwarden.traffic.motion import SAMPLE_HZ, Series, journey

MAX_DRIVE_S = 4 * 3600  # 13 million frames, which take about 2 GB to make
_EVENT_REPEATS_US = (0, 30_000, 60_000)  # an event is sent three times, in case one frame is missed


def drive(seconds: float, seed: int = 0) -> Capture:
    """Clean traffic of the built-in vehicle on a 500 kbit/s bus. `journey(seconds, seed)` is what it did."""
    if not 0 < seconds <= MAX_DRIVE_S or seed < 0:
        raise InputError(f"a drive lasts above 0 and at most {MAX_DRIVE_S} s, and its seed is not negative")
    quantities = journey(seconds, seed)
    rng = np.random.default_rng([seed, 1])
    times = [_send_times_us(message, quantities, seconds, rng) for message in MESSAGES]
    payloads = [
        _payloads(message, t_us, quantities, rng) for message, t_us in zip(MESSAGES, times, strict=True)
    ]
    counts = [len(t_us) for t_us in times]
    requests = Capture(
        t_us=np.concatenate(times),
        ids=np.repeat(np.array([message.can_id for message in MESSAGES], np.uint32), counts),
        lengths=np.repeat(np.array([message.length for message in MESSAGES], np.uint8), counts),
        payloads=np.concatenate(payloads),
        remote=np.zeros(sum(counts), np.bool_),
    )
    sent = bus.arbitrate(requests[np.argsort(requests.t_us, kind="stable")])
    return replace(sent, name=f"synthetic drive {seed}")


def true_signals(quantity: str) -> list[tuple[int, Signal]]:
    """Each ID that carries a quantity of `journey`, such as "speed_kmh", and where; the fastest is first."""
    return [
        (message.can_id, signal)
        for message in MESSAGES
        for signal in message.signals
        if signal.field.name == quantity
    ]


def _send_times_us(
    message: Message, quantities: dict[str, Series], seconds: float, rng: np.random.Generator
) -> NDArray[np.int64]:
    sender = SENDERS[message.sender]
    if message.period_ms is None:
        content = np.stack([quantities[signal.field.name] for signal in message.signals])
        changes = np.flatnonzero(np.diff(content, prepend=np.nan).any(axis=0))  # the first state is news too
        noticed_us = (changes + 1) * US_PER_S / SAMPLE_HZ + 1000 * sender.delay_ms
        due_us = np.add.outer(noticed_us, _EVENT_REPEATS_US).ravel()
    else:
        period_us = 1000 * message.period_ms * (1 + sender.clock_error_ppm / 1e6)
        due_us = np.arange(rng.uniform(0, period_us), seconds * US_PER_S, period_us)
    ready_us = np.sort(due_us + sender.jitter_us * rng.random(len(due_us)) ** 2)
    return np.asarray(ready_us[ready_us < seconds * US_PER_S], np.int64)


def _payloads(
    message: Message, t_us: NDArray[np.int64], quantities: dict[str, Series], rng: np.random.Generator
) -> NDArray[np.uint64]:
    sampled_us = np.maximum(t_us - 1000 * SENDERS[message.sender].delay_ms, 0)
    samples = sampled_us * SAMPLE_HZ // US_PER_S
    payloads = np.full(len(t_us), message.fixed_bits, np.uint64)
    for signal in message.signals:
        field = signal.field
        raw = (quantities[field.name][samples] - signal.offset) / signal.scale
        if signal.noise:
            raw += rng.normal(0, signal.noise, len(raw)) * (raw != 0)  # a wheel at rest reads exactly zero
        payloads = field.write(payloads, np.rint(raw).clip(*field_limits(field)).astype(np.int64))
    if counter := message.counter:
        counts = rng.integers(counter.modulus) + counter.step * np.arange(len(t_us))
        payloads = counter.field.write(payloads, counts % counter.modulus)
    if message.checksum:
        payloads = message.checksum.mend(payloads, message.length)
    return payloads
