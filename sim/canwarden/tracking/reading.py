"""The two input tables."""

import logging
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo

import numpy as np

from canwarden.capture.batches import read_batches
from canwarden.capture.tables import Columns, read_table
from canwarden.errors import InputError
from canwarden.files import StrPath
from canwarden.tracking.records import READING, Floats, Indices, Rows, Sensors

logger = logging.getLogger(__name__)

_MAX_INCOMPLETE_SHARE = 0.5  # beyond it, the file is broken and not just the odd row
_NO_NAMES = {"", "nan", "na", "n/a", "null", "none"}


def read_sensors(path: StrPath) -> Sensors:
    table = read_table(path, ["sensor", "x", "y", "range"])
    names = table.text("sensor")
    if "" in names:
        raise table.error(names.index(""), "the sensor has no name")
    x, y, ranges = (table.numbers(column) for column in ("x", "y", "range"))
    try:
        return Sensors(names, x, y, ranges)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


class ReadingsFile:
    """Iterating gives arrays of READING, in the file's order. Its counts are complete after that."""

    def __init__(self, path: StrPath, sensors: Sensors) -> None:
        self.path, self._sensors = path, sensors
        self._folded = _by_folded_name(sensors)
        self.readings = 0
        self.incomplete = 0  # rows that lack a value: to the tracker, each is one more miss
        self._first_incomplete_line = 0
        self._has_dates: bool | None = None
        self._zone: tzinfo | None = None

    def __iter__(self) -> Iterator[Rows]:
        for batch in read_batches(self.path, ["time", "sensor", "x", "y", "radius"]):
            yield self._parse(batch)
        lacking = f"{self.incomplete:,} row(s) lack a value, the first on line {self._first_incomplete_line}"
        if self.incomplete > _MAX_INCOMPLETE_SHARE * (self.readings + self.incomplete):
            raise InputError(f"{self.path}: {lacking}; a reading needs its time, sensor, x, y and radius")
        if self.incomplete:
            logger.warning(f"{self.path}: {lacking}; they are left out")
        if not self.readings:
            raise InputError(f"{self.path}: has no readings")

    def format_time(self, time: float) -> str:
        """As a number or a date, whichever the file holds."""
        if self._has_dates:
            return datetime.fromtimestamp(time, self._zone or UTC).replace(tzinfo=self._zone).isoformat()
        return np.format_float_positional(time, trim="-")

    def _parse(self, batch: Columns) -> Rows:
        time, sensor = self._times(batch), self._sensor_numbers(batch)
        x, y, radius = (batch.numbers(column, empty=np.nan) for column in ("x", "y", "radius"))
        if (radius < 0).any():
            raise batch.error(int(np.argmax(radius < 0)), "the radius is negative")
        is_complete = ~np.isnan(time + x + y + radius) & (sensor >= 0)
        if not self.incomplete and not is_complete.all():
            self._first_incomplete_line = batch.lines[int(np.argmin(is_complete))]
        readings = np.empty(len(batch), READING)
        readings["time"], readings["sensor"] = time, sensor
        readings["position"], readings["radius"] = x + 1j * y, radius
        self.readings += int(is_complete.sum())
        self.incomplete += int((~is_complete).sum())
        return readings if is_complete.all() else readings[is_complete]

    def _sensor_numbers(self, batch: Columns) -> Indices:
        """-1 where the cell is empty."""
        names, codes = batch.codes("sensor")
        exact, folded = self._sensors.index, self._folded
        numbers = np.array([exact.get(name, folded.get(name.casefold(), -1)) for name in names])
        for code in np.flatnonzero(numbers < 0):
            if names[code].casefold() not in _NO_NAMES:
                problem = f"sensor {names[code]!r} is not in the table of sensors"
                raise batch.error(
                    int(np.argmax(codes == code)), f"{problem}, which starts with {self._sensors.names[0]!r}"
                )
        return np.asarray(numbers[codes])

    def _times(self, batch: Columns) -> Floats:
        if self._has_dates is None:
            first = next(filter(None, batch.codes("time")[0]), "")
            date = _date(first) if "-" in first else None  # 20240101 is a number
            self._has_dates = date is not None or ":" in first or "/" in first
            self._zone = date.tzinfo if date else None
        if not self._has_dates:
            return batch.numbers("time", empty=np.nan)
        texts, codes = batch.codes("time")
        seconds = np.full(len(texts), np.nan)
        for code, text in enumerate(texts):
            if date := _date(text):
                seconds[code] = date.replace(tzinfo=date.tzinfo or self._zone or UTC).timestamp()
            elif text.casefold() not in _NO_NAMES:
                problem = f"time is {text!r}, which is not an ISO date like 2024-05-31 14:02:07"
                raise batch.error(int(np.argmax(codes == code)), problem)
        return seconds[codes]


def _by_folded_name(sensors: Sensors) -> dict[str, int]:
    """Letter case counts only where it tells two sensors apart."""
    folded = [str(name).casefold() for name in sensors.names]
    uses = Counter(folded)
    return {name: number for number, name in enumerate(folded) if uses[name] == 1}


def _date(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None
