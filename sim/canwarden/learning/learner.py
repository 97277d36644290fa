"""From recordings to a model."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import get_args

from msgspec.structs import replace

from canwarden.capture import Capture
from canwarden.errors import InputError
from canwarden.fields import Field, Layout, find_layouts
from canwarden.learning.audit import audit
from canwarden.learning.examples import Examples, make_examples
from canwarden.learning.history import end_to_end, sort_traffic
from canwarden.learning.links import learn_links
from canwarden.learning.naming import apply_dbc
from canwarden.learning.network import fit_float_network, quantise
from canwarden.learning.payload import learn_payload
from canwarden.learning.recordings import clean_frames
from canwarden.learning.relations import learn_relations
from canwarden.learning.rhythm import learn_rhythm
from canwarden.learning.snapshots import take_snapshots
from canwarden.learning.trees import fit_second_opinion, fit_trees
from canwarden.model import FEATURES, Model, Scorer, ScorerKind, Training
from canwarden.model.scorer import MAX_DEPTH, MAX_HIDDEN_UNITS, MAX_TREES

DEFAULT_SCORER: ScorerKind = "hybrid"


class Learner:
    """Learns a vehicle's profile once, and then any number of scorers over it.

    Labelled frames never enter the profile; they are examples for the scorers. `fields` are a DBC's.
    """

    def __init__(
        self,
        captures: Sequence[Capture],
        *,
        fields: Mapping[int, Sequence[Field]] | None = None,
        seed: int = 0,
    ) -> None:
        self.seed = seed
        self.labelled = [each for each in captures if each.labels is not None and each.labels.any()]
        clean = clean_frames(captures)
        self.layouts = find_layouts(clean)
        self.traffic = sort_traffic(end_to_end(clean))
        if fields:
            self.layouts = apply_dbc(self.layouts, fields, self.traffic.histories)

    @cached_property
    def rules(self) -> Model:
        """The profile, with no learned scorer."""
        traffic = self.traffic
        profiles = {
            can_id: learn_payload(learn_rhythm(history, traffic), history, self.layouts.get(can_id, Layout()))
            for can_id, history in traffic.histories.items()
        }
        snapshots = take_snapshots(traffic)
        profiles = learn_links(learn_relations(profiles, traffic, snapshots), self.layouts, snapshots)
        draft = Model(
            training=Training(len(traffic.capture), round(traffic.seconds, 3)),
            bus_silence_us=traffic.bus_silence_us,
            scorer=Scorer("rules"),
            profiles=tuple(profiles.values()),
        )
        return audit(draft, traffic)

    @cached_property
    def examples(self) -> Examples:
        return make_examples(self.rules, self.traffic.capture, self.labelled, self.layouts, self.seed)

    def model(
        self,
        *,
        scorer: ScorerKind = DEFAULT_SCORER,
        depth: int | None = None,
        trees: int = 5,
        hidden_units: int = 8,
        adapt: bool = False,
    ) -> Model:
        if scorer not in get_args(ScorerKind):
            raise InputError(f"no scorer is called {scorer!r}; there are {', '.join(get_args(ScorerKind))}")
        if depth is None:
            depth = 4 if scorer == "hybrid" else 6
        sizes = (
            ("depth", depth, MAX_DEPTH),
            ("trees", trees, MAX_TREES),
            ("hidden units", hidden_units, MAX_HIDDEN_UNITS),
        )
        for name, size, most in sizes:
            if not 1 <= size <= most:
                raise InputError(f"{name} must be from 1 to {most}, not {size}")
        return replace(self.rules, adapt=adapt, scorer=self._scorer(scorer, depth, trees, hidden_units))

    def _scorer(self, kind: ScorerKind, depth: int, trees: int, hidden_units: int) -> Scorer:
        match kind:
            case "timing" | "rules":
                return Scorer(kind)
            case "hybrid":
                return Scorer(kind, (fit_second_opinion(self.examples, depth, self.seed),))
            case "tree" | "forest":
                count = trees if kind == "forest" else 1
                return Scorer(kind, fit_trees(self.examples, FEATURES, count, depth, self.seed))
            case "network":
                return Scorer(
                    kind, network=quantise(fit_float_network(self.examples, hidden_units, self.seed))
                )
