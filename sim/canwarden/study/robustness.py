"""Study tasks that vary the attack-free stretches of the test captures, or attack them with stealth."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import msgspec

from canwarden.capture import Capture
from canwarden.detector import Detector
from canwarden.fields import Layout, find_layouts
from canwarden.model import Model
from canwarden.study import trials
from canwarden.study.metrics import AFTERMATH_S, Confusion, FalseAlarms, score
from canwarden.study.sources import Source, load
from canwarden.traffic import add_id, add_jitter, drop_frames, shift_periods

_MIN_STRETCH_S = 3.0  # a shorter one is mostly the detector's start

VARIATIONS: dict[str, Callable[[Capture, int], Capture]] = {
    "none": lambda capture, _: capture,
    "periods +1%": lambda capture, _: shift_periods(capture, 1),
    "periods +2%": lambda capture, _: shift_periods(capture, 2),
    "periods +5%": lambda capture, _: shift_periods(capture, 5),
    "periods +10%": lambda capture, _: shift_periods(capture, 10),
    "periods -1%": lambda capture, _: shift_periods(capture, -1),
    "periods -2%": lambda capture, _: shift_periods(capture, -2),
    "periods -5%": lambda capture, _: shift_periods(capture, -5),
    "periods -10%": lambda capture, _: shift_periods(capture, -10),
    "a new ID": lambda capture, seed: add_id(capture, seed=seed),
    "jitter of 1 ms": lambda capture, seed: add_jitter(capture, 1, seed),
    "jitter of 3 ms": lambda capture, seed: add_jitter(capture, 3, seed),
    "1% dropped": lambda capture, seed: drop_frames(capture, 1, seed),
    "10% dropped": lambda capture, seed: drop_frames(capture, 10, seed),
}


class Noise(msgspec.Struct, frozen=True):
    """What a detector says about traffic that has no attack."""

    false_alarms: FalseAlarms = FalseAlarms()
    frames: Confusion = Confusion()

    def __add__(self, other: "Noise") -> "Noise":
        return Noise(self.false_alarms + other.false_alarms, self.frames + other.frames)


def vary(model: Model, sources: Sequence[Source], seed: int, baseline: bool = False) -> dict[str, Noise]:
    detector = Detector(model, baseline=baseline)
    noise = dict.fromkeys(VARIATIONS, Noise())
    for stretch in _peaceful(sources):
        for name, variation in VARIATIONS.items():
            scan = detector.scan(variation(stretch, seed))
            result = score(scan.capture, scan.flags, scan.alarms)
            noise[name] += Noise(result.false_alarms, result.frames)
    return noise


def mimic(
    model: Model,
    train: tuple[Source, ...],
    sources: Sequence[Source],
    count: int,
    seed: int,
    baseline: bool = False,
) -> dict[str, list[float | None]]:
    """For each kind of in-range masquerade, each trial's wait for an alarm."""
    detector = Detector(model, baseline=baseline)
    targets, layouts = _attackers_knowledge(train)
    waits: dict[str, list[float | None]] = {str(kind): [] for kind in trials.MASQUERADE_KINDS}
    for trial in trials.masquerade_trials(targets, _peaceful(sources), layouts, count, seed, in_range=True):
        waits[trial.attack.kind].append(trial.latency_s(lambda capture: detector.scan(capture).alarms))
    return waits


@lru_cache(maxsize=16)
def _attackers_knowledge(train: tuple[Source, ...]) -> tuple[list[trials.SmoothByte], Mapping[int, Layout]]:
    clean = [load(source).capture.without_attacks() for source in train]
    return trials.smooth_bytes(clean), find_layouts(clean)


def _peaceful(sources: Sequence[Source]) -> list[Capture]:
    stretches: list[Capture] = []
    for source in sources:
        loaded = load(msgspec.structs.replace(source, inject=""))
        starts_s = [0, *(attack.end_s + AFTERMATH_S for attack in loaded.attacks)]
        ends_s = [*(attack.start_s for attack in loaded.attacks), math.inf]
        stretches += map(loaded.capture.between, starts_s, ends_s)
    return [stretch for stretch in stretches if stretch.duration_s >= _MIN_STRETCH_S]
