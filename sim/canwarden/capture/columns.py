"""Logs that are delimited tables: from the names of the columns to a text format."""

import logging
import re
from dataclasses import dataclass, replace

from canwarden.capture.formats import CLOCK, HEX
from canwarden.capture.frames import US_PER_S
from canwarden.capture.grammar import NO_WORDS, TIME_UNITS, TextFormat
from canwarden.capture.options import ReadOptions
from canwarden.capture.rows import Kind
from canwarden.capture.tables import Header, column_key, find_header, split_cells
from canwarden.errors import InputError

logger = logging.getLogger(__name__)

UNIT_WORDS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis|milliseconds?",
    "us": "[uμ]s|[uμ]secs?|micros|microseconds?",
    "ns": "ns|nsecs?|nanos|nanoseconds?",
}
_UNIT = "|".join(UNIT_WORDS.values())
_BASE = "(?:hex|dec|decimal)?"
_ROLES = {  # what a column holds, by its name without case and punctuation
    "time": r"(?:abs|absolute|elapsed|date)?(?:t|ts|time|timestamps?|timeoffset|epoch|zeit)"
    rf"(?:in)?(?:{_UNIT})?(?:epoch|utc)?|seconds|millis|micros|milliseconds|microseconds",
    "id": rf"(?:can|arbitration|arb|message|msg|frame)?(?:id|identifier){_BASE}|aid|address|addr",
    "byte": rf"(?:d|b|db|data|byte|databyte)\d\d?{_BASE}",
    "data": rf"(?:can|hex|raw)?(?:data|datafield|databytes|payload|bytes|message){_BASE}",
    "length": r"dlc|len|length|datalength|datalen|messagelength|size",
    "channel": r"(?:can)?(?:bus|channel|chan|chn|ch|buschannel|interface|iface|network|port)"
    r"(?:id|no|nr|num|number|index|name)?",
    "extended": r"(?:is)?(?:extended|ext|ide|xtd)(?:id|frame)?",
    "remote": r"(?:is)?(?:remote|rtr)(?:frame)?",
    "error": r"(?:is)?(?:error|err)(?:frame)?",
    "fd": r"(?:is)?(?:fd|edl|fdf|canfd)",
    "label": r"(?:is)?(?:attack|label|flag|class|injected|malicious|anomaly)",
}
# Beside a rival, these hold something else, such as a row's number or a name.
_VAGUE_NAMES = {"id", "message", "flag", "class", "network", "port"}
_FLAG = "[01]|true|false|yes|no|"
_PLAUSIBLE_GAP_US = 20, US_PER_S  # a mean between frames: from two full buses to one frame a second
_MIN_TICK_ROWS = 20  # fewer may have been typed by hand
_EPOCH_S = 1e9, 4e9  # the years 2001 to 2096


@dataclass(frozen=True)
class KnownTable:
    """A table whose maker we know, and so its units."""

    name: str
    columns: str  # as keys; there may be more
    time_unit: str = "s"
    id_base: int = 16
    data_base: int = 16
    standard_id_digits: int = 4
    has_common_names: bool = False  # anyone's table may have them, so the cells must bear them out


_KNOWN_HEADERS = [
    KnownTable("interchange CSV", "timestamp arbitrationid datafield", standard_id_digits=3),
    KnownTable("python-can CSV", "timestamp arbitrationid extended remote error dlc data", data_base=64),
    KnownTable("SavvyCAN CSV", "timestamp id extended bus len d1", time_unit="us", has_common_names=True),
    KnownTable("libpanda CSV", "time bus messageid message messagelength", id_base=10),
    KnownTable("HCRL CSV", "timestamp canid dlc data0", has_common_names=True),
]
_HEADERLESS = [
    KnownTable("ReCAN CSV", "time channel id dlc data", data_base=2, standard_id_digits=3),
    KnownTable("HCRL CSV", "time id dlc d0 d1 d2 d3 d4 d5 d6 d7 flag"),
    KnownTable("HCRL CSV", "time id dlc data"),  # Survival's attack-free drives
    KnownTable("HCRL CSV", "time id dlc d0 d1 d2 d3 d4 d5 d6 d7"),
]


def headerless_formats(lines: list[str]) -> list[TextFormat]:
    """The research sets' tables, with the separator that these lines seem to have."""
    text = "".join(lines)
    separator = next((each for each in "\t;" if text.count(each) >= len(lines)), ",")
    headers = [(known, Header(0, separator, known.columns.split())) for known in _HEADERLESS]
    return [_format(known, header, _roles(header.names)) for known, header in headers]


