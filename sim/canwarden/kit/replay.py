"""Sending a capture onto a bench bus through python-can, on time."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Protocol

import can
import numpy as np
from numpy.typing import NDArray

from canwarden.capture import EXTENDED, Capture
from canwarden.errors import InputError
from canwarden.kit.link import Clock
from canwarden.progress import progress

_SEND_PATIENCE_S = 1.0  # an adapter whose queue stays full this long is not getting its frames out
_FULL_QUEUE_PAUSE_S = 0.0002  # about one frame
_ATTEND_S = 0.02  # the serial port's buffer holds far more than this much of the kit's output
# Catching up after a longer hold-up would squeeze frames together, which looks like injection. On ROAD,
# catching up scores better below about this long, and pausing above it.
STALL_S = 0.005


class Adapter(Protocol):
    """What is used of a python-can bus."""

    def send(self, msg: can.Message, /) -> None: ...


@contextlib.contextmanager
def open_adapter(interface: str, channel: str, bitrate: int) -> Iterator[can.BusABC]:
    try:
        bus = can.Bus(interface=interface, channel=channel, bitrate=bitrate)
    except (can.CanError, OSError, ValueError, ImportError) as error:
        raise InputError(f"{channel}: cannot open it as a {interface} adapter: {error}") from error
    try:
        yield bus
    finally:
        with contextlib.suppress(can.CanError, OSError):  # an unplugged adapter has been reported already
            bus.shutdown()


def replay(
    capture: Capture, adapter: Adapter, clock: Clock, attend: Callable[[], None]
) -> NDArray[np.float64]:
    """Hand each frame to the adapter at its time, and return how many seconds late each was.

    After a frame that is over STALL_S late, the rest follow that much later, as if the bus had paused.
    `attend` is called every few milliseconds, between frames.
    """
    late_s = np.empty(len(capture))
    with progress(f"replaying {capture.name}", len(capture)) as advance:
        start_s = attended_s = clock.monotonic()
        shown = 0
        for row, (offset_s, message) in enumerate(zip(capture.seconds, _messages(capture), strict=True)):
            due_s = start_s + offset_s
            while True:
                if clock.monotonic() - attended_s >= _ATTEND_S:
                    attend()
                    advance(row - shown)
                    attended_s, shown = clock.monotonic(), row
                wait_s = due_s - clock.monotonic()
                if wait_s <= 0:
                    break
                clock.sleep(min(wait_s, _ATTEND_S))
            _send(adapter, message, clock)
            late_s[row] = clock.monotonic() - due_s
            if late_s[row] > STALL_S:
                start_s += late_s[row]
    return late_s


def _messages(capture: Capture) -> Iterator[can.Message]:
    for can_id, length, payload, remote in zip(
        capture.ids, capture.lengths, capture.payloads, capture.remote, strict=True
    ):
        yield can.Message(
            arbitration_id=int(can_id) & ~EXTENDED,
            is_extended_id=int(can_id) >= EXTENDED,
            is_remote_frame=bool(remote),
            dlc=int(length),
            data=None if remote else int(payload).to_bytes(8, "little")[:length],
        )


def _send(adapter: Adapter, message: can.Message, clock: Clock) -> None:
    """A full queue and a lost adapter raise the same error, so only time tells them apart."""
    start_s = clock.monotonic()
    while True:
        try:
            adapter.send(message)
        except (can.CanError, OSError) as error:
            if clock.monotonic() - start_s > _SEND_PATIENCE_S:
                raise InputError(
                    f"the CAN adapter takes no frames ({error}); check its cable, the bus and its termination"
                ) from error
            clock.sleep(_FULL_QUEUE_PAUSE_S)
        else:
            return
