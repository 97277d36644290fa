"""Faults to and from files: CSV, JSON Lines and lists of trouble codes."""

import csv
import io
import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import msgspec

from canwarden.capture.tables import (
    MAX_TITLE_LINES,
    Header,
    Table,
    column_key,
    parse_rows,
    read_text,
    require_header,
)
from canwarden.errors import InputError
from canwarden.faults.record import COLUMNS, Fault, without_colours
from canwarden.files import StrPath, write_atomically

_CODE_LINE = re.compile(r"\W*([PBCU][0-3][0-9A-F]{3}(?:-[0-9A-F]{2}\b)?)[-\u2013\u2014\s:,;|=\"]+(.*)", re.I)
_SYSTEMS = {"P": "Powertrain", "B": "Body", "C": "Chassis", "U": "Network"}  # by a code's letter
_CODE_COLUMNS = ("code", "dtc", "trouble code", "fault code")
_JSON_SUFFIXES = {".jsonl", ".ndjson"}
_MOST_JSON_KEYS = 1000  # real records have dozens
# Where a spreadsheet could start a formula: at a cell's start, or after what it may take for a separator.
_FORMULA_START = re.compile(r"(^|[;\t\n])(?=[ '\"]*[-=+@])")
_GUARDED_START = re.compile(r"(^|[;\t\n])'(?=[ '\"]*[-=+@])")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Columns:
    """A file's names for the parts of a fault. None stands for the usual name, if the file has it."""

    description: Sequence[str] = ("description",)  # several are joined
    id: str | None = None
    fault_class: str | None = None
    cause: str | None = None
    fix: str | None = None

    @property
    def required(self) -> list[str]:
        return [*self.description, *filter(None, [self.id, self.fault_class, self.cause, self.fix])]

    @property
    def others(self) -> list[str]:
        return [self.id or "id", self.fault_class or "class", self.cause or "cause", self.fix or "fix"]


def read_faults(path: StrPath, columns: Columns | None = None, id_prefix: str = "") -> list[Fault]:
    """All the faults of a file, or an error that names the first line that is not one."""
    columns = columns or Columns()
    table = _read_any(path, columns)
    cells = [_descriptions(table, columns), *(_cells(table, name) for name in columns.others)]
    faults, first_rows = [], dict[str, int]()
    for row, (description, fault_id, fault_class, cause, fix) in enumerate(zip(*cells, strict=True)):
        try:
            fault = Fault(description, fault_class, cause, fix, fault_id)
        except InputError as error:
            raise table.error(row, str(error)) from error
        faults.append(replace(fault, id=id_prefix + fault.id) if id_prefix else fault)
        first = first_rows.setdefault(fault.id, row)
        if faults[first] != faults[row]:
            raise table.error(
                row, f"the id {fault.id!r} is that of another fault, on line {table.lines[first]}"
            )
    used = set(map(column_key, [*_description_names(table, columns), *columns.others]))
    if unused := [name for name in table.header.names if name and column_key(name) not in used]:
        logger.info("%s: not stored: %s (see --class-column and the like).", path, ", ".join(unused))
    return faults


def read_queries(path: StrPath, columns: Columns) -> list[tuple[str, str]]:
    """The id and text of each query. One with no id gets its place in the file, from 1."""
    table = _read_any(path, columns)
    queries = zip(_cells(table, columns.id or "id"), _descriptions(table, columns), strict=True)
    return [(query_id or str(place), text) for place, (query_id, text) in enumerate(queries, 1)]


def write_faults(faults: Iterable[Fault], path: StrPath) -> None:
    """Write CSV or JSON Lines, as the name's ending says. Importing either gives the same faults back."""
    suffix = Path(path).suffix.lower()
    if suffix in _JSON_SUFFIXES:
        write_atomically(path, msgspec.json.Encoder().encode_lines(fault.as_json() for fault in faults))
    elif suffix in (".csv", ""):
        text = io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_ALL)
        writer.writerow(COLUMNS)
        writer.writerows([_FORMULA_START.sub(r"\1'", cell) for cell in fault.row] for fault in faults)
        write_atomically(path, text.getvalue().encode("utf-8-sig"))  # Excel needs the mark to read UTF-8
    else:
        raise InputError(f"{path}: faults are exported as .csv or .jsonl")


