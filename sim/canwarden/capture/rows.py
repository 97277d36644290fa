"""What every reader produces: one row for each line or record of a file, frame or not."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import islice
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from canwarden.errors import InputError

MAX_CHANNELS = 64  # twice the largest loggers' count; it also keeps the codes of traits within 16 bits
_RECORDS_AT_ONCE = 1 << 12


class Kind(Enum):
    UNREADABLE = auto()
    OTHER = auto()  # a known line that is no frame: a header, a comment, statistics
    FRAME = auto()
    FD_FRAME = auto()
    BUS_ERROR = auto()


class Traits(NamedTuple):
    """The facts about a row that many rows share."""

    kind: Kind
    channel: str = ""
    length: int = 0
    extended: bool = False
    remote: bool = False
    label: bool | None = None


Record = tuple[Traits, int, int, int]  # one row: with its time, ID and payload


class Block(NamedTuple):
    """Consecutive rows."""

    codes: NDArray[np.uint16]  # of each row's traits
    t_us: NDArray[np.int64]
    ids: NDArray[np.uint32]  # as written: SocketCAN's flags may be set
    payloads: NDArray[np.uint64]

    @property
    def columns(self) -> list[NDArray[Any]]:
        return [self.codes, self.t_us, self.ids, self.payloads]

    @classmethod
    def unreadable(cls, count: int) -> "Block":
        return cls(*(np.zeros(count, dtype) for dtype in _DTYPES))  # type: ignore[arg-type]


_DTYPES = np.uint16, np.int64, np.uint32, np.uint64


@dataclass
class Rows:
    """A file's rows so far. The columns grow in place, so a long log is never held twice."""

    name: str
    format: str
    unit: str = "line"  # what a row is called in messages
    times_are_steps: bool | None = False  # each from the row before; None if only the values can tell
    start_us: int = 0  # what the times count from
    ends_mid_line: bool = False
    first_unreadable: str = ""  # the start of that line
    traits: dict[Traits, int] = field(default_factory=lambda: {Traits(Kind.UNREADABLE): 0})
    _lock: Lock = field(default_factory=Lock)
    _columns: list[bytearray] = field(default_factory=lambda: [bytearray() for _ in _DTYPES])

    def code(self, traits: Traits) -> int:
        if traits not in self.traits:
            with self._lock:
                if len({known.channel for known in (*self.traits, traits)} - {""}) > MAX_CHANNELS:
                    raise InputError(f"{self.name}: has more than {MAX_CHANNELS} channels")
                self.traits.setdefault(traits, len(self.traits))
        return self.traits[traits]

    def append(self, block: Block) -> None:
        for column, values in zip(self._columns, block.columns, strict=True):
            column += values.data

    def extend(self, records: Iterable[Record]) -> None:
        remaining = iter(records)
        while batch := list(islice(remaining, _RECORDS_AT_ONCE)):
            traits, *numbers = zip(*batch, strict=True)
            self.append(Block(*map(np.array, [list(map(self.code, traits)), *numbers], _DTYPES)))

    def take(self) -> Block:
        """Hand over all the rows."""
        columns, self._columns = self._columns, []
        return Block(*map(np.frombuffer, columns, _DTYPES))
