"""canwarden attack"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from canwarden.cli._logs import LogArgument, Reader, reads_logs
from canwarden.cli._output import JsonFlag, print_json, print_table
from canwarden.cli._overwriting import refuse_overwriting
from canwarden.errors import InputError

if TYPE_CHECKING:
    from canwarden.fields import Field
    from canwarden.traffic import Attack

_KINDS = (
    "flood, fuzzing, fabrication, replay, suspension, or masquerade- and then constant, offset, drift, "
    "freeze, replay or flag. Repeat it for several attacks."
)


@reads_logs
def command(
    log: LogArgument,
    output: Annotated[Path, Option("--output", "-o", help="The new log; .csv and .log keep the labels.")],
    reader: Reader,
    kinds: Annotated[list[str] | None, Option("--kind", metavar="KIND", help=_KINDS)] = None,
    can_id: Annotated[str | None, Option("--id", metavar="HEX", help="The ID to attack.")] = None,
    byte_span: Annotated[
        str | None,
        Option("--bytes", metavar="N[-M]", help="The field to forge: 2-3 has byte 2 highest, 3-2 lowest."),
    ] = None,
    bit_span: Annotated[
        str | None,
        Option("--bits", metavar="N[-M]", help="The field to forge; bit 0 is the lowest of byte 0."),
    ] = None,
    start: Annotated[float | None, Option(help="Seconds from the first frame.")] = None,
    duration: Annotated[float | None, Option(help="Seconds for each attack.  [default: 5]")] = None,
    amount: Annotated[
        float | None, Option(help="The raw value, offset or drift per second; or a masquerade-replay's lag.")
    ] = None,
    rate: Annotated[float | None, Option(help="Injections a second.")] = None,
    sequence: Annotated[int, Option(help="Frames in each replay.")] = 1,
    in_range: Annotated[
        bool, Option("--in-range", help="Keep offsets and drifts to values in the log.")
    ] = False,
    shift_periods: Annotated[float, Option(metavar="PERCENT", help="Benign: change every period.")] = 0,
    new_id: Annotated[bool, Option("--new-id", help="Benign: add a periodic ID.")] = False,
    jitter: Annotated[float, Option(metavar="MS", help="Benign: delay frames by up to this much.")] = 0,
    drop: Annotated[float, Option(metavar="PERCENT", help="Benign: lose frames at random.")] = 0,
    seed: Annotated[int, Option(min=0, help="Fixes all that is left to chance.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Add labelled attacks or benign variations to a log.

    With neither named, it adds one attack of each kind. Whatever you leave open is picked at random.
    """
    from canwarden import traffic
    from canwarden.capture.writing import output_suffix, write

    output_suffix(output)
    refuse_overwriting([output], [log])
    field = _parse_field(byte_span, bit_span)
    aim = traffic.Aim(
        can_id=_parse_id(can_id),
        field=field,
        amount=amount,
        rate_hz=rate,
        sequence=sequence,
        in_range=in_range,
    )
    varied = shift_periods or new_id or jitter or drop
    if not kinds and (can_id or field or amount or rate or sequence != 1 or (varied and (start or duration))):
        raise InputError("those options describe an attack: name its --kind")

    capture = traffic.shift_periods(reader.read(log), shift_periods)
    capture = traffic.add_jitter(capture, jitter, seed) if jitter else capture
    capture = traffic.drop_frames(capture, drop, seed)
    attacker = traffic.Attacker(capture, seed=seed)
    attacks = attacker.spread(kinds or ([] if varied else None), start, duration, **aim)
    capture = attacker.apply(attacks)
    capture = traffic.add_id(capture, seed=seed) if new_id else capture
    write(capture, output)

    rows = [_describe(attack, attacker.frames_touched(attack)) for attack in attacks]
    labelled = 0 if capture.labels is None else int(capture.labels.sum())
    if as_json:
        print_json({"frames": len(capture), "labelled": labelled, "attacks": rows, "output": str(output)})
        return
    if rows:
        headings = ["attack", "from (s)", "to (s)", "ID", "field", "amount", "frames"]
        print_table(headings, [["" if cell is None else cell for cell in row.values()] for row in rows])
    print(f"Wrote {len(capture):,} frames to {output}; {labelled:,} are labelled as attacks.")


def _describe(attack: "Attack", frames: int) -> dict[str, object]:
    from canwarden.capture import format_id

    return {
        "kind": str(attack.kind),
        "start_s": attack.start_s,
        "end_s": attack.end_s,
        "arbitration_id": None if attack.can_id is None else format_id(attack.can_id),
        "field": attack.field and attack.field.describe(),
        "amount": attack.amount if attack.kind.takes_amount else None,
        "frames": frames,
    }


def _parse_id(text: str | None) -> int | None:
    from canwarden.capture import EXTENDED

    if text is None:
        return None
    digits = text.strip().lower().removeprefix("0x")
    if not re.fullmatch("[0-9a-f]{1,8}", digits) or int(digits, 16) >> 29:
        raise InputError(f"--id takes a CAN ID in hex, such as 0x0D0, not {text!r}")
    return int(digits, 16) | (EXTENDED if len(digits) > 3 or int(digits, 16) > 0x7FF else 0)


def _parse_field(byte_span: str | None, bit_span: str | None) -> "Field | None":
    from canwarden.fields import Field

    if byte_span is not None and bit_span is not None:
        raise InputError("name the field with --bytes or with --bits, not both")
    if bit_span is not None:
        first, last = sorted(_parse_span("--bits", bit_span, 64))
        return Field(first, last - first + 1)
    if byte_span is not None:
        high, low = _parse_span("--bytes", byte_span, 8)
        if high < low:
            return Field(56 - 8 * low, 8 * (low - high + 1), big_endian=True)
        return Field(8 * low, 8 * (high - low + 1))
    return None


def _parse_span(option: str, text: str, places: int) -> tuple[int, int]:
    if match := re.fullmatch(r"\s*(\d{1,2})\s*(?:-\s*(\d{1,2})\s*)?", text):
        first, last = int(match[1]), int(match[2] or match[1])
        if max(first, last) < places and abs(last - first) < places // 2:
            return first, last
    raise InputError(f"{option} takes N or N-M, from 0 to {places - 1} and 32 bits at most, not {text!r}")
