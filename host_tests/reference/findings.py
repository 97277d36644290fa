"""What is known about the frame in hand."""

from dataclasses import dataclass, field

from canwarden.detector import Reason
from canwarden.model.profile import parse_mask
from host_tests.reference import payloads


@dataclass
class Trips:
    counter: bool = False
    calm: bool = False
    signals: list = field(default_factory=list)
    flags: list = field(default_factory=list)

    @classmethod
    def between(cls, profile, before, now):
        def step(signal):
            return abs(payloads.read(now, signal.field) - payloads.read(before, signal.field))

        changed, linked = before ^ now, sum({link.flag.mask for link in profile.links})
        return cls(
            counter=any(payloads.miscounted(counter, before, now) for counter in profile.counters),
            calm=bool(changed & parse_mask(profile.calm_bits) & ~linked),
            signals=[index for index, each in enumerate(profile.signals) if step(each) > each.step_limit],
            flags=[index for index, link in enumerate(profile.links) if changed & link.flag.mask],
        )

    @property
    def in_content(self):
        return bool(self.calm or self.signals or self.flags)

    @property
    def oddness(self):
        return 3 if self.signals else 2 if self.counter else int(self.in_content)


@dataclass
class Findings:
    before: int = 0
    payload: int = 0
    gap: int = 0
    slots: int = 0
    error: int = 0
    count: int = 0
    trips: Trips = field(default_factory=Trips)
    excess: int = 0
    jumped: bool = False
    reason: int = Reason.NONE
    check: int = 0
    convict: int = Reason.NONE
    doubtful: bool = False

    def object(self, reason, check=0):
        if not self.reason:
            self.reason, self.check = reason, check

    def values(self, signal):
        return payloads.read(self.before, signal.field), payloads.read(self.payload, signal.field)
