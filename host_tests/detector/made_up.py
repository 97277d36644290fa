"""A small made-up bus with every kind of check, and traffic that keeps to the edges of each."""

import random

import numpy as np

from canwarden.capture import EXTENDED, Capture
from canwarden.fields import Checksum, Counter, Field
from canwarden.model import FEATURES, Model, Network, Profile, Scorer, Signal, Split, Training
from canwarden.model.scorer import Unit

COUNTER = Counter(Field(48, 4), step=1, modulus=16)
PROFILES = (
    Profile(
        "0x100",
        (8,),
        period_us=10_000,
        jitter_us=500,
        min_gap_us=5_000,
        silence_ms=500,
        calm_bits="00000000000F0000",
        checksum=Checksum(Field(56, 8), "crc8", 0x5A, polynomial=0x1D),
        counters=(COUNTER,),
        signals=(Signal(Field(48, 16, big_endian=True), 40), Signal(Field(22, 13, signed=True), 9)),
    ),
    Profile(
        "0x00000100",
        (5,),
        period_us=20_001,
        jitter_us=8_000,
        min_gap_us=9_000,
        silence_ms=600,
        checksum=Checksum(Field(32, 4), "negated_sum", 3),
        counters=(Counter(Field(36, 4), step=2, modulus=15),),
        signals=(Signal(Field(0, 8), 5, wraps=True), Signal(Field(32, 24, big_endian=True), 1000)),
    ),
    Profile("0x7FF", (0, 2, 8), 50_000, 1_000, flood_limit=4, remote=True, signals=(Signal(Field(0, 7), 3),)),
    Profile("0x000", (3,), 100_000, 2_000, checksum=Checksum(Field(8, 8), "crc8", 1, polynomial=0x2F)),
    Profile("0x201", (8,), 40_000, 900, silence_ms=500, checksum=Checksum(Field(0, 8), "sum", 0x21)),
    Profile("0x202", (8,), 40_000, 900, checksum=Checksum(Field(56, 8), "xor", 7)),
    Profile("0x203", (8,), 900_000, 30_000, checksum=Checksum(Field(60, 4), "xor", 9)),
)


def model_with(scorer, **changes):
    settings = {"training": Training(0, 0.0), "bus_silence_us": 100_000, "profiles": PROFILES}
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


def next_payload(rng, profile, payload, unrest):
    def put(field, value):
        return field.write(words, np.array([value]))

    words = np.array([payload], dtype=np.uint64)
    for signal in profile.signals:
        limit = signal.step_limit
        step = around(rng, limit, 2 * limit, 9 * limit) if rng.random() < unrest else rng.randint(0, 1)
        words = put(signal.field, int(signal.field.read(words)[0]) + rng.choice([-1, 1]) * step)
    for counter in profile.counters:
        words = put(counter.field, (int(counter.field.read(words)[0]) + counter.step) % counter.modulus)
    if rng.random() < unrest:
        words ^= np.uint64(1 << rng.randrange(64))
    if profile.checksum and rng.random() > unrest / 4:
        words = profile.checksum.mend(words, profile.lengths[0])
    return int(words[0])


def frames_of(rng, profile, seconds, unrest):
    t_us, payload, gap = rng.randrange(profile.period_us), 0, profile.period_us
    while t_us < seconds * 1e6:
        length = rng.randrange(9) if rng.random() < unrest / 8 else profile.lengths[-1]
        remote = rng.random() < unrest / 8
        payload = next_payload(rng, profile, payload, unrest)
        yield t_us, profile.can_id, length, 0 if remote else payload % 256**length, remote
        if rng.random() < unrest:
            gap = next_gap(rng, profile)
        elif gap > 2 * profile.period_us or rng.random() < 0.6:  # an odd gap may come several times
            gap = profile.period_us
        t_us += gap


def restless_traffic(seed, seconds=12, unrest=0.1, start_us=0):
    rng = random.Random(seed)
    frames = [frame for profile in PROFILES for frame in frames_of(rng, profile, seconds, unrest)]
    for _ in range(seconds * 20):
        can_id = rng.choice([0x101, 0x101, rng.randrange(0x800), EXTENDED | rng.randrange(1 << 29)])
        frames.append((rng.randrange(seconds * 1_000_000), can_id, 1, 1, False))
    capture = capture_of(sorted(frames))
    for _ in range(2):
        capture.t_us[rng.randrange(len(capture)) :] += rng.choice([95_000, 100_000, 31_000_000, 2**31])
    capture.t_us[:] += start_us
    return capture


def capture_of(frames):
    """From tuples of time, ID, length, payload and whether it is a remote request."""
    dtypes = np.int64, np.uint32, np.uint8, np.uint64, np.bool_
    return Capture(*map(np.array, zip(*frames, strict=True), dtypes))
