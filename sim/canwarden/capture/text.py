"""Reading a text log quickly.

Machines write logs, so a million lines have a few dozen shapes. One line of each shape goes through the
format's regular expressions. That says which columns hold which digits, and numpy reads those columns from
all the lines that agree with it everywhere else. Lines of rare shapes are read one at a time.
"""

import os
import string
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.grammar import UNREADABLE, Digits, Line, Meaning, Numbers, TextFormat
from canwarden.capture.rows import Block, Kind, Rows, Traits
from canwarden.errors import InputError

MAX_LINE_BYTES = 4096  # the longest CAN FD line of an ASC file has about 350
MAX_UNREADABLE_LINES = 100_000
MAX_LINES_WITHOUT_TIME = 1_000_000  # headers, comments and empty lines
_WORTHWHILE_LINES = 8  # fewer of one shape are read sooner one at a time
_WORTHWHILE_SHARE = 0.002  # a pass costs each line about this much of reading it alone
_QUOTED_BYTES = 80  # of a line, in a message
_PATIENCE = 16  # rare shapes to try among lines of one length, before reading the rest one at a time
_TRANSPOSED_LINES = 1 << 12  # at a time, to stay in the processor's cache
_MAX_THREADS = 4  # more only wait for the interpreter's lock
_HEX_VALUES = bytes.maketrans(string.hexdigits.encode(), bytes([*range(16), *range(10, 16)]))
_BASE_64_DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
_BASE_64_VALUES = bytes.maketrans(_BASE_64_DIGITS.encode(), bytes(range(64)))

Bytes = NDArray[np.uint8]
Indices = NDArray[np.intp]


def read_text(name: str, form: TextFormat, pieces: Iterable[bytes]) -> Rows:
    rows = Rows(name, form.name, times_are_steps=form.times_are_steps, start_us=form.start_us)
    parts = (
        _Part(rows, form, text, first=not index) for index, text in enumerate(_whole_lines(rows, pieces))
    )
    lines = unreadable = without_time = 0
    for part in _parsed_in_order(parts):
        if part.too_long is not None:
            raise InputError(
                f"{name}: line {lines + part.too_long + 1} is longer than {MAX_LINE_BYTES} bytes"
            )
        rows.append(part.block)
        rows.first_unreadable = rows.first_unreadable or part.first_unreadable()
        lines += len(part.block.codes)
        unreadable += len(part.block.codes) - int(np.count_nonzero(part.block.codes))
        without_time += part.without_time
        if without_time > MAX_LINES_WITHOUT_TIME:
            raise InputError(f"{name}: over {MAX_LINES_WITHOUT_TIME:,} lines are empty or comments")
        if unreadable > MAX_UNREADABLE_LINES:
            problem = f"over {MAX_UNREADABLE_LINES:,} lines cannot be read as {form.name}"
            raise InputError(f"{name}: {problem}, such as {rows.first_unreadable!r}")
    return rows


def _whole_lines(rows: Rows, pieces: Iterable[bytes]) -> Iterator[memoryview]:
    """The same bytes, cut at the ends of lines. Only a line that straddles two pieces is copied."""
    rest = b""
    for piece in pieces:
        start, end = piece.find(b"\n") + 1 if rest else 0, piece.rfind(b"\n") + 1
        if start:
            yield memoryview(rest + piece[:start])
        if start < end:
            yield memoryview(piece)[start:end]
        rest = piece[end:] if end else rest + piece
        if rest.endswith(b"\0"):  # a power cut leaves zeros at the end of a file; one marks its line as cut
            rest = rest.rstrip(b"\0") + b"\0"
        if len(rest) > MAX_LINE_BYTES:
            break
    if rest:
        rows.ends_mid_line = True
        yield memoryview(rest + b"\n")


