"""DBC files, through cantools."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.frames import EXTENDED, MAX_STANDARD_ID
from canwarden.capture.source import Source
from canwarden.errors import InputError
from canwarden.fields.layout import Field
from canwarden.files import StrPath

if TYPE_CHECKING:
    from cantools.database.can import Database, Message, Signal

logger = logging.getLogger(__name__)

MAX_DBC_BYTES = 32 << 20  # a maker's whole powertrain takes about 1 MB
MAX_DAMAGED_MESSAGES = 1000
_MAX_FIELD_BITS = 32
_LISTED_PROBLEMS = 5
_UNASSIGNED_SIGNALS = "VECTOR__INDEPENDENT_SIG_MSG"  # CANdb++'s holder for signals of no message


@dataclass(frozen=True)
class DbcSignal:
    field: Field  # has the signal's name, and may be up to 64 bits wide
    scale: float
    offset: float
    unit: str
    is_float: bool = False
    multiplexer: Field | None = None  # the signal is present only while this field holds one of `selectors`
    selectors: tuple[int, ...] = ()

    def decode(self, payloads: NDArray[np.uint64]) -> NDArray[np.float64]:
        """The physical values; NaN where the multiplexer selects other signals."""
        bits = self.field.read(payloads)
        raw: NDArray[np.number] = bits if self.field.signed else bits.view(np.uint64)
        if self.is_float:
            raw = bits.view(np.float64) if self.field.width == 64 else bits.astype(np.int32).view(np.float32)
        values = raw.astype(np.float64) * self.scale + self.offset
        if self.multiplexer:
            values[~np.isin(self.multiplexer.read(payloads), self.selectors)] = np.nan
        return values


@dataclass(frozen=True)
class DbcMessage:
    name: str
    length: int
    signals: tuple[DbcSignal, ...]  # those within the first 8 bytes; they may overlap

    @property
    def fields(self) -> tuple[Field, ...]:
        """The integers of up to 32 bits that every frame carries. Of two that overlap, the narrower stays."""
        plain = [signal.field for signal in self.signals if not signal.is_float and not signal.multiplexer]
        kept, taken = [], 0
        for field in sorted(plain, key=lambda field: field.width):
            if field.width <= _MAX_FIELD_BITS and not field.mask & taken:
                kept.append(field)
                taken |= field.mask
        return tuple(field for field in plain if field in kept)


def read_dbc(path: StrPath) -> dict[int, DbcMessage]:
    """The messages by ID, with EXTENDED set as in a Capture. A damaged message is reported and left out."""
    from cantools.database.errors import Error

    messages: dict[int, DbcMessage] = {}
    problems = []
    for line, definition in _definitions(_read_text(path)):
        try:
            message = _parse(definition)
            can_id = message.frame_id | EXTENDED * message.is_extended_frame
            if can_id in messages:
                raise ValueError(f"{messages[can_id].name} has the same ID")
            messages[can_id] = _convert(message)
        except (Error, ValueError, KeyError, IndexError) as error:
            cause = re.sub(r'^DBC: "|"$| at line \d+, column \d+', "", str(error))
            problems.append(f"the message at line {line} is left out: {cause[:160]}")
        if len(problems) > MAX_DAMAGED_MESSAGES:
            raise InputError(f"{path}: has over {MAX_DAMAGED_MESSAGES} damaged messages; {problems[0]}")
    if not messages:
        raise InputError(f"{path}: {problems[0] if problems else 'is not a DBC file: it has no BO_ line'}")
    for problem in problems[:_LISTED_PROBLEMS]:
        logger.warning(f"{path}: {problem}")
    if len(problems) > _LISTED_PROBLEMS:
        logger.warning(f"{path}: {len(problems) - _LISTED_PROBLEMS} more messages are left out")
    return messages


def _read_text(path: StrPath) -> str:
    content = Source(Path(path)).read_bytes(MAX_DBC_BYTES)
    return content.decode("utf-8-sig", errors="replace")  # only units and comments go beyond ASCII


def _definitions(text: str) -> Iterator[tuple[int, str]]:
    """Each message as a DBC file of its own, with its line, so that a fault stays within one message."""
    text = re.sub(r"\r\n?", "\n", text)
    details = defaultdict(list)
    for detail in re.finditer(r"(?m)^[ \t]*(?:SIG_VALTYPE_|SG_MUL_VAL_)[ \t]+(\d+)[ \t].*;", text):
        details[detail[1]].append(detail[0])
    line, position = 1, 0
    for found in re.finditer(r"(?m)^[ \t]*BO_[ \t]+(\S+)(.*(?:\n\s*+(?:SG_\s|//).*)*+)", text):
        line, position = line + text.count("\n", position, found.start()), found.start()
        written_id, body = found.groups()
        if _UNASSIGNED_SIGNALS in body.partition("\n")[0]:
            continue
        can_id = written_id
        if re.fullmatch(r"\d{4,10}", written_id) and int(written_id) > MAX_STANDARD_ID:
            can_id = str(int(written_id) | EXTENDED)  # some files leave the flag out
        more = [detail.replace(written_id, can_id, 1) for detail in details[written_id]]
        yield line, "\n".join(['VERSION ""', f"BO_ {can_id}{body}", *more, ""])


def _parse(definition: str) -> "Message":
    from cantools.database import load_string

    # Strictness refuses overlapping signals, which real files have.
    return cast("Database", load_string(definition, "dbc", strict=False)).messages[0]


def _convert(message: "Message") -> DbcMessage:
    fields = {signal.name: _field(signal) for signal in message.signals}
    signals = [
        DbcSignal(
            field,
            signal.scale,
            signal.offset,
            signal.unit or "",
            signal.is_float,
            fields.get(signal.multiplexer_signal or ""),
            tuple(signal.multiplexer_ids or ()),
        )
        for signal in message.signals
        if (field := _field(signal))
    ]
    return DbcMessage(message.name, message.length, tuple(signals))


def _field(signal: "Signal") -> Field | None:
    """Where the signal lies, unless that is outside a classic frame."""
    big_endian = signal.byte_order == "big_endian"
    shift = signal.start
    if big_endian:  # the start is then the highest bit
        shift = 8 * (7 - signal.start // 8) + signal.start % 8 + 1 - signal.length
    if shift < 0 or not 0 < signal.length <= 64 - shift:
        return None
    return Field(shift, signal.length, big_endian, signal.is_signed, signal.name)
