"""A live run: replay a capture to a kit over a bench bus, and gather what the kit made of it."""

import contextlib
import logging
import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import Capture
from canwarden.detector import VERDICT_DTYPE, AlarmPhase, Reason, Scan
from canwarden.kit.crosscheck import other_model
from canwarden.kit.framing import Message
from canwarden.kit.link import Kit, KitError
from canwarden.kit.messages import (
    CONVICTS_PREVIOUS,
    FLAGGED,
    BusRole,
    Counters,
    Kind,
    KitAlarm,
    Settings,
    id_digest,
    unpack_marks,
)
from canwarden.kit.replay import Adapter, replay
from canwarden.model import Model

logger = logging.getLogger(__name__)

_LISTEN_S = 0.5  # a vehicle's bus is never quiet for this long while it is awake
_STRAGGLE_S = 1.0  # with no new frame for this long, the rest are lost
_POLL_S = 0.01
_UNREPORTED = 0xFF  # no mark has this value


@dataclass(frozen=True, eq=False)
class LiveRun:
    problems: list[str]  # each makes the run invalid
    scan: Scan | None  # of a valid run. It has flags and the starts of alarms, but no scores.
    counters: Counters
    cpu_load: float  # 0 to 1
    late_s: NDArray[np.float64]  # for each frame, when the adapter took it, against the capture's time


class _Record:
    """What the kit reports of one run."""

    def __init__(self, kit: Kit, frames: int) -> None:
        self.kit = kit
        self.run = kit.status.settings.run
        self.marks = np.full(frames, _UNREPORTED, np.uint8)
        self.alarms: list[KitAlarm] = []

    def gather(self) -> None:
        for message in self.kit.receive():
            if message.run == self.run:
                self._take(message)

    @property
    def interrupted(self) -> bool:
        return self.kit.status.settings.run != self.run

    @property
    def alarms_missing(self) -> int:
        counters = self.kit.status.counters
        return counters.alarms - counters.alarms_dropped - len(self.alarms)

    def _take(self, message: Message) -> None:
        if message.kind == Kind.ALARM:
            self.alarms.append(KitAlarm.unpack(message.body))
        elif message.kind == Kind.MARKS:
            first, marks = unpack_marks(message.body)
            expected = self.marks[first : first + len(marks)]
            expected[:] = marks[: len(expected)]


def run_live(kit: Kit, adapter: Adapter, model: Model, capture: Capture, settings: Settings) -> LiveRun:
    """Replay at the capture's times. The kit acknowledges frames meanwhile, and only listens afterwards."""
    before = kit.ask_status()
    if before.model_hash != model.hash:
        logger.warning("This run will be invalid: %s.", other_model(before.model_hash, model))
    try:
        _require_quiet_bus(kit, settings)
        first = kit.start(replace(settings, bus=BusRole.ACKNOWLEDGE)).counters
        record = _Record(kit, len(capture))
        late_s = replay(capture, adapter, kit.clock, record.gather)
        last = kit.ask_status().counters
        cpu_load = math.nan if record.interrupted else last.cpu_load_since(first)
        _await_stragglers(record)
        counters, problems = kit.status.counters, _problems(record, model, capture)
    finally:
        with contextlib.suppress(KitError):  # a kit that is out of reach goes back to listening by itself
            kit.start(replace(before.settings, bus=BusRole.LISTEN))
    scan = None if problems else Scan(model, capture, _verdicts(record))
    return LiveRun(problems, scan, counters, cpu_load, late_s)


def _require_quiet_bus(kit: Kit, settings: Settings) -> None:
    """Errors count too, since that is how a vehicle's bus at another bit rate looks."""
    kit.start(replace(settings, bus=BusRole.LISTEN))
    kit.clock.sleep(_LISTEN_S)
    heard = kit.ask_status().counters
    if heard.frames or heard.bus_errors:
        raise KitError(
            f"{kit.name}: the kit heard {heard.frames:,} frames and {heard.bus_errors:,} bus errors from "
            "other nodes, so nothing was sent; the bus must hold only the kit and the adapter"
        )


def _await_stragglers(record: _Record) -> None:
    """Frames may still be queued in the adapter, and their marks and alarms in the kit."""
    kit = record.kit
    judged, deadline_s = -1, math.inf
    while kit.clock.monotonic() < deadline_s:
        frames = min(kit.ask_status().counters.frames, len(record.marks))
        record.gather()
        if record.interrupted or (record.marks[-1] != _UNREPORTED and record.alarms_missing <= 0):
            return
        if frames != judged:
            judged, deadline_s = frames, kit.clock.monotonic() + _STRAGGLE_S
        kit.clock.sleep(_POLL_S)


def _problems(record: _Record, model: Model, capture: Capture) -> list[str]:
    status = record.kit.status
    counters = status.counters
    problems = [] if status.model_hash == model.hash else [other_model(status.model_hash, model)]
    if record.interrupted:
        return [
            *problems,
            f"the kit restarted during the run (its last reset: {status.reset_cause.name.lower()})",
        ]
    if counters.frames != len(capture):
        problems.append(
            f"{len(capture):,} frames were sent and the kit judged {counters.frames:,} "
            f"({counters.bus_errors:,} bus errors, {counters.fifo_overruns:,} FIFO overruns, "
            f"{counters.ring_drops:,} ring drops)"
        )
    elif counters.id_digest != id_digest(capture.ids):
        problems.append("the kit got other IDs than were sent, or in another order, as some adapters reorder")
    elif unreported := np.count_nonzero(record.marks == _UNREPORTED):
        problems.append(f"the flags of {unreported:,} frames were lost on the serial line")
    if record.alarms_missing > 0:
        problems.append(f"{record.alarms_missing:,} alarms were lost on the serial line")
    return problems


def _verdicts(record: _Record) -> NDArray[np.void]:
    """A mark says that a frame is flagged but not why, so it gets the most general reason."""
    verdicts = np.zeros(len(record.marks), VERDICT_DTYPE)
    verdicts["flag"] = record.marks & FLAGGED
    verdicts["reason"][record.marks & FLAGGED != 0] = Reason.PATTERN
    verdicts["convict_previous"][record.marks & CONVICTS_PREVIOUS != 0] = Reason.PATTERN
    for alarm in record.alarms:
        verdict = verdicts[alarm.frame_index]
        verdict["alarm"], verdict["alarm_id"] = AlarmPhase.RAISED, alarm.can_id
        verdict["alarm_reason"], verdict["alarm_check"] = alarm.cause, alarm.check
    return verdicts
