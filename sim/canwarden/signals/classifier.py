"""The trained classifier: small neural networks, stored as JSON and run in numpy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from canwarden.errors import InputError
from canwarden.files import StrPath, write_atomically
from canwarden.signals.dynamics import Features
from canwarden.signals.features import Method, own_features, speed_features
from canwarden.signals.labels import KINDS, OTHER
from canwarden.signals.relations import COPY_R
from canwarden.signals.traces import Series, Traces, correlations

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("classifier.json")
MAX_FILE_BYTES = 32 << 20  # each round of training adds about 0.15 MB
MAX_DEVIATIONS = 4.0  # a feature that is further out counts as this far, so that it cannot decide alone
IGNITION_R = 0.75  # with whether the engine runs
DRIVING_CHANCE = 0.5  # the vehicle is taken to move if some field is this likely to be its speed
_SPEED = KINDS.index("speed")


class Network(msgspec.Struct, frozen=True):
    """One hidden layer of rectifiers over standardised features. The last row of each layer is its bias."""

    features: list[str]
    means: list[float]
    spreads: list[Annotated[float, msgspec.Meta(gt=0)]]
    hidden: list[list[float]]
    output: list[list[float]]

    def __post_init__(self) -> None:
        inputs = len(self.features)
        fits = len(self.means) == len(self.spreads) == inputs == len(self.hidden) - 1
        if not fits or {len(row) for row in self.hidden} != {len(self.output) - 1}:
            raise ValueError("the sizes of a network's layers disagree")
        if {len(row) for row in self.output} != {OTHER + 1}:
            raise ValueError("a network has the wrong number of classes")

    def predict(self, features: Features) -> Series:
        if unknown := set(self.features) - set(features):
            raise InputError(f"the classifier reads {min(unknown)!r}, which is no feature; train it again")
        table = np.column_stack([features[name] for name in self.features])
        inputs = np.clip((table - self.means) / self.spreads, -MAX_DEVIATIONS, MAX_DEVIATIONS)
        hidden, output = np.array(self.hidden), np.array(self.output)
        scores = np.maximum(inputs @ hidden[:-1] + hidden[-1], 0) @ output[:-1] + output[-1]
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


Committee = Annotated[list[Network], msgspec.Meta(min_length=1)]


@dataclass(frozen=True, eq=False)
class Opinion:
    chances: Series  # a row for each trace; a column for each of KINDS, then one for anything else
    driving: bool


class Classifier(msgspec.Struct, frozen=True):
    """It looks twice: first for speed, and then at every field beside that speed."""

    format_version: int
    method: Method
    credits: list[str]
    first_look: Committee
    second_look: Committee

    def classify(self, traces: Traces) -> Opinion:
        if len(traces) == 0:
            return Opinion(np.zeros((0, OTHER + 1)), driving=False)
        rows = np.arange(len(traces))
        features = own_features(traces, self.method, rows)
        first = _vote(self.first_look, features)
        as_speed = first[:, _SPEED] * ~_follows_ignition(traces, first)
        speed_row = int(as_speed.argmax()) if as_speed.max() >= DRIVING_CHANCE else None
        chances = _vote(self.second_look, features | speed_features(traces, self.method, rows, speed_row))
        # The second look takes the first one's speed on trust, so it can be no surer of it.
        doubt = chances[:, _SPEED] * (1 - as_speed.max())
        chances[:, _SPEED] -= doubt
        chances[:, OTHER] += doubt
        return Opinion(chances, driving=speed_row is not None)

    def save(self, path: StrPath) -> None:
        write_atomically(path, msgspec.json.encode(self) + b"\n")


class _Header(msgspec.Struct):
    format_version: int


def load_classifier(path: StrPath = SHIPPED) -> Classifier:
    with Path(path).open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path}: is over {MAX_FILE_BYTES >> 20} MB, too large for a signal classifier")
    try:
        version = msgspec.json.decode(content, type=_Header).format_version
        if version == FORMAT_VERSION:
            return msgspec.json.decode(content, type=Classifier)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path}: is not a signal classifier: {error}") from error
    raise InputError(f"{path}: has format version {version}, and this canwarden reads {FORMAT_VERSION}")


def _follows_ignition(traces: Traces, chances: Series) -> NDArray[np.bool_]:
    """Oil pressure that sinks as the engine stops looks like braking to a halt, but no other speed agrees."""
    rpm = traces.values[chances[:, KINDS.index("rpm")].argmax()]
    running = (rpm > rpm.max() / 8).astype(np.float64)
    alone = ~np.any((traces.likeness >= COPY_R) & (chances[:, _SPEED] >= DRIVING_CHANCE), axis=1)
    return np.asarray(alone & (correlations(traces.values, running) > IGNITION_R))


def _vote(committee: list[Network], features: Features) -> Series:
    return np.asarray(np.mean([network.predict(features) for network in committee], axis=0))
