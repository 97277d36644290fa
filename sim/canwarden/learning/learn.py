"""From recordings to a model."""

from collections.abc import Sequence

import msgspec

from canwarden.capture import Capture
from canwarden.errors import InputError
from canwarden.fields import Layout, find_layouts
from canwarden.learning.examples import make_examples
from canwarden.learning.history import end_to_end, sort_traffic
from canwarden.learning.payload import learn_payload
from canwarden.learning.rhythm import learn_rhythm
from canwarden.learning.trees import fit_trees
from canwarden.model import FEATURES, Model, Scorer, ScorerKind, Training
from canwarden.model.file import MAX_IDS

MIN_SECONDS = 5


def learn(
    captures: Sequence[Capture],
    *,
    scorer: ScorerKind = "hybrid",
    depth: int = 6,
    trees: int = 5,
    hidden_units: int = 8,
    adapt: bool = False,
    seed: int = 0,
) -> Model:
    names = ", ".join(capture.name for capture in captures)
    clean = [part for part in (capture.without_attacks() for capture in captures) if len(part)]
    seconds = sum(capture.duration_s for capture in clean)
    if seconds < MIN_SECONDS:
        raise InputError(f"{names}: {seconds:.1f} s of clean traffic; learning needs {MIN_SECONDS} s or more")
    traffic = sort_traffic(end_to_end(clean))
    if len(traffic.histories) > MAX_IDS:
        raise InputError(f"{names}: {len(traffic.histories)} IDs, and a model holds {MAX_IDS} at most")
    layouts = find_layouts(clean)
    profiles = tuple(
        learn_payload(learn_rhythm(history, traffic), history, layouts.get(can_id, Layout()))
        for can_id, history in traffic.histories.items()
    )
    model = Model(
        training=Training(len(traffic.capture), traffic.seconds),
        bus_silence_us=traffic.bus_silence_us,
        adapt=adapt,
        scorer=Scorer("timing" if scorer == "timing" else "rules"),
        profiles=profiles,
    )
    if scorer in {"timing", "rules"}:
        return model
    labelled = [capture for capture in captures if capture.labels is not None and capture.labels.any()]
    examples = make_examples(model, traffic.capture, labelled, layouts, seed)
    inputs = FEATURES
    if scorer == "hybrid":
        examples = examples[examples.features[:, FEATURES.index("doubtful")] == 1]
        inputs = tuple(feature for feature in FEATURES if feature not in {"window_count", "id_index"})
    fitted = fit_trees(examples, inputs, trees if scorer == "forest" else 1, depth, seed)
    return msgspec.structs.replace(model, scorer=Scorer(scorer, fitted))
