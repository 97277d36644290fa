"""How well flags and alarms match a capture's labels. A ratio with nothing to divide by is NaN."""

import math
from collections.abc import Iterable, Sequence
from typing import Protocol, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from canwarden.capture.frames import US_PER_S, Capture
from canwarden.traffic.edits import labels_of

EPISODE_GAP_S = 2.5  # labelled frames closer than this are one attack, even if it injects once a second
AFTERMATH_S = 1.0  # an alarm this soon after an attack's last frame still belongs to it
SILENCE_S = 1.0  # a longer gap is a sleeping bus or a paused logger, and is not time observed
CONFIDENCE = 0.90  # two-sided, so that the upper end is a one-sided 95% bound


class AlarmLike(Protocol):
    @property
    def start_s(self) -> float: ...
    @property
    def can_id(self) -> int: ...
    @property
    def other_ids(self) -> tuple[int, ...]: ...


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


def mean(values: Iterable[float]) -> float:
    """Of those that are not NaN."""
    known = [value for value in values if not math.isnan(value)]
    return ratio(sum(known), len(known))


class Confusion(msgspec.Struct, frozen=True):
    """Counts of frames. They add up across captures."""

    true_positives: int = 0
    false_positives: int = 0
    false_negatives: int = 0
    true_negatives: int = 0

    @classmethod
    def of(cls, labels: NDArray[np.bool_], flags: NDArray[np.bool_]) -> Self:
        hits = int(np.count_nonzero(labels & flags))
        missed, wrong = int(np.count_nonzero(labels)) - hits, int(np.count_nonzero(flags)) - hits
        return cls(hits, wrong, missed, len(labels) - hits - wrong - missed)

    def __add__(self, other: Self) -> Self:
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return type(self)(*map(sum, pairs))

    @property
    def attack_frames(self) -> int:
        return self.true_positives + self.false_negatives

    @property
    def precision(self) -> float:
        return ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> float:
        return ratio(self.true_positives, self.attack_frames)

    @property
    def f1(self) -> float:
        """NaN for a capture without attacks, where it would say nothing."""
        if not self.attack_frames:
            return math.nan
        return 2 * self.true_positives / (self.true_positives + self.false_positives + self.attack_frames)

    @property
    def false_positive_rate(self) -> float:
        return ratio(self.false_positives, self.false_positives + self.true_negatives)


class FalseAlarms(msgspec.Struct, frozen=True):
    """Alarms in traffic that had no attack, and how much such traffic there was. They add up too."""

    count: int = 0
    hours: float = 0.0

    def __add__(self, other: Self) -> Self:
        return type(self)(self.count + other.count, self.hours + other.hours)

    @property
    def per_hour(self) -> float:
        return ratio(self.count, self.hours)

    @property
    def interval(self) -> tuple[float, float]:
        """The exact Poisson (Garwood) interval of the rate per hour, at CONFIDENCE."""
        from scipy.special import gammaincinv

        tail = (1 - CONFIDENCE) / 2
        low = float(gammaincinv(self.count, tail)) if self.count else 0.0
        return ratio(low, self.hours), ratio(float(gammaincinv(self.count + 1, 1 - tail)), self.hours)


class Episode(msgspec.Struct, frozen=True):
    """One attack, from its first labelled frame to its last, and the IDs that it used."""

    start_s: float
    end_s: float
    can_ids: frozenset[int]


class Score(msgspec.Struct, frozen=True):
    """A detector's result on one capture."""

    frames: Confusion  # an attack frame is one that was injected or altered
    frames_by_window: (
        Confusion  # also counts the target ID's genuine frames during an attack, as some papers do
    )
    latencies_s: tuple[float | None, ...]  # from each attack's first frame to its alarm, if it had one
    false_alarms: FalseAlarms


def score(
    capture: Capture,
    flags: NDArray[np.bool_],
    alarms: Sequence[AlarmLike],
    attacks: Sequence[Episode] | None = None,
) -> Score:
    """Judge a detector's flags, one for each frame, and its alarms, timed from the capture's first frame."""
    if attacks is None:
        attacks = episodes(capture)
    return Score(
        frames=Confusion.of(labels_of(capture), flags),
        frames_by_window=Confusion.of(window_labels(capture, attacks), flags),
        latencies_s=tuple(latency_s(attack, alarms) for attack in attacks),
        false_alarms=false_alarms(capture, alarms, attacks),
    )


def episodes(capture: Capture) -> list[Episode]:
    labels = labels_of(capture)
    seconds, ids = capture.seconds[labels], capture.ids[labels]
    starts = np.flatnonzero(np.diff(seconds, prepend=-np.inf) > EPISODE_GAP_S)
    return [
        Episode(float(times[0]), float(times[-1]), frozenset(np.unique(used).tolist()))
        for times, used in zip(np.split(seconds, starts)[1:], np.split(ids, starts)[1:], strict=True)
    ]


def window_labels(capture: Capture, attacks: Iterable[Episode]) -> NDArray[np.bool_]:
    """The labels, and also every frame of an attack's IDs while it lasts."""
    labels, seconds = labels_of(capture).copy(), capture.seconds
    for attack in attacks:
        rows = slice(
            np.searchsorted(seconds, attack.start_s), np.searchsorted(seconds, attack.end_s, "right")
        )
        labels[rows] |= np.isin(capture.ids[rows], list(attack.can_ids))
    return labels


def latency_s(attack: Episode, alarms: Iterable[AlarmLike], grace_s: float = AFTERMATH_S) -> float | None:
    """The wait for the first alarm that starts on one of the attack's IDs, during it or `grace_s` after."""
    starts = [
        alarm.start_s
        for alarm in alarms
        if attack.start_s <= alarm.start_s <= attack.end_s + grace_s
        and attack.can_ids.intersection((alarm.can_id, *alarm.other_ids))
    ]
    return min(starts) - attack.start_s if starts else None


def false_alarms(
    capture: Capture, alarms: Iterable[AlarmLike], attacks: Sequence[Episode] = ()
) -> FalseAlarms:
    """The alarms, on any ID, that start outside every attack and its aftermath."""

    def peaceful(seconds: NDArray[np.float64]) -> NDArray[np.bool_]:
        begun = np.searchsorted(sorted(attack.start_s for attack in attacks), seconds, "right")
        over = np.searchsorted(sorted(attack.end_s + AFTERMATH_S for attack in attacks), seconds)
        return np.asarray(begun == over)

    gaps_s = np.diff(capture.t_us) / US_PER_S
    observed_s = gaps_s[peaceful(capture.seconds[:-1]) & (gaps_s <= SILENCE_S)].sum()
    count = peaceful(np.array([alarm.start_s for alarm in alarms])).sum()
    return FalseAlarms(int(count), float(observed_s) / 3600)
