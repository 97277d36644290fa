"""One ID's payload checks, as calls to the inline functions of cw_checks.h."""

from collections.abc import Iterator

from canwarden.fields import Checksum, Field
from canwarden.model import Profile
from canwarden.model.profile import parse_mask


def field_initializer(field: Field) -> str:
    return f"{{{field.shift}, {field.width}, {field.big_endian:d}, {field.signed:d}}}"


def crc8_table(polynomial: int) -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [(crc << 1 & 0xFF) ^ (polynomial if crc & 0x80 else 0) for crc in table]
    return table


def checks_function(index: int, profile: Profile) -> str:
    trips = [f"CW_TRIP({bit}, {test})" for bit, test in _tests(profile)]
    body = " |\n           ".join(trips) or "0U"
    return f"/* {profile.id} */\nCW_CHECKS(checks_{index}) {{\n    return {body};\n}}\n"


def _tests(profile: Profile) -> Iterator[tuple[str, str]]:
    if profile.checksum:
        expected = _expected_checksum(profile.checksum, profile.lengths)
        yield "CW_TRIP_CHECKSUM", f"cw_differs(now, {_field(profile.checksum.field)}, {expected})"
    for counter in profile.counters:
        arguments = f"{_field(counter.field)}, {counter.step}U, {counter.modulus}U"
        yield "CW_TRIP_COUNTER", f"cw_miscounted(before, now, {arguments})"
    linked_bits = sum({link.flag.mask for link in profile.links})
    if calm_bits := parse_mask(profile.calm_bits) & ~linked_bits:
        yield "CW_TRIP_CALM", f"cw_changed(before, now, 0x{calm_bits:016X}U)"
    for index, signal in enumerate(profile.signals):
        yield (
            f"CW_TRIP_SIGNAL + {index}U",
            f"cw_jumped(before, now, {_field(signal.field)}, {signal.step_limit}U)",
        )
    for index, link in enumerate(profile.links):
        yield f"CW_TRIP_FLAG + {index}U", f"cw_changed(before, now, 0x{link.flag.mask:X}U)"


def _expected_checksum(checksum: Checksum, lengths: tuple[int, ...]) -> str:
    units = "bytes" if checksum.field.width == 8 else "nibbles"
    rest = f"now & ~(uint64_t)0x{checksum.field.mask:X}U"
    match checksum.method:
        case "sum":
            return f"{checksum.constant}U + cw_sum_{units}({rest})"
        case "negated_sum":
            return f"{checksum.constant}U - cw_sum_{units}({rest})"
        case "xor":
            return f"{checksum.constant}U ^ cw_xor_{units}({rest})"
        case "crc8":
            position = checksum.field.mask.bit_length() // 8 - 1
            table = f"crc8_{checksum.polynomial:02X}"
            return f"{checksum.constant}U ^ cw_crc8(now, {lengths[0]}U, {position}U, {table})"


def _field(field: Field) -> str:
    return f"((cw_field){field_initializer(field)})"
