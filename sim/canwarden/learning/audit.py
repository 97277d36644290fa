"""Run the real core over the training traffic, and relax what clean traffic breaks."""

import math

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from canwarden.capture import US_PER_S
from canwarden.detector import Alarm, Detector, Reason
from canwarden.learning.history import History, Traffic
from canwarden.learning.rhythm import flood_limit
from canwarden.model import Model, Profile
from canwarden.model.profile import MAX_SPARES

_MIN_EXTRAS = 2  # one extra frame is chance, or an attack hidden in the log
_EXTRAS_EVERY_S = 150  # rarer ones cost fewer wrong flags than spares would hide attacks


def audit(model: Model, traffic: Traffic) -> Model:
    capture = traffic.capture
    scan = Detector(model).scan(capture)
    early = np.flatnonzero(scan.reasons == Reason.EARLY)
    early = early[traffic.settled(capture.t_us[early])]
    profiles = []
    for profile in model.profiles:
        alarms = [each for each in scan.alarms if profile.can_id in (each.can_id, *each.other_ids)]
        extras_us = capture.t_us[early[capture.ids[early] == profile.can_id]]
        history = traffic.histories[profile.can_id]
        habitual = len(extras_us) >= max(_MIN_EXTRAS, history.seconds / _EXTRAS_EVERY_S)
        if habitual or any(alarm.cause == Reason.EARLY for alarm in alarms):
            profile = _allow_extras(profile, history, extras_us)
        profiles.append(_without_checks_behind(alarms, profile))
    return replace(model, profiles=tuple(profiles))


def _allow_extras(profile: Profile, history: History, extras_us: NDArray[np.int64]) -> Profile:
    # The core wins back one spare frame a second, so this is how many were in use at each extra frame.
    balance = np.arange(1, len(extras_us) + 1) - extras_us / US_PER_S
    in_use = balance - np.minimum.accumulate(balance) + 1
    spares = math.ceil(2 * in_use.max(initial=0)) + 2
    if spares <= MAX_SPARES and len(extras_us) < min(history.seconds / 2, len(history.t_us) / 5):
        return replace(profile, spares=spares)
    return replace(profile, flood_limit=flood_limit(history.t_us), counters=())


def _without_checks_behind(alarms: list[Alarm], profile: Profile) -> Profile:
    def blamed(*causes: Reason) -> set[int]:
        return {alarm.check for alarm in alarms if alarm.cause in causes}

    signals = [
        replace(signal, relation=None) if index in blamed(Reason.RELATION, Reason.FROZEN) else signal
        for index, signal in enumerate(profile.signals)
        if index not in blamed(Reason.JUMP)
    ]
    return replace(
        profile.with_signals(signals),
        silence_ms=0 if blamed(Reason.SILENT) else profile.silence_ms,
        checksum=None if blamed(Reason.CHECKSUM) else profile.checksum,
        counters=() if blamed(Reason.COUNTER) else profile.counters,
        links=tuple(link for index, link in enumerate(profile.links) if index not in blamed(Reason.LINK)),
    )
