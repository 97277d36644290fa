"""From logs to named fields."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from canwarden.capture import Capture, format_id
from canwarden.fields import Field, Layout, find_layouts
from canwarden.files import StrPath, write_atomically
from canwarden.signals.classifier import Classifier, Opinion, load_classifier
from canwarden.signals.dbc import format_dbc, start_bit
from canwarden.signals.distance import find_distances, is_wrapping_total
from canwarden.signals.labels import KINDS
from canwarden.signals.relations import COPY_R, relations_to_speed, twins
from canwarden.signals.traces import Series, Timeline, Traces, join_captures, trace_fields

NAMES = {
    "speed": "Speed",
    "wheel_speed": "WheelSpeed",
    "rpm": "EngineRPM",
    "steering": "Steering",
    "pedal": "Pedal",
    "odometer": "Odometer",
}
ENOUGH_S = 19.5  # twenty seconds, as someone would cut them
MIN_S = 3.0  # less shows no shape at all
MIN_CHANCE_DRIVING = 0.05  # on a drive nearly every kind moves, so even a weak best candidate is named
MIN_CHANCE_OTHERWISE = 0.5
MIN_CHANCE_OF_COPY = 0.25
SAME_SPEED_R = 0.995  # a field this close to the wheels is the vehicle's speed, without a display's lag
STEERS_WHEELS_R = 0.95  # torque times speed explains the wheels' slip too, but less well than this
STEERS_WHEELS_CHANCE = 0.3  # enough to be named on a drive, and low, as the classifier disagrees
MIN_WHEEL_BITS = 9  # brakes need a finer speed than a byte holds; coarser twins are a display's

_TO_RECORD = "a minute of driving, with a stop, a few gear changes and a turn each way"
_HOW_TO_MOVE = {
    "rpm": "rev the engine, if there is one",
    "steering": "turn the wheel well to each side",
    "pedal": "press and release the accelerator",
    "odometer": "drive 5 km, with stops",
}


@dataclass(frozen=True)
class NamedSignal:
    can_id: int
    field: Field  # has the name
    kind: str  # a key of NAMES
    confidence: float  # 0 to 1


@dataclass(frozen=True, eq=False)
class Signals:
    """What `find_signals` found. Values are raw counts: a log alone cannot tell a scale."""

    named: list[NamedSignal]
    layouts: dict[int, Layout]
    advice: list[str]
    timeline: Timeline

    HEADINGS: ClassVar = ("name", "ID", "place", "start|length", "order", "sign", "raw range", "confidence")

    def values(self, signal: NamedSignal) -> NDArray[np.int64]:
        """A signal's value in each of `timeline.frames[signal.can_id]`."""
        return signal.field.read(self.timeline.frames[signal.can_id].payloads)

    def rows(self) -> Iterator[tuple[str, ...]]:
        """The named signals as a table, under HEADINGS."""
        for signal in self.named:
            field, values = signal.field, self.values(signal)
            yield (
                field.name,
                format_id(signal.can_id),
                replace(field, name="").describe(),
                f"{start_bit(field)}|{field.width}",
                "big" if field.big_endian else "little",
                "signed" if field.signed else "unsigned",
                f"{values.min()} to {values.max()}",
                f"{signal.confidence:.2f}",
            )

    def counts(self) -> dict[str, int]:
        roles = [role for layout in self.layouts.values() for role, _ in layout.parts]
        by_role = {f"{role}s": roles.count(role) for role in ("signal", "code", "counter", "checksum")}
        return {"IDs": len(self.layouts), **by_role, "noisy fields": roles.count("noise")}

    def save_dbc(self, path: StrPath) -> None:
        lengths = {can_id: int(frames.lengths[0]) for can_id, frames in self.timeline.frames.items()}
        named = {(signal.can_id, signal.field): signal.confidence for signal in self.named}
        write_atomically(path, format_dbc(lengths, self.layouts, named))


def find_signals(captures: Sequence[Capture], classifier: Classifier | None = None) -> Signals:
    """Find the fields in one vehicle's logs, and name speed, wheels, RPM, steering, pedal and odometer."""
    layouts = find_layouts(captures)
    timeline = join_captures(captures)
    named: list[NamedSignal] = []
    driving = False
    if timeline.seconds >= MIN_S:
        traces = trace_fields(timeline, layouts)
        opinion = (classifier or load_classifier()).classify(traces)
        driving = opinion.driving
        named = name_traces(traces, opinion)
        if named and named[0].kind == "speed":
            speed = traces.values[traces.places.index((named[0].can_id, replace(named[0].field, name="")))]
            named += _numbered("odometer", find_distances(timeline, layouts, speed))
    return Signals(named, layouts, _advice(named, timeline.seconds, driving), timeline)


