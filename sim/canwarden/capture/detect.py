"""Telling a file's format from its content, and reading its rows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from canwarden.capture import formats
from canwarden.capture.blf import read_blf
from canwarden.capture.grammar import TextFormat
from canwarden.capture.mdf import read_mdf
from canwarden.capture.options import ReadOptions
from canwarden.capture.rows import Kind, Rows
from canwarden.capture.source import Source, Stream
from canwarden.capture.text import MAX_LINE_BYTES, number_in_line, read_text
from canwarden.errors import InputError
from canwarden.progress import progress

_PIECE_BYTES = 4 << 20  # enough lines to make numpy's cost per call small
_HEAD_BYTES = 1 << 17  # about 2,000 lines, from which a table's units are judged
_SAMPLE_LINES = 200  # headers and a logger's start-up messages are shorter
_UNTIMED_CANDUMP = r"(?m)^\s*\w+\s+[0-9A-Fa-f]{3,8}\s+\[\d+\]"


def read_rows(source: Source, options: ReadOptions) -> Rows:
    with source.open() as stream:
        pieces = _with_progress(stream)
        first = next(pieces, b"")
        if first.startswith(b"LOGG") and b"\0" in first[:8]:
            return read_blf(stream, chain([first], pieces))
        if first.startswith((b"MDF     ", b"UnFinMF ")):
            return read_mdf(stream, chain([first], pieces))
        if b"\n" not in first:  # old Macintosh line ends, which Excel still offers
            first, pieces = first.replace(b"\r", b"\n"), (piece.replace(b"\r", b"\n") for piece in pieces)
        form = text_format(stream.name, first, options)
        return read_text(stream.name, form, chain([first], pieces))


def _with_progress(stream: Stream) -> Iterator[bytes]:
    pieces = stream.pieces(_PIECE_BYTES)
    shown = 0.0
    with progress(f"Reading {stream.name}", total=1) as advance:
        for piece in pieces:
            yield piece
            advance(stream.share_read - shown)
            shown = stream.share_read


def text_format(name: str, first: bytes, options: ReadOptions) -> TextFormat:
    head = first[:_HEAD_BYTES].decode("utf-8-sig", errors="replace")
    lines = [line[:MAX_LINE_BYTES] for line in head.split("\n")]
    sample = [line.encode() for line in lines if line.strip()][:_SAMPLE_LINES]
    for make in formats.FORMATS:
        if _fits(form := make(head), sample):
            return replace(form, time_unit=options.time_unit or "ms") if form is formats.PLAIN else form

    from canwarden.capture.columns import headerless_formats, table_format

    if table := table_format(name, lines, options):
        return table
    for form in headerless_formats(lines[:_SAMPLE_LINES]):
        if _fits(form, sample, least_bytes=1):  # any three numbers would pass for an empty frame
            return form
    raise InputError(f"{name}: {_why_unknown(head)}")


def _fits(form: TextFormat, sample: list[bytes], least_bytes: int = 0) -> bool:
    """Whether any line is a frame or an error in this format."""
    found = (
        line.meaning(partial(number_in_line, text)).traits for text in sample if (line := form.match(text))
    )
    return any(
        each.kind not in (Kind.OTHER, Kind.UNREADABLE) and each.length >= least_bytes for each in found
    )


def _why_unknown(head: str) -> str:
    if not head.strip():
        return "is empty"
    if "\0" in head:
        return "is neither UTF-8 text nor a BLF or MDF4 log; from a spreadsheet, save it as CSV UTF-8"
    if re.search(_UNTIMED_CANDUMP, head):
        return "has no times; record it with candump -l, or candump -ta"
    start = head.strip().splitlines()[0][:60]
    return (
        f"holds no CAN frames in a known format (it starts with {start!r}); "
        "a table needs a header that names its time, ID and data columns"
    )
