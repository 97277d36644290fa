"""Study tasks that learn models."""

from collections.abc import Callable, Iterator, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from canwarden.capture import Capture
from canwarden.learning import Learner
from canwarden.learning.examples import feature_probe
from canwarden.learning.network import fit_float_network
from canwarden.model import Model
from canwarden.study.candidates import FLOAT_NETWORK, Candidate
from canwarden.study.metrics import Confusion
from canwarden.study.sources import Source, load
from canwarden.traffic.edits import labels_of

_Predictor = Callable[[NDArray[np.uint8]], NDArray[np.bool_]]
_PC_ROUNDS = 200  # of boosted trees with 63 leaves each: some hundred times what the chip holds
_PC_LEAVES = 63


class Syllabus(msgspec.Struct, frozen=True):
    """What to learn from."""

    sources: tuple[Source, ...]
    use_labels: bool
    seed: int
    minutes: float | None = None  # take only so much, from the start of the first capture on

    def captures(self) -> Iterator[Capture]:
        left_s = np.inf if self.minutes is None else 60 * self.minutes
        for source in self.sources:
            if left_s < 1:
                return
            capture = load(source).capture.between(0, left_s)
            left_s -= capture.duration_s
            yield capture if self.use_labels else capture.without_attacks()


class Lesson(msgspec.Struct, frozen=True):
    """Both are keyed by the candidate's name."""

    models: dict[str, Model]
    # A candidate that only runs on a PC has no model file, so it is scored at once, on each exam by its key.
    references: dict[str, dict[str, Confusion]]


def learn_candidates(
    syllabus: Syllabus, candidates: Sequence[Candidate], exams: Sequence[Source] = ()
) -> Lesson:
    """The profile of the traffic and the training examples are made once, and shared."""
    learner = Learner(list(syllabus.captures()), seed=syllabus.seed)
    models = {str(each): learner.model(**each.options) for each in candidates if each.runs_on_chip}
    predictors = {
        str(each): _fit(each, learner, syllabus.seed) for each in candidates if not each.runs_on_chip
    }
    references: dict[str, dict[str, Confusion]] = {name: {} for name in predictors}
    for source in exams:
        capture = load(source).capture
        features = feature_probe(learner.rules).scan(capture, features=True).features
        assert features is not None
        rows = np.ascontiguousarray(features).view(f"V{features.shape[1]}").ravel()
        _, firsts, repeats = np.unique(rows, return_index=True, return_inverse=True)
        for name, predict in predictors.items():
            references[name][source.key] = Confusion.of(
                labels_of(capture), predict(features[firsts])[repeats]
            )
    return Lesson(models, references)


def _fit(candidate: Candidate, learner: Learner, seed: int) -> _Predictor:
    """The same features and examples as the chip's scorers get, without the chip's limits."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    examples = learner.examples
    if candidate.scorer == FLOAT_NETWORK:
        return fit_float_network(examples, candidate.size, seed).predict
    boosted = HistGradientBoostingClassifier(
        max_iter=_PC_ROUNDS,
        max_leaf_nodes=_PC_LEAVES,
        l2_regularization=1,
        early_stopping=False,
        random_state=seed,
    )
    boosted.fit(examples.features, examples.labels, sample_weight=examples.weights)
    return lambda features: np.asarray(boosted.predict(features), np.bool_)
