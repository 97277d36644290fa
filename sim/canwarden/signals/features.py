"""Which features a classifier reads."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from canwarden.signals.dynamics import Features, dynamics
from canwarden.signals.relations import relations, relations_to_speed
from canwarden.signals.topology import topology
from canwarden.signals.traces import Traces

Method = Literal["dynamics", "topology", "both"]


def own_features(traces: Traces, method: Method, rows: NDArray[np.intp]) -> Features:
    """For the chosen rows, the features that do not depend on knowing which trace is speed."""
    features = {} if method == "topology" else _of_rows(dynamics(traces) | relations(traces), rows)
    if method != "dynamics":
        chosen = replace(traces, places=[traces.places[row] for row in rows], values=traces.values[rows])
        features |= topology(chosen)
    return features


def speed_features(traces: Traces, method: Method, rows: NDArray[np.intp], speed_row: int | None) -> Features:
    return {} if method == "topology" else _of_rows(relations_to_speed(traces, speed_row), rows)


def _of_rows(features: Features, rows: NDArray[np.intp]) -> Features:
    return {name: values[rows] for name, values in features.items()}