def name_traces(traces: Traces, opinion: Opinion) -> list[NamedSignal]:
    """For each kind in turn, the best trace that is still free, and then its copies."""
    full_drive = opinion.driving and traces.timeline.seconds >= ENOUGH_S
    named: list[NamedSignal] = []
    widths = (field.width for _, field in traces.places)
    free = ~np.fromiter(map(is_wrapping_total, traces.values, widths), bool)
    for kind, all_chances in zip(KINDS, opinion.chances.T, strict=False):
        chances = all_chances * free
        least = MIN_CHANCE_DRIVING if full_drive or kind == "speed" else MIN_CHANCE_OTHERWISE
        if kind == "steering" and full_drive and chances.max() < least:
            chances = STEERS_WHEELS_CHANCE * (_steers_wheels(traces, opinion) & free)
        if chances.max(initial=0) < least or (kind == "speed" and not opinion.driving):
            continue
        best = int(chances.argmax())
        alike = np.abs(traces.likeness[best]) >= COPY_R
        alike[best] = True
        rival = chances[~alike].max(initial=0)
        confidences = chances * chances[best] / (chances[best] + rival)
        copies = alike & (chances >= min(MIN_CHANCE_OF_COPY, chances[best]))
        rows = [int(row) for row in np.argsort(-chances, kind="stable") if copies[row]]
        free[rows] = False
        groups = _speed_and_wheels(traces, rows, chances) if kind == "speed" else {kind: rows}
        for group, members in groups.items():
            named += _numbered(group, [(*traces.places[row], float(confidences[row])) for row in members])
    return named


def _steers_wheels(traces: Traces, opinion: Opinion) -> NDArray[np.bool_]:
    """In a turn the wheels differ by steering times speed, on any car. Yaw fits better without the speed."""
    fits = relations_to_speed(traces, int(opinion.chances[:, KINDS.index("speed")].argmax()))
    return (fits["steers_wheels"] >= STEERS_WHEELS_R) & (fits["steers_wheels_gain"] > 0)


def _speed_and_wheels(traces: Traces, rows: list[int], chances: Series) -> dict[str, list[int]]:
    """Wheels come in twins. Speed is the finest other field that keeps up with the best, or a wheel."""
    is_fine = np.array([field.width >= MIN_WHEEL_BITS for _, field in traces.places])
    is_wheel = np.asarray(twins(traces)[:, rows].any(axis=1) & is_fine)
    best = rows[0]
    close = [row for row in rows if row == best or traces.likeness[best, row] >= SAME_SPEED_R]
    plain = [row for row in close if not is_wheel[row] and chances[row] >= chances[best] / 2]
    first = max(plain, key=lambda row: len(np.unique(traces.values[row])), default=best)
    rest = [row for row in rows if row != first]
    return {
        "speed": [first, *(row for row in rest if not is_wheel[row])],
        "wheel_speed": sorted(row for row in rest if is_wheel[row]),
    }


def _numbered(kind: str, found: Sequence[tuple[int, Field, float]]) -> Iterator[NamedSignal]:
    """The best has the bare name. No wheel is best, and the log does not say which corner each is at."""
    for number, (can_id, field, confidence) in enumerate(found, 1):
        name = NAMES[kind] if number == 1 and kind != "wheel_speed" else f"{NAMES[kind]}_{number}"
        yield NamedSignal(can_id, replace(field, name=name), kind, round(confidence, 2))


def _advice(named: list[NamedSignal], seconds: float, driving: bool) -> list[str]:
    if seconds < ENOUGH_S:
        return [f"{seconds:.0f} s of traffic is too short to name signals reliably. Record {_TO_RECORD}."]
    if not driving:
        return [f"No speed was found: the vehicle seems to stand still. Record {_TO_RECORD}."]
    kinds = {signal.kind for signal in named}
    return [
        f"No field was named {NAMES[kind]}. It may be on another bus; to make it move, {how}."
        for kind, how in _HOW_TO_MOVE.items()
        if kind not in kinds
    ]
