"""The rules for one known ID."""

from canwarden.detector import Reason
from canwarden.model.profile import parse_mask
from host_tests.reference import jumps, payloads
from host_tests.reference.findings import Trips
from host_tests.reference.guards import Guards
from host_tests.reference.jumps import NEVER, Latch


def digest(payload):
    mixed = payload * 0x9E3779B1 % 2**32 ^ payload >> 32
    return (mixed + 1) * 0x9E3779B1 % 2**32 >> 16


class Suspicion:
    def __init__(self):
        self.accused_us = self.evidence = self.silent = 0
        self.alarming = False


class Track:
    def __init__(self, profile, adapt, bus):
        self.profile, self.adapt, self.bus = profile, adapt, bus
        self.payload = self.earlier = self.last_us = self.slot_us = self.stirred_us = self.miss = 0
        self.owed = self.holes = self.spent = self.haste = self.trim = self.oddness = self.rogue = 0
        self.claim = self.latch = self.plain_length = None
        self.closed = False
        self.window, self.counts = 0, [0, 0]
        self.suspicion, self.guards = Suspicion(), Guards(self)

    @property
    def period(self):
        return self.profile.period_us + self.profile.period_us // 1024 * self.trim

    @property
    def strayed(self):
        return self.miss > min(self.profile.jitter_us, self.profile.period_us // 4)

    @property
    def excused(self):
        return not self.suspicion.alarming and (self.bus.unsteady or self.bus.stirred())

    def count_in_window(self, now_us):
        window = now_us >> 16
        if window != self.window:
            self.counts = [0, self.counts[0] if window == (self.window + 1) % 65536 else 0]
            self.window = window
        self.counts[0] = min(self.counts[0] + 1, 255)
        return min(sum(self.counts), 255)

    def judge(self, found):
        profile = self.profile
        if profile.checksum and payloads.checksum_is_wrong(profile.checksum, found.payload, profile.lengths):
            found.object(Reason.CHECKSUM)
            return
        found.trips = Trips.between(profile, found.before, found.payload)
        found.slots, found.error = self.nearest_slot(found.gap)
        if not found.slots and profile.periodic and not self.use_credit(found):
            found.before, found.trips = self.earlier, Trips.between(profile, self.earlier, found.payload)
            jumps.weigh(profile, found, self.earlier)
            if not self.contest(found):
                return
            self.accept(found)
        elif self.may_undo(found):
            if not Trips.between(profile, self.earlier, found.payload).in_content:
                found.before, found.trips, found.convict, self.latch = (
                    self.earlier,
                    Trips(),
                    Reason.EARLY,
                    None,
                )
            jumps.weigh(profile, found, self.earlier)
            self.judge_timing(found)
            self.accept(found)
        else:
            self.judge_alone(found)
        if self.latch and self.latch.objects:
            found.object(Reason.JUMP, self.latch.index)
        found.doubtful = not found.reason and bool(self.oddness or self.miss > profile.jitter_us)

    def judge_alone(self, found):
        weighs = found.trips.signals and not self.guards.has_floor
        if weighs:
            jumps.weigh(self.profile, found, self.earlier)
        elif found.slots > 1:
            found.trips.counter, found.trips.signals = False, []
        self.judge_timing(found)
        self.accept(found)
        if not self.guards.call(found) and not weighs:
            self.guards.run(found)

    def is_plain(self, length, payload, remote):
        """Whether the frame needs no closer look, and so has time for the sweep."""
        profile, now_us = self.profile, self.bus.now_us
        if self.plain_length != length or remote or Trips.between(profile, self.payload, payload).oddness:
            return False
        if profile.checksum and payloads.checksum_is_wrong(profile.checksum, payload, profile.lengths):
            return False
        if self.guards.count and self.last_us >> 17 != now_us >> 17:
            return False
        if not profile.periodic:
            return sum(self.counts) < profile.flood_limit
        return abs(payloads.signed(now_us - self.slot_us - self.period, 32)) <= profile.jitter_us

    def nearest_slot(self, gap):
        since = payloads.signed(self.bus.now_us - self.slot_us, 32)
        if self.claim is None or not -self.period <= since < 60_000_000 - self.period:
            return NEVER, 0
        slots = max((since + self.period // 2) // self.period, 0)
        if not slots and gap >= self.period - self.period // 4:
            return 1, 0
        return min(slots, NEVER), since - slots * self.period

    def use_credit(self, found):
        if self.suspicion.alarming and found.trips.in_content:
            return False
        if self.owed and (self.strayed or found.gap < self.profile.jitter_us):
            self.owed -= 1
            return True
        if self.spent + 4 <= 4 * self.profile.spares:
            self.spent += 4
            return True
        return False

    def may_undo(self, found):
        suspect = self.oddness >= 2 and self.strayed and not self.closed
        return suspect and found.trips.in_content and found.slots <= 2 and self.bus.settled

    def judge_timing(self, found):
        if not self.profile.periodic:
            self.claim, self.slot_us = "on beat", self.bus.now_us
            if found.count > self.profile.flood_limit:
                found.object(Reason.FLOOD)
        elif found.slots:
            self.claim_slot(found)
        else:
            self.miss, found.trips.counter = self.profile.period_us, False

    def claim_slot(self, found):
        now_us = self.bus.now_us
        self.owed, self.miss = min(found.slots - 1, 64), abs(found.error)
        self.holes = 8 if found.slots > 1 else self.holes
        if self.adapt and found.slots == 1:
            self.trim = max(-127, min(127, self.trim + (found.error > 0) - (found.error < 0)))
        if abs(found.error) <= self.profile.jitter_us:
            self.claim, self.haste, self.slot_us = "on beat", 0, now_us - found.error + found.error // 8
            return
        self.haste = min(self.haste + 1, 4) if found.gap < self.period - self.period // 4 else 0
        if self.haste == 4:
            found.object(Reason.EARLY)
        side = "early" if found.error < 0 else "late"
        self.claim, self.slot_us = ("on beat", now_us) if self.claim == side else (side, now_us - found.error)

    def contest(self, found):
        self.haste = 0
        if self.holes:
            self.suspicion.evidence, self.holes = max(self.suspicion.evidence - 48, 0), 0
        if self.claim == "won" and self.closed and abs(found.error) > self.profile.period_us // 4:
            self.rogue = digest(found.payload)
        if not self.wins_slot(found):
            found.object(Reason.EARLY)
            return False
        found.convict = Reason.NONE if self.closed else Reason.EARLY
        if self.oddness == 3:
            self.latch = None
        self.miss, self.claim = abs(found.error), "won"
        return True

    def wins_slot(self, found):
        def implausibility(oddness, miss, payload):
            return oddness, miss * 8 // self.profile.jitter_us + (payload ^ self.earlier).bit_count()

        if self.suspicion.alarming:
            holder_is_rogue = digest(self.payload) == self.rogue
            if holder_is_rogue != (digest(found.payload) == self.rogue):
                return holder_is_rogue
            if self.claim == "on beat" and not self.latch:
                return False
        newcomer = implausibility(found.trips.oddness, abs(found.error), found.payload)
        return newcomer < implausibility(self.oddness, self.miss, self.payload)

    def accept(self, found):
        bus = self.bus
        self.earlier, self.payload = found.before, found.payload
        rare_change = (found.before ^ found.payload) & parse_mask(self.profile.rare_bits)
        if rare_change and found.trips.oddness and found.slots != NEVER:
            if bus.since(self.stirred_us) > 5_000_000:
                bus.stirs_us = [*bus.stirs_us[1:], bus.now_us]
            self.stirred_us = bus.now_us
        self.follow_latch(found)
        was_excused = (self.oddness >= 2) != self.closed or self.claim == "won"
        if found.trips.counter and not was_excused and not self.excused:
            found.object(Reason.COUNTER)
        self.oddness = found.trips.oddness

    def follow_latch(self, found):
        if latch := self.latch:
            if latch.lapses(found, self.suspicion.alarming):
                self.latch = None
            if latch.returned(found):
                self.latch, found.trips = None, Trips()
        elif found.jumped and not (self.closed and self.guards.inquiring):
            index = found.trips.signals[0]
            latch = Latch(self.bus, index, self.profile.signals[index], found)
            self.latch = None if latch.explained(self.bus.since(self.bus.leapt_us)) else latch
        if found.jumped:
            self.bus.leapt_us = self.bus.now_us
