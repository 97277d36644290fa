"""Labelled examples for training, from logs with a DBC file and from the built-in vehicle's sisters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from canwarden.capture import Capture
from canwarden.errors import InputError
from canwarden.fields import Field, find_layouts
from canwarden.fields.dbc import DbcMessage
from canwarden.progress import progress
from canwarden.signals.dynamics import Features
from canwarden.signals.features import Method, own_features, speed_features
from canwarden.signals.labels import KINDS, OTHER, find_references, label_traces
from canwarden.signals.relations import COPY_R
from canwarden.signals.sisters import sister
from canwarden.signals.traces import Traces, join_captures, trace_fields

SISTERS = 600
CROPS = 60  # of each vehicle's logs
CROP_SECONDS = (15, 20, 30, 45, 70, 140)
KEPT_ID_SHARES = (1.0, 0.7, 0.4)  # another bus of the same car has fewer copies and relatives
KEPT_OTHER_SHARE = 0.5  # unnamed fields outnumber the rest five to one
SLOW_COPY_R = 0.85  # a copy that is sent seldom lags, and would teach that the real thing is something else
SLOW_FRAMES_PER_S = 6


@dataclass(frozen=True, eq=False)
class Examples:
    own: Features
    beside_speed: Features
    kinds: NDArray[np.int64]  # indices of KINDS, or OTHER

    @property
    def taught(self) -> list[str]:
        return [kind for index, kind in enumerate(KINDS) if index in self.kinds]


def join_examples(parts: Sequence[Examples]) -> Examples:
    def join(tables: list[Features]) -> Features:
        return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}

    own, beside_speed = join([part.own for part in parts]), join([part.beside_speed for part in parts])
    return Examples(own, beside_speed, np.concatenate([part.kinds for part in parts]))


def vehicle_examples(
    captures: Sequence[Capture],
    dbc: Mapping[int, DbcMessage],
    method: Method = "dynamics",
    names: Mapping[str, str] | None = None,
) -> Examples:
    """Label fields over all the logs, then see them in crops. `names` gives the DBC's name for a kind."""
    references = find_references(dbc, names or {})
    layouts = find_layouts(captures)
    whole = trace_fields(join_captures(captures), layouts)
    kind_of = dict(zip(whole.places, label_traces(whole, references).tolist(), strict=True))
    # A DBC file that lacks a kind cannot vouch that the fields it leaves out are something else.
    unknown = set() if all(references.values()) else {place for place in kind_of if not _defines(dbc, *place)}
    rng = np.random.default_rng(0)
    parts = []
    with progress(f"Studying {captures[0].name}", CROPS) as advance:
        for crop in _crops(captures, rng) if len(whole) else ():
            share = rng.choice(KEPT_ID_SHARES)
            kept = {can_id: layout for can_id, layout in layouts.items() if rng.random() < share}
            traces = trace_fields(join_captures([crop]), kept)
            kinds = np.array([kind_of.get(place, OTHER) for place in traces.places], dtype=np.int64)
            known = (kinds != OTHER) | np.array([place not in unknown for place in traces.places], dtype=bool)
            parts += _examples(
                traces, kinds, known & (kinds == label_traces(traces, references)), method, rng
            )
            advance(1)
    if not any(np.any(part.kinds != OTHER) for part in parts):
        raise InputError(
            f"{captures[0].name}: no speed, RPM, steering or pedal of the DBC file moves in the logs; "
            "if the file has other names for them, give those, as in --name speed=VehSpd"
        )
    return join_examples(parts)


def sister_examples(method: Method = "dynamics") -> Examples:
    rng = np.random.default_rng(0)
    parts = []
    with progress("Driving synthetic vehicles", SISTERS) as advance:
        for vehicle in map(sister, range(SISTERS)):
            traces = trace_fields(join_captures([vehicle.capture]), vehicle.layouts)
            kinds = np.array([(*KINDS, "").index(vehicle.kinds[can_id]) for can_id, _ in traces.places])
            parts += _examples(traces, kinds, np.ones(len(traces), dtype=bool), method, rng)
            advance(1)
    return join_examples(parts)


def _defines(dbc: Mapping[int, DbcMessage], can_id: int, field: Field) -> bool:
    return can_id in dbc and any(signal.field.mask & field.mask for signal in dbc[can_id].signals)


def _crops(captures: Sequence[Capture], rng: Generator) -> Iterator[Capture]:
    """Stretches of the logs, played a little faster or slower."""
    durations = np.array([capture.duration_s for capture in captures])
    for seconds in np.resize(CROP_SECONDS, CROPS):
        capture = captures[rng.choice(len(captures), p=durations / durations.sum())]
        start_s = rng.uniform(0, max(0, capture.duration_s - seconds))
        crop = capture.between(start_s, start_s + seconds)
        yield replace(crop, t_us=((crop.t_us - crop.t_us[:1]) * 2 ** rng.uniform(-0.7, 0.5)).astype(np.int64))


def _examples(
    traces: Traces, kinds: NDArray[np.int64], sure: NDArray[np.bool_], method: Method, rng: Generator
) -> list[Examples]:
    """One crop's examples, without the unnamed fields that look just like a named one in it."""
    if len(traces) == 0:
        return []
    likeness = np.abs(traces.likeness[:, kinds != OTHER]).max(axis=1, initial=0)
    frames = np.array([len(traces.timeline.frames[can_id]) for can_id, _ in traces.places])
    slow = frames < SLOW_FRAMES_PER_S * traces.timeline.seconds
    distinct = likeness < np.where(slow, SLOW_COPY_R, COPY_R)
    rows = np.flatnonzero(sure & ((kinds != OTHER) | distinct & (rng.random(len(traces)) < KEPT_OTHER_SHARE)))
    if len(rows) == 0:
        return []
    speeds = np.flatnonzero(sure & (kinds == KINDS.index("speed")))
    speed_row = int(speeds[np.ptp(traces.values[speeds], axis=1).argmax()]) if len(speeds) else None
    beside_speed = speed_features(traces, method, rows, speed_row)
    return [Examples(own_features(traces, method, rows), beside_speed, kinds[rows])]
