"""The text formats with a fixed layout. `grammar` explains the names of the groups."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

from canwarden.capture.frames import US_PER_S
from canwarden.capture.grammar import TextFormat
from canwarden.capture.rows import Kind

FRAME, FD_FRAME, BUS_ERROR, OTHER = Kind.FRAME, Kind.FD_FRAME, Kind.BUS_ERROR, Kind.OTHER

HEX = "[0-9a-f]"
ID = rf"(?P<id>{HEX}{{1,8}})"
TIME = r"\s*+(?P<sign>-)?(?P<whole>\d++)(?:[.,](?P<fraction>\d++))?"
CLOCK = (  # a date with the year last could have its day or its month first, so it is passed over
    r"(?:(?P<date>\d{4}[-/]\d\d?[-/]\d\d?)[ T]|\d\d?[-/.]\d\d?[-/.]\d{2,4}\ )?"
    r"(?:(?:(?P<hour>\d\d?):)?(?P<minute>\d\d?):)?"
)
_BYTES = rf"(?P<data>(?:\s++{HEX}{{2}}\b)*+)"
_REST = r"(?P<any>\s.*)?"

_CANDUMP_START = rf"\s*+\({CLOCK}{TIME}\)\s++(?P<channel>\S++)\s++"
_DIRECTION_AND_LABEL = r"(?:\s++[RT]x?\b)?(?:\s++(?P<label>[01]|true|false)(?:\s++(?:[01]|true|false))?)?"
_CANDUMP_NOTES = (OTHER, r"DROPCOUNT:.*|\t.*")  # an error's details are indented under it

CANDUMP = TextFormat(
    "candump log",
    [
        (
            FRAME,
            rf"{_CANDUMP_START}{ID}#(?:R(?P<request>\d?)|(?P<data>{HEX}{{0,16}}+))(?:_{HEX})?"
            + _DIRECTION_AND_LABEL,
        ),
        (FD_FRAME, rf"{_CANDUMP_START}{ID}##{HEX}(?P<any>(?:{HEX}{{2}})*+){_DIRECTION_AND_LABEL}"),
        _CANDUMP_NOTES,
    ],
    standard_id_digits=3,
    times_are_steps=None,
)

_SCREEN_START = rf"{_CANDUMP_START}(?:[RT]X\s++[B-]\s++[E-]\s++)?{ID}\s++"
CANDUMP_SCREEN = TextFormat(
    "candump screen",
    [
        (FD_FRAME, rf"{_SCREEN_START}\[\d\d\]{_REST}"),
        (
            FRAME,
            rf"{_SCREEN_START}[\[{{](?P<length>{HEX})[\]}}](?:\s++(?P<remote>remote\ request)|{_BYTES})"
            rf"(?:\s++(?:ERRORFRAME|'(?P<free>.*)'))?{_DIRECTION_AND_LABEL}",
        ),
        _CANDUMP_NOTES,
    ],
    length_base=16,
    standard_id_digits=3,
    times_are_steps=None,
)

CRTD = TextFormat(
    "CRTD",
    [
        (FRAME, rf"{TIME}\s++(?P<channel>\d*+)[RT](?:11|(?P<extended>29))\s++{ID}{_BYTES}"),
        (BUS_ERROR, rf"{TIME}\s++(?P<channel>\d*+)CER{_REST}"),
        (OTHER, rf"{TIME}\s++\d*+C[a-z]{{2}}{_REST}"),
    ],
    default_channel="1",
)

PLAIN = TextFormat(
    "milliseconds 0xID: bytes",
    [(FRAME, rf"{TIME}\s++0x{ID}\s*+:(?P<data>(?:\s*+(?:0x)?{HEX}{{1,2}}\b)*+)")],
    time_unit="ms",
    standard_id_digits=4,
    padded=True,
)

HCRL_TEXT = TextFormat(
    "HCRL text",
    [
        (
            FRAME,
            rf"Timestamp:{TIME}\s++ID:\s*+{ID}\s++(?:000|(?P<remote>100))\s++DLC:\s*+(?P<length>\d){_BYTES}",
        )
    ],
    standard_id_digits=4,
)

_MONTHS = "jan", "feb", "m.r|mrz", "apr", "ma[yi]", "jun", "jul", "aug", "sep", "o[ck]t", "nov", "de[cz]"
_ASC_DATE = r"^\s*date\s+\S+\s+(\S+)\s+(\d+)\s+(\d+):(\d+):(\d+)(\.\d+)?\s*([ap]m)?\s+(\d{4})"


def asc(head: str) -> TextFormat:
    """Vector's ASC, whose header gives the base of its numbers and what its times count from."""
    base = 10 if re.search(r"(?im)^\s*base\s+dec", head) else 16
    digit, byte = (HEX, f"{HEX}{{2}}") if base == 16 else (r"\d", r"\d{1,3}")
    can_id = rf"(?P<id>{digit}{{1,9}})(?P<extended>x?)"
    start = rf"{TIME}\s++(?P<channel>\d++)\s++"
    fd_start = rf"{TIME}\s++CANFD\s++(?P<channel>\d++)\s++[RT]x\s++"
    data = rf"(?P<data>(?:\s++{byte}\b)*+)"
    id_after_name = r"(?P<any>\s.*)ID\ =\ (?P<decimal_id>\d{1,9})(?P<extended>x?)"
    # A CANFD line also carries classic frames. Its flags, third after the data, then lack 0x1000.
    counted = "|".join(rf"(?<={count})(?:\s++{byte}){{{count}}}" for count in range(9))
    flags = rf"(?!{HEX}*[13579bdf]{HEX}{{3}}\b)(?:(?={HEX}*[13579bdf]{HEX}\b)(?P<request>))?{HEX}++"
    timing = r"\s++(?P<any2>\w++\s++\w++)\s++"
    fd_header = r"\s++(?:[a-z_]\w*+\s++)?\d\s++\d\s++\w++\s++\d++"
    classic_in_fd = (
        rf"{fd_start}{can_id}\s++(?:[a-z_]\w*+\s++)?0\s++0\s++(?P<length>{HEX})\s++\d(?P<data>{counted})"
        rf"{timing}{flags}{_REST}"
    )
    patterns = [
        (FRAME, rf"{start}{can_id}\s++[RT]x\s++d\s++(?P<length>{digit}++){data}{_REST}"),
        (FRAME, rf"{start}{can_id}\s++[RT]x\s++(?P<request>)r(?:\s++(?P<length>{digit})\b)?{_REST}"),
        (FRAME, rf"{start}[a-z_][\w:]*+\s++[RT]x\s++d\s++(?P<length>{digit}++){data}{id_after_name}"),
        (BUS_ERROR, rf"{start}ErrorFrame{_REST}"),
        (BUS_ERROR, rf"{fd_start}ErrorFrame{_REST}"),
        (FRAME, classic_in_fd),
        (FD_FRAME, rf"{fd_start}{can_id}{fd_header}(?P<any3>(?:\s++{HEX}{{2}}\b)*+){timing}\w++{_REST}"),
        (FD_FRAME, rf"{fd_start}\w++\s.*"),
        (OTHER, rf"{start}(?:Statistic:|J1939TP|\w++\s++TxRq|OverloadFrame){_REST}"),
        (OTHER, rf"{TIME}\s++(?!CANFD)[a-z].*"),  # status, variables, triggers and other kinds of bus
        (OTHER, r"(?:date|base|(?:no\ )?internal\ events|(?:begin|end)\ triggerblock)\b.*"),
    ]
    return TextFormat(
        "Vector ASC",
        patterns,
        id_base=base,
        data_base=base,
        length_base=base,
        times_are_steps=bool(re.search(r"(?im)^\s*base\s.*timestamps\s+relative", head)),
        start_us=_asc_start_us(head),
    )


