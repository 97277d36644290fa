"""Delimited tables as people save them: any separator, titles, empty rows, letter case, decimal commas."""

import csv
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.source import Source
from canwarden.errors import InputError
from canwarden.files import StrPath

if TYPE_CHECKING:
    import polars as pl

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 100
MAX_TABLE_BYTES = 256 << 20  # a table is held in memory as text
_GROUPED = r"^[-+]?[1-9]\d{0,2}[,.]\d{3}$"  # 1,234 is a thousand to some and about one to others
_NO_VALUE = r"(?i)^(|nan|na|n/a|null|none)$"
NOT_UTF_8 = "is not UTF-8 text; save the table as CSV UTF-8"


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
    """The first line that a separator splits into acceptable names. Blanks come last, as titles have them."""
    for separators in SEPARATORS, " ":
        for number, line in enumerate(lines[:MAX_TITLE_LINES], 1):
            if separators == " " and any(other in line for other in SEPARATORS):
                continue
            for separator in separators:
                if accepts(names := split_cells(line, separator)):
                    return Header(number, separator, names)
    return None


def require_header(name: str, head: list[str], required: Sequence[str]) -> Header:
    header = find_header(head, lambda names: all(positions(names, column) for column in required))
    if header is None:
        raise InputError(f"{name}: {describe_missing(head, required)}")
    return header


class Columns(ABC):
    """Cells under a header. A column may be asked for in any case, with or without its unit."""

    name: str
    header: Header
    lines: "list[int] | NDArray[np.int64]"  # where each row starts in the file

    @abstractmethod
    def _cells(self, position: int) -> "pl.Series": ...

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return bool(positions(self.header.names, column))

    def numbers(self, column: str, *, empty: float | None = None) -> NDArray[np.float64]:
        """A column of finite numbers. An empty cell, NaN or N/A is refused unless `empty` gives its value."""
        cells = self._cells(self._position(column))
        parsed = cells.cast(float, strict=False)
        if parsed.has_nulls():
            cells = cells.str.strip_chars()
            self._check_decimal_marks(column, cells)
            parsed = cells.str.replace_many([",", "\N{MINUS SIGN}"], [".", "-"]).cast(float, strict=False)
        values = np.array(parsed.to_numpy(), np.float64)
        odd = np.flatnonzero(~np.isfinite(values))
        refused = odd if empty is None else odd[~cells[odd].str.contains(_NO_VALUE).to_numpy()]
        if len(refused):
            row = int(refused[0])
            raise self.error(row, f"{column} is {cells[row]!r}, which is not a number")
        values[odd] = empty
        return values

    def codes(self, column: str) -> tuple[list[str], NDArray[np.intp]]:
        """A column's distinct texts in order of appearance, and each row's index among them."""
        cells = self._cells(self._position(column))
        written = cells.unique(maintain_order=True)
        indices: dict[str, int] = {}
        codes = [indices.setdefault(_tidy(text), len(indices)) for text in written]
        return list(indices), cells.replace_strict(written, codes).to_numpy().astype(np.intp)

    def error(self, row: int, problem: str) -> InputError:
        """A refusal that names the file and the row's line."""
        return InputError(f"{self.name}: line {self.lines[row]}: {problem}")

    def _position(self, column: str) -> int:
        found = positions(self.header.names, column)
        if len(found) != 1:
            count, names = "more than one" if found else "no", ", ".join(self.header.names)
            raise InputError(f"{self.name}: has {count} column {column!r}; its columns are {names}")
        return found[0]

    def _check_decimal_marks(self, column: str, cells: "pl.Series") -> None:
        """Refuse a comma, or a point among commas, that may be grouping thousands."""
        with_comma = cells.str.contains(",", literal=True)
        if not with_comma.any() or not (unclear := cells.str.contains(_GROUPED)).any():
            return
        has_points = cells.str.contains(".", literal=True).any()
        if has_points or (unclear.equals(with_comma) and self.header.separator != ";"):
            row = int(unclear.arg_true()[0])
            problem = "is ambiguous; write numbers with a decimal point, and without thousands marks"
            raise self.error(row, f"{column} {cells[row]!r} {problem}")


@dataclass(frozen=True)
class Table(Columns):
    """A whole table, as text. `batches` reads one that is too long for that."""

    name: str
    header: Header
    rows: list[list[str]]  # each as wide as the header
    lines: list[int]

    def text(self, column: str) -> list[str]:
        position = self._position(column)
        return [_tidy(row[position]) for row in self.rows]

    def _cells(self, position: int) -> "pl.Series":
        import polars as pl

        return pl.Series([row[position] for row in self.rows], dtype=pl.String)


def read_table(path: StrPath, required: Sequence[str]) -> Table:
    """Read UTF-8 text, gzipped or not, from the first line that names all the required columns."""
    name, text = str(path), io.StringIO(read_text(path), newline=None)
    header = require_header(name, list(islice(text, MAX_TITLE_LINES)), required)
    text.seek(0)
    return parse_rows(name, header, islice(text, header.line, None), header.line + 1)


def parse_rows(
    name: str, header: Header, text: Iterator[str], first_line: int, last_line: float = inf
) -> Table:
    """The rows that start on these lines, but for empty ones and repeats of the header."""
    # Strict, since an unclosed quote would swallow the rows after it.
    reader = csv.reader(text, delimiter=header.separator, skipinitialspace=True, strict=True)
    rows, lines, width, line = [], [], len(header.names), first_line
    try:
        while line <= last_line and (cells := next(reader, None)) is not None:
            if "".join(cells[width:]).strip():
                raise InputError(
                    f"{name}: line {line}: has {len(cells)} cells under {width} names; "
                    f"put quotes around a cell that holds {header.separator!r}"
                )
            if "".join(cells).strip() and cells != header.names:
                rows.append(cells if len(cells) == width else (cells + [""] * width)[:width])
                lines.append(line)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"{name}: line {line}: a quoted cell is not closed properly ({error})") from error
    return Table(name, header, rows, lines)


def read_text(path: StrPath) -> str:
    content = Source(Path(path)).read_bytes(MAX_TABLE_BYTES)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} {NOT_UTF_8}") from error


def positions(names: list[str], column: str) -> list[int]:
    """The columns with this name: as spelled, or else loosely, or else before a unit in brackets."""
    for spell in (str, column_key, lambda name: column_key(re.sub(r"[(\[].*", "", name))):
        wanted = column if spell is str else column_key(column)
        if found := [position for position, name in enumerate(names) if spell(name) == wanted]:
            return found
    return []


def describe_missing(head: list[str], required: Sequence[str]) -> str:
    if not "".join(head).strip():
        return "is empty"
    nearest = find_header(head, lambda names: any(positions(names, column) for column in required))
    if nearest is None:
        return f"has no header line with the columns {', '.join(required)}"
    missing = [repr(column) for column in required if not positions(nearest.names, column)]
    return f"has no column {' or '.join(missing)}; line {nearest.line} names {', '.join(nearest.names)}"


def _tidy(cell: str) -> str:
    return cell.replace("\N{NO-BREAK SPACE}", " ").strip()
