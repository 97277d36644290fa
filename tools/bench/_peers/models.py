"""The peers' models, exported to C with the edits that make each as right and as quick as it can be."""

import copy
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import m2cgen
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from canwarden.capture import Capture
from canwarden.codegen.toolchain import read_sources

from .features import NAMES, Features, IdTable

with np.errstate():  # importing emlearn makes numpy raise on every underflow
    import emlearn

TREES = 10
FOREST_DEPTHS = (4, 8)  # on ROAD the shallow forest detects as much; on the Isuzu it does not
TREE_DEPTH = 6
HIDDEN_UNITS = 8
GENUINE_SHARE = 0.15  # of the genuine frames are examples, since they far outnumber the attacks'
ROUNDING = 0.01  # of a logit, since emlearn prints weights to six decimals

_WITHOUT_WARNINGS = '#pragma clang diagnostic push\n#pragma clang diagnostic ignored "-Weverything"\n'
# The firmware has no C library. The exported code names these functions, but runs none except memcpy.
_LIBC = {
    "stdlib.h": "",
    "stdio.h": "#define printf(...) 0\n#define fprintf(...) 0\n",
    "string.h": "#define memcpy __builtin_memcpy\n",
    "math.h": '#define INFINITY __builtin_inff()\n#define NAN __builtin_nanf("")\n'
    + "".join(f"#define {name}(x) (__builtin_trap(), x)\n" for name in ("expf", "logf", "tanhf", "fabsf")),
}


@dataclass(frozen=True)
class Peer:
    """A model behind the timing rule: a frame is flagged if either objects."""

    code: str  # C that defines `bool predict(const int32_t *features)`
    margins: Callable[[np.ndarray], np.ndarray]  # by scikit-learn, of rows of features; above 0 is an attack
    rounding: float = 0.0  # within this margin, C may decide either way
    uses_floats: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)

    def sources(self, table: IdTable) -> dict[str, str]:
        model = f"#include <stdbool.h>\n{_WITHOUT_WARNINGS}{self.code}\n#pragma clang diagnostic pop\n"
        generated = {"peer_table.h": table.to_c(), "peer_model.h": model}
        return {**read_sources([Path(__file__).parent]), **_LIBC, **self.headers, **generated}

    def disagreements(self, features: Features, flags: np.ndarray) -> int:
        """How many of C's flags scikit-learn and pandas would not have given."""
        margins = self.margins(features.values)
        surely, possibly = (
            features.breaks_rule | (margins > edge) for edge in (self.rounding, -self.rounding)
        )
        return np.count_nonzero(np.where(flags, ~possibly, surely))


TIMING_RULE = Peer("#define TIMING_RULE_ONLY", lambda values: np.zeros(len(values)))


def examples(table: IdTable, labelled: Sequence[Capture]) -> tuple[np.ndarray, np.ndarray]:
    values = np.vstack([table.features(capture).values for capture in labelled])
    labels = np.concatenate([capture.labels for capture in labelled])
    kept = labels | (np.random.default_rng(0).random(len(labels)) < GENUINE_SHARE)
    return values[kept], labels[kept]


def fit_forest(values: np.ndarray, labels: np.ndarray, depth: int) -> RandomForestClassifier:
    return RandomForestClassifier(TREES, max_depth=depth, random_state=0).fit(values, labels)


def fit_tree(values: np.ndarray, labels: np.ndarray) -> DecisionTreeClassifier:
    return DecisionTreeClassifier(max_depth=TREE_DEPTH, random_state=0).fit(values, labels)


def emlearn_trees(model: RandomForestClassifier | DecisionTreeClassifier, *, own_tally: bool = False) -> Peer:
    """emlearn counts the trees' votes, where scikit-learn's own forest would average their probabilities."""
    mended = copy.deepcopy(model)
    for tree in getattr(mended, "estimators_", [mended]):
        # emlearn writes `x <= 0.5` as `x < 0` for integers, so give it the 1 that it should write.
        tree.tree_.threshold[:] = np.floor(tree.tree_.threshold) + 1
    code = emlearn.convert(mended, method="inline", dtype="int32_t").save("model", include_proba=False)
    trees = getattr(model, "estimators_", [model])
    arguments = f"(features, {len(NAMES)})"
    votes = " + ".join(f"model_tree_{index}{arguments}" for index in range(len(trees)))
    # Its own function tallies the votes in an array. Whether a sum is quicker depends on the trees.
    verdict = f"model_predict{arguments}" if own_tally else f"{votes} > {len(trees) // 2}"
    return Peer(
        f"{code}\nstatic bool predict(const int32_t *features) {{ return {verdict}; }}",
        lambda values: sum(tree.predict(values) for tree in trees) - len(trees) / 2,
    )


def emlearn_network(values: np.ndarray, labels: np.ndarray) -> Peer:
    """In floating point and table-driven: emlearn 0.23 has no working inline or fixed-point network."""
    scaler = StandardScaler().fit(values)
    network = MLPClassifier(
        [HIDDEN_UNITS], batch_size=512, learning_rate_init=0.01, max_iter=30, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(scaler.transform(values), labels)
    # The scaling goes into the first layer. emlearn compares the output with 0.5: a bias spares the sigmoid.
    first = network.coefs_[0] / scaler.scale_[:, None]
    biases = [network.intercepts_[0] - scaler.mean_ @ first, network.intercepts_[1] + 0.5]
    code = emlearn.net.c_generate_net_loadable(
        ["relu", "identity"], [first, network.coefs_[1]], biases, "model"
    )
    predict = f"""static bool predict(const int32_t *features) {{
        float inputs[{len(NAMES)}];
        for (int i = 0; i < {len(NAMES)}; i++) {{ inputs[i] = features[i]; }}
        return model_predict(inputs, {len(NAMES)});
    }}"""
    return Peer(
        code + predict,
        lambda values: 4 * (network.predict_proba(scaler.transform(values))[:, 1] - 0.5),  # the logit, near 0
        ROUNDING,
        uses_floats=True,
        headers={path.name: path.read_text() for path in Path(emlearn.includedir).glob("*.h")},
    )


def m2cgen_forest(forest: RandomForestClassifier) -> Peer:
    """m2cgen writes doubles throughout. Here it compares integers, and adds up probabilities as floats."""
    code = m2cgen.export_to_c(forest).replace("double * input", "const int32_t * input")
    code = re.sub(r"^void", "static void", code.replace("double", "float"), flags=re.MULTILINE)
    predict = """static bool predict(const int32_t *features) {
        float probabilities[2];
        score(features, probabilities);
        return probabilities[1] > 0.5f;
    }"""
    return Peer(
        code + predict, lambda values: forest.predict_proba(values)[:, 1] - 0.5, 1e-6, uses_floats=True
    )


def fit_peers(table: IdTable, labelled: Sequence[Capture]) -> dict[str, Peer]:
    values, labels = examples(table, labelled)
    peers = {}
    for depth in FOREST_DEPTHS:
        name, forest = f"{TREES} trees of depth {depth}", fit_forest(values, labels, depth)
        peers[f"emlearn, {name}"] = emlearn_trees(forest, own_tally=True)
        peers[f"emlearn, {name}, votes summed"] = emlearn_trees(forest)
        peers[f"m2cgen, {name}"] = m2cgen_forest(forest)
    return peers | {
        f"emlearn, one tree of depth {TREE_DEPTH}": emlearn_trees(fit_tree(values, labels)),
        f"emlearn, MLP of {HIDDEN_UNITS} units": emlearn_network(values, labels),
        "timing rule alone": TIMING_RULE,
    }
