"""The core's alarm events, gathered into what a person reads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import US_PER_S, Capture, format_id
from canwarden.detector.explain import explain
from canwarden.detector.verdicts import AlarmPhase, Reason, Verdicts
from canwarden.model import Model

_STRANGER_HASH = 0x9E3779B1  # CW_MIXER
_TOGETHER_S = 1.0  # alarms that start this close have one cause
_LONGEST_WAIT_US = 90 * US_PER_S  # for a silence to raise its alarm
_CROWD = 4  # from this many IDs on, alarms with one cause are told as one


@dataclass(frozen=True)
class Alarm:
    start_s: float  # from the first frame
    end_s: float
    can_id: int
    cause: Reason
    check: int  # which of the ID's checks of that kind, in the model file's order
    reason: str  # in plain words
    other_ids: tuple[int, ...] = ()  # hit in the same way at the same time

    @property
    def arbitration_id(self) -> str:
        return format_id(self.can_id)

    @property
    def kind(self) -> str:
        return "implausible signal" if self.cause >= Reason.JUMP else "intrusion"


def collect_alarms(model: Model, capture: Capture, verdicts: Verdicts) -> list[Alarm]:
    rows = np.flatnonzero(verdicts["alarm"])
    events = verdicts[rows]
    seconds = (capture.t_us[rows] - capture.t_us[:1]) / US_PER_S
    alarms = [_alarm(model, events[run], seconds[run]) for run in _runs(events)]
    alarms.sort(key=lambda alarm: alarm.start_s)
    return [_with_span(alarm, capture) for alarm in _merge_crowds(alarms)]


def _runs(events: Verdicts) -> Iterator[NDArray[np.intp]]:
    """The events of each alarm. Unknown IDs that share a suspicion in the core share its alarms."""
    ids = events["alarm_id"]
    strangers = ids * np.uint32(_STRANGER_HASH) >> 29
    owners = np.where(events["alarm_reason"] == Reason.UNKNOWN_ID, -1 - strangers.astype(np.int64), ids)
    order = np.argsort(owners, kind="stable")
    starts = events["alarm"][order] == AlarmPhase.RAISED
    starts[1:] |= np.diff(owners[order]) != 0
    yield from (run for run in np.split(order, np.flatnonzero(starts)) if run.size)


def _alarm(model: Model, events: Verdicts, seconds: NDArray[np.float64]) -> Alarm:
    ids, counts = np.unique(events["alarm_id"], return_counts=True)
    can_id, *others = ids[np.argsort(-counts, kind="stable")].tolist()
    cause, check = Reason(events[0]["alarm_reason"]), int(events[0]["alarm_check"])
    words = explain(model, can_id, cause, check)
    return Alarm(float(seconds[0]), float(seconds[-1]), can_id, cause, check, words, tuple(others))


def _merge_crowds(alarms: list[Alarm]) -> list[Alarm]:
    """Fuzzing, or an ECU that stops, hits many IDs at once: that is one alarm."""
    groups: list[list[Alarm]] = []
    latest: dict[Reason, list[Alarm]] = {}
    for alarm in alarms:
        group = latest.get(alarm.cause)
        if not group or alarm.kind != "intrusion" or alarm.start_s - group[-1].start_s > _TOGETHER_S:
            group = latest[alarm.cause] = []
            groups.append(group)
        group.append(alarm)
    merged = []
    for group in groups:
        first = group[0]
        ids = {can_id for alarm in group for can_id in (alarm.can_id, *alarm.other_ids)}
        if len(ids) < _CROWD:
            merged += group
        else:
            end_s = max(alarm.end_s for alarm in group)
            merged.append(replace(first, end_s=end_s, other_ids=tuple(sorted(ids - {first.can_id}))))
    return sorted(merged, key=lambda alarm: alarm.start_s)


def _with_span(alarm: Alarm, capture: Capture) -> Alarm:
    words = alarm.reason
    start_s = _last_heard_s(alarm, capture) if alarm.cause == Reason.SILENT else alarm.start_s
    if (seconds := round(alarm.end_s - start_s, 1)) > 0:
        words += f" for {seconds} s"
    if count := len(alarm.other_ids):
        words += f", and likewise {count} other {'ID' if count == 1 else 'IDs'}"
    return replace(alarm, reason=words)


def _last_heard_s(alarm: Alarm, capture: Capture) -> float:
    """A silence began well before it could be noticed."""
    raised_us = int(capture.t_us[0]) + round(alarm.start_s * US_PER_S)
    first, last = np.searchsorted(capture.t_us, [raised_us - _LONGEST_WAIT_US, raised_us])
    heard_us = capture.t_us[first:last][capture.ids[first:last] == alarm.can_id]
    return int(heard_us[-1] - capture.t_us[0]) / US_PER_S if heard_us.size else alarm.start_s
