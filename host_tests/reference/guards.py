"""Relations and links, which take turns."""

from canwarden.detector import Reason
from host_tests.reference.jumps import at_top, beyond
from host_tests.reference.payloads import outside, read


class Guards:
    def __init__(self, track):
        self.track, self.profile, self.bus = track, track.profile, track.bus
        self.relations = len(self.profile.relations)
        self.count = self.relations + len(self.profile.links)
        self.turn = self.level = self.still = self.mark = 0
        self.inquiring = self.called = False
        self.anchored = set()

    @property
    def has_floor(self):
        return self.called or self.level

    def call(self, found):
        turns = [index for index in found.trips.signals if index < self.relations]
        turns += [self.relations + index for index in found.trips.flags]
        if not turns or self.has_floor:
            return False
        self.turn, self.still, self.called, self.inquiring = turns[0], 0, True, True
        if self.turn >= self.relations:
            lead = self.profile.links[self.turn - self.relations].lead
            self.level = 1 + (min(5_000_000 // self.profile.period_us, 65534) if found.trips.calm else lead)
        elif not found.jumped:
            self.anchored.discard(self.turn)
        return True

    def run(self, found):
        tick = (self.bus.now_us - found.gap) % 2**32 >> 17 != self.bus.now_us >> 17
        if self.inquiring or (tick and self.count):
            self.called = False
            self.inquiring = self.relation(found) if self.turn < self.relations else self.link(found)
            if not self.inquiring:
                self.turn, self.level, self.still = (self.turn + 1) % self.count, 0, 0

    def hears(self, source):
        other = self.bus.tracks[source.id]
        fresh = other.claim and self.bus.since(other.last_us) <= 100_000 + 4 * other.profile.period_us
        suspect = other.latch or (other.closed and not other.guards.inquiring)
        return fresh and (other is self.track or not suspect)

    def says(self, source):
        return read(self.bus.tracks[source.id].payload, source.field)

    def is_anchored(self, witness):
        guards = self.bus.tracks[witness.id].guards
        related = [signal.field for signal in guards.profile.signals if signal.relation]
        return witness.field not in related or related.index(witness.field) in guards.anchored

    def is_adrift(self, signal, value, heard, prediction, slack):
        lone, off = heard[0].id == heard[-1].id, value == 0 or at_top(signal, value)
        idle = off or value == signal.low or beyond(signal, prediction) > 4 * (signal.high - signal.low)
        untrained = off or (lone and beyond(signal, value) // 4 > slack)
        explained = (lone and idle) or self.bus.unsteady or (untrained and self.bus.stirred())
        return (explained and not self.track.suspicion.alarming) or not any(map(self.is_anchored, heard))

    def relation(self, found):
        track, signal = self.track, self.profile.signals[self.turn]
        relation, (previous, value) = signal.relation, found.values(signal)
        heard = list(filter(self.hears, relation.witnesses))
        if not heard or value in signal.rests:
            return False
        first, second = (each.offset + self.says(each) * each.gain // 65536 for each in (heard[0], heard[-1]))
        slack = relation.slack + beyond(signal, first) // 4
        distance = outside(value, min(first, second), max(first, second))
        latched = track.latch is not None and track.latch.index == self.turn
        if distance <= slack:
            self.anchored.add(self.turn)
            united = heard[0].id != self.profile.id and abs(first - second) <= slack
            if latched and united and abs(value - track.latch.anchor) > slack:
                track.latch, latched = None, False
        elif self.is_adrift(signal, value, heard, first, slack):
            self.anchored.discard(self.turn)
        if self.turn not in self.anchored:
            return False

        limit = 16 * relation.patience
        self.level = min(max(self.level + min(distance, 3 * slack, 2**28 - 1) * 16 // slack - 16, 0), limit)
        if self.level == limit and distance > slack:
            found.object(Reason.RELATION, self.turn)
        if not self.still:
            self.mark = (first + second) % 65536
        rests = signal.low < value == previous < signal.high and not track.excused
        self.still = min(self.still + 1, relation.still_limit) if rests else 0
        if 0 < self.still == relation.still_limit and self.mark != (first + second) % 65536:
            found.object(Reason.FROZEN, self.turn)
        return bool(self.level or self.still or latched)

    def link(self, found):
        index = self.turn - self.relations
        link = self.profile.links[index]
        heard = filter(self.hears, link.voters)
        votes = sum((self.says(each) in each.says_on) - (self.says(each) in each.says_off) for each in heard)
        outvoted = votes <= -2 if found.payload & link.flag.mask else votes >= 2
        if not outvoted or (self.bus.unsteady and not self.track.suspicion.alarming):
            return False
        if not self.level:
            self.level = link.lag
            return bool(link.lag)
        if self.level > 1:
            self.level -= 1
        else:
            found.object(Reason.LINK, index)
        return True
