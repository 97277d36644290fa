"""The state of the bus as a whole."""


class Bus:
    def __init__(self, silence_us):
        self.silence_us = silence_us
        self.now_us = self.woke_us = self.resumed_us = self.leapt_us = self.raised_us = 0
        self.stirs_us = [0] * 3
        self.started = self.settled = False
        self.tracks = {}

    def since(self, then_us):
        return (self.now_us - then_us) % 2**32

    def advance(self, now_us, with_chores):
        gap = (now_us - self.now_us) % 2**32 if self.started else 2**32
        self.now_us = now_us
        if not with_chores:
            return
        if gap > self.silence_us // 5:
            self.started, self.resumed_us = True, now_us
        elif self.since(self.woke_us) > 1_000_000:
            self.settled = True
        if gap > self.silence_us:
            self.woke_us, self.settled = now_us, False
            self.leapt_us = self.raised_us = now_us - 60_000_000
            self.stirs_us = [self.raised_us] * 3

    def age(self):
        times = self.resumed_us, self.leapt_us, self.raised_us, *self.stirs_us
        aged = [self.now_us - min(self.since(time_us), 120_000_000) for time_us in times]
        self.resumed_us, self.leapt_us, self.raised_us, *self.stirs_us = aged

    def stirred(self, count=3):
        return self.since(self.stirs_us[-count]) < 3_000_000

    @property
    def unsteady(self):
        return not self.settled or self.since(self.raised_us) < 3_000_000