def _parsed_in_order(parts: Iterable["_Part"]) -> Iterator["_Part"]:
    """Parse a few parts ahead on threads, which run side by side while they are within numpy."""
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[_Part]] = deque()
    try:
        for part in parts:
            pending.append(pool.submit(part.parse))
            if len(pending) > 2 * threads + 1:  # every other part is a single line
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class _Part:
    """Consecutive lines of a file, on their way to a block of rows."""

    def __init__(self, rows: Rows, form: TextFormat, text: memoryview, first: bool) -> None:
        self.code, self.form, self.text = rows.code, form, text
        self.header_lines = form.header_lines if first else 0
        self.without_time = self.unmatched = 0  # counts of lines
        self.too_long: int | None = None  # the index of such a line

    def parse(self) -> Self:
        ends = np.flatnonzero(np.frombuffer(self.text, np.uint8) == ord("\n"))
        self.starts = np.concatenate(([0], ends[:-1] + 1))
        lengths = ends - self.starts
        if lengths.max() > MAX_LINE_BYTES:
            self.too_long = int(np.argmax(lengths > MAX_LINE_BYTES))
            return self
        self.block = Block.unreadable(len(ends))
        lengths[: self.header_lines] = 0  # passed over, like empty lines
        by_length = np.argsort(lengths.astype(np.min_scalar_type(lengths.max())), kind="stable")
        for lines in np.split(by_length, np.flatnonzero(np.diff(lengths[by_length])) + 1):
            self._parse_equally_long(lines, int(lengths[lines[0]]))
        self.block.payloads.byteswap(inplace=True)
        return self

    def first_unreadable(self) -> str:
        if self.block.codes.all():
            return ""
        text = self.text[self.starts[self.block.codes.argmin()] :][:_QUOTED_BYTES].tobytes()
        return text.partition(b"\n")[0].decode(errors="replace").strip()

    def _parse_equally_long(self, lines: Indices, length: int) -> None:
        if not length:
            self.block.codes[lines] = self.code(Traits(Kind.OTHER))
            self.without_time += len(lines)
            return
        patience = _PATIENCE
        columns = self._columns(lines, length)
        while patience and len(lines) >= _WORTHWHILE_LINES:
            before = len(lines)
            if line := self.form.match(columns[:, 0].tobytes()):
                lines, columns = self._parse_alike(line, lines, columns)
            else:
                lines, columns = lines[1:], columns[:, 1:]
            patience -= before - len(lines) < max(_WORTHWHILE_LINES, _WORTHWHILE_SHARE * before)
        for index, start in zip(lines.tolist(), self.starts[lines].tolist(), strict=True):
            text = self.text[start : start + length].tobytes()
            if line := self.form.match(text):
                self._store(index, line.meaning(partial(number_in_line, text)))
                self.without_time += "whole" not in line.groups
            else:
                self.unmatched += 1
            if self.unmatched > MAX_UNREADABLE_LINES or self.without_time > MAX_LINES_WITHOUT_TIME:
                return  # the file is about to be refused

    def _columns(self, lines: Indices, length: int) -> Bytes:
        """The lines' characters, with a row for each position in the line."""
        # Every stretch of this length in the text, so that one indexing copies out whole lines.
        stretches = np.ndarray(len(self.text) - length + 1, f"V{length}", self.text, strides=(1,))
        columns = np.empty((length, len(lines)), np.uint8)
        for start in range(0, len(lines), _TRANSPOSED_LINES):
            batch = slice(start, start + _TRANSPOSED_LINES)
            columns[:, batch] = stretches[self.starts[lines[batch]]].view(np.uint8).reshape(-1, length).T
        return columns

    def _parse_alike(self, first: Line, lines: Indices, columns: Bytes) -> tuple[Indices, Bytes]:
        """Read the lines that have the shape of the first, and return the others."""
        is_alike = _same_shape(first, columns)
        others = np.flatnonzero(~is_alike)
        remaining = lines[others], columns.take(others, axis=1)
        if len(others) > len(lines) // 2:
            alike = np.flatnonzero(is_alike)
            lines, columns, others = lines[alike], columns.take(alike, axis=1), others[:0]
        # It is quicker to read a few others wrongly and undo that, than to copy the many without them.
        self._store(lines, first.meaning(partial(_number_in_columns, columns)))
        if len(others):
            self._store(lines[others], UNREADABLE)
        self.without_time += 0 if "whole" in first.groups else len(lines) - len(others)
        return remaining

    def _store(self, lines: int | Indices, meaning: Meaning) -> None:
        self.block.codes[lines] = np.uint16(self.code(meaning.traits)) * meaning.valid
        self.block.t_us[lines] = meaning.t_us
        self.block.ids[lines] = meaning.ids & 0xFFFF_FFFF
        self.block.payloads[lines] = meaning.payloads


def _same_shape(first: Line, columns: Bytes) -> NDArray[np.bool_]:
    """Which lines differ from the first in their digits alone. A column's extremes often clear it for all."""
    lowest, highest = columns.min(axis=1).tolist(), columns.max(axis=1).tolist()
    varying = {column for column in range(len(columns)) if lowest[column] < highest[column]}
    varying -= {*first.free_columns()}
    alike = np.ones(columns.shape[1], bool)
    for base, variable in first.variable_columns().items():
        numerals = range(ord("0"), ord("0") + min(base, 10))
        doubtful = [
            each for each in variable if lowest[each] not in numerals or highest[each] not in numerals
        ]
        if doubtful:
            alike &= _are_digits(columns[doubtful], base)
        varying -= {*variable}
    for column in varying:
        alike &= columns[column] == columns[column, 0]
    return alike


def _are_digits(characters: Bytes, base: int) -> NDArray[np.bool_]:
    """For each line, whether all these characters are digits. It works in place, and spoils them."""
    is_digit = characters - ord("0") < min(base, 10)
    if base == 64:
        is_digit |= (characters == ord("+")) | (characters == ord("/"))
    if base > 10:
        characters |= ord("a") - ord("A")
        characters -= ord("a")
        is_digit |= characters < (6 if base == 16 else 26)
    return np.asarray(is_digit.all(axis=0))


def number_in_line(text: bytes, digits: Digits, base: int) -> Numbers:
    values, number = _BASE_64_VALUES if base == 64 else _HEX_VALUES, 0
    for column in digits:
        number = number * base + values[text[column]]
    return number


def _number_in_columns(columns: Bytes, digits: Digits, base: int) -> Numbers:
    """Join neighbouring digits, then neighbouring pairs and so on, each time in the narrowest type."""
    if not digits:
        return 0
    values = columns[list(digits)]
    if base == 64:
        values = np.frombuffer(values.tobytes().translate(_BASE_64_VALUES), np.uint8).reshape(values.shape)
    else:
        if base == 16:
            values += 9 * (values >= ord("A")).view(np.uint8)
        values &= 0xF
    while len(values) > 1:
        unpaired = len(values) % 2
        joined = values[1 - unpaired :: 2].astype(np.min_scalar_type(min(base**2, 1 << 64) - 1))
        joined[unpaired:] += values[unpaired::2] * joined.dtype.type(base)
        values, base = joined, base**2
    return values[0].astype(np.uint64, copy=False)
