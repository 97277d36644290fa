"""Cutting a model down until it fits the chip, or a budget of cycles."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from canwarden.codegen.firmware import FLASH_BYTES, RAM_BYTES, ImageTooBigError, build
from canwarden.codegen.image import Image
from canwarden.errors import InputError
from canwarden.model import Link, Model, Profile, Scorer, Signal

_CHECK_BYTES = 50  # of flash for a step limit, a relation or a link, roughly
_FEW_SIGNALS = 6  # each signal of an ID adds about 25 cycles to its worst frame

Cost = Callable[[Image], int]


@dataclass(frozen=True)
class _Check:
    worth: float  # 0 to 1
    name: str
    can_id: int
    drop: Callable[[Profile], Profile]


def fit_chip(model: Model) -> tuple[Model, list[str]]:
    """The model with as many of its checks as the chip holds, and the names of those that were dropped."""
    checks = [check for profile in model.profiles for check in _checks(profile)]
    checks.sort(key=lambda check: check.worth)
    count = 0
    while True:
        smaller = _without(model, checks[:count])
        try:
            build(smaller)
        except ImageTooBigError as error:
            if count >= len(checks) or error.ram_bytes > RAM_BYTES:  # checks take no RAM
                raise
            count += (error.flash_bytes - FLASH_BYTES) // _CHECK_BYTES + 1
        else:
            return smaller, [check.name for check in checks[:count]]


def fit_budget(model: Model, budget: int, cost: Cost) -> tuple[Model, list[str]]:
    """Give up what adds least to detection until the cost is within the budget; say what that was."""
    dropped: list[str] = []
    while (cycles := cost(build(model))) > budget:
        if model.scorer.kind == "timing":
            raise InputError(
                f"no model keeps within {budget:,} cycles: the timing rule alone takes {cycles:,}"
            )
        model, what = _cheaper(model)
        dropped.append(what)
    return model, dropped


def _cheaper(model: Model) -> tuple[Model, str]:
    scorer = model.scorer
    if len(scorer.trees) > 1:
        return replace(model, scorer=replace(scorer, trees=scorer.trees[::2])), "half of the trees"
    if scorer.kind not in {"rules", "timing"}:
        return replace(model, scorer=Scorer("rules")), f"the learned scorer ({scorer.kind})"
    if checks := [check for profile in model.profiles for check in _signals(profile)[_FEW_SIGNALS:]]:
        return _without(model, checks), "; ".join(check.name for check in checks)
    for what, kind in ("every relation", _relations), ("every link", _links), ("every step limit", _signals):
        if checks := [check for profile in model.profiles for check in kind(profile)]:
            return _without(model, checks), what
    return replace(model, scorer=Scorer("timing")), "all but the timing baseline"


def _without(model: Model, checks: list[_Check]) -> Model:
    profiles = {profile.can_id: profile for profile in model.profiles}
    for check in checks:
        profiles[check.can_id] = check.drop(profiles[check.can_id])
    return replace(model, profiles=tuple(profiles.values()))


def _checks(profile: Profile) -> list[_Check]:
    return [*_signals(profile), *_relations(profile), *_links(profile)]


def _signals(profile: Profile) -> list[_Check]:
    """Best first. A step limit is worth half the share of the range that it rules out, or its relation."""

    def check(signal: Signal) -> _Check:
        def drop(current: Profile) -> Profile:
            return current.with_signals(each for each in current.signals if each.field != signal.field)

        worth = max(_share_ruled_out(signal, signal.step_limit) / 2, _relation_worth(signal))
        return _Check(worth, f"{profile.id} {signal.field.describe()}: step limit", profile.can_id, drop)

    return sorted(map(check, profile.signals), key=lambda check: -check.worth)


def _relations(profile: Profile) -> list[_Check]:
    def check(signal: Signal) -> _Check:
        def drop(current: Profile) -> Profile:
            return current.with_signals(
                replace(each, relation=None) if each.field == signal.field else each
                for each in current.signals
            )

        name = f"{profile.id} {signal.field.describe()}: relation"
        return _Check(0.99 * _relation_worth(signal), name, profile.can_id, drop)

    return [check(signal) for signal in profile.signals if signal.relation]


def _links(profile: Profile) -> list[_Check]:
    def check(link: Link) -> _Check:
        def drop(current: Profile) -> Profile:
            return replace(current, links=tuple(each for each in current.links if each != link))

        return _Check(
            len(link.voters) / 4, f"{profile.id} {link.flag.describe()}: link", profile.can_id, drop
        )

    return list(map(check, profile.links))


def _relation_worth(signal: Signal) -> float:
    return _share_ruled_out(signal, signal.relation.slack) if signal.relation else 0


def _share_ruled_out(signal: Signal, allowance: int) -> float:
    return max(1 - allowance / (signal.high - signal.low), 0.01)
