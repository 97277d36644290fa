"""What the two kinds of table share: columns that go by several names, and times."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import US_PER_S
from canwarden.capture.columns import UNIT_WORDS
from canwarden.capture.grammar import TIME_UNITS
from canwarden.capture.source import Source
from canwarden.capture.tables import Columns, column_key
from canwarden.errors import InputError
from canwarden.files import StrPath

UNIT = f"(?:in)?(?:{'|'.join(UNIT_WORDS.values())})?"
TIME = "time|timestamp|t|ts|date|datetime"
MISSING = {"", "-", "nan", "nat", "na", "n/a", "#n/a", "<na>", "null", "(null)", "none", "nil", "\\n"}
_MAX_TIME_S = 1e11  # the year 5138: a larger time is in a smaller unit
_HEAD_BYTES = 1 << 16
_DATE_OR_CLOCK = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d+:\d\d")
# With the year last, only dots say which is the day: 05/06/2024 is May to some and June to others.
_DAYS = (
    re.compile(r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"),
    re.compile(r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})"),
)


def head_lines(path: StrPath) -> list[str]:
    with Source(Path(path)).open() as stream:
        return stream.file.read(_HEAD_BYTES).decode("utf-8-sig", errors="replace").splitlines()


def column_named(names: Sequence[str], *patterns: str) -> str | None:
    """The first column whose name, without case and punctuation, fits the first pattern that any fits."""
    fitting = (name for pattern in patterns for name in names if re.fullmatch(pattern, column_key(name)))
    return next(fitting, None)


def times_us(table: Columns, column: str, *, optional: bool = False) -> NDArray[np.float64]:
    """Numbers, in seconds unless the column's name has another unit, or dates, in UTC unless they say."""
    try:
        numbers = table.numbers(column, empty=np.nan if optional else None)
    except InputError:
        texts, codes = table.codes(column)
        if not any(_DATE_OR_CLOCK.match(text) for text in texts):
            raise
        return _dates_us(table, column, texts, optional)[codes]
    scaled = np.rint(numbers * 10.0 ** TIME_UNITS[_unit(column)])
    for row in np.flatnonzero(np.abs(scaled) > _MAX_TIME_S * US_PER_S)[:1].tolist():
        problem = (
            f"{column} is {numbers[row]:.0f}, which is too large; put its unit in its name, as in time_ms"
        )
        raise table.error(row, problem)
    return np.asarray(scaled)


def _unit(column: str) -> str:
    for unit, words in UNIT_WORDS.items():
        if unit != "s" and re.search(f"(?:{words})$", column_key(column)):
            return unit
    return "s"


def _as_iso(text: str) -> str:
    for spelling in _DAYS:
        if day := spelling.match(text):
            clock = re.sub(r"^ (?=\d:)", " 0", text[day.end() :])  # spreadsheets write 9:05
            return f"{day['year']}-{day['month']:0>2}-{day['day']:0>2}{clock}"
    return text


def _dates_us(table: Columns, column: str, texts: list[str], optional: bool) -> NDArray[np.float64]:
    seconds = np.full(len(texts), np.nan)
    for code, text in enumerate(texts):
        if not optional or text.casefold() not in MISSING:
            try:
                moment = datetime.fromisoformat(_as_iso(text))
            except ValueError:
                row = int(np.argmax(table.codes(column)[1] == code))
                raise table.error(
                    row, f"{column} is {text!r}, not a date like 2024-05-31 14:02:07.25"
                ) from None
            seconds[code] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return np.asarray(np.rint(seconds * US_PER_S))
