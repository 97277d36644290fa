"""A text format as data, and what one of its lines means.

A format is a list of regular expressions whose groups have these names, all optional:

    whole, fraction, hour, minute   the digits of the time; sign, exponent, date and half (pm) complete it
    id or decimal_id, data          the digits of the ID and of the payload
    byte0, byte1...                 the payload's digits, where each byte has a column
    any, any2...                    text that means nothing, in which digits may vary
    free                            the same, in which any character may vary
    length, channel, label          as written
    extended, remote, fd, error     true unless absent, empty or a word for no
    request                         marks a remote frame, and may hold its length

Lines that differ only in those digits and in `free` share one match, so a pattern must treat all digits alike
in the groups of the first four rows.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

from canwarden.capture.frames import US_PER_S
from canwarden.capture.rows import Kind, Traits

TIME_UNITS = {"s": 6, "ms": 3, "us": 0, "ns": -3}  # powers of ten, in microseconds
NO_WORDS = {"", "-", "0", "0.0", "false", "n", "no", "none"}
NO_WORDS |= {"std", "standard"}  # no 29-bit ID
NO_WORDS |= {"r", "normal", "benign", "clean", "ambient", "genuine", "legit", "legitimate", "ok"}  # no attack
NO_WORDS |= {mark.join(words) for words in (("no", "attack"), ("attack", "free")) for mark in " _-"}
_MAX_TIME_DIGITS = 18  # in microseconds; more would overflow 64 bits
_FD_LENGTHS = {12, 16, 20, 24, 32, 48, 64}
_MAX_LENGTH_CODE = 15  # in a classic frame, every code from 8 up means 8 bytes
_EPOCH = date(1970, 1, 1)
_TOKEN = re.compile(rb"(?:0x)?([0-9a-f]+)", re.IGNORECASE)
_BYTE_ORDER_MARK = r"\xef\xbb\xbf"
_EMPTY_OR_COMMENT = r'[\s,;"\x1a]*+|\s*+(?:#|//).*'
_BYTE_DIGITS = {2: 8, 10: 3, 16: 2}  # by base

Digits = Sequence[int]  # the columns of a number's digits, highest first
Numbers = Any  # an int for one line, or an array of uint64 for many: the same arithmetic serves both
ReadNumber = Callable[[Digits, int], Numbers]  # from the digits and their base


@dataclass(frozen=True)
class TextFormat:
    name: str
    patterns: Sequence[tuple[Kind, str]]  # the first that matches a whole line decides
    time_unit: str = "s"
    id_base: int = 16
    data_base: int = 16
    length_base: int = 10
    standard_id_digits: int = 8  # an ID written with more digits has 29 bits
    padded: bool = False  # the data may go on past the stated length
    times_are_steps: bool | None = False
    start_us: int = 0
    default_channel: str = ""
    header_lines: int = 0

    def match(self, text: bytes) -> "Line | None":
        """Match a line, whatever its letter case and the blanks around it."""
        for kind, pattern in self._compiled:
            if found := pattern.fullmatch(text):
                return Line(self, kind, found)
        return None

    @cached_property
    def _compiled(self) -> list[tuple[Kind, re.Pattern[bytes]]]:
        return [
            (kind, re.compile(rf"(?:{_BYTE_ORDER_MARK})?+[ \r]*+(?:{pattern})\s*+".encode(), re.IGNORECASE))
            for kind, pattern in [*self.patterns, (Kind.OTHER, _EMPTY_OR_COMMENT)]
        ]


class Meaning(NamedTuple):
    traits: Traits
    t_us: Numbers = 0
    ids: Numbers = 0
    payloads: Numbers = 0  # byte 0 is the highest
    valid: Numbers = True


UNREADABLE = Meaning(Traits(Kind.UNREADABLE))


class Line:
    """A line that one of a format's patterns matched."""

    def __init__(self, form: TextFormat, kind: Kind, match: re.Match[bytes]) -> None:
        self.form, self.kind, self.match = form, kind, match
        self.groups = {name: text for name, text in match.groupdict().items() if text is not None}

    def variable_columns(self) -> dict[int, list[int]]:
        """The columns in which a line of the same shape may have another digit, by base."""
        columns: dict[int, list[int]] = {2: [], 10: [], 16: [], 64: []}
        for name in ("whole", "fraction", "hour", "minute", "decimal_id"):
            columns[10] += self._digits(name)
        columns[self.form.id_base] += self._digits("id")
        for name in self.groups:
            if name.startswith(("data", "byte", "any")):
                base = 16 if name.startswith("any") else self.form.data_base
                columns[base] += [column for token in self._tokens(name) for column in token]
        return columns

    def free_columns(self) -> Sequence[int]:
        return self._digits("free")

    def meaning(self, number: ReadNumber) -> Meaning:
        try:
            t_us = self._time_us(number)
            if self.kind is Kind.OTHER:
                return Meaning(Traits(Kind.OTHER), t_us)
            channel = self.groups.get("channel", b"").decode(errors="replace") or self.form.default_channel
            if self.kind is Kind.BUS_ERROR or self._says("error"):
                return Meaning(Traits(Kind.BUS_ERROR, channel), t_us)
            data = self._data_bytes()
            if self.kind is Kind.FD_FRAME or self._says("fd") or self._is_too_long(len(data)):
                return Meaning(Traits(Kind.FD_FRAME, channel), t_us)
            return self._frame(number, channel, t_us, data)
        except ValueError:
            return UNREADABLE

    def _frame(self, number: ReadNumber, channel: str, t_us: Numbers, data: list[Digits]) -> Meaning:
        remote = self._says("remote") or "request" in self.groups
        length = self._length(len(data), remote)
        extended = self._says("extended")
        if "extended" not in self.groups and self.form.id_base == 16:
            extended = len(self.groups["id"]) > self.form.standard_id_digits
        label = self._says("label") if "label" in self.groups else None
        ids = number(self._digits("id"), self.form.id_base) | number(self._digits("decimal_id"), 10)
        payloads, valid = self._payloads(number, [] if remote else data[:length])
        traits = Traits(Kind.FRAME, channel, length, extended, remote, label)
        return Meaning(traits, t_us, ids, payloads, valid & (ids < 1 << 32))

    def _is_too_long(self, present: int) -> bool:
        """Whether only CAN FD has so many bytes. A table with 64 columns for them may be padded, though."""
        if self.form.padded and "length" in self.groups:
            return min(present, int(self.groups["length"])) > 8
        return present in _FD_LENGTHS

    def _length(self, present: int, remote: bool) -> int:
        written = self.groups.get("length") or self.groups.get("request")
        stated = int(written, self.form.length_base) if written else present
        length = min(stated, 8)
        agrees = remote or present == length or (self.form.padded and present > length)
        if not agrees or stated > (_MAX_LENGTH_CODE if written else 8):
            raise ValueError("the length and the data disagree")
        return length

    def _data_bytes(self) -> list[Digits]:
        if "data" not in self.groups:
            count = sum(name.startswith("byte") for name in self.groups)
            if any(f"byte{index}" not in self.groups for index in range(count)):
                raise ValueError("a byte is missing")
            return [self._digits(f"byte{index}") for index in range(count)]
        tokens = self._tokens("data")
        if self.form.data_base == 64:  # each byte lies across two digits
            digits = self._digits("data")
            return [digits[4 * byte // 3 :][:2] for byte in range(3 * len(digits) // 4)]
        width = _BYTE_DIGITS[self.form.data_base]
        is_one_byte = self.form.padded or self.form.data_base == 10 or self.groups.get("length") == b"1"
        if len(tokens) == 1 and not is_one_byte:
            if len(tokens[0]) % width:
                raise ValueError("the data ends within a byte")
            return [tokens[0][start : start + width] for start in range(0, len(tokens[0]), width)]
        if any(len(token) > width for token in tokens):
            raise ValueError("a byte has too many digits")
        return tokens

    def _payloads(self, number: ReadNumber, data: list[Digits]) -> tuple[Numbers, Numbers]:
        """The payloads, and whether each byte of them fits in one."""
        base = self.form.data_base
        if base == 64:  # eleven digits would overflow
            digits, unused_bits = self._digits("data"), 64 - 8 * len(data)
            bits = number(digits[:10], 64) << 64 - 6 * len(digits[:10]) | number(digits[10:11], 64) >> 2
            return (bits >> unused_bits << unused_bits if data else 0), True
        if all(base ** len(byte) == 256 for byte in data):
            digits = [column for byte in data for column in byte]
            return number(digits, base) << 8 * (8 - len(data)), True
        payloads, valid = 0, True
        for index, byte in enumerate(data):
            value = number(byte, base)
            payloads, valid = payloads | (value & 0xFF) << 8 * (7 - index), valid & (value < 256)
        return payloads, valid

    def _time_us(self, number: ReadNumber) -> Numbers:
        """Exact, since the point is moved among the digits; the first one dropped rounds."""
        whole = self._digits("whole")
        digits = [*whole, *self._digits("fraction")]
        unit = "s" if "minute" in self.groups else self.form.time_unit
        point = len(whole) + TIME_UNITS[unit] + int(self.groups.get("exponent", 0))
        if point > _MAX_TIME_DIGITS:
            raise ValueError("the time is too large")
        t_us = number(digits[: max(point, 0)], 10)
        if point > len(digits):
            t_us = t_us * 10 ** (point - len(digits))
        elif 0 <= point < len(digits):
            t_us = t_us + (number(digits[point : point + 1], 10) + 5) // 10
        if "minute" in self.groups:
            hours = number(self._digits("hour"), 10)
            if half := self.groups.get("half"):
                hours = hours % 12 + 12 * (half.lower() == b"pm")
            minutes = 60 * hours + number(self._digits("minute"), 10)
            t_us = t_us + 60 * US_PER_S * minutes
        t_us = t_us if isinstance(t_us, int) else t_us.view("int64")
        if "date" in self.groups:
            day = date(*map(int, re.findall(rb"\d+", self.groups["date"])))
            t_us = t_us + (day - _EPOCH).days * 86_400 * US_PER_S
        return -t_us if self.groups.get("sign") == b"-" else t_us

    def _says(self, name: str) -> bool:
        return self.groups.get(name, b"").decode(errors="replace").lower() not in NO_WORDS

    def _digits(self, name: str) -> Digits:
        return range(*self.match.span(name)) if name in self.groups else ()

    def _tokens(self, name: str) -> list[Digits]:
        if name == "data" and self.form.data_base == 64:
            return [self._digits(name)]
        return [range(*token.span(1)) for token in _TOKEN.finditer(self.match.string, *self.match.span(name))]
