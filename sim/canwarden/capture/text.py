"""Reading a text log quickly.

Machines write logs, so a million lines have a few dozen shapes. One line of each shape goes through the
format's regular expressions. That says which columns hold which digits, and numpy reads those columns from
all the lines that agree with it everywhere else. Lines of rare shapes are read one at a time.
"""

import string
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.grammar import UNREADABLE, Digits, Line, Meaning, Numbers, TextFormat, matcher
from canwarden.capture.rows import Block, Kind, Rows, Traits
from canwarden.errors import InputError

MAX_LINE_BYTES = 4096  # the longest CAN FD line of an ASC file has about 350
MAX_UNREADABLE_LINES = 100_000
MAX_LINES_WITHOUT_TIME = 1_000_000  # headers, comments and empty lines
_WORTHWHILE_LINES = 8  # fewer of one shape are read sooner one at a time
_PATIENCE = 16  # rare shapes to try among lines of one length, before reading the rest one at a time
_BATCH_LINES = 1 << 14  # their columns fit the processor's cache
_HEX_VALUES = bytes.maketrans(string.hexdigits.encode(), bytes([*range(16), *range(10, 16)]))
_BASE_64_DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
_BASE_64_VALUES = bytes.maketrans(_BASE_64_DIGITS.encode(), bytes(range(64)))

Bytes = NDArray[np.uint8]
Indices = NDArray[np.intp]


def read_text(name: str, form: TextFormat, pieces: Iterable[bytes]) -> Rows:
    rows = Rows(name, form.name, times_are_steps=form.times_are_steps, start_us=form.start_us)
    parser = _Parser(rows, matcher(form), form.header_lines)
    for text in _whole_lines(pieces):
        rows.ends_mid_line = not text.endswith(b"\n")
        rows.append(parser.parse(text + b"\n" if rows.ends_mid_line else text))
    return rows


