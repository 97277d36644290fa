"""Models that warn of a burst within the horizon, and their scores on the held-out samples."""

import importlib.util
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from canwarden.bursts.features import Feature, matrix
from canwarden.bursts.results import Branch, Importance, Scores
from canwarden.bursts.timeline import STEPS_PER_HORIZON, Indices, Timeline
from canwarden.errors import InputError, import_extra
from canwarden.progress import progress

logger = logging.getLogger(__name__)

MODELS = ("ensemble", "boosted", "tree", "lstm")
MAX_DRAWN = 30_000  # training samples of each class, for one model
MEMBERS = 5  # of the ensemble
TREE_LEAVES = 6
_ROUNDS = 30
_TREE_GAIN_BITS = 0.004  # the least that earns a split, beyond what one burst alone could give
_FEW_BURSTS = 12  # with fewer, that rule would forbid good splits too
_CHUNK_SAMPLES = 1 << 16
_LISTED_IMPORTANCES = 15


@dataclass(frozen=True)
class Fitted:
    probability: Callable[[Indices], NDArray[np.floating]]  # of a burst, were the two classes equally common
    gains: NDArray[np.float64] | None = None  # for each feature
    tree: Any = None  # scikit-learn's


@dataclass(frozen=True, eq=False)
class Lesson:
    features: list[Feature]
    training: Timeline

    def draw(self, seed: int) -> tuple[NDArray[np.intp], NDArray[np.bool_], NDArray[np.float64]]:
        """Samples, their labels, and weights under which each class weighs as much as there are bursts."""
        rng, positive = np.random.default_rng(seed), self.training.positive
        classes = [np.flatnonzero(positive), np.flatnonzero(~positive)]
        drawn = [rng.choice(each, min(len(each), MAX_DRAWN), replace=False) for each in classes]
        samples = np.sort(np.concatenate(drawn))
        labels = positive[samples]
        return samples, labels, len(self.training.anchors) / np.where(labels, *map(len, drawn))


def checked_models(names: Sequence[str] | None) -> list[str]:
    """The models to run, by default all the trees that are installed. Refuses before any long work."""
    if not names:
        if importlib.util.find_spec("lightgbm"):
            return ["ensemble", "boosted", "tree"]
        logger.info('only the single tree is run; pip install ".[bursts]" adds the boosted trees')
        return ["tree"]
    for name in names:
        if name not in MODELS:
            raise InputError(f"--model must be one of {', '.join(MODELS)}, not {name!r}")
        if name != "tree":
            import_extra(*(("torch", "lstm") if name == "lstm" else ("lightgbm", "bursts")))
    return list(dict.fromkeys(names))


def fit(name: str, lesson: Lesson) -> Fitted:
    with progress(f"Training: {name}"):
        if name == "tree":
            return _tree(lesson)
        if name == "lstm":
            from canwarden.bursts.lstm import train

            return Fitted(train(lesson.features, *lesson.draw(0)))
        return _boosted(lesson, MEMBERS if name == "ensemble" else 1)


def judge(name: str, model: Fitted, timeline: Timeline, cut: int) -> Scores:
    """Scores on every sample from `cut` on."""
    from sklearn.metrics import precision_recall_fscore_support

    warned = np.zeros(len(timeline), np.bool_)
    with progress(f"Testing: {name}", len(timeline) - cut) as advance:
        for samples in _chunks(cut, len(timeline)):
            warned[samples] = model.probability(samples) > 0.5
            advance(len(samples))
    precisions, recalls, f1s, _ = precision_recall_fscore_support(
        timeline.positive[cut:], warned[cut:], labels=[False, True], zero_division=0
    )
    anchors = timeline.anchors[timeline.anchors >= cut]
    foreseen = np.unique(anchors.searchsorted(np.flatnonzero(warned & timeline.positive)))
    figures = recalls.mean(), precisions[1], recalls[1], f1s[1], len(foreseen) / len(anchors)
    return Scores(name, *map(float, figures))


def importances(features: Sequence[Feature], gains: NDArray[np.float64]) -> list[Importance]:
    order = np.argsort(-gains, kind="stable")[:_LISTED_IMPORTANCES]
    return [Importance(features[i].name, float(gains[i] / gains.sum())) for i in order if gains[i] > 0]


def branches(model: Fitted, features: Sequence[Feature], timeline: Timeline, cut: int) -> Branch:
    """The tree in words, with the held-out samples that reach each node."""
    nodes = model.tree.tree_
    chunks = _chunks(cut, len(timeline))
    leaves = np.concatenate([model.tree.apply(matrix(features, samples)) for samples in chunks])

    def branch(node: int) -> Branch:
        warns = bool(nodes.value[node, 0, 1] > 0.5)
        if nodes.children_left[node] < 0:
            positive = timeline.positive[cut:][leaves == node]
            return Branch(len(positive), int(positive.sum()), warns)
        yes, no = branch(nodes.children_left[node]), branch(nodes.children_right[node])
        question = features[nodes.feature[node]].ask(nodes.threshold[node])
        return Branch(yes.samples + no.samples, yes.positives + no.positives, warns, question, yes, no)

    return branch(0)


def _chunks(start: int, end: int) -> list[NDArray[np.intp]]:
    return np.array_split(np.arange(start, end), (end - start) // _CHUNK_SAMPLES + 1)


def _tree(lesson: Lesson) -> Fitted:
    from sklearn.tree import DecisionTreeClassifier

    samples, labels, weights = lesson.draw(0)
    least_gain = _TREE_GAIN_BITS + 0.5 / max(len(lesson.training.anchors), _FEW_BURSTS)
    tree = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=TREE_LEAVES, min_impurity_decrease=least_gain, random_state=0
    )
    tree.fit(matrix(lesson.features, samples), labels, sample_weight=weights)
    return Fitted(
        lambda at: tree.predict_proba(matrix(lesson.features, at))[:, 1], tree.feature_importances_, tree
    )


def _boosted(lesson: Lesson, members: int) -> Fitted:
    """The members of an ensemble draw their own negatives, and weigh the bursts by a Bayesian bootstrap."""
    lightgbm = import_extra("lightgbm", "bursts")
    anchors = lesson.training.anchors
    settings = {
        "objective": "binary",
        "learning_rate": 0.2,
        "num_leaves": 8,
        "min_data_in_leaf": STEPS_PER_HORIZON,
        "lambda_l2": 0.05,
        "min_gain_to_split": 0.3,
        "max_bin": 127,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,  # the tables are small, and threads that wait for each other are slow on a busy PC
        "verbosity": -1,
    }
    boosters = []
    for seed in range(members):
        samples, labels, weights = lesson.draw(seed)
        if members > 1:
            luck = np.random.default_rng(seed).gamma(4, 1 / 4, len(anchors) + 1)
            weights[labels] *= luck[anchors.searchsorted(samples[labels])]
        table = lightgbm.Dataset(matrix(lesson.features, samples), labels, weight=weights)
        boosters.append(lightgbm.train(settings, table, _ROUNDS))

    def probability(at: Indices) -> NDArray[np.float64]:
        table = matrix(lesson.features, at)
        return np.asarray(np.mean([booster.predict(table, num_threads=1) for booster in boosters], axis=0))

    return Fitted(probability, np.sum([booster.feature_importance("gain") for booster in boosters], axis=0))
