"""The alarms that a kit has stored in its SPI flash."""

import struct
from dataclasses import dataclass
from datetime import UTC, datetime

from canwarden.kit.framing import has_valid_crc
from canwarden.kit.link import Kit, KitError
from canwarden.kit.messages import WORD, BusRole, Kind, KitAlarm
from canwarden.progress import progress

FORMAT = 1

_EVENT = struct.Struct("<BBHIII32s4x")
_EVENTS_PER_MESSAGE = 4
_CLOCK_SET_S = 1 << 30  # 2004: a clock that was never set counts from zero, and takes 34 years to get here


@dataclass(frozen=True)
class Event:
    number: int
    clock_s: int
    model_hash: int
    on_bench: bool  # raised by frames that `live` sent
    skipped: int  # alarms since the event before, which came too fast to store
    alarm: KitAlarm

    @property
    def time(self) -> datetime | None:
        """None if the kit's clock had not been set."""
        return datetime.fromtimestamp(self.clock_s, UTC) if self.clock_s >= _CLOCK_SET_S else None


@dataclass(frozen=True)
class EventLog:
    events: list[Event]  # oldest first
    damaged: int  # records after the oldest intact one that were torn, as by a power cut


def read_events(kit: Kit) -> EventLog:
    status = kit.ask_status()
    if not status.has_log:
        raise KitError(f"{kit.name}: the kit found no SPI flash at boot, so it keeps no log")
    numbers = range(max(0, status.next_event - status.log_slots), status.next_event)
    found: list[Event | None] = []
    with progress("reading the log", len(numbers)) as advance:
        for first in numbers[::_EVENTS_PER_MESSAGE]:
            address = WORD.pack(first)
            slots = kit.request(Kind.READ_EVENTS, address, Kind.EVENTS, echo=address)[WORD.size :]
            for offset, number in enumerate(range(first, min(first + _EVENTS_PER_MESSAGE, numbers.stop))):
                found.append(_parse(slots[offset * _EVENT.size :][: _EVENT.size], number, kit.name))
            advance(_EVENTS_PER_MESSAGE)
    events = [event for event in found if event is not None]
    # Once the ring has gone round, its oldest slots have been erased to make room. That is no damage.
    oldest = events[0].number if events and numbers.start else numbers.start
    return EventLog(events, numbers.stop - oldest - len(events))


def _parse(slot: bytes, expected_number: int, name: str) -> Event | None:
    version, bus, skipped, number, clock_s, model_hash, alarm = _EVENT.unpack(slot)
    if not has_valid_crc(slot) or number != expected_number:
        return None
    if version != FORMAT:
        raise KitError(f"{name}: event {number} has format {version}, not {FORMAT}; upgrade canwarden")
    return Event(number, clock_s, model_hash, bus != BusRole.LISTEN, skipped, KitAlarm.unpack(alarm))
