"""What the messages' bodies mean. firmware/app/messages.h is the other side."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import Capture, format_id
from canwarden.detector.explain import explain
from canwarden.detector.verdicts import VERDICT_DTYPE, Reason
from canwarden.model import Model

FRAMES_PER_MESSAGE = 8
FLAGGED, CONVICTS_PREVIOUS = 1, 2  # the bits of a frame's mark

JUDGEMENT_DTYPE = np.dtype([("verdict", VERDICT_DTYPE), ("features", "u1", 16)])
_FRAME_DTYPE = np.dtype(
    [
        ("time_us", "<u4"),
        ("id", "<u4"),
        ("data", "<u8"),
        ("length", "u1"),
        ("remote", "u1"),
        ("unused", "<u2"),
    ]
)
WORD = struct.Struct("<I")
_SETTINGS = struct.Struct("<I?BBx")
_STATUS = struct.Struct("<12s3I B??B I 8s 6IQ 4I 2I 2I 2Q")
_ALARM = struct.Struct("<IIHBB II8sB?2x")
_MARKS = struct.Struct("<II")
_MARK_SHIFTS = np.array([0, 2, 4, 6], np.uint8)
_DIGEST_FACTOR = 33


class Kind(IntEnum):
    STATUS = 0x01
    MARKS = 0x02
    ALARM = 0x03
    VERDICTS = 0x04
    EVENTS = 0x05
    ASK_STATUS = 0x81
    START = 0x82
    SET_CLOCK = 0x83
    JUDGE = 0x84
    READ_EVENTS = 0x85


class BusRole(IntEnum):
    LISTEN = 0  # the kit never drives the bus
    ACKNOWLEDGE = 1
    OFF = 2  # frames come over the UART


class ResetCause(IntEnum):
    POWER = 0
    PIN = 1
    SOFTWARE = 2
    WATCHDOG = 3


@dataclass(frozen=True)
class Settings:
    bitrate: int
    timing_only: bool = False
    bus: BusRole = BusRole.LISTEN
    run: int = 0  # the PC's name for the run, 1 to 255; 0 if the kit began it by itself

    def pack(self) -> bytes:
        return _SETTINGS.pack(self.bitrate, self.timing_only, self.bus, self.run)

    @classmethod
    def unpack(cls, body: bytes) -> Self:
        bitrate, timing_only, bus, run = _SETTINGS.unpack(body)
        return cls(bitrate, timing_only, BusRole(bus), run)


@dataclass(frozen=True)
class Counters:
    """These start from zero with each run. docs/protocol.md says what each counts."""

    frames: int
    flagged: int
    alarms: int
    alarms_dropped: int
    id_digest: int
    max_core_cycles: int
    core_cycles: int
    fifo_overruns: int
    ring_drops: int
    both_fifos: int
    bus_errors: int
    marks_dropped: int
    commands_rejected: int
    elapsed_cycles: int
    idle_cycles: int

    @property
    def mean_core_cycles(self) -> float:
        return self.core_cycles / self.frames if self.frames else 0.0

    @property
    def cpu_load(self) -> float:
        return 1 - self.idle_cycles / self.elapsed_cycles if self.elapsed_cycles else 0.0

    def cpu_load_since(self, earlier: Self) -> float:
        elapsed = self.elapsed_cycles - earlier.elapsed_cycles
        return 1 - (self.idle_cycles - earlier.idle_cycles) / elapsed if elapsed else 0.0


@dataclass(frozen=True)
class Status:
    serial: str  # the chip's unique ID
    model_hash: int
    uptime_s: float
    clock_s: int  # Unix time, once the clock has been set
    reset_cause: ResetCause
    bus_healthy: bool
    has_log: bool
    settings: Settings
    counters: Counters
    log_slots: int
    next_event: int
    events_skipped: int

    @classmethod
    def unpack(cls, body: bytes) -> Self:
        serial, model_hash, ticks, clock_s, cause, healthy, has_log, tick_ms, *rest = _STATUS.unpack(body)
        log_slots, settings, *counts, next_event, events_skipped, elapsed_cycles, idle_cycles = rest
        text = serial.decode("latin-1")
        return cls(
            serial=text if text.isascii() and text.isprintable() else serial.hex().upper(),
            model_hash=model_hash,
            uptime_s=ticks * tick_ms / 1000,
            clock_s=clock_s,
            reset_cause=ResetCause(cause),
            bus_healthy=healthy,
            has_log=has_log,
            settings=Settings.unpack(settings),
            counters=Counters(*[*counts, elapsed_cycles, idle_cycles]),
            log_slots=log_slots,
            next_event=next_event,
            events_skipped=events_skipped,
        )


@dataclass(frozen=True)
class KitAlarm:
    """The start of an alarm, with the frame at which the kit raised it."""

    frame_index: int
    can_id: int
    check: int
    cause: int  # a Reason, unless the firmware is newer than this program
    score: int
    time_us: int
    frame_id: int
    data: bytes
    remote: bool

    @classmethod
    def unpack(cls, body: bytes) -> Self:
        index, can_id, check, cause, score, time_us, frame_id, data, length, remote = _ALARM.unpack(body)
        return cls(
            index, can_id, check, cause, score, time_us, frame_id, b"" if remote else data[:length], remote
        )

    @property
    def cause_name(self) -> str:
        names = {reason.value: reason.name.lower() for reason in Reason}
        return names.get(self.cause, f"reason {self.cause}")

    @property
    def frame(self) -> str:
        """As candump writes it."""
        return (
            f"{format_id(self.frame_id).removeprefix('0x')}#{'R' if self.remote else self.data.hex().upper()}"
        )

    def describe(self, model: Model | None) -> str:
        """In plain words, given the model that raised it; otherwise by the name of its cause."""
        if model is None:
            return f"{format_id(self.can_id)} {self.cause_name.replace('_', ' ')}"
        return explain(model, self.can_id, Reason(self.cause), self.check)


def unpack_marks(body: bytes) -> tuple[int, NDArray[np.uint8]]:
    """The index of the first frame, and a mark for it and each that follows."""
    first_index, frames = _MARKS.unpack_from(body)
    packed = np.frombuffer(body, np.uint8, offset=_MARKS.size)
    marks = packed[:, None] >> _MARK_SHIFTS & (FLAGGED | CONVICTS_PREVIOUS)
    return first_index, marks.astype(np.uint8).ravel()[:frames]


def pack_frames(capture: Capture) -> NDArray[np.void]:
    """The frames as the core's `cw_frame`."""
    frames = np.zeros(len(capture), _FRAME_DTYPE)
    frames["time_us"] = capture.t_us.astype(np.uint32)
    frames["id"] = capture.ids
    frames["data"] = capture.payloads
    frames["length"] = capture.lengths
    frames["remote"] = capture.remote
    return frames


def id_digest(ids: NDArray[np.uint32]) -> int:
    """The kit's `digest = digest * 33 + id` over these IDs, modulo 2**32."""
    factors = np.full(len(ids), _DIGEST_FACTOR, np.uint32)
    factors[:1] = 1
    return int((ids[::-1] * np.cumprod(factors, dtype=np.uint32)).sum(dtype=np.uint32))
