"""Following a kit for as long as it takes, through resets, noise and unplugged cables."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from canwarden.kit.link import Clock, Kit, KitError
from canwarden.kit.messages import BusRole, Kind, KitAlarm, Status

logger = logging.getLogger(__name__)

_POLL_S = 0.02
_RECONNECT_S = 0.5
_NOTICE_SPACING_S = 5.0  # a fault that goes on must not scroll the alarms away
_FAULTS = {
    "bus_errors": "bus errors; check the bit rate, the wires and the termination",
    "fifo_overruns": "overruns of the CAN controller: frames were lost",
    "ring_drops": "frames dropped, since the detector did not keep up",
    "alarms_dropped": "alarms came too fast to report",
}


@dataclass(frozen=True)
class Wishes:
    """Settings to impose on the kit; None leaves one as it is."""

    bitrate: int | None = None
    timing_only: bool | None = None


def watch(
    connect: Callable[[], AbstractContextManager[Kit]],
    wishes: Wishes,
    seconds: float = float("inf"),
    clock: Clock = time,
) -> Iterator[KitAlarm | Status]:
    """Yield each status and alarm as it comes. Only a kit that never answered raises KitError."""
    end_s = clock.monotonic() + seconds
    found = lost = False
    while not found or clock.monotonic() < end_s:
        try:
            with connect() as kit:
                found, lost = True, False
                yield from _follow(kit, wishes, end_s)
        except KitError as error:
            if not found:
                raise
            if not lost:
                logger.warning("%s. Waiting for the kit to return.", error)
            lost = True
            clock.sleep(_RECONNECT_S)


def _follow(kit: Kit, wishes: Wishes, end_s: float) -> Iterator[KitAlarm | Status]:
    noticed = last = _take_over(kit, wishes)
    noticed_lost, quiet = kit.messages_lost, None
    yield last
    while kit.clock.monotonic() < end_s:
        kit.clock.sleep(_POLL_S)
        for message in kit.receive():
            if message.kind == Kind.ALARM:
                yield KitAlarm.unpack(message.body)
        if kit.status is last:
            continue
        if kit.status.uptime_s < last.uptime_s:
            logger.warning("The kit has been reset.")
            kit.set_clock(time.time())
            noticed, noticed_lost = _take_over(kit, wishes), kit.messages_lost
        elif kit.status.uptime_s - noticed.uptime_s >= _NOTICE_SPACING_S:
            _notice_faults(noticed, kit.status, kit.messages_lost - noticed_lost)
            was_quiet, quiet = quiet, kit.status.counters.frames == noticed.counters.frames
            if quiet != was_quiet:
                logger.info("No frames are coming." if quiet else "Frames are coming.")
            noticed, noticed_lost = kit.status, kit.messages_lost
        last = kit.status
        yield last
    _notice_faults(noticed, kit.status, kit.messages_lost - noticed_lost)


def _take_over(kit: Kit, wishes: Wishes) -> Status:
    """Restart the kit only if it must change: a restart makes it forget the traffic."""
    current = kit.status.settings
    wanted = replace(
        current,
        bitrate=wishes.bitrate or current.bitrate,
        timing_only=current.timing_only if wishes.timing_only is None else wishes.timing_only,
        bus=BusRole.LISTEN,  # a run that was cut short may have left it acknowledging
    )
    status = kit.status if wanted == current else kit.start(wanted)
    logger.info(
        "Kit %s listens at %d kbit/s with %s of model %08X. Last reset: %s, %.0f s ago.",
        status.serial,
        wanted.bitrate // 1000,
        "the timing rule" if wanted.timing_only else "the learned detector",
        status.model_hash,
        status.reset_cause.name.lower(),
        status.uptime_s,
    )
    return status


def _notice_faults(before: Status, now: Status, messages_lost: int) -> None:
    for counter, meaning in _FAULTS.items():
        if (growth := getattr(now.counters, counter) - getattr(before.counters, counter)) > 0:
            logger.warning("%s %s.", f"{growth:,}", meaning)
    if messages_lost:
        logger.warning(
            "%d messages were lost on the serial line; `canwarden events` has the alarms.", messages_lost
        )
