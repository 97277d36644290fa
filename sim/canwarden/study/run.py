"""The whole study, stage by stage."""

import logging
import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from canwarden.errors import InputError
from canwarden.model import Model
from canwarden.study import judging, robustness, target
from canwarden.study.candidates import ADAPTIVE, BASELINE, DEFAULT, PC_MODEL, Candidate
from canwarden.study.design import ROLES, Design
from canwarden.study.live import read_live_result
from canwarden.study.protocol import Entry, Fold, group_recordings, make_folds
from canwarden.study.results import CurvePoint, Results, Summary, Tested, Waits
from canwarden.study.robustness import Noise
from canwarden.study.sources import Source, survey
from canwarden.study.tasks import Runner
from canwarden.study.training import Syllabus, learn_candidates
from canwarden.study.validation import validate
from canwarden.workers import Workers

logger = logging.getLogger(__name__)

_ALWAYS_TESTED = [Candidate(name) for name in (DEFAULT, ADAPTIVE, "rules", PC_MODEL)]
_MOST_OF_TRAINING = 0.9  # a point of the learning curve beyond this share would repeat the full result


def run_study(design: Design, workers: Workers | None = None) -> Results:
    """What an earlier run finished comes from the cache. Bad input costs only the tasks that meet it."""
    runner = Runner(workers or Workers())
    live = [read_live_result(path) for path in design.live]
    entries = _survey(design, runner)
    folds = make_folds(entries)
    validation = validate(design, folds, runner)
    results = Results(design, entries, folds, validation, _tests(entries, folds), live, runner.failures)
    adaptive = _test(results, runner)
    if not results.tests(DEFAULT):
        raise InputError(f"no model could be learned and tested. {runner.failures[-1]}")
    _emulate(results, runner)
    _stress(results, adaptive, runner)
    _vary_training(results, runner)
    if runner.reused:
        logger.info(f"{runner.reused} of {runner.reused + runner.computed} tasks came from the cache.")
    return results


def _survey(design: Design, runner: Runner) -> list[Entry]:
    """Never cached: reading a capture is the only way to know that it has not changed."""
    listed = [(role, source) for role in ROLES for source in design.sources(role)]
    surveys = runner.workers.map(survey, [source for _, source in listed], "Reading captures")
    if all(isinstance(result, InputError) for result in surveys):
        raise InputError(f"no capture can be read; --data names their folder. The first: {surveys[0]}")
    readable = []
    for (role, _), result in zip(listed, surveys, strict=True):
        if isinstance(result, InputError):
            runner.fail(f"Left out: {result}")
        else:
            readable.append((role, result))
    return group_recordings(readable)


def _tests(entries: Sequence[Entry], folds: Sequence[Fold]) -> list[Tested]:
    fold_of = {source: fold.name for fold in folds for source in fold.test}
    tested = [entry for entry in entries if entry.source in fold_of]
    calmest: dict[str, Entry] = {}
    for entry in sorted(tested, key=lambda entry: (entry.survey.attacks, -entry.survey.frames)):
        calmest.setdefault(entry.recording, entry)
    return [Tested(entry, fold_of[entry.source], calmest[entry.recording] is entry) for entry in tested]


def _syllabus(design: Design, fold: Fold, minutes: float | None = None) -> Syllabus:
    return Syllabus(fold.train, design.learn_from_labels, design.seed, minutes)


def _test(results: Results, runner: Runner) -> dict[str, Model]:
    """Learn the chosen sizes from all of each fold's training, and test them. Returns the adaptive models."""
    wanted = {fold: _ALWAYS_TESTED + results.validation.chosen[fold.name] for fold in results.folds}
    learning = {
        fold: partial(learn_candidates, _syllabus(results.design, fold), candidates, fold.test)
        for fold, candidates in wanted.items()
    }
    lessons = runner.run("Learning each fold", learning)
    results.models = {fold.name: lesson.models[DEFAULT] for fold, lesson in lessons.items()}
    tasks: dict[tuple[str, str], partial[Any]] = {}
    references = {}
    for fold, lesson in lessons.items():
        for name, options in judging.BESIDE_DEFAULT.items():
            tasks[fold.name, name] = partial(judging.judge, lesson.models[DEFAULT], fold.test, options)
        for candidate in wanted[fold]:
            if not candidate.runs_on_chip:
                references[fold.name, candidate.scorer] = lesson.references[str(candidate)]
            elif candidate.scorer != ADAPTIVE:
                tasks[fold.name, candidate.scorer] = partial(
                    judging.judge, lesson.models[str(candidate)], fold.test
                )
    # In order of model, so that two workers do not compile the same one at once.
    outcomes = runner.run("Testing", dict(sorted(tasks.items(), key=lambda task: task[0][::-1])))
    counting = {test.key: partial(judging.count_shortcuts, test.entry.source) for test in results.tested}
    shortcuts = runner.run("Finding shortcuts", counting)
    for test in results.tested:
        test.shortcuts = shortcuts.get(test.key, {})
        test.outcomes = {name: each[test.key] for (fold, name), each in outcomes.items() if fold == test.fold}
        test.at_once = {
            name: each[test.key] for (fold, name), each in references.items() if fold == test.fold
        }
        test.at_once |= {name: outcome.at_once for name, outcome in test.outcomes.items()}
    return {fold.name: lesson.models[ADAPTIVE] for fold, lesson in lessons.items()}


