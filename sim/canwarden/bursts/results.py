"""What an analysis of bursts returns. `to_dict` is the command's JSON."""

from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray


class Sender(msgspec.Struct, frozen=True):
    """An ID that sends more in a burst than it usually does."""

    arbitration_id: str
    frames: int
    extra_frames: int
    share: float  # of the burst's bits


class Delay(msgspec.Struct, frozen=True):
    """The longest that a frame of a periodic ID came after it was due, in one burst."""

    arbitration_id: str
    delay_ms: float


class Burst(msgspec.Struct, frozen=True):
    """Only its times are known without a log."""

    log: str
    start_s: float
    end_s: float
    description: str
    peak_load: float | None = None
    frames: int | None = None
    max_delay_ms: float | None = None
    senders: tuple[Sender, ...] = ()  # the largest first
    delays: tuple[Delay, ...] = ()  # the worst first


class Victim(msgspec.Struct, frozen=True):
    """How one periodic ID fares over all the bursts."""

    arbitration_id: str
    period_ms: float
    calm_delay_ms: float  # the 99th percentile outside bursts
    median_delay_ms: float  # of each burst's longest
    max_delay_ms: float


class Rule(msgspec.Struct, frozen=True):
    """Counted over all the data. Its p-value comes from the held-out part, which had no say in finding it."""

    text: str
    cases: int
    followed: int  # the cases in which a burst came
    bursts: int  # how many it accounts for
    p_value: float


class Cause(msgspec.Struct, frozen=True):
    arbitration_id: str | None  # None for a variable of a state table
    field: str
    name: str
    rule: str
    evidence_bits: float  # how much the rule says about the bursts' times, less the price of searching for it
    lookalike: bool = False  # it does nearly as well as a cause above it, so the data hardly tell them apart


class Scores(msgspec.Struct, frozen=True):
    """One model on the held-out samples. All None if there was too little to learn from."""

    model: str | None = None
    balanced_accuracy: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    bursts_foreseen: float | None = None  # the share with a warning in the horizon before them


class Importance(msgspec.Struct, frozen=True):
    feature: str
    share: float  # of the gain of all splits


class Branch(msgspec.Struct, frozen=True):
    """A node of the single tree, with the held-out samples that reach it. A leaf asks no question."""

    samples: int
    positives: int
    warns: bool
    question: str | None = None
    yes: "Branch | None" = None
    no: "Branch | None" = None


class Split(msgspec.Struct, frozen=True):
    by: str  # "time" or "log"
    train_samples: int
    test_samples: int
    train_bursts: int
    test_bursts: int


@dataclass(frozen=True, eq=False)
class LoadCurve:
    """The highest load in each strip of a log."""

    log: str
    seconds: NDArray[np.float64]
    load: NDArray[np.float64]
    usual: float
    threshold: float


@dataclass(frozen=True)
class Explanation:
    answer: str  # the finding, in a sentence or two
    horizon_s: float
    bursts: list[Burst]
    delays: list[Victim]  # the worst first
    loads: list[LoadCurve]
    samples: int = 0
    positives: int = 0
    variables: int = 0
    split: Split | None = None
    causes: list[Cause] = field(default_factory=list)  # the best first; none unless a rule beats chance
    rules: list[Rule] = field(default_factory=list)
    test: Scores = field(default_factory=Scores)  # the first of `models`
    models: list[Scores] = field(default_factory=list)
    importances: list[Importance] = field(default_factory=list)  # empty, like `tree`, without a cause
    tree: Branch | None = None

    def to_dict(self) -> dict[str, Any]:
        loads = [{"log": each.log, "usual": each.usual, "threshold": each.threshold} for each in self.loads]
        plain: dict[str, Any] = msgspec.to_builtins(vars(self) | {"loads": loads})
        return plain
