"""The rest of the CAN bus, as seen from beside an emulated kit."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import EXTENDED, US_PER_S, Capture
from canwarden.emulator.machine import WIRE_DTYPE, Machine
from canwarden.emulator.wire import timed_for_wire
from canwarden.errors import InputError
from canwarden.traffic import bus

_LARGEST_STANDARD_ID = 0x7FF
_LARGEST_EXTENDED_ID = 0x1FFF_FFFF
_LARGEST_DLC = 15  # 9 to 15 all mean 8 bytes
_ERROR_CODES = {"stuff": 1, "form": 2, "crc": 6}  # as in CAN_ESR
_ERROR_BITS = 40  # part of a frame, the error flag and its delimiter
_COLUMNS = ("t_us", "ids", "lengths", "payloads", "remote")


class CanPort:
    """Frames wait here, and go onto the wire one at a time as the board's time passes."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._sent: list[tuple[int, int, int, int, bool]] = []  # a value for each of _COLUMNS
        self._waiting: list[Capture] = []  # each frame with the earliest time at which it can end
        self._last = _as_capture([(0, 0, 0, 0, False)])  # the last thing on the wire

    @property
    def bitrate(self) -> int:
        """Of the bus, which the kit has to match."""
        return int(self._machine.setup.bus_bitrate)

    @bitrate.setter
    def bitrate(self, bitrate: int) -> None:
        if not 0 < bitrate <= bus.MAX_BITRATE:
            raise InputError(f"a CAN bus cannot run at {bitrate} bit/s")
        self._machine.setup.bus_bitrate = bitrate

    @property
    def mode(self) -> str:
        """How the kit takes part: "off", "silent" or "normal", in which it acknowledges frames."""
        status = self._machine.status
        return "normal" if status.can_acknowledging else "silent" if status.can_listening else "off"

    @property
    def unacknowledged(self) -> int:
        """The frames that nothing acknowledged, which takes a bus without other nodes."""
        return int(self._machine.status.unacknowledged)

    @property
    def busy_until_us(self) -> int:
        """When the frames that have gone onto the wire will have ended."""
        return int(self._last.t_us[0])

    def send(
        self,
        data: bytes | str | int,
        id: int,
        *,
        rtr: bool = False,
        extframe: bool = False,
        dlc: int | None = None,
        at_us: int | None = None,
    ) -> None:
        """Send a frame to the kit, now or at `at_us`. An ID above 0x7FF has 29 bits.

        As in pyb, a number as data is one byte. An ID may be taken from a capture, with EXTENDED set.
        """
        if isinstance(data, int):
            data = bytes([data])
        payload = data.encode() if isinstance(data, str) else bytes(data)
        dlc = len(payload) if dlc is None else dlc
        if len(payload) > 8:
            raise InputError(f"a classic CAN frame has at most 8 bytes, not {len(payload)}")
        if not 0 <= dlc <= _LARGEST_DLC or (not rtr and min(dlc, 8) != len(payload)):
            raise InputError(f"a frame of {len(payload)} bytes cannot have the length code {dlc}")
        if not 0 <= int(id) & ~EXTENDED <= _LARGEST_EXTENDED_ID:
            raise InputError(f"{id:#x} is not a CAN ID")
        can_id = id | EXTENDED if extframe or id > _LARGEST_STANDARD_ID else id
        start_us = max(self._machine.status.time_us, at_us or 0)
        self._sent.append((start_us, can_id, dlc, 0 if rtr else int.from_bytes(payload, "little"), rtr))

    def replay(self, capture: Capture, load: float | None = None) -> int:
        """Start to play a capture, with its own timing or at a load from 0 to 1. Returns its length in ms."""
        wire = timed_for_wire(capture, self.bitrate, load)
        first_end_us = self._machine.status.time_us + self._durations_us(wire[:1])[0]
        self._waiting.append(replace(wire, t_us=wire.t_us - wire.t_us[0] + first_end_us))
        return int(wire.duration_s * 1000) + 3  # rounded up, and the first frame takes time too

    def error(self, count: int = 1, kind: str = "stuff") -> None:
        """Put errors on the wire, one after another: "stuff", "form" or "crc"."""
        if kind not in _ERROR_CODES:
            raise InputError(f"a bus error is one of {', '.join(_ERROR_CODES)}, not {kind!r}")
        now_us = self._machine.status.time_us
        self.release(now_us)
        error_us = _ERROR_BITS * US_PER_S // self.bitrate
        start_us = max(now_us, self.busy_until_us)
        errors = np.zeros(count, WIRE_DTYPE)
        errors["end_us"] = start_us + error_us * np.arange(1, count + 1)
        errors["error"] = _ERROR_CODES[kind]
        self._machine.put("CAN_IN", errors)
        self._last = replace(self._last, t_us=np.array([start_us + error_us * count]))

    def release(self, until_us: int) -> None:
        """Give the wire every frame that is ready by then."""
        ready = [self._last]
        if sent := [frame for frame in self._sent if frame[0] <= until_us]:
            self._sent = [frame for frame in self._sent if frame[0] > until_us]
            frames = _as_capture(sorted(sent, key=lambda frame: frame[0]))
            ends_us = np.maximum.accumulate(frames.t_us + self._durations_us(frames))  # none overtakes
            ready.append(replace(frames, t_us=ends_us))
        waiting, self._waiting = self._waiting, []
        for frames in waiting:
            count = int(np.searchsorted(frames.t_us, until_us, side="right"))
            ready += [frames[:count]] if count else []
            self._waiting += [frames[count:]] if count < len(frames) else []
        if len(ready) > 1:
            self._send_in_order(ready)

    def _send_in_order(self, parts: list[Capture]) -> None:
        """The first part is the frame that is on the wire already."""
        columns: list[Any] = [np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS]
        frames = Capture(*columns)
        frames = replace(frames, t_us=np.maximum(frames.t_us, self.busy_until_us))
        frames = frames[np.argsort(frames.t_us, kind="stable")]
        frames = replace(frames, t_us=bus.queue(_with_true_lengths(frames), self.bitrate).t_us)
        self._machine.put_frames(frames[1:], shift_us=0)
        self._last = frames[-1:]

    def _durations_us(self, frames: Capture) -> NDArray[np.int64]:
        return bus.frame_bits(_with_true_lengths(frames)) * US_PER_S // self.bitrate


def _as_capture(frames: list[tuple[int, int, int, int, bool]]) -> Capture:
    t_us, ids, codes, payloads, remote = zip(*frames, strict=True)
    return Capture(
        np.array(t_us, np.int64),
        np.array(ids, np.uint32),
        np.array(codes, np.uint8),
        np.array(payloads, np.uint64),
        np.array(remote, np.bool_),
    )


def _with_true_lengths(frames: Capture) -> Capture:
    return replace(frames, lengths=np.minimum(frames.lengths, 8))
