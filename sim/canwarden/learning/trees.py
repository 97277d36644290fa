"""Decision trees over the integer features."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from canwarden.learning.examples import Examples
from canwarden.model import FEATURES, Split, Tree
from canwarden.model.scorer import Feature

_MIN_LEAF_ROWS = 20
# Cheap ones that plain frames need not keep up, and that say nothing about which IDs were attacked.
_DOUBT_FEATURES: tuple[Feature, ...] = (
    "phase_error",
    "slots",
    "bit_flips",
    "miscounted",
    "calm_change",
    "step",
)
_FALSE_FLAG_COST = 1000  # the examples are full of attacks, and come from one logger; a real drive is neither


def fit_second_opinion(examples: Examples, depth: int, seed: int) -> Tree:
    """A tree for the frames that break no rule but look odd. It must be sure, since most such are clean."""
    doubtful = examples[examples.features[:, FEATURES.index("doubtful")] > 0]
    weights = doubtful.weights * np.where(doubtful.labels, 1, _FALSE_FLAG_COST)
    return fit_trees(
        Examples(doubtful.features, doubtful.labels, weights),
        _DOUBT_FEATURES,
        1,
        depth,
        seed,
        doubt=_FALSE_FLAG_COST,
    )[0]


def fit_trees(
    examples: Examples, inputs: Sequence[Feature], count: int, depth: int, seed: int, doubt: float = 0
) -> tuple[Tree, ...]:
    """`doubt` is the weight of clean frames that each leaf is taken to have missed by chance."""
    from sklearn.ensemble import RandomForestClassifier

    if not examples.labels.any() or examples.labels.all():
        return (0,)
    forest = RandomForestClassifier(
        n_estimators=count,
        max_depth=depth,
        min_samples_leaf=_MIN_LEAF_ROWS,
        max_features=0.5 if count > 1 else None,
        bootstrap=False,
        random_state=seed,
    )
    columns = [FEATURES.index(feature) for feature in inputs]
    forest.fit(examples.features[:, columns], examples.labels, sample_weight=examples.weights)
    return tuple(_export(estimator.tree_, 0, inputs, doubt) for estimator in forest.estimators_)


def _export(fitted: Any, node: int, inputs: Sequence[Feature], doubt: float) -> Tree:
    left, right = fitted.children_left[node], fitted.children_right[node]
    if left < 0:
        clean, attack = fitted.value[node, 0] * fitted.weighted_n_node_samples[node]
        return round(255 * float(attack / (clean + attack + doubt)))
    then, otherwise = _export(fitted, left, inputs, doubt), _export(fitted, right, inputs, doubt)
    if then == otherwise:
        return then
    # On integers, `x <= 0.5` is `x <= 0`.
    return Split(inputs[fitted.feature[node]], math.floor(fitted.threshold[node]), then, otherwise)
