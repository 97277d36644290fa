"""The state of the bus as a whole."""


class Bus:
    def __init__(self, silence_us):
        self.silence_us = silence_us
        self.now_us = None
        self.settled = False
        self.tracks = {}

    def since(self, then_us):
        return (self.now_us - then_us) % 2**32

    def advance(self, now_us):
        gap = 2**32 if self.now_us is None else (now_us - self.now_us) % 2**32
        self.now_us = now_us
        if gap > self.silence_us // 5:
            self.resumed_us = now_us
        if gap > self.silence_us:
            self.woke_us, self.settled = now_us, False
            self.leapt_us = self.raised_us = now_us - 60_000_000
            self.stirs_us = [self.raised_us] * 3
        self.settled = self.settled or self.since(self.woke_us) > 1_000_000

    def stirred(self, count=3):
        return self.since(self.stirs_us[-count]) < 3_000_000

    @property
    def unsteady(self):
        return not self.settled or self.since(self.raised_us) < 3_000_000
