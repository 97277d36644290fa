"""A small made-up bus with every kind of check, and traffic that keeps to the edges of each."""

import random

import numpy as np

from canwarden.capture import EXTENDED, Capture
from canwarden.fields import Checksum, Counter, Field
from canwarden.model import (
    FEATURES,
    Link,
    Model,
    Network,
    Profile,
    Relation,
    Scorer,
    Signal,
    Split,
    Training,
    Voter,
    Witness,
)
from canwarden.model.scorer import Unit
from host_tests.reference.payloads import read

SPEED, SPEED_COPY, SLOW_SPEED = Field(48, 16, big_endian=True), Field(8, 12), Field(16, 8)
GEAR, GEAR_COPY, LAMP = Field(24, 2), Field(8, 1), Field(44, 1)
SPEED_FROM_COPY, SPEED_FROM_SLOW = (
    Witness("0x201", SPEED_COPY, 2 << 16, -3),
    Witness("0x202", SLOW_SPEED, 8 << 16, 0),
)
VOTERS = Voter("0x201", GEAR, (0, 3), (1,)), Voter("0x202", GEAR_COPY, (0,), (1,))
PROFILES = (
    Profile(
        "0x100",
        (8,),
        period_us=10_000,
        jitter_us=500,
        min_gap_us=5_000,
        silence_ms=500,
        calm_bits="0000000000FF0000",
        rare_bits="0000000000010000",
        checksum=Checksum(Field(56, 8), "crc8", 0x5A, polynomial=0x1D),
        counters=(Counter(Field(48, 4), step=1, modulus=16),),
        signals=(
            Signal(SPEED, 40, 0, 1500, (0xFFFF,), Relation((SPEED_FROM_COPY, SPEED_FROM_SLOW), 60, 10, 12)),
            Signal(Field(22, 13, signed=True), 9, -100, 100, (0, -4096)),
        ),
        links=(Link(LAMP, VOTERS, lead=3, lag=20), Link(Field(45, 1), (*VOTERS, VOTERS[0]), lead=0)),
    ),
    Profile(
        "0x00000100",
        (5,),
        period_us=20_001,
        jitter_us=8_000,
        min_gap_us=9_000,
        silence_ms=600,
        spares=2,
        calm_bits="0001000000000000",
        rare_bits="0001000000000000",
        checksum=Checksum(Field(32, 4), "negated_sum", 3),
        counters=(Counter(Field(36, 4), step=2, modulus=15),),
        signals=(Signal(Field(0, 8), 5, 10, 250), Signal(Field(32, 15, big_endian=True), 30, 500, 900)),
    ),
    Profile(
        "0x7FF",
        (0, 2, 8),
        50_000,
        1_000,
        flood_limit=4,
        remote=True,
        signals=(Signal(Field(0, 7), 3, 1, 30),),
    ),
    Profile(
        "0x000",
        (3,),
        period_us=100_000,
        jitter_us=2_000,
        calm_bits="FF00000000000000",
        rare_bits="FF00000000000000",
        checksum=Checksum(Field(8, 8), "crc8", 1, polynomial=0x2F),
    ),
    Profile(
        "0x201",
        (8,),
        period_us=40_000,
        jitter_us=900,
        silence_ms=500,
        calm_bits="000000FFFF000000",
        rare_bits="00000000FF000000",
        checksum=Checksum(Field(0, 8), "sum", 0x21),
        signals=(
            Signal(SPEED_COPY, 25, 100, 600, (), Relation((Witness("0x100", SPEED, 1 << 15, 1),), 30, 2)),
        ),
    ),
    Profile("0x202", (8,), 40_000, 900, checksum=Checksum(Field(56, 8), "xor", 7)),
    Profile("0x203", (8,), 900_000, 30_000, checksum=Checksum(Field(60, 4), "xor", 9)),
)


