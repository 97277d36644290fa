"""All that a study measured, and the sums and means that are read from it."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from canwarden.model import Model
from canwarden.study.candidates import BASELINE, COMBINED, DEFAULT, SIZE_OPTIONS
from canwarden.study.design import Design
from canwarden.study.judging import Outcome
from canwarden.study.live import LiveResult
from canwarden.study.metrics import Confusion, FalseAlarms, Score, mean
from canwarden.study.protocol import Entry, Fold
from canwarden.study.robustness import Noise
from canwarden.study.sources import NO_ATTACK
from canwarden.study.target import Emulated, Timing
from canwarden.study.validation import Validation

Waits = dict[str, list[float | None]]  # for each kind of masquerade, each trial's wait for an alarm


@dataclass
class Tested:
    """One test capture, with each model's outcome under the model's name."""

    entry: Entry
    fold: str
    # Captures of one recording share their genuine traffic, so false alarms are counted in only one of them.
    stands_for_recording: bool
    shortcuts: dict[str, int] = field(default_factory=dict)
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    at_once: dict[str, Confusion] = field(default_factory=dict)  # also of the models that only run on a PC
    emulated: Emulated | None = None

    @property
    def key(self) -> str:
        return self.entry.source.key

    @property
    def attack_type(self) -> str:
        return self.entry.survey.attack_type


@dataclass(frozen=True)
class Summary:
    """Scores of one model on several captures."""

    scores: Sequence[Score]

    @property
    def frames(self) -> Confusion:
        return sum((score.frames for score in self.scores), Confusion())

    @property
    def mean_f1(self) -> float:
        """Each capture counts equally, so that a flood's many frames hide nothing."""
        return mean(score.frames.f1 for score in self.scores)

    @property
    def worst_f1(self) -> float:
        return min((score.frames.f1 for score in self.scores if score.frames.attack_frames), default=math.nan)

    @property
    def attacks(self) -> int:
        return sum(len(score.latencies_s) for score in self.scores)

    @property
    def latencies_s(self) -> list[float]:
        """Of the attacks that raised an alarm."""
        return [wait for score in self.scores for wait in score.latencies_s if wait is not None]

    @property
    def median_latency_s(self) -> float:
        return float(np.median(self.latencies_s)) if self.latencies_s else math.nan

    @property
    def false_alarms(self) -> FalseAlarms:
        return sum((score.false_alarms for score in self.scores), FalseAlarms())


@dataclass(frozen=True)
class CurvePoint:
    """The default model of each fold, learned from only the first minutes of its training captures."""

    minutes: float
    summary: Summary
    false_alarms: FalseAlarms
    masquerades: Waits


@dataclass
class Results:
    design: Design
    entries: list[Entry]
    folds: list[Fold]
    validation: Validation
    tested: list[Tested]
    live: list[LiveResult]
    failures: list[str]
    models: dict[str, Model] = field(default_factory=dict)  # the default model of each fold
    full_load: dict[str, list[Timing]] = field(default_factory=dict)  # for each kind of traffic, by fold
    noise: dict[str, dict[str, Noise]] = field(default_factory=dict)  # by model, then by variation
    masquerades: dict[str, Waits] = field(default_factory=dict)  # by model
    curve: list[CurvePoint] = field(default_factory=list)

    @property
    def learned_folds(self) -> list[Fold]:
        return [fold for fold in self.folds if fold.name in self.models]

    @property
    def model_names(self) -> list[str]:
        """The baseline and the default come first."""
        return [name for name in (BASELINE, DEFAULT, COMBINED, "rules", *SIZE_OPTIONS) if self.tests(name)]

    @property
    def attack_types(self) -> list[str]:
        return list(dict.fromkeys(test.attack_type for test in self.tested if test.attack_type != NO_ATTACK))

    @property
    def cpu_margin(self) -> float:
        """On a full bus, for the worst traffic and fold."""
        return min((run.cpu_margin for runs in self.full_load.values() for run in runs), default=math.nan)

    def alarmed_only_by(self, model: str, other: str) -> Counter[str]:
        """The attacks of each type that one model alarms on and the other does not."""
        return Counter(
            test.attack_type
            for test in self.tests(model)
            if other in test.outcomes
            for own, others in zip(
                *(test.outcomes[name].score.latencies_s for name in (model, other)), strict=True
            )
            if own is not None and others is None
        )

    def tests(self, model: str, attack_type: str | None = None) -> list[Tested]:
        return [
            test for test in self.tested if model in test.outcomes and attack_type in (None, test.attack_type)
        ]

    def summary(self, model: str, attack_type: str | None = None) -> Summary:
        return Summary([test.outcomes[model].score for test in self.tests(model, attack_type)])

    def false_alarms(self, model: str) -> FalseAlarms:
        counted = [test.outcomes[model].score for test in self.tests(model) if test.stands_for_recording]
        return Summary(counted).false_alarms


def share_alarmed(waits: Iterable[Sequence[float | None]]) -> float:
    return mean(wait is not None for kind in waits for wait in kind)
