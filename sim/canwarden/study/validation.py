"""The sweep over scorers and sizes: each one's F1 on validation captures, and its cost on the chip."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from canwarden.study.candidates import Candidate, choose_sizes, sweep_candidates
from canwarden.study.design import Design
from canwarden.study.judging import judge
from canwarden.study.metrics import mean
from canwarden.study.protocol import Fold
from canwarden.study.sources import Source
from canwarden.study.target import Cost, measure_cost
from canwarden.study.tasks import Runner
from canwarden.study.training import Syllabus, learn_candidates


@dataclass(frozen=True)
class Validation:
    f1: dict[Candidate, float]  # the mean over all validation captures
    costs: dict[Candidate, Cost]
    chosen: dict[str, list[Candidate]]  # for each fold, from that fold's validation captures alone


def validate(design: Design, folds: Sequence[Fold], runner: Runner) -> Validation:
    exams: dict[tuple[Source, ...], list[Source]] = {}  # by training set, which folds may share
    for fold in folds:
        listed = exams.setdefault(fold.sweep_train, [])
        listed += [source for source in fold.validation if source not in listed]
    candidates = sweep_candidates(design.sweep)
    lessons = runner.run(
        "Learning each size",
        {
            train: partial(
                learn_candidates, Syllabus(train, design.learn_from_labels, design.seed), candidates, exam
            )
            for train, exam in exams.items()
        },
    )
    models = {
        (train, name): model for train, lesson in lessons.items() for name, model in lesson.models.items()
    }
    outcomes = runner.run(
        "Validating", {key: partial(judge, model, exams[key[0]]) for key, model in models.items()}
    )
    # Cost hardly depends on the training set, so one serves.
    first = next(iter(lessons), None)
    pricing = {
        name: partial(measure_cost, model, exams[train][0], design.bitrate)
        for (train, name), model in models.items()
        if train == first
    }
    costs = runner.run("Building and timing firmware", pricing)

    f1: dict[tuple[tuple[Source, ...], str, str], float] = {}
    for (train, name), by_source in outcomes.items():
        f1 |= {(train, name, key): outcome.score.frames.f1 for key, outcome in by_source.items()}
    for train, lesson in lessons.items():
        for name, counts in lesson.references.items():
            f1 |= {(train, name, key): frames.f1 for key, frames in counts.items()}

    def mean_f1(over: Iterable[Fold]) -> dict[Candidate, float]:
        seen = dict.fromkeys((fold.sweep_train, source.key) for fold in over for source in fold.validation)
        return {
            candidate: mean(f1.get((train, str(candidate), key), math.nan) for train, key in seen)
            for candidate in candidates
        }

    too_big = {name for name, cost in costs.items() if cost.timing is None}
    chosen = {
        fold.name: choose_sizes(
            {each: score for each, score in mean_f1([fold]).items() if str(each) not in too_big}
        )
        for fold in folds
    }
    return Validation(
        mean_f1(folds), {each: costs[str(each)] for each in candidates if str(each) in costs}, chosen
    )