def _whole_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut at the ends of lines, or within one that is too long."""
    rest = b""
    for piece in pieces:
        end = piece.rfind(b"\n") + 1
        if end:
            yield b"".join((rest, memoryview(piece)[:end]))
            rest = b""
        rest += piece[end:]
        if len(rest) > MAX_LINE_BYTES:
            break
    if rest:
        yield rest


class _Parser:
    """Turns the successive parts of one file into blocks of rows."""

    def __init__(self, rows: Rows, match: Callable[[bytes], Line | None], header_lines: int) -> None:
        self.rows, self.match, self.header_lines = rows, match, header_lines
        self.lines_before = self.unreadable = self.without_time = 0

    def parse(self, text: bytes) -> Block:
        self.text = text
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        self.starts = np.concatenate(([0], ends[:-1] + 1))
        lengths = ends - self.starts
        if lengths.max() > MAX_LINE_BYTES:
            number = self.lines_before + np.argmax(lengths > MAX_LINE_BYTES) + 1
            raise InputError(f"{self.rows.name}: line {number} is longer than {MAX_LINE_BYTES} bytes")
        self.block = Block.unreadable(len(ends))
        lengths[: max(self.header_lines - self.lines_before, 0)] = 0  # passed over, like empty lines
        by_length = np.argsort(lengths.astype(np.uint16), kind="stable")
        for lines in np.split(by_length, np.flatnonzero(np.diff(lengths[by_length])) + 1):
            for start in range(0, len(lines), _BATCH_LINES):
                self._parse_equally_long(lines[start : start + _BATCH_LINES], int(lengths[lines[0]]))
        self.block.payloads.byteswap(inplace=True)
        self._check_progress()
        return self.block

    def _check_progress(self) -> None:
        self.lines_before += len(self.starts)
        self.unreadable += len(self.starts) - int(np.count_nonzero(self.block.codes))
        if self.unreadable > MAX_UNREADABLE_LINES:
            problem = f"more than {MAX_UNREADABLE_LINES:,} lines are not {self.rows.format}"
        elif self.without_time > MAX_LINES_WITHOUT_TIME:
            problem = f"more than {MAX_LINES_WITHOUT_TIME:,} lines are empty or comments"
        else:
            return
        raise InputError(f"{self.rows.name}: by line {self.lines_before}, {problem}")

    def _parse_equally_long(self, lines: Indices, length: int) -> None:
        if not length:
            self.block.codes[lines] = self.rows.code(Traits(Kind.OTHER))
            self.without_time += len(lines)
            return
        # Every stretch of this length in the text, so that one indexing copies out whole lines.
        stretches = np.ndarray(len(self.text) - length + 1, f"V{length}", self.text, strides=(1,))
        patience = _PATIENCE
        while patience and len(lines) >= _WORTHWHILE_LINES:
            line = self.match(stretches[self.starts[lines[0]]].tobytes())
            if line is None:
                others = lines[1:]
            else:
                table = stretches[self.starts[lines]].view(np.uint8).reshape(-1, length)
                others = self._parse_alike(line, lines, np.ascontiguousarray(table.T))
            patience -= len(lines) - len(others) < _WORTHWHILE_LINES
            lines = others
        for index, start in zip(lines.tolist(), self.starts[lines].tolist(), strict=True):
            text = self.text[start : start + length]
            line = self.match(text)
            self._store(index, line.meaning(partial(_number_in_line, text)) if line else UNREADABLE)
            self.without_time += line is not None and "whole" not in line.groups

    def _parse_alike(self, first: Line, lines: Indices, columns: Bytes) -> Indices:
        """Read the lines that have the shape of the first, and return the others."""
        alike = _same_shape(first, columns)
        meaning = first.meaning(partial(_number_in_columns, columns))
        others = lines[:0]
        if not alike.all():
            lines, others = lines[alike], lines[~alike]
            meaning = Meaning(*(part[alike] if isinstance(part, np.ndarray) else part for part in meaning))
        self._store(lines, meaning)
        self.without_time += 0 if "whole" in first.groups else len(lines)
        return others

    def _store(self, lines: int | Indices, meaning: Meaning) -> None:
        self.block.codes[lines] = np.uint16(self.rows.code(meaning.traits)) * meaning.valid
        self.block.t_us[lines] = meaning.t_us
        self.block.ids[lines] = meaning.ids & 0xFFFF_FFFF
        self.block.payloads[lines] = meaning.payloads & 0xFFFF_FFFF_FFFF_FFFF


def _same_shape(first: Line, columns: Bytes) -> NDArray[np.bool_]:
    fixed = np.ones(len(columns), bool)
    alike = np.ones(columns.shape[1], bool)
    for base, variable in first.variable_columns().items():
        if not variable:
            continue
        fixed[variable] = False
        characters = columns[variable]
        is_digit = characters - ord("0") < min(base, 10)
        if base > 10:
            is_digit |= (characters | 0x20) - ord("a") < (6 if base == 16 else 26)
        if base == 64:
            is_digit |= (characters == ord("+")) | (characters == ord("/"))
        alike &= is_digit.all(axis=0)
    characters = columns[fixed]
    alike &= (characters == characters[:, :1]).all(axis=0)
    return alike


def _number_in_line(text: bytes, digits: Digits, base: int) -> Numbers:
    values, number = _BASE_64_VALUES if base == 64 else _HEX_VALUES, 0
    for column in digits:
        number = number * base + values[text[column]]
    return number


def _number_in_columns(columns: Bytes, digits: Digits, base: int) -> Numbers:
    """Join neighbouring digits, then neighbouring pairs and so on, each time in the narrowest type."""
    if not digits:
        return 0
    characters = columns[list(digits)]
    values = np.frombuffer(_BASE_64_VALUES, np.uint8).take(characters) if base == 64 else characters & 0xF
    if base == 16:
        values += 9 * (characters >= ord("A")).view(np.uint8)
    while len(values) > 1:
        unpaired = len(values) % 2
        joined = values[1 - unpaired :: 2].astype(np.min_scalar_type(min(base**2, 1 << 64) - 1))
        joined[unpaired:] += values[unpaired::2] * joined.dtype.type(base)
        values, base = joined, base**2
    return values[0].astype(np.uint64, copy=False)