def _emulate(results: Results, runner: Runner) -> None:
    tasks = {
        fold.name: partial(target.run_on_target, results.models[fold.name], fold.test, results.design.bitrate)
        for fold in results.learned_folds
    }
    for run in runner.run("Emulating", tasks).values():
        for test in results.tested:
            test.emulated = run.captures.get(test.key, test.emulated)
        for traffic, timing in run.full_load.items():
            results.full_load.setdefault(traffic, []).append(timing)


def _stress(results: Results, adaptive: dict[str, Model], runner: Runner) -> None:
    varying, mimicking = {}, {}
    for fold in results.learned_folds:
        default = results.models[fold.name]
        for name, model in {BASELINE: default, DEFAULT: default, ADAPTIVE: adaptive[fold.name]}.items():
            options = (_representatives(results, fold), results.design.seed, name == BASELINE)
            varying[name, fold.name] = partial(robustness.vary, model, *options)
            if name != ADAPTIVE:
                mimicking[name, fold.name] = _mimicry(results, fold, model, baseline=name == BASELINE)
    for (name, _), by_variation in runner.run("Varying the traffic", varying).items():
        totals = results.noise.setdefault(name, {})
        for variation, noise in by_variation.items():
            totals[variation] = totals.get(variation, Noise()) + noise
    waits = runner.run("Masquerading", mimicking)
    for name in (BASELINE, DEFAULT):
        results.masquerades[name] = _pooled(each for key, each in waits.items() if key[0] == name)


def _vary_training(results: Results, runner: Runner) -> None:
    folds = results.learned_folds
    shortest_s = min(results.models[fold.name].training.seconds for fold in folds)
    lengths = sorted(
        each for each in set(results.design.training_minutes) if 60 * each < _MOST_OF_TRAINING * shortest_s
    )
    learning = {
        (minutes, fold): partial(
            learn_candidates, _syllabus(results.design, fold, minutes), [Candidate(DEFAULT)]
        )
        for minutes in lengths
        for fold in folds
    }
    models = {
        key: lesson.models[DEFAULT] for key, lesson in runner.run("Learning from less", learning).items()
    }
    testing = {key: partial(judging.judge, model, key[1].test) for key, model in models.items()}
    outcomes = runner.run("Testing those models", testing)
    mimicking = {key: _mimicry(results, key[1], model) for key, model in models.items()}
    waits = runner.run("Masquerading against those models", mimicking)
    for minutes in lengths:
        scores = {
            key: outcome.score for fold in folds for key, outcome in outcomes.get((minutes, fold), {}).items()
        }
        counted = [
            scores[test.key] for test in results.tested if test.stands_for_recording and test.key in scores
        ]
        masquerades = _pooled(each for key, each in waits.items() if key[0] == minutes)
        results.curve.append(
            CurvePoint(minutes, Summary([*scores.values()]), Summary(counted).false_alarms, masquerades)
        )
    all_minutes = sum(model.training.seconds for model in results.models.values()) / len(folds) / 60
    full = results.summary(DEFAULT), results.false_alarms(DEFAULT), results.masquerades[DEFAULT]
    results.curve.append(CurvePoint(all_minutes, *full))


def _representatives(results: Results, fold: Fold) -> list[Source]:
    return [
        test.entry.source for test in results.tested if test.fold == fold.name and test.stands_for_recording
    ]


def _mimicry(results: Results, fold: Fold, model: Model, baseline: bool = False) -> partial[Any]:
    """The same trials for every model of a fold, with targets from all of its training captures."""
    count = math.ceil(results.design.masquerade_trials / len(results.folds))
    sources = _representatives(results, fold)
    return partial(robustness.mimic, model, fold.train, sources, count, results.design.seed, baseline)


def _pooled(parts: Iterable[Waits]) -> Waits:
    pooled: Waits = {}
    for part in parts:
        for kind, waits in part.items():
            pooled.setdefault(kind, []).extend(waits)
    return pooled
