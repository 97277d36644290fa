"""Sisters of the built-in vehicle, for training: its journey with other gearing, sensors, scales and rates.

Real logs of three makes teach a classifier those makes' habits. Hundreds of synthetic sisters leave it
little to rely on but the physics that all cars share.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from canwarden.capture import US_PER_S, Capture
from canwarden.fields import Field, Layout
from canwarden.signals.sister_physics import Message, between, sister_messages
from canwarden.traffic.motion import SAMPLE_HZ

MEAN_AGE_S = 0.02  # of a value when it is sent
PRIORITY_SPREAD_OCTAVES = 1.3  # quick messages get low IDs, but only roughly
URGENT_KINDS = ("rpm", "steering")  # engine and steering controllers tend to get lower IDs still


@dataclass(frozen=True)
class Sister:
    capture: Capture
    layouts: dict[int, Layout]
    kinds: dict[int, str]  # what each ID's fields carry; "" for anything unnamed


def sister(seed: int) -> Sister:
    rng = np.random.default_rng([seed, 8])
    kept_share = rng.uniform(0.5, 1)  # a gateway passes only some messages
    messages = [message for message in sister_messages(seed, rng) if rng.random() < kept_share]
    periods_s = np.array([rng.choice(message.periods_ms) / 1000 for message in messages])
    urgent = np.array([message.kind in URGENT_KINDS for message in messages])
    ranks = np.log2(periods_s) - urgent + rng.normal(0, PRIORITY_SPREAD_OCTAVES, len(messages))

    times, payloads, layouts, kinds = [], [], {}, {}
    for can_id, index in enumerate(np.argsort(ranks)):
        message, period_s = messages[index], periods_s[index]
        t = np.arange(rng.uniform(0, period_s), len(message.counts[0]) / SAMPLE_HZ, period_s)
        samples = (np.maximum(t - rng.exponential(MEAN_AGE_S), 0) * SAMPLE_HZ).astype(np.intp)
        layouts[can_id], encoded = _encode(message, samples)
        kinds[can_id] = message.kind
        times.append((t * US_PER_S).astype(np.int64))
        payloads.append(encoded)
    ids = np.repeat(np.arange(len(times), dtype=np.uint32), [len(t_us) for t_us in times])
    lengths, remote = np.full(len(ids), 8, dtype=np.uint8), np.zeros(len(ids), dtype=bool)
    capture = Capture(np.concatenate(times), ids, lengths, np.concatenate(payloads), remote)
    return Sister(_logged(capture[np.argsort(capture.t_us, kind="stable")], rng), layouts, kinds)


def _encode(message: Message, samples: NDArray[np.intp]) -> tuple[Layout, NDArray[np.uint64]]:
    """A 16-bit word for each of the message's values."""
    payloads, fields = np.zeros(len(samples), dtype=np.uint64), []
    for word, counts in enumerate(message.counts):
        field = Field(16 * word, 16, signed=bool(counts.min() < 0))
        payloads = field.write(payloads, np.rint(counts[samples]).astype(np.int64))
        fields.append(field)
    return Layout(signals=tuple(fields)), payloads


def _logged(capture: Capture, rng: Generator) -> Capture:
    """Some loggers drop single frames, and some stall."""
    kept = rng.random(len(capture)) > rng.choice([0, 0, 0, 0.3, 0.6])
    spells = (capture.seconds / between(rng, 0.05, 1)).astype(int)
    stalled = rng.random(spells[-1] + 1) < rng.choice([0, 0, 0, 0.2, 0.5])
    return capture[kept & ~stalled[spells]]
