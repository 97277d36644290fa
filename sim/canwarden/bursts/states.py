"""A table of state changes: a row for each time, name and value, in any order."""

import hashlib
import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from canwarden.bursts.columns import MISSING, TIME, UNIT, column_named, head_lines, times_us
from canwarden.bursts.timeline import FIRST_TEXT_CODE, Clock, Variable
from canwarden.capture.tables import find_header
from canwarden.errors import InputError
from canwarden.files import StrPath
from canwarden.progress import progress

logger = logging.getLogger(__name__)

MAX_NAMES = 50_000  # a car has a few thousand signals; more suggests that the columns are mixed up
_COLUMNS = {
    "time": f"(?:{TIME}){UNIT}",
    "name": "(?:signal|variable|parameter)(?:name)?|name|state(?:name)?|key",
    "value": "(?:new|signal|state)?value|val",
}


@dataclass(frozen=True, eq=False)
class States:
    """The rows, in order of time."""

    name: str
    t_us: NDArray[np.int64]
    owners: NDArray[np.uint16]  # each row's place among the names
    values: NDArray[np.float64]
    names: list[str]
    labels: dict[float, str]

    def variables(self, clock: Clock) -> Iterator[Variable]:
        order = np.argsort(self.owners, kind="stable")
        groups = np.split(order, np.bincount(self.owners, minlength=len(self.names)).cumsum()[:-1])
        for name, rows in sorted(zip(self.names, groups, strict=True), key=lambda pair: pair[0]):
            changes, values, early = clock.changes(self.t_us[rows], self.values[rows])
            labels = {
                code: self.labels[code] for code in np.unique(values[values <= FIRST_TEXT_CODE]).tolist()
            }
            yield Variable(None, name, changes, values, early, labels=labels)


def read_states(path: StrPath) -> States:
    """A value is a number, a category in any letter case, or missing: empty, null, NaN, N/A or infinite."""
    from canwarden.capture.batches import read_batches

    time, name, value = _column_names(path)
    numbers: dict[str, int] = {}  # by name, in any letter case
    spellings: dict[str, str] = {}
    labels: dict[float, str] = {}
    left_out: list[int] = []
    times, owners, values = [], [], []
    with progress(f"Reading {path}"):
        for batch in read_batches(path, [time, name, value]):
            names, codes = batch.codes(name)
            t_us = times_us(batch, time, optional=True)
            kept = ~np.isnan(t_us) & np.array([bool(each) for each in names])[codes]
            left_out += np.asarray(batch.lines)[~kept].tolist()
            places = [numbers.setdefault(each.casefold(), len(numbers)) for each in names]
            for each in names:
                spellings.setdefault(each.casefold(), each)
            if len(numbers) > MAX_NAMES:
                raise InputError(f"{path}: has over {MAX_NAMES:,} different texts under {name!r}")
            owners.append(np.array(places, np.uint16)[codes[kept]])
            times.append(t_us[kept].astype(np.int64))
            texts, codes = batch.codes(value)
            values.append(np.array([_value(text, labels) for text in texts])[codes[kept]])
    if not sum(map(len, times)):
        raise InputError(f"{path}: has no rows with a time and a name")
    if left_out:
        logger.warning(
            f"{path}: {len(left_out)} row(s) with no time or name left out, first at line {left_out[0]}"
        )
    all_us = np.concatenate(times)
    order = np.argsort(all_us, kind="stable")
    columns = all_us[order], np.concatenate(owners)[order], np.concatenate(values)[order]
    return States(str(path), *columns, list(spellings.values()), labels)


def _column_names(path: StrPath) -> list[str]:
    """As the file spells them or, if it lacks one, the usual names, which the reader's refusal then lists."""

    def spelled(names: list[str]) -> list[str]:
        return [found for pattern in _COLUMNS.values() if (found := column_named(names, pattern))]

    header = find_header(head_lines(path), lambda names: len(spelled(names)) == len(_COLUMNS))
    return spelled(header.names) if header else list(_COLUMNS)


def _value(text: str, labels: dict[float, str]) -> float:
    try:
        number = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        key = text.casefold()
        if key in MISSING:
            return math.nan
        # A code that follows from the text is the same in every table, with no list to share among workers.
        code = FIRST_TEXT_CODE - int.from_bytes(hashlib.blake2b(key.encode(), digest_size=6).digest())
        labels.setdefault(code, text)
        return code
    return number if FIRST_TEXT_CODE < number < math.inf else math.nan
