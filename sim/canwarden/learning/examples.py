"""Labelled feature vectors for the scorers, from the real core run over attacked training traffic."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from canwarden.capture import Capture
from canwarden.detector import Detector
from canwarden.errors import InputError
from canwarden.fields import Layout
from canwarden.learning.history import MAX_BUS_SILENCE_US
from canwarden.model import FEATURES, Model, Scorer, Split, Tree
from canwarden.traffic import Attacker, Kind

_ATTACK_S = 1.0  # short attacks give many starts, which are the hard part
_PAUSE_S = 1.0
_REPLAY_HZ = 5
_MAX_FRAMES = 600_000  # more teach a small scorer nothing new
_MAX_LABELLED_FRAMES = 2_400_000  # of each recording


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
    probe = feature_probe(model)
    tables = [_table(probe, capture[:_MAX_LABELLED_FRAMES]) for capture in labelled]
    for capture in _synthetic(clean[:_MAX_FRAMES], layouts, seed):
        table = _table(probe, capture)
        # When a drift ends with a jump, the genuine frames take the blame. They are no example of anything.
        tables.append(table[(table[:, FEATURES.index("implausible")] == 0) | (table[:, -1] == 1)])
    rows, counts = _count_distinct(np.concatenate(tables))
    return Examples(rows[:, : len(FEATURES)], rows[:, -1].astype(bool), counts.astype(np.float64))


def _synthetic(clean: Capture, layouts: Mapping[int, Layout], seed: int) -> list[Capture]:
    """The traffic under short attacks of every kind, and again with injection on its busiest IDs."""
    gaps_us = np.minimum(np.diff(clean.t_us, prepend=0), MAX_BUS_SILENCE_US + 1)
    clean = replace(clean, t_us=np.cumsum(gaps_us))  # an attack between two recordings would hit nothing
    attacker = Attacker(clean, dict(layouts), seed)
    injections = []
    with suppress(InputError):  # here and below: the traffic has nothing for this attack to copy
        injections.append(attacker.plan(Kind.REPLAY, 0, clean.duration_s, rate_hz=_REPLAY_HZ))
    rng = np.random.default_rng(seed)
    for start_s in np.arange(_PAUSE_S, clean.duration_s - _ATTACK_S, _ATTACK_S + _PAUSE_S).tolist():
        with suppress(InputError):
            injections.append(
                attacker.plan(Kind.FABRICATION, start_s, _ATTACK_S, can_id=int(rng.choice(clean.ids)))
            )
    return [
        attacker.apply(attacker.campaign(duration_s=_ATTACK_S, pause_s=_PAUSE_S)),
        attacker.apply(injections),
    ]


def _table(probe: Detector, capture: Capture) -> NDArray[np.uint8]:
    """A row of 16 bytes for each frame: its features, and its label last."""
    features = probe.scan(capture, features=True).features
    assert features is not None
    assert capture.labels is not None
    table = np.zeros((len(capture), 16), np.uint8)
    table[:, : len(FEATURES)] = features
    table[:, -1] = capture.labels
    return table


def _count_distinct(table: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
    words = table.view(np.uint64)
    ordered = words[np.lexsort(words.T)]
    starts = np.flatnonzero(np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1)))
    return ordered[starts].view(np.uint8), np.diff(starts, append=len(ordered))
