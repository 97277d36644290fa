"""Study tasks that run a model over captures on the PC."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from canwarden.detector import Detector, Scan
from canwarden.inspection.shortcuts import shortcut_masks
from canwarden.model import Model
from canwarden.study.candidates import BASELINE, COMBINED
from canwarden.study.metrics import Confusion, Score, score
from canwarden.study.sources import Loaded, Source, load
from canwarden.traffic.edits import labels_of

# Values of `baselines`: every compiled model holds the timing rule as well.
BESIDE_DEFAULT = {BASELINE: (True,), COMBINED: (False, True)}


class Outcome(msgspec.Struct, frozen=True):
    """One model on one capture."""

    score: Score
    hard: Confusion  # without the attack frames that a shortcut gives away
    at_once: Confusion  # from each frame's own score, with no later conviction


def judge(
    model: Model, sources: Sequence[Source], baselines: Sequence[bool] = (False,)
) -> dict[str, Outcome]:
    """By each source's key. With two detectors, a flag or an alarm from either counts."""
    detectors = [Detector(model, baseline=baseline) for baseline in baselines]
    return {
        loaded.source.key: _outcome(loaded, [detector.scan(loaded.capture) for detector in detectors])
        for loaded in map(load, sources)
    }


def count_shortcuts(source: Source) -> dict[str, int]:
    """The attack frames that each trivial rule gives away, and under "hard" those that none does."""
    loaded = load(source)
    counts = {name: int(mask.sum()) for name, mask in shortcut_masks(loaded.capture).items()}
    return counts | {"hard": int((labels_of(loaded.capture) & ~_given_away(loaded)).sum())}


def _given_away(loaded: Loaded) -> NDArray[np.bool_]:
    return np.asarray(np.any(list(shortcut_masks(loaded.capture).values()), axis=0))


def _outcome(loaded: Loaded, scans: Sequence[Scan]) -> Outcome:
    flags = np.asarray(np.any([scan.flags for scan in scans], axis=0))
    at_once = np.asarray(np.any([scan.verdicts["flag"] for scan in scans], axis=0))
    alarms = [alarm for scan in scans for alarm in scan.alarms]
    labels, hard = labels_of(loaded.capture), ~_given_away(loaded)
    return Outcome(
        score(loaded.capture, flags, alarms, loaded.attacks),
        Confusion.of(labels[hard], flags[hard]),
        Confusion.of(labels, at_once),
    )
