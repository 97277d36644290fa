"""Fitting the classifier."""

import warnings
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from canwarden.progress import progress
from canwarden.signals.classifier import FORMAT_VERSION, MAX_DEVIATIONS, Classifier, Network
from canwarden.signals.dynamics import Features
from canwarden.signals.examples import Examples, join_examples
from canwarden.signals.features import Method

NETWORKS = 4  # in each look; one alone is at the mercy of its seed
HIDDEN_UNITS = 48
DRAWS = 24_000  # of noisy examples, for each network
EPOCHS = 15
NOISE_DEVIATIONS = 0.5  # added to every feature, so that no network leans on a fine distinction
WEIGHT_DECAY = 0.1
DECIMALS = 3  # of the stored weights


def fit_classifier(
    vehicles: Sequence[Examples], sisters: Examples, method: Method, credits: Sequence[str] = ()
) -> Classifier:
    """The real vehicles together weigh as much as the synthetic ones. The result is repeatable."""
    examples = join_examples([*vehicles, sisters])
    shares = [np.full(len(vehicle.kinds), 1 / len(vehicle.kinds) / len(vehicles)) for vehicle in vehicles]
    weights = np.concatenate([*shares, np.full(len(sisters.kinds), 1 / len(sisters.kinds))])
    weights /= np.sqrt(np.bincount(examples.kinds, weights))[examples.kinds]  # halfway to equal classes
    first_look, second_look = [], []
    with progress("Training", NETWORKS) as advance:
        for seed in range(NETWORKS):
            first_look.append(_fit(examples.own, examples.kinds, weights, seed))
            second_look.append(_fit(examples.own | examples.beside_speed, examples.kinds, weights, seed))
            advance(1)
    return Classifier(FORMAT_VERSION, method, list(credits), first_look, second_look)


def combine(base: Classifier, added: Classifier) -> Classifier:
    """A classifier in which the networks of both vote. They must share a method."""
    return replace(
        base,
        credits=base.credits + added.credits,
        first_look=base.first_look + added.first_look,
        second_look=base.second_look + added.second_look,
    )


def _fit(features: Features, kinds: NDArray[np.int64], weights: NDArray[np.float64], seed: int) -> Network:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    rng = np.random.default_rng(seed)
    drawn = rng.choice(len(kinds), DRAWS, p=weights / weights.sum())
    table = np.column_stack(list(features.values()))[drawn]
    means, spreads = table.mean(axis=0).round(DECIMALS), table.std(axis=0).round(DECIMALS) + 10.0**-DECIMALS
    inputs = np.clip((table - means) / spreads, -MAX_DEVIATIONS, MAX_DEVIATIONS)
    inputs += rng.normal(0, NOISE_DEVIATIONS, inputs.shape)
    network = MLPClassifier(
        (HIDDEN_UNITS,),
        alpha=WEIGHT_DECAY,
        max_iter=EPOCHS,
        learning_rate_init=0.005,
        batch_size=400,
        random_state=seed,
    )
    with warnings.catch_warnings(
        action="ignore", category=ConvergenceWarning
    ):  # it is stopped early on purpose
        network.fit(inputs, kinds[drawn])
    hidden, output = (
        np.vstack(layer).round(DECIMALS).tolist()
        for layer in zip(network.coefs_, network.intercepts_, strict=True)
    )
    return Network(list(features), means.tolist(), spreads.round(DECIMALS).tolist(), hidden, output)