def _descriptions(table: Table, columns: Columns) -> list[str]:
    parts = [_cells(table, name) for name in _description_names(table, columns)]
    return [" ".join(row) for row in zip(*parts, strict=True)]


def _description_names(table: Table, columns: Columns) -> list[str]:
    """A column of trouble codes leads the description, so that the codes can be looked up."""
    named = set(map(column_key, columns.description))
    codes = [name for name in _CODE_COLUMNS if name in table and column_key(name) not in named]
    return [*codes, *columns.description]


def _cells(table: Table, name: str) -> list[str]:
    return table.text(name) if name in table else [""] * len(table)


def _read_any(path: StrPath, columns: Columns) -> Table:
    """The content tells the format. Lines that start with codes are a table if they have a header."""
    text = without_colours(read_text(path))
    if re.match(r"\s*\[\s*\{", text):
        raise InputError(f"{path}: is one JSON array; save it as JSON Lines, with one object on each line")
    if re.match(r'\s*\{\s*["}]', text) or Path(path).suffix.lower() in _JSON_SUFFIXES:
        return _read_json_lines(str(path), text, columns)
    if _is_code_list(text, columns):
        return _read_code_list(str(path), text)
    return _read_csv(str(path), text, columns)


def _read_csv(name: str, text: str, columns: Columns) -> Table:
    """From the text at hand, since a pipe cannot be read again. An export's guards come off."""
    lines = io.StringIO(text, newline=None)
    header = require_header(name, list(islice(lines, MAX_TITLE_LINES)), columns.required)
    lines.seek(0)
    table = parse_rows(name, header, islice(lines, header.line, None), header.line + 1)
    rows = [[_GUARDED_START.sub(r"\1", cell) if "'" in cell else cell for cell in row] for row in table.rows]
    return replace(table, rows=rows)


def _lines(text: str) -> Iterable[tuple[int, str]]:
    numbered = enumerate(io.StringIO(text, newline=None), 1)
    return ((number, line.strip()) for number, line in numbered if line.strip(" \t\n,;"))


def _read_json_lines(name: str, text: str, columns: Columns) -> Table:
    records = {}
    for number, line in _lines(text):
        try:
            records[number] = msgspec.json.decode(line, type=dict[str, object])
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"{name}: line {number}: is not a JSON object ({error})") from error
    names = {column_key(key): key for record in records.values() for key in record}
    if len(names) > _MOST_JSON_KEYS:
        raise InputError(f"{name}: has {len(names):,} different keys; the limit is {_MOST_JSON_KEYS:,}")
    rows = []
    for record in records.values():
        by_key = {column_key(key): value for key, value in record.items()}
        rows.append([_json_cell(by_key.get(key)) for key in names])
    table = Table(name, Header(0, "", list(names.values())), rows, list(records))
    for column in columns.required if rows else []:
        table.text(column)  # refuses a key that no record has
    return table


def _json_cell(value: object) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _is_code_list(text: str, columns: Columns) -> bool:
    """Whether a code's line comes before any header."""
    for _, line in islice(_lines(text), MAX_TITLE_LINES):
        if _CODE_LINE.match(line):
            return columns == Columns()
        if "description" in (column_key(cell) for cell in re.split(r"[,;\t|]", line)):
            break
    return False


def _read_code_list(name: str, text: str) -> Table:
    """`P0420 - Catalyst efficiency`. The code is the id; a further meaning of it becomes `P0420/2`."""
    rows: list[list[str]] = []
    lines, titles = [], 0
    ids: dict[str, str] = {}  # by description
    meanings: Counter[str] = Counter()
    for number, line in _lines(text):
        parts = _CODE_LINE.match(line)
        if line.startswith("#") or not (parts or rows):
            titles += 1
            continue
        if not parts:
            raise InputError(f"{name}: line {number}: is not a trouble code followed by its meaning")
        code, meaning = parts[1].upper(), parts[2].strip(' ,;\t"')
        description = f"{code} {meaning}"
        if description not in ids:
            meanings[code] += 1
            ids[description] = code if meanings[code] == 1 else f"{code}/{meanings[code]}"
        rows.append([ids[description], description, _SYSTEMS[code[0]]])
        lines.append(number)
    if titles:
        logger.info("%s: titles and comments passed over: %d.", name, titles)
    return Table(name, Header(0, "", ["id", "description", "class"]), rows, lines)
