"""Finding checksums, and deciding whether a log has shown enough to rely on one."""

from collections import Counter as Tally
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from canwarden.fields.history import History
from canwarden.fields.layout import Checksum, Field

# SAE J1850, AUTOSAR, SMBus, Nissan, Maxim, WCDMA and DVB-S2
CRC_POLYNOMIALS = (0x1D, 0x2F, 0x07, 0x85, 0x31, 0x9B, 0xD5)
SCREEN_PAYLOADS = 48  # enough to dismiss nearly every wrong rule cheaply
MIN_SCREEN_SHARE = 0.6  # forged payloads weigh more among the distinct ones than among the frames
MIN_PAYLOADS = 4  # a 2-bit counter's worth; fewer distinct payloads fit anything
PROOF_PAYLOADS = 40  # more than a 4-bit counter and a flag give
PROOF_UNITS = 2  # with one other unit moving, a copy of it looks just like a sum
MAX_BROKEN_SHARE = 0.02  # room for forged frames
MAX_BROKEN_STEPS = 2  # a rule that stays broken from frame to frame misses part of the truth
MIN_FOLLOW_SHARE = 0.6  # a checksum moves with the payload, except when two changes cancel
WITNESS_IDS = 2  # so many IDs with a proven rule show the maker's habit


@dataclass(frozen=True)
class Finding:
    """A rule that fits. Unless it is proven, its field is only known to be unfit for anything else."""

    checksum: Checksum
    proven: bool


def find_checksums(histories: Mapping[int, History]) -> dict[int, Finding]:
    """The best rule for each ID that has one. An ID that shows too little may borrow proof from others."""
    fits = {can_id: _fitting_rules(history) for can_id, history in histories.items()}
    proven = {can_id for can_id, rules in fits.items() if rules and _is_proven(rules, histories[can_id])}
    habits = Tally(_habit(fits[can_id][0], histories[can_id].length) for can_id in proven)
    findings = {}
    for can_id, rules in fits.items():
        length = histories[can_id].length
        if habitual := [rule for rule in rules if habits[_habit(rule, length)] >= WITNESS_IDS]:
            findings[can_id] = Finding(max(habitual, key=lambda rule: habits[_habit(rule, length)]), True)
        elif rules and (can_id in proven or _at_an_end(rules[0], length)):
            findings[can_id] = Finding(rules[0], can_id in proven)
    return findings


def _habit(rule: Checksum, length: int) -> tuple[str, int, int, int]:
    """What a maker's messages share: the method, and the place counted from the nearer end."""
    shift = rule.field.shift
    return rule.method, rule.polynomial, rule.field.width, shift if shift < 8 else shift - 8 * length


def _at_an_end(rule: Checksum, length: int) -> bool:
    return rule.field.shift // 8 in (0, length - 1)


def _rules(length: int, moving: int) -> Iterator[Checksum]:
    for width in (8, 4):
        for shift in range(0, 8 * length, width):
            field = Field(shift, width)
            if (field.mask & moving).bit_count() < 2 or not moving & ~field.mask:
                continue
            yield Checksum(field, "sum", 0)
            yield Checksum(field, "negated_sum", 0)
            yield Checksum(field, "xor", 0)
            if width == 8:
                yield from (Checksum(field, "crc8", 0, polynomial) for polynomial in CRC_POLYNOMIALS)


def _fitting_rules(history: History) -> list[Checksum]:
    """The rules that the payloads obey, likeliest first."""
    distinct = np.unique(history.payloads)
    if len(distinct) < MIN_PAYLOADS:
        return []
    screen = distinct[:: 1 + len(distinct) // SCREEN_PAYLOADS]
    fitting = []
    for bare in _rules(history.length, history.moving):
        tally = np.bincount(_constants(bare, screen, history.length))
        if tally.max() < MIN_SCREEN_SHARE * len(screen):
            continue
        rule = replace(bare, constant=int(tally.argmax()))
        broken = rule.compute(history.payloads, history.length) != rule.field.read(history.payloads)
        if broken.mean() <= MAX_BROKEN_SHARE and (broken[1:] & broken[:-1]).sum() <= MAX_BROKEN_STEPS:
            fitting.append(rule)
    return sorted(fitting, key=lambda rule: _likelihood(rule, history), reverse=True)


def _constants(bare: Checksum, payloads: NDArray[np.uint64], length: int) -> NDArray[np.int64]:
    """The constant that would make each payload valid."""
    stated, computed = bare.field.read(payloads), bare.compute(payloads, length)
    if bare.method in ("xor", "crc8"):
        return stated ^ computed
    return (stated - computed) % (1 << bare.field.width)


def _likelihood(rule: Checksum, history: History) -> tuple[bool, bool, int, float, int]:
    """An xor or a negated sum holds for every unit alike; the checksum is the one that any change moves."""
    flips = history.before ^ history.after
    changes = flips[flips != 0]
    follows = int(np.count_nonzero(changes & np.uint64(rule.field.mask))) / max(1, len(changes))
    moving_bits = (rule.field.mask & history.moving).bit_count()
    return (
        follows > MIN_FOLLOW_SHARE,
        _at_an_end(rule, history.length),
        moving_bits,
        round(follows, 1),
        rule.field.shift,
    )


def _is_proven(rules: list[Checksum], history: History) -> bool:
    best = rules[0]
    if any(rule.field == best.field for rule in rules[1:]):
        return False
    payloads = history.payloads
    valid = np.unique(payloads[best.compute(payloads, history.length) == best.field.read(payloads)])
    if len(valid) < PROOF_PAYLOADS:
        return False
    width = best.field.width
    units = {shift: Field(shift, width).read(valid) for shift in range(0, 8 * history.length, width)}
    moving = {shift: values for shift, values in units.items() if np.ptp(values)}
    independent = set(moving)
    for first, second in combinations(moving, 2):  # copies and complements cancel, and so prove nothing
        a, b = moving[first], moving[second]
        if not all(np.ptp(mixed % (1 << width)) for mixed in (a ^ b, a + b, a - b)):
            independent -= {first, second}
    return best.field.shift in independent and len(independent) > PROOF_UNITS
