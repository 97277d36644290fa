"""The constant tables of cw_profile.h."""

import textwrap
from collections.abc import Iterable, Iterator

from canwarden.codegen.checks import field_initializer
from canwarden.model import Link, Model, Relation, Signal, Voter, Witness
from canwarden.model.profile import MAX_VOTERS, parse_mask

_REMOTE_BIT = 9  # CW_LENGTH_REMOTE
# A witness or voter is heard for this long, and this many of its periods, after its last frame.
_FRESH_US = 100_000
_FRESH_PERIODS = 4


def profile_tables(model: Model) -> Iterator[str]:
    tracks = {profile.id: index for index, profile in enumerate(model.profiles)}
    signals: list[str] = []
    relations: list[str] = []
    links: list[str] = []
    profiles = []
    for index, profile in enumerate(model.profiles):
        rare_high, rare_low = divmod(parse_mask(profile.rare_bits), 1 << 32)
        row = _struct(
            id=f"0x{profile.can_id:X}U",
            period_us=profile.period_us,
            jitter_us=profile.jitter_us,
            checks=f"checks_{index}",
            rare_bits=_array([f"0x{rare_low:X}U", f"0x{rare_high:X}U"]),
            min_gap_us=profile.min_gap_us,
            lengths=_bit_set([*profile.lengths, *[_REMOTE_BIT] * profile.remote]),
            silence_ms=profile.silence_ms,
            first_signal=len(signals),
            first_relation=len(relations),
            first_link=len(links),
            relation_count=len(profile.relations),
            spares=profile.spares,
            guard_count=len(profile.relations) + len(profile.links),
            flood_limit=profile.flood_limit,
        )
        profiles.append(row)
        signals += map(_signal, profile.signals)
        relations += (_relation(relation, model, tracks) for relation in profile.relations)
        links += (_link(link, model, tracks) for link in profile.links)
    yield _table("const cw_signal cw_signals", signals)
    yield _table("const cw_relation cw_relations", relations)
    yield _table("const cw_link cw_links", links)
    yield _table("const cw_profile cw_profiles", profiles)


def byte_table(declaration: str, values: Iterable[int]) -> str:
    lines = textwrap.wrap(", ".join(map(str, values)), 100)
    return _table(declaration, [line.rstrip(",") for line in lines])


def _signal(signal: Signal) -> str:
    return _struct(
        field=field_initializer(signal.field),
        step_limit=signal.step_limit,
        low=signal.low,
        high=signal.high,
        rests=_array([*signal.rests, "INT32_MAX", "INT32_MAX"][:2]),  # no field has that value
    )


def _source(source: Witness | Voter, model: Model, tracks: dict[str, int]) -> str:
    track = tracks[source.id]
    fresh_us = _FRESH_US + _FRESH_PERIODS * model.profiles[track].period_us
    return _struct(field=field_initializer(source.field), track=track, fresh_us=fresh_us)


def _relation(relation: Relation, model: Model, tracks: dict[str, int]) -> str:
    def witness(each: Witness) -> str:
        related = [signal.field for signal in model.profiles[tracks[each.id]].signals if signal.relation]
        anchor_bit = 1 << related.index(each.field) if each.field in related else 0
        return _struct(
            source=_source(each, model, tracks), anchor_bit=anchor_bit, gain=each.gain, offset=each.offset
        )

    return _struct(
        witnesses=_array([witness(relation.witnesses[0]), witness(relation.witnesses[-1])]),
        slack=relation.slack,
        patience=relation.patience,
        still_limit=relation.still_limit,
    )


def _link(link: Link, model: Model, tracks: dict[str, int]) -> str:
    voters = [
        _struct(
            source=_source(voter, model, tracks),
            says_off=_bit_set(voter.says_off),
            says_on=_bit_set(voter.says_on),
        )
        for voter in link.voters
    ]
    spare = _struct(source=_source(link.voters[0], model, tracks))
    bit = link.flag.mask.bit_length() - 1
    return _struct(voters=_array([*voters, spare][:MAX_VOTERS]), lead=link.lead, lag=link.lag, bit=bit)


def _bit_set(members: Iterable[int]) -> str:
    return f"0x{sum(1 << member for member in set(members)):X}"


def _array(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def _struct(**members: object) -> str:
    return _array(f".{name} = {value}" for name, value in members.items())


def _table(declaration: str, rows: list[str]) -> str:
    body = "".join(f"    {row},\n" for row in rows or ["{0}"])  # C has no empty array
    return f"{declaration}[] = {{\n{body}}};\n"
