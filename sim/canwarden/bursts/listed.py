"""The user's own list of bursts."""

import logging
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from canwarden.bursts.columns import TIME, UNIT, column_named, head_lines, times_us
from canwarden.bursts.load import Spans, merged
from canwarden.capture import US_PER_S
from canwarden.capture.source import Source
from canwarden.capture.tables import Header, Table, find_header, parse_rows, read_table, read_text
from canwarden.errors import InputError
from canwarden.files import StrPath

logger = logging.getLogger(__name__)

BurstTimes = StrPath | Iterable[float | tuple[float, float]]

ASSUMED_LENGTH_US = 200_000  # of a burst with no end given and none to be seen in the load
_SAME_ORIGIN_US = 10_000  # two clocks that start this close give the same result
_OVERHANG_US = 60 * US_PER_S  # a state table's last row may come this long before its last burst
_START = f"(?:burst)?(?:start|begin|from|onset)(?:time|timestamp)?{UNIT}", f"(?:burst)?(?:{TIME}){UNIT}"
_END = f"(?:burst)?(?:end|stop|to|until|finish)(?:time|timestamp)?{UNIT}"
_DURATION = f"(?:burst)?(?:duration|length){UNIT}"
_LOG = "(?:log|file|recording|capture)(?:file|name)?"


@dataclass(frozen=True, eq=False)
class Listed:
    """An end is NaN where none is given."""

    name: str
    starts_us: NDArray[np.float64]
    ends_us: NDArray[np.float64]
    logs: list[str] | None = None

    def shared_out(self, recordings: Sequence[str]) -> "list[Listed]":
        """The part for each recording, by the `log` column, which may leave out folders and suffixes."""
        if self.logs is None:
            if len(recordings) > 1:
                raise InputError(f"{self.name}: needs a column 'log' to say where each burst is")
            return [self]
        places = {log: self._place(log, recordings) for log in dict.fromkeys(self.logs)}
        owners = np.array([places[log] for log in self.logs])
        masks = [owners == place for place in range(len(recordings))]
        return [Listed(self.name, self.starts_us[mask], self.ends_us[mask]) for mask in masks]

    def spans(self, recording: str, first_us: int, last_us: int, seen: Spans | None) -> Spans:
        """On the recording's clock. A burst that is also `seen` in the load grows to cover all of that."""
        origin_us = self._origin_us(recording, first_us, last_us, is_table=seen is None)
        starts_us = self.starts_us + origin_us
        ends_us = np.where(np.isnan(self.ends_us), starts_us + ASSUMED_LENGTH_US, self.ends_us + origin_us)
        spans = np.column_stack([starts_us, ends_us]).astype(np.int64)
        if seen is None:
            return merged(spans)
        lows, highs = seen[:, 1].searchsorted(spans[:, 0]), seen[:, 0].searchsorted(spans[:, 1], "right")
        for span, low, high, end_us in zip(spans, lows, highs, self.ends_us, strict=True):
            if low < high:
                given_end_us = span[0] if np.isnan(end_us) else span[1]
                span[:] = min(span[0], seen[low, 0]), max(given_end_us, seen[high - 1, 1])
        return merged(spans)

    def _origin_us(self, recording: str, first_us: int, last_us: int, *, is_table: bool) -> int:
        """Times count from a log's first frame, or are a table's own; or the other way, if only that fits."""
        slack_us = _OVERHANG_US if is_table else _SAME_ORIGIN_US
        origins_us = (0, first_us) if is_table else (first_us, 0)
        strays = [
            self.starts_us[(shifted < first_us - slack_us) | (shifted > last_us + slack_us)]
            for shifted in (self.starts_us + origin_us for origin_us in origins_us)
        ]
        if all(map(len, strays)):
            stray_s, span_s = min(strays, key=len)[0] / US_PER_S, (last_us - first_us) / US_PER_S
            raise InputError(
                f"{self.name}: the burst at {stray_s:.3f} s is outside {recording}, "
                f"which starts at {first_us / US_PER_S:.3f} s and lasts {span_s:.3f} s"
            )
        if not is_table and not any(map(len, strays)) and abs(first_us) > slack_us and len(self.starts_us):
            logger.info(f"{self.name}: times are counted from the first frame of {recording}")
        return origins_us[1] if len(strays[0]) else origins_us[0]

    def _place(self, log: str, recordings: Sequence[str]) -> int:
        paths = [Path(each) for each in recordings]
        parts = Path(log).parts
        found = [place for place, path in enumerate(paths) if parts and path.parts[-len(parts) :] == parts]
        stem = Source(Path(log)).stem.casefold()
        found = found or [place for place, path in enumerate(paths) if Source(path).stem.casefold() == stem]
        if len(found) != 1:
            raise InputError(f"{self.name}: {log!r} names {'several' if found else 'none'} of the recordings")
        return found[0]


def read_listed(bursts: BurstTimes) -> Listed:
    """From a file, or from starts or (start, end) pairs in seconds."""
    if isinstance(bursts, str | os.PathLike):
        return _from_table(_read_table(bursts))
    pairs = [(each, np.nan) if np.isscalar(each) else each for each in bursts]
    starts_us, ends_us = np.rint(np.array(pairs, np.float64).reshape(-1, 2).T * US_PER_S)
    if not np.isfinite(starts_us).all() or (ends_us < starts_us).any() or np.isinf(ends_us).any():
        raise InputError("each burst needs a start in seconds, and may not end before it")
    return Listed("the list of bursts", starts_us, ends_us)


def _read_table(path: StrPath) -> Table:
    head = head_lines(path)
    first = next((line.strip() for line in head if line.strip()), "")
    if bare := re.fullmatch(r"\d+(?:\.\d*)?(?:([,;\t ]) *\d+\.\d*)?", first):  # times with no header
        implied = Header(0, bare[1] or ";", ["start", "end"])
        return parse_rows(str(path), implied, iter(read_text(path).splitlines()), 1)
    header = find_header(head, lambda names: bool(column_named(names, *_START)))
    if header and len(header.names) == 1:  # a comma in the only column is a decimal mark
        rows = read_text(path).splitlines()[header.line :]
        return parse_rows(str(path), replace(header, separator=";"), iter(rows), header.line + 1)
    return read_table(path, [column_named(header.names if header else [], *_START) or "start"])


def _from_table(table: Table) -> Listed:
    names = table.header.names
    starts_us = times_us(table, column_named(names, *_START) or "start")
    ends_us = np.full(len(table), np.nan)
    if end := column_named(names, _END):
        ends_us = times_us(table, end, optional=True)
    elif duration := column_named(names, _DURATION):
        ends_us = starts_us + times_us(table, duration, optional=True)
    for row in np.flatnonzero(ends_us < starts_us)[:1].tolist():
        raise table.error(row, "the burst ends before it starts")
    log = column_named(names, _LOG)
    return Listed(table.name, starts_us, ends_us, table.text(log) if log else None)
