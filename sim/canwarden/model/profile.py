"""How one ID behaves on a clean bus."""

from collections.abc import Iterable
from typing import Annotated, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from numpy.typing import NDArray

from canwarden.capture import EXTENDED
from canwarden.fields import Checksum, Counter, Field
from canwarden.model.record import Byte, HexId, Record, require

MAX_PERIOD_US = 10_000_000  # keeps the core's time arithmetic within 32 bits
MAX_JITTER_SHARE = 0.4  # of the period: slots must not overlap, even when adaptation shortens it
MAX_SIGNALS = 12  # each has a bit in the result of the ID's checks
MAX_SIGNAL_BITS = 24  # leaves room to scale a step
MAX_COUNTERS = 4

MAX_LINKS = 4
MAX_VOTERS = 3
MAX_RESTS = 2
MAX_DISTANCE = (1 << MAX_SIGNAL_BITS) - 1  # as a slack, it allows anything
MAX_SPARES = 60  # the core counts them in quarters, in a byte
MAX_CODE_BITS = 4  # a voter has a bit for each value of its code
MAX_PATIENCE = 4000  # frames; the core counts them in sixteenths, in 16 bits
MAX_PREDICTION = 1 << 28  # for each of its two terms, so that differences fit 32 bits
GAIN_ONE = 1 << 16

Microseconds = Annotated[int, Meta(ge=1, le=MAX_PERIOD_US)]
Value = Annotated[int, Meta(gt=-(1 << MAX_SIGNAL_BITS), lt=1 << MAX_SIGNAL_BITS)]
Distance = Annotated[int, Meta(ge=1, le=MAX_DISTANCE)]
Frames = Annotated[int, Meta(ge=0, le=MAX_PATIENCE)]
Code = Annotated[int, Meta(ge=0, lt=1 << MAX_CODE_BITS)]
PayloadMask = Annotated[str, Meta(pattern=r"\A[0-9A-F]{16}\Z")]  # byte 0 first, as in a log
NO_BITS = "0" * 16


class Witness(Record, frozen=True):
    """A signal that predicts another as `offset + value * gain // GAIN_ONE`."""

    id: HexId
    field: Field
    gain: Annotated[int, Meta(gt=-(1 << 31), lt=1 << 31)]
    offset: Annotated[int, Meta(ge=-MAX_PREDICTION, le=MAX_PREDICTION)]

    def __post_init__(self) -> None:
        check_field(self.field)
        require(abs(self.gain) << self.field.width <= MAX_PREDICTION * GAIN_ONE, "a gain is too large")

    def predict(self, payloads: NDArray[np.uint64]) -> NDArray[np.int64]:
        return self.offset + self.field.read(payloads) * self.gain // GAIN_ONE


class Relation(Record, frozen=True):
    """A signal stays within `slack` of what its witnesses predict."""

    witnesses: Annotated[tuple[Witness, ...], Meta(min_length=1, max_length=2)]
    slack: Distance
    patience: Annotated[int, Meta(ge=1, le=MAX_PATIENCE)]  # frames at twice the slack that it takes to object
    still_limit: Frames = 0  # frames for which it may rest while the witnesses move; 0 for any number


class Signal(Record, frozen=True):
    """A number that cannot move further than `step_limit` in one period."""

    field: Field
    step_limit: Distance
    low: Value  # the range seen in training
    high: Value
    rests: Annotated[tuple[Value, ...], Meta(max_length=MAX_RESTS)] = ()  # it may jump to and from these
    relation: Relation | None = None

    def __post_init__(self) -> None:
        check_field(self.field)
        require(self.low < self.high, "a signal's range is empty")


class Voter(Record, frozen=True):
    """A small code whose value tells the state of a flag in another ID."""

    id: HexId
    field: Field
    says_off: tuple[Code, ...]
    says_on: tuple[Code, ...]

    def __post_init__(self) -> None:
        check_field(self.field)
        require(self.field.width <= MAX_CODE_BITS and not self.field.signed, "a voter is a small code")


class Link(Record, frozen=True):
    """A flag follows the same state as its voters. It may be `lead` frames ahead, or `lag` behind."""

    flag: Field
    voters: Annotated[tuple[Voter, ...], Meta(min_length=2, max_length=MAX_VOTERS)]
    lead: Frames
    lag: Frames = 0  # 0 for any number: then only a flag that flips can be blamed

    def __post_init__(self) -> None:
        check_field(self.flag)
        require(self.flag.width == 1, "a flag is one bit")


class Profile(Record, frozen=True):
    id: HexId
    lengths: tuple[Annotated[int, Meta(ge=0, le=8)], ...]
    period_us: Microseconds  # for an event-driven ID, its usual gap
    jitter_us: Microseconds  # how far from its slot a frame is still on the beat
    min_gap_us: Annotated[int, Meta(ge=0, le=MAX_PERIOD_US)] = 0  # for the timing baseline
    spares: Annotated[int, Meta(ge=0, le=MAX_SPARES)] = 0  # extra frames that it may send in a burst
    flood_limit: Byte = 0  # frames in the sliding window, for an event-driven ID; 0 for a periodic one
    silence_ms: Annotated[int, Meta(ge=0, le=65_535)] = 0  # overdue after this long; 0 if it may stop
    remote: bool = False  # remote requests are normal
    calm_bits: PayloadMask = NO_BITS  # flags and codes, which mostly rest
    rare_bits: PayloadMask = NO_BITS  # those of them that only change when the vehicle changes state
    checksum: Checksum | None = None
    counters: Annotated[tuple[Counter, ...], Meta(max_length=MAX_COUNTERS)] = ()
    signals: Annotated[tuple[Signal, ...], Meta(max_length=MAX_SIGNALS)] = ()
    links: Annotated[tuple[Link, ...], Meta(max_length=MAX_LINKS)] = ()

    def __post_init__(self) -> None:
        require(self.jitter_us <= MAX_JITTER_SHARE * self.period_us, "the jitter is too large for the period")
        related = [signal.relation is not None for signal in self.signals]
        require(related == sorted(related, reverse=True), "signals with a relation must come first")
        for counter in self.counters:
            check_field(counter.field)
            require(not counter.field.signed, "a counter has no sign")
            require(0 < counter.step < counter.modulus <= 1 << counter.field.width, "a counter is impossible")
        if self.checksum:
            _check_checksum(self.checksum, self.lengths)

    def with_signals(self, signals: Iterable[Signal]) -> Self:
        return replace(self, signals=tuple(sorted(signals, key=lambda signal: signal.relation is None)))

    @property
    def can_id(self) -> int:
        return parse_id(self.id)

    @property
    def periodic(self) -> bool:
        return self.flood_limit == 0

    @property
    def relations(self) -> list[Relation]:
        return [signal.relation for signal in self.signals if signal.relation]

    @property
    def sources(self) -> set[str]:
        """The IDs that its guards listen to."""
        witnesses = {witness.id for relation in self.relations for witness in relation.witnesses}
        return witnesses | {voter.id for link in self.links for voter in link.voters}


def parse_mask(text: str) -> int:
    return int.from_bytes(bytes.fromhex(text), "little")


def format_mask(mask: int) -> str:
    return mask.to_bytes(8, "little").hex().upper()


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
