"""The rules for one known ID."""

from dataclasses import dataclass, field

from canwarden.detector import Reason
from host_tests.reference import payloads

NEVER = 255  # slots


def elapsed(now, then):
    return (now - then) % 2**32


@dataclass
class Findings:
    now_us: int = 0
    before: int = 0
    payload: int = 0
    gap: int = 0
    slots: int = 0
    error: int = 0
    count: int = 0
    miscounted: bool = False
    calm_change: bool = False
    jumpers: list = field(default_factory=list)
    excess: int = 0
    reason: int = Reason.NONE
    check: int = 0
    convict: int = Reason.NONE
    doubtful: bool = False

    @property
    def odd(self):
        return self.miscounted or self.calm_change or bool(self.jumpers)

    def object(self, reason, check=0):
        if not self.reason:
            self.reason, self.check = reason, check


class Suspicion:
    def __init__(self):
        self.accused_us = self.evidence = self.silent = 0
        self.alarming = False


class Track:
    def __init__(self, profile, adapt):
        self.profile, self.adapt = profile, adapt
        self.payload = self.last_us = self.slot_us = self.miss = 0
        self.owed = self.haste = self.skipped = self.trim = 0
        self.claim = self.latch = None
        self.doubted = self.closed = False
        self.window, self.counts = 0, [0, 0]
        self.suspicion = Suspicion()

    @property
    def period(self):
        return self.profile.period_us + self.profile.period_us // 1024 * self.trim

    def count_in_window(self, now_us):
        window = now_us >> 16
        if window != self.window:
            self.counts = [0, self.counts[0] if window == (self.window + 1) % 65536 else 0]
            self.window = window
        self.counts[0] = min(self.counts[0] + 1, 255)
        return min(sum(self.counts), 255)

    def judge(self, found, settled):
        profile = self.profile
        if profile.checksum and payloads.checksum_is_wrong(profile.checksum, found.payload, profile.lengths):
            found.object(Reason.CHECKSUM)
            return
        found.slots, found.error = self.nearest_slot(found.now_us)
        span = min(found.slots + self.skipped, NEVER)
        self.compare(found, span)
        trusted = self.judge_timing(found)
        if trusted:
            if found.miscounted:
                found.object(Reason.COUNTER)
            self.trust(found, settled)
        elif found.slots:
            self.skipped = span
        else:
            return
        self.doubted = found.odd
        found.doubtful = not found.reason and (found.odd or not trusted)

    def nearest_slot(self, now_us):
        since = payloads.signed(now_us - self.slot_us, 32)
        if self.claim is None or not -self.period <= since < 60_000_000 - self.period:
            return NEVER, 0
        slots = max((since + self.period // 2) // self.period, 0)
        return min(slots, NEVER), since - slots * self.period

    def compare(self, found, span):
        profile, pair = self.profile, (found.before, found.payload)
        found.miscounted = span <= 1 and any(payloads.miscounted(each, *pair) for each in profile.counters)
        found.calm_change = bool((found.before ^ found.payload) & profile.calm_mask)
        steps = [payloads.step(signal, *pair) for signal in profile.signals]
        jumpers = [index for index, signal in enumerate(profile.signals) if steps[index] > signal.step_limit]
        if jumpers:
            step, limit = steps[jumpers[0]], profile.signals[jumpers[0]].step_limit
            if span < NEVER and step > limit * span:
                found.jumpers, found.excess = jumpers, step * 16 // limit

    def judge_timing(self, found):
        if not self.profile.periodic:
            self.claim, self.slot_us = "on beat", found.now_us
            if found.count > self.profile.flood_limit:
                found.object(Reason.FLOOD)
            return True
        if found.slots:
            return self.claim_slot(found)
        if self.owed:
            self.owed -= 1
            found.miscounted = False
            return True
        self.haste = 0
        if not self.wins_slot(found):
            found.object(Reason.EARLY)
            return False
        found.convict = Reason.NONE if self.closed else Reason.EARLY
        if not self.skipped:
            found.miscounted, found.calm_change, found.jumpers = False, False, []
        self.miss, self.claim = abs(found.error), "on beat"
        return True

    def claim_slot(self, found):
        self.owed, self.miss = min(found.slots - 1, 8), abs(found.error)
        if self.adapt and found.slots == 1:
            self.trim = max(-127, min(127, self.trim + (found.error > 0) - (found.error < 0)))
        if abs(found.error) <= self.profile.jitter_us:
            self.slot_us = found.now_us - found.error + found.error // 4
            self.claim, self.haste = "on beat", 0
            return True
        self.haste = min(self.haste + 1, 4) if found.gap < self.period - self.period // 4 else 0
        if self.haste == 4:
            found.object(Reason.EARLY)
        side = "early" if found.error < 0 else "late"
        if self.claim == side:
            self.claim, self.slot_us = "on beat", found.now_us
        else:
            self.claim, self.slot_us = side, found.now_us - found.error
        return self.claim != "early" or found.slots > 1

    def wins_slot(self, found):
        closer = abs(found.error) < self.miss
        if self.skipped:
            return closer if found.odd == self.doubted else not found.odd
        if found.odd:
            return self.doubted
        return closer and not (self.claim == "on beat" and self.suspicion.alarming)

    def trust(self, found, settled):
        if not settled:
            self.latch = None
        elif self.latch:
            index, anchor, since_us = self.latch
            signal = self.profile.signals[index]
            away = payloads.distance(signal, anchor, payloads.read(found.payload, signal.field))
            was_away = payloads.distance(signal, anchor, payloads.read(found.before, signal.field))
            back = away <= signal.step_limit or away + signal.step_limit < was_away
            if back or elapsed(found.now_us, since_us) > 30_000_000:
                self.latch = None
        elif found.jumpers:
            index = found.jumpers[0]
            self.latch = index, payloads.read(found.before, self.profile.signals[index].field), found.now_us
        if self.latch:
            found.object(Reason.JUMP, self.latch[0])
        self.payload, self.skipped = found.payload, 0
