"""Long delimited tables, read a part at a time and as tolerantly as `tables` reads short ones."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from canwarden.capture.source import Source
from canwarden.capture.tables import MAX_TITLE_LINES, NOT_UTF_8, Columns, Header, parse_rows, require_header
from canwarden.errors import InputError
from canwarden.files import StrPath

MAX_LINE_CHARACTERS = 1 << 20
_BATCH_CHARACTERS = 4 << 20


@dataclass(frozen=True)
class Batch(Columns):
    name: str
    header: Header
    cells: pl.DataFrame
    lines: NDArray[np.int64]

    def _cells(self, position: int) -> pl.Series:
        return self.cells.to_series(position)


def read_batches(path: StrPath, required: Sequence[str]) -> Iterator[Columns]:
    """The rows of `read_table`, a few megabytes at a time. No batch is empty."""
    name = str(path)
    with (
        Source(Path(path)).open() as stream,
        io.TextIOWrapper(stream.file, "utf-8-sig", errors="surrogateescape") as file,
    ):
        text = _Text(name, file)
        head = list(islice(text.lines(), MAX_TITLE_LINES))
        header = require_header(name, head, required)
        first_line, part, size = (
            header.line + 1,
            "".join(head[header.line :]) + text.take(_BATCH_CHARACTERS),
            0,
        )
        while part:
            size += len(part)
            stream.check_size(size)
            batch: Columns | None = _split(name, header, part, first_line)
            if batch is None:  # a quoted cell may run on past the part's last line
                lines = chain(io.StringIO(part), text.lines())
                batch = parse_rows(name, header, lines, first_line, text.lines_taken)
            if len(batch):
                yield batch
            first_line, part = text.lines_taken + 1, text.take(_BATCH_CHARACTERS)


@dataclass
class _Text:
    name: str
    file: TextIO
    lines_taken: int = 0

    def lines(self) -> Iterator[str]:
        return iter(lambda: self.take(0), "")

    def take(self, characters: int) -> str:
        """This many characters and the rest of the last line, with its end."""
        text, rest = self.file.read(characters), self.file.readline(MAX_LINE_CHARACTERS)
        if len(rest) == MAX_LINE_CHARACTERS:
            line = self.lines_taken + text.count("\n") + 1
            raise InputError(f"{self.name}: line {line} is longer than {MAX_LINE_CHARACTERS:,} characters")
        text += rest
        try:
            text.encode()
        except UnicodeEncodeError as error:
            line = self.lines_taken + text.count("\n", 0, error.start) + 1
            raise InputError(f"{self.name}: line {line} {NOT_UTF_8}") from error
        if text and not text.endswith("\n"):
            text += "\n"
        self.lines_taken += text.count("\n")
        return text


def _split(name: str, header: Header, text: str, first_line: int) -> Batch | None:
    """The rows, if each is a line that the separator simply splits."""
    if '"' in text or header.separator == " ":
        return None
    lines = pl.Series([text[:-1]]).str.split("\n").item()
    filled = lines.str.contains(rf"[^\s{header.separator}]") & (lines != header.separator.join(header.names))
    cells = lines.filter(filled).str.splitn(header.separator, len(header.names) + 1).struct.unnest()
    if cells.to_series(-1).str.contains(rf"[^\s{header.separator}]").any():
        return None
    return Batch(name, header, cells.fill_null(""), first_line + np.flatnonzero(filled.to_numpy()))
