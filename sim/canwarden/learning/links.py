"""Flags that follow the same state as small codes in other IDs, as a reversing light follows the gear."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from canwarden.fields import Field, Layout
from canwarden.learning.snapshots import STEP_US, Snapshots
from canwarden.model import Link, Profile, Voter
from canwarden.model.profile import MAX_CODE_BITS, MAX_LINKS, MAX_PATIENCE, MAX_VOTERS

_MIN_SPELLS = 3  # of each state; many things change together once or twice by chance
_SURE_FLIPS = 10  # after this many, a flag is also blamed for staying put
_NEAR_SNAPSHOTS = 7  # a voter changes within 0.7 s of the flag
_MAX_NEAR_SHARE = 0.4  # of the time; a flag that chatters is near every change
_MAX_VOTER_PERIOD_US = 250_000
_MIN_LEAD_US = 150_000
_MIN_LAG_US = 3_000_000


@dataclass(frozen=True, eq=False)
class _Code:
    profile: Profile
    field: Field
    values: NDArray[np.int64]  # at each snapshot


@dataclass(frozen=True, eq=False)
class _Flag:
    profile: Profile
    field: Field
    on: NDArray[np.bool_]
    flips: NDArray[np.intp]  # the first snapshot in each new state
    steady: NDArray[np.bool_]  # far from any flip


def learn_links(
    profiles: Mapping[int, Profile], layouts: Mapping[int, Layout], snapshots: Snapshots
) -> dict[int, Profile]:
    codes = [
        _Code(profiles[can_id], field, snapshots.read(can_id, field))
        for can_id in snapshots.payloads
        if len(profiles[can_id].lengths) == 1
        for field in layouts.get(can_id, Layout()).codes
        if field.width <= MAX_CODE_BITS and not field.signed
    ]
    candidates = [code for code in codes if code.profile.period_us <= _MAX_VOTER_PERIOD_US]
    # A code of several bits is more likely the source of a state, and a lone bit its echo.
    candidates.sort(key=lambda code: (code.field.width == 1, code.profile.period_us))
    value_bits = np.array([1 << code.values for code in candidates], np.uint16).reshape(
        -1, len(snapshots.t_us) or 1
    )
    links: dict[int, list[Link]] = {can_id: [] for can_id in profiles}
    for flag in (flag for code in codes for flag in _flags(code, snapshots)):
        if link := _link(flag, candidates, value_bits):
            links[flag.profile.can_id].append(link)
    return {
        can_id: replace(each, links=tuple(links[can_id][:MAX_LINKS])) for can_id, each in profiles.items()
    }


def _flags(code: _Code, snapshots: Snapshots) -> Iterator[_Flag]:
    """The bits of a code that were seen to flip, and have had several spells in each state."""
    for offset in range(code.field.width):
        on = (code.values >> offset & 1).astype(bool)
        flipped = np.append(False, np.diff(on) & snapshots.joined)
        spells = on[flipped | np.append(True, ~snapshots.joined)]
        if not flipped.any() or np.bincount(spells, minlength=2).min() < _MIN_SPELLS:
            continue
        near = np.convolve(flipped, np.ones(2 * _NEAR_SNAPSHOTS))[_NEAR_SNAPSHOTS:][: len(on)] > 0
        if near.mean() <= _MAX_NEAR_SHARE:
            name = code.field.name if code.field.width == 1 else ""
            field = Field(code.field.shift + offset, 1, code.field.big_endian, name=name)
            yield _Flag(code.profile, field, on, np.flatnonzero(flipped), ~near)


def _link(flag: _Flag, candidates: list[_Code], value_bits: NDArray[np.uint16]) -> Link | None:
    # For each candidate, a bit for each value that it has while the flag is steadily on, or off.
    seen_on, seen_off = (
        np.bitwise_or.reduce(value_bits[:, flag.steady & state], axis=1) for state in (flag.on, ~flag.on)
    )
    voters: dict[str, Voter] = {}
    votes = np.zeros(len(flag.on), np.int64)
    for row in np.flatnonzero(seen_on & seen_off == 0):
        code, on_bits, off_bits = candidates[row], int(seen_on[row]), int(seen_off[row])
        if code.profile.id in (*voters, flag.profile.id) or len(voters) == MAX_VOTERS:
            continue
        says = (on_bits >> code.values & 1) - (off_bits >> code.values & 1)
        if _follows(says, flag):
            voters[code.profile.id] = Voter(
                code.profile.id, code.field, _members(off_bits), _members(on_bits)
            )
            votes += says
    if len(voters) < 2:
        return None
    outvoted = np.where(flag.on, votes <= -2, votes >= 2)
    ahead_us = STEP_US * max(int(outvoted[flip : flip + _NEAR_SNAPSHOTS].sum()) for flip in flag.flips)
    lead_us = _MIN_LEAD_US + 2 * ahead_us
    lead, lag = (min(us // flag.profile.period_us + 1, MAX_PATIENCE) for us in (lead_us, _MIN_LAG_US))
    return Link(flag.field, tuple(voters.values()), lead, lag if len(flag.flips) >= _SURE_FLIPS else 0)


def _follows(says: NDArray[np.int64], flag: _Flag) -> bool:
    """Whether a voter changed its mind each time that the flag flipped."""
    for flip in flag.flips:
        new = 1 if flag.on[flip] else -1
        before, after = says[max(flip - _NEAR_SNAPSHOTS, 0) : flip], says[flip : flip + _NEAR_SNAPSHOTS]
        if -new not in before or new not in after:
            return False
    return True


def _members(bits: int) -> tuple[int, ...]:
    return tuple(value for value in range(1 << MAX_CODE_BITS) if bits >> value & 1)
