"""What an ID's payload does from one frame to the next."""

import msgspec
import numpy as np

from canwarden.fields import Layout
from canwarden.learning.history import History
from canwarden.model import Profile, Signal
from canwarden.model.profile import MAX_SIGNAL_BITS, MAX_SIGNALS


def learn_payload(profile: Profile, history: History, layout: Layout) -> Profile:
    if len(profile.lengths) != 1:
        return profile
    prompt = history.joined & (np.diff(history.t_us) < 1.5 * profile.period_us)
    before, now = history.payloads[:-1][prompt], history.payloads[1:][prompt]
    if not now.size:
        return profile
    signals = []
    for field in layout.signals:
        if field.width <= MAX_SIGNAL_BITS:
            values = field.read(now)
            step = int(np.abs(values - field.read(before)).max())
            if 0 < 8 * step <= np.ptp(values):
                signals.append(Signal(field, 4 * step))
    counters = tuple(
        counter
        for counter in layout.counters
        if counter.field.width <= MAX_SIGNAL_BITS
        and np.mean((counter.field.read(before) + counter.step) % counter.modulus != counter.field.read(now))
        < 0.001
    )
    flips = np.unpackbits((before ^ now).view(np.uint8)).reshape(-1, 64).mean(axis=0)
    calm = np.packbits(flips < 0.005).tobytes().hex().upper()
    return msgspec.structs.replace(
        profile,
        calm_bits=calm,
        checksum=layout.checksum,
        counters=counters,
        signals=tuple(signals[:MAX_SIGNALS]),
    )
