"""Labelled feature vectors for the scorers, from the real core run over attacked training traffic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from canwarden.capture import Capture
from canwarden.detector import Detector
from canwarden.fields import Layout
from canwarden.model import FEATURES, Model, Scorer, Split, Tree
from canwarden.traffic import Attacker

_ATTACK_S = 1.0  # short attacks give many starts, which are the hard part
_PAUSE_S = 1.0
_MAX_FRAMES = 600_000  # of each kind of traffic; more teach a small scorer nothing new


@dataclass(frozen=True, eq=False)
class Examples:
    """Distinct feature vectors, with how many frames each stands for."""

    features: NDArray[np.uint8]
    labels: NDArray[np.bool_]
    weights: NDArray[np.float64]

    def __getitem__(self, rows: NDArray[np.bool_]) -> "Examples":
        return Examples(self.features[rows], self.labels[rows], self.weights[rows])


def feature_probe(model: Model) -> Detector:
    """A detector that computes every feature of every frame, and flags none."""
    tree: Tree = 0
    for feature in FEATURES:
        tree = Split(feature, 255, then=0, otherwise=tree)
    return Detector(msgspec.structs.replace(model, scorer=Scorer("tree", (tree,))))


def make_examples(
    model: Model, clean: Capture, labelled: Sequence[Capture], layouts: Mapping[int, Layout], seed: int
) -> Examples:
    clean = clean[:_MAX_FRAMES]
    attacker = Attacker(clean, dict(layouts), seed)
    attacked = attacker.apply(attacker.campaign(duration_s=_ATTACK_S, pause_s=_PAUSE_S))
    probe = feature_probe(model)
    tables = []
    for capture in (clean, attacked, *labelled):
        scan = probe.scan(capture[: 4 * _MAX_FRAMES], features=True)
        assert scan.features is not None
        labels = np.zeros(len(scan.capture), bool) if scan.capture.labels is None else scan.capture.labels
        table = np.zeros((len(labels), 16), np.uint8)
        table[:, : len(FEATURES)], table[:, -1] = scan.features, labels
        tables.append(table)
    rows, counts = _count_distinct(np.concatenate(tables))
    return Examples(rows[:, : len(FEATURES)], rows[:, -1].astype(bool), counts.astype(np.float64))


def _count_distinct(table: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
    words = table.view(np.uint64)
    ordered = words[np.lexsort(words.T)]
    starts = np.flatnonzero(np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1)))
    return ordered[starts].view(np.uint8), np.diff(starts, append=len(ordered))
