"""The models that a study compares, and how it chooses among their sizes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from canwarden.study.design import Sweep

DEFAULT = "default"  # whatever `canwarden learn` gives with no options
ADAPTIVE = "default, adapting"
BASELINE = "timing"
COMBINED = "default or timing"
FLOAT_NETWORK = "float network"
PC_MODEL = "PC model"
_CLOSE_F1 = 0.002  # a larger model must beat a smaller one by more than this
SIZE_OPTIONS = {"hybrid": "depth", "tree": "depth", "forest": "trees", "network": "hidden_units"}


class Candidate(msgspec.Struct, frozen=True):
    scorer: str
    size: int = 0  # depth, trees or hidden units, if the scorer has a size

    def __str__(self) -> str:
        if not self.size:
            return self.scorer
        unit = SIZE_OPTIONS.get(self.scorer, "hidden_units").replace("_", " ")
        return (
            f"{self.scorer}, depth {self.size}" if unit == "depth" else f"{self.scorer}, {self.size} {unit}"
        )

    @property
    def runs_on_chip(self) -> bool:
        return self.scorer not in (FLOAT_NETWORK, PC_MODEL)

    @property
    def options(self) -> dict[str, Any]:
        """For the learner."""
        if self.scorer in (DEFAULT, ADAPTIVE):
            return {"adapt": self.scorer == ADAPTIVE}
        return {"scorer": self.scorer} | ({SIZE_OPTIONS[self.scorer]: self.size} if self.size else {})


def sweep_candidates(sweep: Sweep) -> list[Candidate]:
    sizes = {"hybrid": sweep.depths, "tree": sweep.depths, "forest": sweep.trees}
    sizes |= {"network": sweep.hidden_units, FLOAT_NETWORK: sweep.hidden_units}
    sized = [Candidate(scorer, size) for scorer, listed in sizes.items() for size in sorted(set(listed))]
    return [Candidate(BASELINE), Candidate(DEFAULT), Candidate("rules"), *sized, Candidate(PC_MODEL)]


def choose_sizes(f1: Mapping[Candidate, float]) -> list[Candidate]:
    """For each scorer that has sizes, the smallest whose validation F1 is about the best."""
    chosen = []
    for scorer in SIZE_OPTIONS:
        if family := [
            candidate for candidate in f1 if candidate.scorer == scorer and not math.isnan(f1[candidate])
        ]:
            best = max(f1[candidate] for candidate in family)
            good = [candidate for candidate in family if f1[candidate] >= best - _CLOSE_F1]
            chosen.append(min(good, key=lambda candidate: candidate.size))
    return chosen + [Candidate(FLOAT_NETWORK, each.size) for each in chosen if each.scorer == "network"]


def pareto_front(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """The (cost, F1) points that no other beats in one and matches in the other, cheapest first."""
    front: list[tuple[float, float]] = []
    for cost, f1 in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or f1 > front[-1][1]:
            front.append((cost, f1))
    return front