def shared_state(t_us):
    """The values that related fields and linked flags have when nothing is wrong."""
    speed = abs(t_us // 5000 % 3200 - 1600)
    reversing = t_us // 1_700_000 % 2
    return {
        ("0x100", SPEED): speed,
        ("0x201", SPEED_COPY): speed // 2,
        ("0x202", SLOW_SPEED): speed // 8,
        ("0x100", LAMP): reversing,
        ("0x201", GEAR): 1 if reversing else 3,
        ("0x202", GEAR_COPY): reversing,
    }


def model_with(scorer, **changes):
    settings = {"training": Training(0, 0.0), "bus_silence_us": 500_000, "profiles": PROFILES}
    return Model(**(settings | changes), scorer=scorer)


def random_tree(rng, depth, features=FEATURES):
    if depth == 0:
        return rng.choice([0, 127, 128, 255, rng.randrange(256)])
    at_most = rng.choice([0, 0, 1, 2, 3, 127, 128, rng.randrange(256)])
    branches = [random_tree(rng, depth - 1, features) for _ in range(2)]
    return Split(rng.choice(features), at_most, *branches)


def random_network(rng):
    def unit(inputs, shift):
        return Unit(tuple(rng.randint(-128, 127) for _ in range(inputs)), rng.randint(-9000, 9000), shift)

    hidden = tuple(unit(len(FEATURES), shift) for shift in (0, 5, 7, 8, 7, 6))
    return Network(FEATURES, hidden, Unit((20, -30, 127, -128, 60, -5), bias=9000, shift=7))


def random_scorer(kind, seed):
    rng = random.Random(seed)
    if kind == "network":
        return Scorer(kind, network=random_network(rng))
    features = [name for name in FEATURES if kind != "hybrid" or name != "window_count"]
    count = {"timing": 0, "rules": 0, "forest": 3}.get(kind, 1)
    return Scorer(kind, tuple(random_tree(rng, 5, features) for _ in range(count)))


def around(rng, *edges):
    """A threshold, or one either side of it."""
    return rng.choice(edges) + rng.choice([-1, 0, 1])


def next_gap(rng, profile):
    period, jitter = profile.period_us, profile.jitter_us
    edges = period - jitter, period + jitter, period // 2, period * 3 // 2, period - period // 4
    rare = 1, 2 * period, 5 * period, profile.min_gap_us + 1, 2_000_000, 256 * period
    return around(rng, *(rare if rng.random() < 0.05 else edges))


def put(payload, field, value):
    return int(field.write(np.array([payload], dtype=np.uint64), np.array([value]))[0])


def leap(rng, signal, value):
    limit, span, top = signal.step_limit, signal.high - signal.low, 1 << signal.field.width
    step = around(rng, limit, 2 * limit, 9 * limit, 5 * span, 1 << span.bit_length())
    return rng.choice(
        [value + step, value - step, value + step, rng.choice([0, top - 1, top // 2 - 1, signal.low + 5])]
    )


def next_payload(rng, profile, payload, unrest):
    for signal in profile.signals:
        value = read(payload, signal.field)
        payload = put(payload, signal.field, leap(rng, signal, value) if rng.random() < unrest / 4 else value)
    for counter in profile.counters:
        payload = put(payload, counter.field, (read(payload, counter.field) + counter.step) % counter.modulus)
    return payload ^ (1 << rng.randrange(64) if rng.random() < unrest else 0)


def frames_of(rng, profile, seconds, unrest):
    """Each shared field is right as a rule, and now and then offset or left alone for a while."""
    t_us, payload, gap, offset = rng.randrange(profile.period_us), 0, profile.period_us, 0
    while t_us < seconds * 1e6:
        length = rng.randrange(9) if rng.random() < unrest / 8 else profile.lengths[-1]
        remote = rng.random() < unrest / 8
        if rng.random() < profile.period_us / 800_000:
            offset = rng.choice([0, 0, 0, 0, None, 1, around(rng, 60, 181)])
        for (owner, field), value in shared_state(t_us).items():
            if owner == profile.id and offset is not None:
                payload = put(payload, field, value + offset)
        payload = next_payload(rng, profile, payload, unrest)
        if profile.checksum and rng.random() > unrest / 4:
            payload = int(profile.checksum.mend(np.array([payload], dtype=np.uint64), profile.lengths[0])[0])
        yield t_us, profile.can_id, length, 0 if remote else payload % 256**length, remote
        if rng.random() < unrest:
            gap = next_gap(rng, profile)
        elif gap > 2 * profile.period_us or rng.random() < 0.6:  # an odd gap may come several times
            gap = profile.period_us
        t_us += gap


def restless_traffic(seed, seconds=12, unrest=0.1, start_us=0):
    rng = random.Random(seed)
    frames = [frame for profile in PROFILES for frame in frames_of(rng, profile, seconds, unrest)]
    for t_us, *rest in rng.sample(frames, 3):  # floods that repeat one frame
        frames += [(t_us + 700 * count, *rest) for count in range(round(600 * unrest))]
    for _ in range(round(seconds * 200 * unrest)):
        can_id = rng.choice([0x101, 0x101, rng.randrange(0x800), EXTENDED | rng.randrange(1 << 29)])
        frames.append((rng.randrange(seconds * 1_000_000), can_id, 1, 1, False))
    capture = capture_of(sorted(frames))
    for _ in range(2):
        capture.t_us[rng.randrange(len(capture)) :] += rng.choice([95_000, 499_000, 31_000_000, 2**31])
    capture.t_us[:] += start_us
    return capture


def capture_of(frames):
    """From tuples of time, ID, length, payload and whether it is a remote request."""
    dtypes = np.int64, np.uint32, np.uint8, np.uint64, np.bool_
    return Capture(*map(np.array, zip(*frames, strict=True), dtypes))
