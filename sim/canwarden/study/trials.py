"""Synthetic attacks on held-out traffic: replays, and masquerades on bytes that were picked blindly."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.frames import Capture
from canwarden.fields import Field, Layout
from canwarden.study.metrics import AlarmLike, Episode, latency_s
from canwarden.traffic import Attack, Attacker, Kind

MASQUERADE_S = 5.0
MASQUERADE_KINDS = (Kind.CONSTANT, Kind.OFFSET, Kind.DRIFT)
SETTLE_S = 2.0  # no attack starts this early in a capture, while a detector is still finding the rhythm
LEAD_IN_S = 20.0  # of genuine traffic before each masquerade, where the capture has that much
_MIN_VALUES = (
    8  # a smooth byte takes this many values, and never steps by more than an eighth of their number
)
_DRAWS = 50  # for one trial, since a draw may alter no frame


@dataclass(frozen=True)
class SmoothByte:
    can_id: int
    field: Field
    low: int
    high: int


@dataclass(frozen=True, eq=False)
class Trial:
    """One attack on an excerpt, and the same excerpt without it."""

    attack: Attack
    attacked: Capture
    clean: Capture

    def latency_s(self, alarms_in: Callable[[Capture], Sequence[AlarmLike]]) -> float | None:
        """The wait for an alarm on the target during the attack, unless the clean excerpt raises one too."""
        episode = Episode(self.attack.start_s, self.attack.end_s, frozenset({self.attack.can_id or 0}))
        latency = latency_s(episode, alarms_in(self.attacked), grace_s=0)
        if latency is None or latency_s(episode, alarms_in(self.clean), grace_s=0) is not None:
            return None
        return latency


def with_replays(capture: Capture, sequence: int, seed: int = 0) -> Capture:
    """Once in each second, replay `sequence` consecutive frames from a random earlier time."""
    attacker = Attacker(capture, {}, seed)
    return attacker.apply([attacker.plan(Kind.REPLAY, SETTLE_S, capture.duration_s, sequence=sequence)])


def smooth_bytes(train: Sequence[Capture]) -> list[SmoothByte]:
    """The bytes that move like part of a physical signal, judged with no knowledge of the layout."""
    runs: dict[tuple[int, int], list[NDArray[np.int64]]] = {}
    for capture in train:
        frames = capture[~capture.remote]
        for can_id, rows in frames.rows_by_id().items():
            payloads, lengths = frames.payloads[rows], frames.lengths[rows]
            for byte in range(lengths.max()):
                runs.setdefault((can_id, byte), []).append(Field(8 * byte, 8).read(payloads[lengths > byte]))
    smooth = []
    for (can_id, byte), series in sorted(runs.items()):
        values = np.flatnonzero(np.bincount(np.concatenate(series)))
        largest_step = max(np.abs(np.diff(run)).max(initial=0) for run in series)
        if len(values) >= _MIN_VALUES and largest_step <= len(values) / _MIN_VALUES:
            smooth.append(SmoothByte(can_id, Field(8 * byte, 8), int(values[0]), int(values[-1])))
    return smooth


def masquerade_trials(
    targets: Sequence[SmoothByte],
    test: Sequence[Capture],
    layouts: Mapping[int, Layout],
    count: int,
    seed: int = 0,
    in_range: bool = False,
) -> Iterator[Trial]:
    """Masquerades at random times on random targets, with counters and checksums kept valid.

    In turn they hold a constant from the byte's range, add a third of that range, and drift by an eighth of
    it each second. A byte stops at 255 or, with `in_range`, at the top of its range.
    """
    room_s = np.array([max(capture.duration_s - SETTLE_S - MASQUERADE_S, 0) for capture in test])
    if not targets or not room_s.any():
        return
    rng = np.random.default_rng(seed)
    for _, kind in zip(range(count), cycle(MASQUERADE_KINDS)):
        for _ in range(_DRAWS):
            which = rng.choice(len(test), p=room_s / room_s.sum())
            start_s = SETTLE_S + rng.uniform(0, room_s[which])
            clean = test[which].between(start_s - LEAD_IN_S, start_s + MASQUERADE_S)
            if clean.duration_s < SETTLE_S + MASQUERADE_S - 1:  # the bus was silent
                continue
            attack = _masquerade(
                kind, targets[int(rng.integers(len(targets)))], clean.duration_s, in_range, rng
            )
            attacker = Attacker(clean, layouts)
            if attacker.frames_touched(attack):
                yield Trial(attack, attacker.apply([attack]), clean)
                break


def _masquerade(
    kind: Kind, target: SmoothByte, end_s: float, in_range: bool, rng: np.random.Generator
) -> Attack:
    amounts = {
        Kind.CONSTANT: int(rng.integers(target.low, target.high + 1)),
        Kind.OFFSET: (target.high - target.low) / 3,
        Kind.DRIFT: (target.high - target.low) / 8,
    }
    limits = (target.low, target.high) if in_range else None
    return Attack(
        kind, end_s - MASQUERADE_S, end_s, target.can_id, target.field, amounts[kind], limits=limits
    )