def _asc_start_us(head: str) -> int:
    """The header's date, in English or German, taken as UTC; 0 if there is none."""
    found = re.search(_ASC_DATE, head, re.IGNORECASE | re.MULTILINE)
    if not found:
        return 0
    name, day, hour, minute, second, fraction, half, year = found.groups("")
    month = next((n for n, names in enumerate(_MONTHS, 1) if re.match(names, name.lower())), 0)
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    try:
        start = datetime(int(year), month, int(day), hours, int(minute), int(second), tzinfo=UTC)
    except (ValueError, OverflowError):
        return 0
    return int(start.timestamp()) * US_PER_S + round(float(fraction or 0) * US_PER_S)


_TRC_COLUMNS = {  # PEAK's letters; version 1 has no column for the type, but words in place of the direction
    "N": rf"\s*+(?P<any2>{HEX}++)(?:\)|(?=\s++\S++\s++[a-z]{{2}}\b))",
    "O": TIME,
    "B": r"\s++(?:(?P<channel>\d++)|-)",
    "T": r"\s++(?:DT|(?P<remote>RR))",
    "I": rf"\s++{ID}",
    "d": r"\s++[RT]x",
    "R": r"\s++\S++",
    "L": r"\s++(?P<length>\d++)",
    "l": r"\s++(?P<length>\d++)",
    "D": rf"(?:\s++(?P<request>)RTR|{_BYTES})(?:\s++--)*+(?:\s++(?P<error>BUS\w++.*))?",
}
_TRC_LAYOUTS = {"1.0": "NOILD", "1.1": "NOdILD", "1.2": "NOBdILD", "1.3": "NOBdIRLD", "2.0": "NOTIdlD"}
_TRC_EVENTS = {FD_FRAME: "FD|FB|FE|BI", BUS_ERROR: "ER|ST|Error|Warng", OTHER: "EC|EV"}
_TRC_EPOCH_DAYS = 25_569  # from 30 December 1899 to 1970


def trc(head: str) -> TextFormat:
    """PEAK's trace, whose columns depend on its version or are listed in its header."""
    settings = dict(re.findall(r"(?m)^\W*?;\$(\w+)=(\S+)", head))
    letters = settings.get("COLUMNS", "").replace(",", "")
    if not re.fullmatch("N?OTB?IdR?[Ll]D", letters):
        letters = _TRC_LAYOUTS.get(settings.get("FILEVERSION", "1.0"), "NOTBIdRLD")
    patterns = [(FRAME, "".join(_TRC_COLUMNS[letter] for letter in letters)), (OTHER, ";.*")]
    before_id = letters.partition("I")[0]
    for kind, types in _TRC_EVENTS.items() if before_id != "NO" else ():
        columns = _TRC_COLUMNS | dict.fromkeys("Td", rf"\s++(?:{types})")
        patterns.append((kind, "".join(columns[letter] for letter in before_id) + _REST))
    days = re.fullmatch(r"\d{1,6}(\.\d+)?", settings.get("STARTTIME", ""))
    start_us = round((float(days[0]) - _TRC_EPOCH_DAYS) * 86_400 * US_PER_S) if days else 0
    return TextFormat("PEAK TRC", patterns, time_unit="ms", standard_id_digits=4, start_us=start_us)


def _fixed(form: TextFormat) -> Callable[[str], TextFormat]:
    return lambda _head: form


# Each makes its format from the start of a file.
FORMATS = [*map(_fixed, (CANDUMP, CANDUMP_SCREEN, CRTD, PLAIN, HCRL_TEXT)), trc, asc]