def table_format(name: str, lines: list[str], options: ReadOptions) -> TextFormat | None:
    """The format of a table with a header, if the lines hold one."""
    header = find_header(lines, _names_a_log)
    if header is None:
        return None
    keys, roles = [column_key(column) for column in header.names], _roles(header.names)
    body = lines[header.line :]
    rows = [split_cells(line, header.separator) for line in body]

    def cells(*wanted: str) -> list[str]:
        columns = [column for column, role in enumerate(roles) if role in wanted]
        return [row[column] for column in columns for row in rows if column < len(row)]

    known = next((each for each in _KNOWN_HEADERS if {*each.columns.split()} <= {*keys}), None)
    if known and (not known.has_common_names or _is_spelled_as(known, cells("time"), cells("id"))):
        known = replace(known, id_base=options.id_base or known.id_base)
        form, unit = _format(known, header, roles), options.time_unit
        if not unit and known.time_unit == "s" and _are_ticks(cells("time")):
            unit = _time_unit(name, keys[roles.index("time")], form, body)
        return replace(form, time_unit=unit or known.time_unit)

    if "label" in roles and not _are_labels(keys[roles.index("label")], cells("label")):
        roles[roles.index("label")] = ""
    id_base = options.id_base or _id_base(name, header.names[roles.index("id")], cells("id"))
    data_key = keys[roles.index("data" if "data" in roles else "byte")]
    data_base = _stated_base(data_key) or _data_base(cells("data", "byte"), id_base)
    form = _format(KnownTable("table", "", "s", id_base, data_base), header, roles)
    return replace(
        form, time_unit=options.time_unit or _time_unit(name, keys[roles.index("time")], form, body)
    )


def _is_spelled_as(known: KnownTable, times: list[str], ids: list[str]) -> bool:
    """Whether the IDs are hex, and the times have fractions exactly if they should be seconds."""
    has_fractions = any("." in time or "," in time for time in times)
    return _looks_hex(ids) and has_fractions == (known.time_unit == "s")


def _are_ticks(times: list[str]) -> bool:
    """Whether so many times are whole numbers that they can hardly be the seconds that their header means."""
    return len(times) >= _MIN_TICK_ROWS and all(time.isdecimal() for time in times if time)


def _roles(names: list[str]) -> list[str]:
    """What each column holds, or "". Of several for one role, the first whose name is not vague counts."""
    keys = [column_key(name) for name in names]
    roles = [next((role for role in _ROLES if re.fullmatch(_ROLES[role], key)), "") for key in keys]
    for position, key in enumerate(keys):
        rivals = roles.count(roles[position]) + (key == "message") * roles.count("byte")
        if key in _VAGUE_NAMES and rivals > 1:
            roles[position] = ""
    if "data" in roles:
        roles = ["" if role == "byte" else role for role in roles]
    return [role if role == "byte" or role not in roles[:n] else "" for n, role in enumerate(roles)]


def _names_a_log(names: list[str]) -> bool:
    roles = {*_roles(names)}
    return {"time", "id"} <= roles and bool({"data", "byte"} & roles)


def _format(known: KnownTable, header: Header, roles: list[str]) -> TextFormat:
    separator = " ++" if header.separator == " " else re.escape(header.separator)
    blank = "" if header.separator == " " else " *+"
    word = rf'[^"\r{re.escape(header.separator)}]'

    def cell(pattern: str) -> str:
        return rf'{blank}"?+{blank}(?:{pattern}){blank}"?+{blank}'

    contents = _cell_patterns(known, header, word, ragged="byte" in roles)
    byte = r"\d{1,3}" if known.data_base == 10 else f"{HEX}{{1,2}}"
    byte_columns = [column for column, role in enumerate(roles) if role == "byte"]
    byte_columns.sort(key=lambda column: int(re.findall(r"\d+", header.names[column])[0]))
    optional_roles = {"", "data"} if header.separator.isspace() else {""}  # editors trim blanks off a line
    line = run_of_bytes = ""
    for column, role in reversed(list(enumerate(roles))):
        lead = separator if column else ""
        if role == "byte":  # a row may leave out the last bytes of a run, even if other cells follow
            value = cell(rf"(?:0x)?(?P<byte{byte_columns.index(column)}>{byte})|--?|nan|")
            run_of_bytes = f"(?:{lead}{value}{run_of_bytes})?"
            continue
        ignored = rf'(?P<any{column}>{blank}"(?:[^"]|"")*+"{blank}|{word}*+)'
        part = lead + (cell(contents[role]) if role else ignored)
        may_be_left_out = {*roles[column:]} <= optional_roles
        line, run_of_bytes = (f"(?:{part})?" if may_be_left_out else part) + run_of_bytes + line, ""
    repeated_header = separator.join(cell(re.escape(name)) for name in header.names)
    return TextFormat(
        known.name,
        [(Kind.FRAME, f"{run_of_bytes}{line}(?:{separator})*+"), (Kind.OTHER, repeated_header)],
        time_unit=known.time_unit,
        id_base=known.id_base,
        data_base=known.data_base,
        standard_id_digits=known.standard_id_digits,
        padded="byte" in roles,
        header_lines=header.line,
    )


