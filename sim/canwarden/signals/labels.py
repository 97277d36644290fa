"""What a DBC file says that the found fields are."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from canwarden.errors import InputError
from canwarden.fields.dbc import DbcMessage, DbcSignal
from canwarden.signals.relations import COPY_R
from canwarden.signals.traces import Series, Traces, correlations, readings

KINDS = ("speed", "rpm", "steering", "pedal")  # the classifier's; rules tell wheels and odometers
OTHER = len(KINDS)
MIN_MOVING_VALUES = 16  # a signal that takes fewer values in a log does not count as moving

# Whole names, in lower case and without underscores, as opendbc and some makers spell them.
_USUAL_NAMES = {
    "speed": r"(vehicle|veh|car|xmission)?(speed|spd)|vehvactl(brk|eng)|\w*wheelspeed\w*",
    "rpm": r"(engine|eng|lowres)?rpm|eng(ine)?(speed|spd)|engaoutnactl",
    "steering": r"steer(ing)?(wheel)?angle|stepinrelinitansns",
    "pedal": r"(acc|accel|accelerator|gas)?pedal(gas|pos|position|sensor)?|apedpospcactlarb",
}

Reference = tuple[int, DbcSignal]


def find_references(dbc: Mapping[int, DbcMessage], names: Mapping[str, str]) -> dict[str, list[Reference]]:
    """The DBC's signals of each kind: those with the name that the user gave, or else with a usual one."""
    for kind, name in names.items():
        if kind not in KINDS or not name:
            raise InputError(f"{kind}={name}: a name must be KIND=SIGNAL, and KIND one of {', '.join(KINDS)}")
    references: dict[str, list[Reference]] = {kind: [] for kind in KINDS}
    for can_id, message in dbc.items():
        for signal in message.signals:
            for kind in KINDS:
                pattern = re.escape(_plain(names[kind])) if kind in names else _USUAL_NAMES[kind]
                if not signal.multiplexer and re.fullmatch(pattern, _plain(signal.field.name)):
                    references[kind].append((can_id, signal))
    for kind, name in names.items():
        if not references[kind]:
            raise InputError(f"{kind}={name}: the DBC file has no such signal")
    return references


def agreement(traces: Traces, references: list[Reference]) -> Series | None:
    """Each trace's best |r| with these signals, taken when their frames arrive; None if none moves."""
    timeline, found = traces.timeline, []
    for can_id, signal in references:
        if (frames := timeline.frames.get(can_id)) is None:
            continue
        true = timeline.sample(can_id, readings(signal.decode(frames.payloads)))
        fresh = np.unique(
            timeline.sample(can_id, np.arange(len(frames), dtype=np.float64)), return_index=True
        )[1]
        if len(np.unique(true)) >= MIN_MOVING_VALUES:
            found.append(np.abs(correlations(traces.values[:, fresh], true[fresh])))
    return np.max(found, axis=0) if found else None


def label_traces(traces: Traces, references: Mapping[str, list[Reference]]) -> NDArray[np.int64]:
    """For each trace, the index of the kind that it follows best, or OTHER."""
    scores = np.zeros((OTHER + 1, len(traces)))
    scores[OTHER] = COPY_R
    for index, kind in enumerate(KINDS):
        if (found := agreement(traces, references[kind])) is not None:
            scores[index] = found
    return np.asarray(scores.argmax(axis=0))


def _plain(name: str) -> str:
    return name.replace("_", "").lower()
