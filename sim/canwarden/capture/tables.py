"""Delimited tables as people save them: any separator, titles, empty rows, letter case, decimal commas."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.source import Source
from canwarden.errors import InputError
from canwarden.files import StrPath

SEPARATORS = ",;\t| "
MAX_TITLE_LINES = 100
MAX_TABLE_BYTES = 256 << 20  # a table is held in memory as text
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[,.]\d{3}")  # 1,234 is a thousand to some and about one to others


def column_key(name: str) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Header:
    line: int  # counted from 1
    separator: str
    names: list[str]


def split_cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip("\r\n ")], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def find_header(lines: Sequence[str], accepts: Callable[[list[str]], bool]) -> Header | None:
    """The first line that some separator splits into acceptable names."""
    for number, line in enumerate(lines[:MAX_TITLE_LINES], 1):
        splits = {separator: split_cells(line, separator) for separator in SEPARATORS}
        for separator, names in splits.items():
            is_prose = separator == " " and any(other in line for other in SEPARATORS[:-1])
            if not is_prose and accepts(names):
                return Header(number, separator, names)
    return None


@dataclass(frozen=True)
class Table:
    """The rows under a header. A column may be asked for in any case, with or without its unit."""

    name: str
    header: Header
    rows: list[list[str]]  # each as wide as the header
    lines: list[int]  # where each row starts in the file

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, column: str) -> bool:
        return bool(_positions(self.header.names, column))

    def text(self, column: str) -> list[str]:
        positions = _positions(self.header.names, column)
        if len(positions) != 1:
            count = "more than one" if positions else "no"
            names = ", ".join(self.header.names)
            raise InputError(f"{self.name}: has {count} column {column!r}; its columns are {names}")
        return [row[positions[0]].replace("\N{NO-BREAK SPACE}", " ").strip() for row in self.rows]

    def numbers(self, column: str, *, empty: float | None = None) -> NDArray[np.float64]:
        """A column of finite numbers. An empty cell is refused, unless `empty` gives its value."""
        cells = self.text(column)
        self._check_decimal_marks(column, cells)
        values = np.array([_number(cell) for cell in cells], np.float64)
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            if cells[row] or empty is None:
                raise self.error(row, f"{column} is {cells[row]!r}, which is not a number")
            values[row] = empty
        return values

    def _check_decimal_marks(self, column: str, cells: list[str]) -> None:
        """Refuse a comma, or a point among commas, that may be grouping thousands."""
        with_comma = [row for row, cell in enumerate(cells) if "," in cell]
        if not with_comma:
            return
        unclear = [row for row, cell in enumerate(cells) if _GROUPED.fullmatch(cell)]
        has_points = any("." in cell for cell in cells)
        if unclear and (has_points or (unclear == with_comma and self.header.separator != ";")):
            problem = "is ambiguous; write numbers with a decimal point, and without thousands marks"
            raise self.error(unclear[0], f"{column} {cells[unclear[0]]!r} {problem}")

    def error(self, row: int, problem: str) -> InputError:
        """A refusal that names the file and the row's line."""
        return InputError(f"{self.name}: line {self.lines[row]}: {problem}")


def read_table(path: StrPath, required: Sequence[str]) -> Table:
    """Read UTF-8 text, gzipped or not, from the first line that names all the required columns."""
    name, text = str(path), io.StringIO(_read_text(path), newline=None)
    head = list(islice(text, MAX_TITLE_LINES))
    header = find_header(head, lambda names: all(_positions(names, column) for column in required))
    if header is None:
        raise InputError(f"{name}: {_describe_missing(head, required)}")
    text.seek(0)
    rows, lines, width = [], [], len(header.names)
    for line, cells in _records(name, islice(text, header.line, None), header):
        if len(cells) > width and "".join(cells[width:]).strip():
            raise InputError(
                f"{name}: line {line}: has {len(cells)} cells under {width} names; "
                f"put quotes around a cell that holds {header.separator!r}"
            )
        if "".join(cells).strip() and cells != header.names:
            rows.append(cells if len(cells) == width else (cells + [""] * width)[:width])
            lines.append(line)
    return Table(name, header, rows, lines)


def _read_text(path: StrPath) -> str:
    content = Source(Path(path)).read_bytes(MAX_TABLE_BYTES)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8 text; save the table as CSV UTF-8") from error


def _records(name: str, lines: Iterator[str], header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each record with its first line. Strict, since an unclosed quote would swallow the rows after it."""
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for cells in reader:
            yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}: line {line}: a quoted cell is not closed properly ({error})") from error


def _positions(names: list[str], column: str) -> list[int]:
    """The columns with this name: as spelled, or else loosely, or else before a unit in brackets."""
    for spell in (str, column_key, lambda name: column_key(re.sub(r"[(\[].*", "", name))):
        wanted = column if spell is str else column_key(column)
        if found := [position for position, name in enumerate(names) if spell(name) == wanted]:
            return found
    return []


def _describe_missing(head: list[str], required: Sequence[str]) -> str:
    if not "".join(head).strip():
        return "is empty"
    nearest = find_header(head, lambda names: any(_positions(names, column) for column in required))
    if nearest is None:
        return f"has no header line with the columns {', '.join(required)}"
    missing = [repr(column) for column in required if not _positions(nearest.names, column)]
    return f"has no column {' or '.join(missing)}; line {nearest.line} names {', '.join(nearest.names)}"


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan
