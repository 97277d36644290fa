"""Writing what was found as a DBC file, through cantools."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from canwarden.capture import EXTENDED, format_id
from canwarden.fields import Field, Layout
from canwarden.fields.layout import Role

if TYPE_CHECKING:
    from cantools.database.can import Signal


def format_dbc(
    lengths: Mapping[int, int], layouts: Mapping[int, Layout], named: Mapping[tuple[int, Field], float]
) -> str:
    """A message for each ID with a length. `named` gives the confidence of the fields that have a name."""
    from cantools.database.can import Database, Message

    names = {(can_id, field.mask): (field.name, confidence) for (can_id, field), confidence in named.items()}
    messages = []
    for can_id, length in lengths.items():
        signals = []
        for role, field in layouts[can_id].parts:
            if (can_id, field.mask) in names:
                name, confidence = names[can_id, field.mask]
                signals.append(_signal(field, name, f"Confidence {confidence:.2f}. The scale is unknown."))
            else:
                name = f"{role.capitalize()}_{format_id(can_id)[2:]}_{start_bit(field)}"
                signals.append(_signal(field, name, _rule(role, layouts[can_id])))
        is_extended = bool(can_id & EXTENDED)
        name = f"ID_{format_id(can_id)[2:]}"
        messages.append(Message(can_id & ~EXTENDED, name, length, signals, is_extended_frame=is_extended))
    return Database(messages, version="").as_dbc_string()


def start_bit(field: Field) -> int:
    """As a DBC file counts it: the lowest bit of a little-endian field, the highest of a big-endian one."""
    if not field.big_endian:
        return field.shift
    byte, bit = divmod(field.shift + field.width - 1, 8)
    return 8 * (7 - byte) + bit


def _signal(field: Field, name: str, comment: str | None) -> "Signal":
    from cantools.database.can import Signal

    return Signal(
        name,
        start_bit(field),
        field.width,
        "big_endian" if field.big_endian else "little_endian",
        field.signed,
        comment=comment,
    )


def _rule(role: Role, layout: Layout) -> str | None:
    if role == "counter":
        return f"Adds {layout.counters[0].step} modulo {layout.counters[0].modulus}."
    if role == "checksum" and (checksum := layout.checksum):
        polynomial = f", polynomial 0x{checksum.polynomial:02X}" if checksum.method == "crc8" else ""
        return f"Method {checksum.method}{polynomial}, constant 0x{checksum.constant:02X}."
    return None
