"""What a model guards, what it does not, and what more to record."""

from dataclasses import dataclass

from canwarden.fields import Layout
from canwarden.learning.course import Course
from canwarden.model import Profile, Signal
from canwarden.model.profile import MAX_DISTANCE

ADVISED_S = 600  # false alarms are still falling at four minutes
_LISTED_IDS = 8


@dataclass(frozen=True)
class Coverage:
    """The checks on one ID, in plain words."""

    arbitration_id: str
    timing: str
    guarded: list[str]
    unguarded: list[str]  # fields that move, and that no check watches


def coverage(course: Course) -> list[Coverage]:
    timing_only = course.model.scorer.kind == "timing"
    return [
        _cover(profile, course.layouts.get(profile.can_id, Layout()), timing_only)
        for profile in course.model.profiles
    ]


def advice(course: Course) -> list[str]:
    model, lines = course.model, []
    if model.training.seconds < ADVISED_S:
        lines.append(
            f"{model.training.seconds:.0f} s is short, so expect false alarms and wide limits. Record "
            f"{ADVISED_S // 60} minutes or more: switching on and off, town and fast roads, "
            "hard braking, reversing."
        )
    if course.trial and course.trial.alarms:
        lines.append(
            "The held-out part held states that the rest did not. Record until a new drive raises no alarm."
        )
    if not any(profile.relations for profile in model.profiles):
        lines.append(
            "No two signals moved together. Record while driving, so that slow drifts can be caught."
        )
    if not any(profile.links for profile in model.profiles):
        lines.append(
            "No flag is linked to other IDs. Use the brake, the gears and the lights three times or more."
        )
    if rare := [profile.id for profile in model.profiles if not profile.periodic]:
        listed = ", ".join(rare[:_LISTED_IDS]) + (" and more" if len(rare) > _LISTED_IDS else "")
        lines.append(f"Without a steady rhythm, only floods show on {listed}. Slow IDs need a longer log.")
    return lines


def _cover(profile: Profile, layout: Layout, timing_only: bool) -> Coverage:
    moving = [*layout.signals, *layout.codes, *layout.noise]
    if timing_only:
        timing = f"gaps of {profile.min_gap_us / 1000:.4g} ms or more"
        return Coverage(profile.id, timing, [], [field.describe() for field in moving])
    guarded = ["checksum"] * bool(profile.checksum) + ["counter"] * len(profile.counters)
    guarded += [f"{signal.field.describe()}: {_signal_checks(signal)}" for signal in profile.signals]
    guarded += [
        f"{link.flag.describe()}: linked to {', '.join(voter.id for voter in link.voters)}"
        for link in profile.links
    ]
    watched = [signal.field for signal in profile.signals] + [link.flag for link in profile.links]
    unguarded = [field.describe() for field in moving if not any(field.mask & each.mask for each in watched)]
    return Coverage(profile.id, _timing(profile), guarded, unguarded)


def _timing(profile: Profile) -> str:
    words = f"every {profile.period_us / 1000:.4g} ms" if profile.periodic else "floods only"
    return words + ", a few extra" * bool(profile.spares) + ", silence" * bool(profile.silence_ms)


def _signal_checks(signal: Signal) -> str:
    checks = ["step"]
    if relation := signal.relation:
        sources = ", ".join(dict.fromkeys(witness.id for witness in relation.witnesses))
        kinds = ["value"] * (relation.slack < MAX_DISTANCE) + ["freezing"] * bool(relation.still_limit)
        checks.append(f"{' and '.join(kinds)} against {sources}")
    return ", ".join(checks)
