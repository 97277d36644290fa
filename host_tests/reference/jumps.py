"""Steps beyond their limit, and the latch that holds a jump against its ID."""

from host_tests.reference.payloads import outside, read

NEVER = 255  # slots
SLIGHT = "zero", "slight"


def beyond(signal, value):
    return outside(value, signal.low, signal.high)


def at_top(signal, value):
    top = 1 << signal.field.width - signal.field.signed
    return value >= top - top // 32


def weigh(profile, found, earlier):
    slots = max(found.slots, 1)
    found.trips.counter &= slots == 1
    if found.trips.signals:
        signal = profile.signals[found.trips.signals[0]]
        start, end = found.values(signal)
        if slots == NEVER or abs(end - start) <= signal.step_limit * slots:
            found.trips.signals = []
        else:
            found.excess = abs(end - start) * 16 // signal.step_limit
            back = abs(end - read(earlier, signal.field)) <= signal.step_limit
            found.jumped = not back and not is_ordinary(signal, start, end, signal.step_limit * slots)


def is_ordinary(signal, start, end, limit):
    step, span, was_beyond = abs(end - start), signal.high - signal.low, beyond(signal, start)
    comes_alive = was_beyond > span // 8 and (start == 0 or beyond(signal, end) < was_beyond)
    wraps = step + limit > span and any(abs(step - 2**power) <= limit for power in range(32))
    outgrown = step // (1 + was_beyond // span) <= limit
    return comes_alive or wraps or outgrown or start in signal.rests or end in signal.rests


def classify(signal, start, end):
    if 0 in (start, end):
        return "zero"
    if abs(end - start) <= 2 * signal.step_limit:
        return "slight"
    if at_top(signal, end):
        return "top"
    return "nonsense" if beyond(signal, end) > 4 * (signal.high - signal.low) else "large"


class Latch:
    def __init__(self, bus, index, signal, found):
        self.bus, self.index, self.signal, self.since_us = bus, index, signal, bus.now_us
        self.anchor, value = found.values(signal)
        self.kind = classify(signal, self.anchor, value)

    @property
    def held(self):
        return self.bus.since(self.since_us)

    @property
    def objects(self):
        return self.kind not in SLIGHT or self.held >= 250_000

    def explained(self, alone):
        bus = self.bus
        if bus.unsteady:
            return True
        if self.kind in SLIGHT:
            nudged = bus.since(bus.stirs_us[-1]) < (3_000_000 if self.kind == "zero" else 1_000_000)
            return nudged or bus.stirred(2) or alone < 1_000_000
        if self.kind == "nonsense":
            return bus.stirred() and alone < 3_000_000 and self.held == 0
        return bus.stirred() or (self.kind == "top" and alone < 250_000)

    def lapses(self, found, alarming):
        slight = self.kind in SLIGHT
        was_away, away = self.distances(found)
        company = self.bus.leapt_us != self.since_us or (
            slight and away > was_away + self.signal.step_limit // 2
        )
        explained = self.held < 250_000 and not alarming and self.explained(0 if company else 2**32)
        return explained or self.held > (6_000_000 if slight else 30_000_000)

    def distances(self, found):
        return [abs(value - self.anchor) for value in found.values(self.signal)]

    def returned(self, found):
        was_away, away = self.distances(found)
        return away <= self.signal.step_limit // 2 or away + self.signal.step_limit < was_away