def _cell_patterns(known: KnownTable, header: Header, word: str, ragged: bool) -> dict[str, str]:
    point = r'(?:\.|,(?=\d+"))' if header.separator == "," else "[.,]"
    between_bytes = "".join(mark for mark in " :.-" if mark != header.separator)
    data = {
        2: "(?P<data>[01]*+)",
        10: r"\[?(?P<data>[\d ]*+|[\d ,]*+(?=\]))\]?",
        16: rf"R(?P<request>\d?)|(?P<data>(?:0x|{HEX}|[{between_bytes}])*+)",
        64: "(?P<data>[a-z0-9+/]*+)=*+",
    }
    label = rf"{word}*?(?<! )|"
    if ragged:  # the label must not pass for a byte
        label = rf"(?!{HEX}{{2}}\b){word}+?(?<! )" if header.line else "[RT]"
    return {
        "time": rf"{CLOCK}(?P<sign>[-+])?(?={point}?\d)(?P<whole>\d*+)(?:{point}(?P<fraction>\d*+))?"
        r"(?:e(?P<exponent>[-+]?\d{1,3}))?(?:\ ?(?P<half>[ap]m))?(?:\ ?(?:Z|UTC|[-+]\d\d:?\d\d))?",
        "id": rf"(?:0x)?(?P<id>{HEX}{{1,8}})h?" if known.id_base == 16 else r"(?P<id>\d{1,10})(?:\.0)?",
        "data": data[known.data_base],
        "length": r"(?P<length>\d{1,2})(?:\.0)?",
        "channel": rf"(?P<channel>{word}*?(?<! ))|",
        "extended": rf"(?P<extended>{_FLAG}|std|ext|standard|extended|x)",
        "remote": rf"(?P<remote>{_FLAG})",
        "error": rf"(?P<error>{_FLAG})",
        "fd": rf"(?P<fd>{_FLAG})",
        "label": rf"(?P<label>{label})",
    }


def _are_labels(key: str, cells: list[str]) -> bool:
    """Whether a column marks attacks. One called "label" or "flag" may hold names or directions instead."""
    words = {cell.lower() for cell in cells} - {""}
    is_vague = key in ("label", "flag", "class")
    return not is_vague or bool(words & NO_WORDS) or words <= {"1", "t", "true", "yes", "attack"}


def _looks_hex(cells: list[str]) -> bool:
    """Whether any number has a letter, a 0x or a leading zero."""
    numbers = [cell for cell in cells if re.fullmatch(rf"(?i)(?:0x|{HEX}|[ :-])+h?", cell)]
    return any(re.search(r"(?i)[a-fhx]|\b0\d", number) for number in numbers)


def _stated_base(key: str) -> int | None:
    if key.startswith("hex") or key.endswith("hex"):
        return 16
    return 10 if key.endswith(("dec", "decimal")) else None


def _id_base(name: str, column: str, cells: list[str]) -> int:
    if stated := _stated_base(column_key(column)):
        return stated
    unclear = [cell for cell in cells if re.fullmatch(r"\d{2,}(\.0)?", cell)]
    if _looks_hex(cells) or not unclear:
        return 16
    raise InputError(
        f"{name}: the IDs in column {column!r}, such as {unclear[0]}, could be hex or decimal; "
        "say which with --id-base 16 or --id-base 10"
    )


def _data_base(cells: list[str], id_base: int) -> int:
    if _looks_hex(cells):
        return 16
    widths = {len(number) for cell in cells for number in re.findall(r"\d+", cell)}
    return 10 if max(widths, default=0) == 3 or (id_base == 10 and widths <= {1, 2}) else 16


def _time_unit(name: str, key: str, form: TextFormat, lines: list[str]) -> str:
    """The unit that the column's name states, or the only one at which the rows could be CAN traffic."""
    for unit, words in UNIT_WORDS.items():
        if re.fullmatch(rf"(?:.*(?:time|stamp|offset|epoch|zeit)(?:in)?|t(?!s$)|ts|)(?:{words})", key):
            return unit
    frames = [
        found.groups for line in lines if (found := form.match(line.encode())) and found.kind is Kind.FRAME
    ]
    if not frames or "minute" in frames[0]:
        return "s"
    spelled = (b"0%b.%be%b" % (f["whole"], f.get("fraction", b""), f.get("exponent", b"0")) for f in frames)
    times = sorted(map(float, spelled))
    gap = (times[-1] - times[0]) / max(len(times) - 1, 1)
    low, high = _PLAUSIBLE_GAP_US
    units = [unit for unit, power in TIME_UNITS.items() if low <= gap * 10**power <= high]
    dated = [unit for unit in units if _EPOCH_S[0] < times[0] * 10 ** (TIME_UNITS[unit] - 6) < _EPOCH_S[1]]
    if len(dated or units) != 1:
        choices = " or ".join(f"--time-unit {unit}" for unit in units or TIME_UNITS)
        raise InputError(f"{name}: the unit of the times is not stated; say which with {choices}")
    unit = (dated or units)[0]
    logger.info(f"{name}: times taken to be in {unit}, the one unit that fits; --time-unit sets another")
    return unit
