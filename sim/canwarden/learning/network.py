"""A small neural network over the integer features, and its int8 form."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from canwarden.learning.examples import Examples
from canwarden.model import FEATURES, Network
from canwarden.model.scorer import MAX_BIAS, Unit

_TRAINING_ROWS = 60_000
_ITERATIONS = 150
_SCORE_PER_LOGIT = 16  # so that the scores span logits of -8 to 8
_FLAG_SCORE = 128  # CW_FLAG_SCORE
_MAX_SHIFT = 20

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class FloatNetwork:
    """One ReLU layer over the raw features."""

    weights: Floats  # a row for each feature, a column for each hidden unit
    biases: Floats
    output_weights: Floats
    output_bias: float
    centre: Floats  # the mean of each feature in training
    peaks: Floats  # each hidden unit's largest value in training

    def predict(self, features: NDArray[np.uint8]) -> NDArray[np.bool_]:
        hidden = np.maximum(features @ self.weights + self.biases, 0)
        flags: NDArray[np.bool_] = hidden @ self.output_weights + self.output_bias >= 0
        return flags


def fit_float_network(examples: Examples, hidden_units: int, seed: int) -> FloatNetwork:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    rows = np.random.default_rng(seed).permutation(len(examples.labels))
    # The most frequent vectors always take part; a sample stands for the rest.
    rows = rows[np.argsort(-np.minimum(examples.weights[rows], 10), kind="stable")][:_TRAINING_ROWS]
    features = examples.features[rows].astype(np.float64)
    centre, spread = features.mean(axis=0), 128
    fitted = MLPClassifier(
        (hidden_units,), solver="lbfgs", alpha=0.1, max_iter=_ITERATIONS, random_state=seed
    )
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        fitted.fit((features - centre) / spread, examples.labels[rows], sample_weight=examples.weights[rows])
    weights = fitted.coefs_[0] / spread
    biases = fitted.intercepts_[0] - centre @ weights
    peaks = (features @ weights + biases).max(axis=0)
    return FloatNetwork(
        weights, biases, fitted.coefs_[1][:, 0], float(fitted.intercepts_[1][0]), centre, peaks
    )


def quantise(network: FloatNetwork) -> Network:
    hidden, counts_per_unit = [], []
    for weights, bias, peak in zip(network.weights.T, network.biases, network.peaks, strict=True):
        # The largest weight becomes 127, and the shift brings the peak within a byte.
        scale = 127 / max(np.abs(weights).max(), abs(bias) * 127 / MAX_BIAS, 1e-9)
        shift = int(np.clip(np.ceil(np.log2(max(peak * scale, 1) / 255)), 0, _MAX_SHIFT))
        rounding = weights * scale - np.round(weights * scale)  # the bias makes up for its usual effect
        hidden.append(_unit(weights * scale, bias * scale + rounding @ network.centre + 2**shift // 2, shift))
        counts_per_unit.append(scale / 2**shift)
    gains = _SCORE_PER_LOGIT * network.output_weights / counts_per_unit
    shift = int(np.clip(np.floor(np.log2(127 / max(np.abs(gains).max(), 1e-9))), 0, _MAX_SHIFT))
    bias = _FLAG_SCORE + _SCORE_PER_LOGIT * network.output_bias
    return Network(FEATURES, tuple(hidden), _unit(gains * 2**shift, bias * 2**shift, shift))


def _unit(weights: Sequence[float] | Floats, bias: float, shift: int) -> Unit:
    rounded = np.round(weights).clip(-127, 127).astype(int)
    return Unit(tuple(rounded.tolist()), int(np.clip(round(bias), -MAX_BIAS, MAX_BIAS)), shift)
