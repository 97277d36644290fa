"""An alarm's reason in plain words."""

from canwarden.capture import format_id
from canwarden.detector.verdicts import Reason
from canwarden.model import Model, Profile

_PLAIN = {
    Reason.UNKNOWN_ID: "is on the bus as an unknown ID",
    Reason.LENGTH: "has a length that it never had",
    Reason.FLOOD: "floods the bus",
    Reason.COUNTER: "has its counter out of sequence",
    Reason.CHECKSUM: "has wrong checksums",
    Reason.SILENT: "has fallen silent",
    Reason.PATTERN: "has timing and payloads like an attack's",
}


def explain(model: Model, can_id: int, cause: Reason, check: int) -> str:
    """A sentence that "for 2.5 s" can follow."""
    if cause in _PLAIN:
        return f"{format_id(can_id)} {_PLAIN[cause]}"
    profile = model.profiles[model.index_by_id[can_id]]
    return f"{profile.id} {_complaint(profile, cause, check)}"


def _complaint(profile: Profile, cause: Reason, check: int) -> str:
    if cause == Reason.JUMP:
        signal = profile.signals[check]
        return f"{signal.field.describe()} jumped by more than {signal.step_limit} and stayed away"
    if cause in {Reason.RELATION, Reason.FROZEN}:
        sources = _listed(
            [f"{each.id} {each.field.describe()}" for each in profile.relations[check].witnesses]
        )
        verb = "disagrees with" if cause == Reason.RELATION else "is frozen, unlike"
        return f"{profile.signals[check].field.describe()} {verb} {sources}"
    if cause == Reason.LINK:
        link = profile.links[check]
        return f"{link.flag.describe()} disagrees with {_listed([voter.id for voter in link.voters])}"
    return f"has extra frames beside its {profile.period_us / 1000:.4g} ms rhythm"


def _listed(names: list[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
