"""What turns a frame's features into a score from 0 to 255."""

from collections.abc import Iterator
from typing import Annotated, Literal, get_args

from msgspec import Meta

from canwarden.model.record import Byte, Record, require

# In the order of cw_feature in the core, which says what each means.
Feature = Literal[
    "id_index",
    "gap_deviation",
    "window_count",
    "changed_bytes",
    "bit_flips",
    "phase_error",
    "slots",
    "extra",
    "malformed",
    "miscounted",
    "calm_change",
    "step",
    "implausible",
    "doubtful",
]
FEATURES: tuple[Feature, ...] = get_args(Feature)

ScorerKind = Literal["timing", "rules", "hybrid", "tree", "forest", "network"]

# All far beyond what fits the chip.
MAX_DEPTH = 24
MAX_SPLITS = 10_000
MAX_TREES = 100
MAX_HIDDEN_UNITS = 256
MAX_BIAS = 1 << 30  # leaves room for every product in 32 bits

Weight = Annotated[int, Meta(ge=-128, le=127)]
Bias = Annotated[int, Meta(ge=-MAX_BIAS, le=MAX_BIAS)]
Shift = Annotated[int, Meta(ge=0, le=30)]


class Split(Record, frozen=True):
    feature: Feature
    at_most: Byte
    then: "Byte | Split"
    otherwise: "Byte | Split"


Tree = Byte | Split  # a leaf is its score


class Unit(Record, frozen=True):
    """`(bias + weights . inputs) >> shift`, cut to 0..255."""

    weights: tuple[Weight, ...]
    bias: Bias
    shift: Shift


class Network(Record, frozen=True):
    """One hidden layer over `inputs`, and one unit that gives the score."""

    inputs: tuple[Feature, ...]
    hidden: Annotated[tuple[Unit, ...], Meta(min_length=1, max_length=MAX_HIDDEN_UNITS)]
    output: Unit

    def __post_init__(self) -> None:
        require(len(set(self.inputs)) == len(self.inputs), "an input comes twice")
        fitting = all(len(unit.weights) == len(self.inputs) for unit in self.hidden)
        require(fitting and len(self.output.weights) == len(self.hidden), "a unit needs a weight per input")


class Scorer(Record, frozen=True):
    kind: ScorerKind
    trees: Annotated[tuple[Tree, ...], Meta(max_length=MAX_TREES)] = ()  # their mean is the score
    network: Network | None = None

    def __post_init__(self) -> None:
        require(bool(self.trees) == (self.kind in {"hybrid", "tree", "forest"}), "trees do not suit the kind")
        require((self.network is not None) == (self.kind == "network"), "a network does not suit the kind")
        require(sum(1 for _ in self.splits()) <= MAX_SPLITS, f"the trees have over {MAX_SPLITS} splits")

    def splits(self) -> Iterator[Split]:
        pending = [(tree, 1) for tree in self.trees]
        while pending:
            node, depth = pending.pop()
            if isinstance(node, Split):
                require(depth <= MAX_DEPTH, f"a tree is deeper than {MAX_DEPTH}")
                yield node
                pending += [(node.then, depth + 1), (node.otherwise, depth + 1)]

    @property
    def features_read(self) -> set[Feature]:
        return set(self.network.inputs) if self.network else {split.feature for split in self.splits()}
