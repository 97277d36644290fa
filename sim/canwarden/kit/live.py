"""A live run: replay a capture to a kit over a bench bus, and gather what the kit made of it."""

import contextlib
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

_LISTEN_S = 0.5  # a vehicle's bus is never quiet for this long while it is awake
_SETTLE_S = 0.1  # for frames that the adapter was still repeating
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

    def _take(self, message: Message) -> None:
        if message.kind == Kind.ALARM:
            self.alarms.append(KitAlarm.unpack(message.body))
        elif message.kind == Kind.MARKS:
            first, marks = unpack_marks(message.body)
            expected = self.marks[first : first + len(marks)]
            expected[:] = marks[: len(expected)]


def run_live(kit: Kit, adapter: Adapter, model: Model, capture: Capture, settings: Settings) -> LiveRun:
    """Replay at the capture's times. The kit acknowledges frames meanwhile, and only listens afterwards."""
    before = replace(kit.ask_status().settings, bus=BusRole.LISTEN)
    try:
        _prepare_bench(kit, settings)
        record, first = _Record(kit, len(capture)), kit.status.counters
        late_s = replay(capture, adapter, kit.clock, record.gather)
        last = kit.ask_status().counters
        cpu_load = math.nan if record.interrupted else last.cpu_load_since(first)
        _await_stragglers(record)
        counters, problems = kit.status.counters, _problems(record, model, capture)
    except KitError:
        raise  # it cannot be told to stop acknowledging, and does so by itself
    except BaseException:
        with contextlib.suppress(KitError):
            kit.start(before)
        raise
    kit.start(before)
    scan = None if problems else Scan(model, capture, _verdicts(record))
    return LiveRun(problems, scan, counters, cpu_load, late_s)


def _prepare_bench(kit: Kit, settings: Settings) -> None:
    kit.start(replace(settings, bus=BusRole.LISTEN))
    kit.clock.sleep(_LISTEN_S)
    if heard := kit.ask_status().counters.frames:
        raise KitError(
            f"{kit.name}: the kit heard {heard:,} frames from other nodes, so nothing was sent; "
            "the bus must hold only the kit and the adapter"
        )
    bench = replace(settings, bus=BusRole.ACKNOWLEDGE)
    kit.start(bench)
    kit.clock.sleep(_SETTLE_S)
    kit.start(bench)


def _await_stragglers(record: _Record) -> None:
    """Frames may still be queued in the adapter, and their marks and alarms in the kit."""
    kit = record.kit
    frames, changed_s = -1, 0.0
    while not record.interrupted:
        counters = kit.ask_status().counters
        record.gather()
        if counters.frames != frames and frames < len(record.marks):
            frames, changed_s = counters.frames, kit.clock.monotonic()
        told = (
            record.marks[-1] != _UNREPORTED
            and len(record.alarms) >= counters.alarms - counters.alarms_dropped
        )
        if (told and frames >= len(record.marks)) or kit.clock.monotonic() - changed_s > _STRAGGLE_S:
            return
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
    if (missing := counters.alarms - counters.alarms_dropped - len(record.alarms)) > 0:
        problems.append(f"{missing:,} alarms were lost on the serial line")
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
