"""How one ID behaves on a clean bus."""

from typing import Annotated

from msgspec import Meta

from canwarden.capture import EXTENDED
from canwarden.fields import Checksum, Counter, Field
from canwarden.model.record import Byte, HexId, Record, require

MAX_PERIOD_US = 10_000_000  # keeps the core's time arithmetic within 32 bits
MAX_JITTER_SHARE = 0.4  # of the period: slots must not overlap, even when adaptation shortens it
MAX_SIGNALS = 12  # each has a bit in the result of the ID's checks
MAX_SIGNAL_BITS = 24  # leaves room to scale a step
MAX_COUNTERS = 4

Microseconds = Annotated[int, Meta(ge=1, le=MAX_PERIOD_US)]


class Signal(Record, frozen=True):
    """A number that cannot move further than `step_limit` in one period."""

    field: Field
    step_limit: Annotated[int, Meta(ge=1, lt=1 << MAX_SIGNAL_BITS)]
    wraps: bool = False  # it counts on from its top to its bottom


class Profile(Record, frozen=True):
    id: HexId
    lengths: tuple[Annotated[int, Meta(ge=0, le=8)], ...]
    period_us: Microseconds  # for an event-driven ID, its usual gap
    jitter_us: Microseconds  # how far from its slot a frame is still on the beat
    min_gap_us: Annotated[int, Meta(ge=0, le=MAX_PERIOD_US)] = 0  # for the timing baseline
    flood_limit: Byte = 0  # frames in the sliding window, for an event-driven ID; 0 for a periodic one
    silence_ms: Annotated[int, Meta(ge=0, le=65_535)] = 0  # overdue after this long; 0 if it may stop
    remote: bool = False  # remote requests are normal
    calm_bits: Annotated[str, Meta(pattern=r"\A[0-9A-F]{16}\Z")] = "0" * 16  # rarely change; byte 0 first
    checksum: Checksum | None = None
    counters: Annotated[tuple[Counter, ...], Meta(max_length=MAX_COUNTERS)] = ()
    signals: Annotated[tuple[Signal, ...], Meta(max_length=MAX_SIGNALS)] = ()

    def __post_init__(self) -> None:
        require(self.jitter_us <= MAX_JITTER_SHARE * self.period_us, "the jitter is too large for the period")
        for signal in self.signals:
            check_field(signal.field)
        for counter in self.counters:
            check_field(counter.field)
            require(not counter.field.signed, "a counter has no sign")
            require(0 < counter.step < counter.modulus <= 1 << counter.field.width, "a counter is impossible")
        if self.checksum:
            _check_checksum(self.checksum, self.lengths)

    @property
    def can_id(self) -> int:
        return parse_id(self.id)

    @property
    def periodic(self) -> bool:
        return self.flood_limit == 0

    @property
    def calm_mask(self) -> int:
        return int.from_bytes(bytes.fromhex(self.calm_bits), "little")


def parse_id(text: str) -> int:
    """The inverse of `format_id`."""
    return int(text, 16) | (EXTENDED if len(text) > len("0x7FF") else 0)


def check_field(field: Field) -> None:
    fits = 1 <= field.width <= MAX_SIGNAL_BITS and 0 <= field.shift <= 64 - field.width
    require(fits, f"a field must lie within the payload and have 1 to {MAX_SIGNAL_BITS} bits")


def _check_checksum(checksum: Checksum, lengths: tuple[int, ...]) -> None:
    field = checksum.field
    check_field(field)
    require(field.width in {4, 8} and field.shift % field.width == 0, "a checksum is a byte or a nibble")
    require(0 <= checksum.constant < 256 and 0 <= checksum.polynomial < 256, "a checksum is impossible")
    if checksum.method == "crc8":
        inside = len(lengths) == 1 and field.mask < 1 << 8 * lengths[0]
        require(inside and field.width == 8, "a CRC is one byte of a frame with a fixed length")
