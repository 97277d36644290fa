"""The kinds of attack, and what each does to the frames."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from canwarden.capture.frames import EXTENDED, US_PER_S, Capture
from canwarden.errors import InputError
from canwarden.fields.layout import Field, Layout
from canwarden.traffic.edits import Edit, byte_masks, new_frames

MAX_RATE_HZ = 21_277  # the shortest frames, back to back at 1 Mbit/s
MAX_INJECTED_FRAMES = 20_000_000  # about 1 GB while they are merged
_ANSWER_US = (250, 1000)  # from a genuine frame to its forgery: a frame's time on the wire, and a PC's delay


class Kind(StrEnum):
    FLOOD = "flood"  # one ID with a payload of zeros, at a high rate
    FUZZING = "fuzzing"  # random payloads, on random IDs or on one
    FABRICATION = "fabrication"  # forged frames of an ID, beside its genuine ones
    REPLAY = "replay"  # earlier frames sent again, singly or as a sequence with its own spacing
    SUSPENSION = "suspension"  # an ID falls silent
    # A masquerade takes the genuine frames' place and timing, and keeps counters and checksums valid.
    CONSTANT = "masquerade-constant"
    OFFSET = "masquerade-offset"
    DRIFT = "masquerade-drift"
    FREEZE = "masquerade-freeze"
    PLAYBACK = "masquerade-replay"
    FLAG = "masquerade-flag"

    @property
    def is_masquerade(self) -> bool:
        return self.startswith("masquerade")

    @property
    def takes_amount(self) -> bool:
        return self in (Kind.FABRICATION, Kind.CONSTANT, Kind.OFFSET, Kind.DRIFT, Kind.PLAYBACK)

    @classmethod
    def _missing_(cls, value: object) -> "Kind":
        spelled = "-".join(re.split(r"[\s_:-]+", str(value).strip().lower()))
        for kind in cls:
            if spelled in (kind, kind.removeprefix("masquerade-")):
                return kind
        raise InputError(f"no attack is called {value!r}; the kinds are {', '.join(cls)}")


@dataclass(frozen=True)
class Attack:
    """One attack. Times count from the capture's first frame, and the end is not included."""

    kind: Kind
    start_s: float
    end_s: float
    can_id: int | None = None  # None lets fuzzing and replay use any ID
    field: Field | None = None  # None freezes or plays back the whole payload
    # In raw counts: the forged value, the offset or the drift per second. For a playback, its lag in seconds.
    amount: float = 0
    rate_hz: float | None = None  # injections a second; None fabricates one after each genuine frame
    sequence: int = 1  # frames in each replay
    limits: tuple[int, int] | None = None  # keeps an offset or a drift within these raw values
    seed: int = 0  # for the times and contents of injected frames


@dataclass(frozen=True, eq=False)
class Victim:
    """What an attack works on: the capture, and the target ID's genuine data frames and layout."""

    capture: Capture
    rows: NDArray[np.intp]
    layout: Layout

    def time_us(self, seconds: float) -> int:
        return int(self.capture.t_us[0]) + round(seconds * US_PER_S)

    def rows_before(self, t_us: NDArray[np.int64] | list[int]) -> NDArray[np.intp]:
        """How many of the target's frames come before each time."""
        return np.searchsorted(self.rows, np.searchsorted(self.capture.t_us, t_us))

    def rows_during(self, attack: Attack) -> NDArray[np.intp]:
        start, end = self.rows_before([self.time_us(attack.start_s), self.time_us(attack.end_s)])
        return self.rows[start:end]

    def latest_rows(self, t_us: NDArray[np.int64]) -> NDArray[np.intp]:
        """The target's last frame up to each time, or its first if there was none yet."""
        return self.rows[np.maximum(self.rows_before(t_us + 1) - 1, 0)]


def check_options(attack: Attack) -> None:
    """Refuse what the attack's kind would ignore, and what no bus could carry."""
    kind = attack.kind
    needless = {
        "rate": attack.rate_hz is not None and kind not in _INJECTORS,
        "field": attack.field and not (kind.is_masquerade or kind == Kind.FABRICATION),
        "amount": attack.amount and not kind.takes_amount,
        "sequence": attack.sequence != 1 and kind != Kind.REPLAY,
    }
    for option, given in needless.items():
        if given:
            raise InputError(f"a {kind} attack takes no {option}")
    if attack.field and attack.can_id is None:
        raise InputError("a field belongs to one ID: name that too")
    if not abs(attack.amount) <= 1 << 32:
        raise InputError(f"the amount {attack.amount:g} is more than any field holds")
    if attack.rate_hz is not None:
        frames_per_s = attack.rate_hz * attack.sequence
        if not (attack.sequence > 0 and 0 < frames_per_s <= MAX_RATE_HZ):
            raise InputError(f"an attack injects above 0 and at most {MAX_RATE_HZ:,} frames a second")
        if frames_per_s * (attack.end_s - attack.start_s) > MAX_INJECTED_FRAMES:
            raise InputError(f"an attack injects at most {MAX_INJECTED_FRAMES:,} frames")


def edit_for(attack: Attack, victim: Victim) -> Edit:
    if attack.kind.is_masquerade:
        return _masquerade(attack, victim)
    if attack.kind == Kind.SUSPENSION:
        return Edit(removed=victim.rows_during(attack))
    added = _INJECTORS[attack.kind](attack, victim, np.random.default_rng(attack.seed))
    return Edit(replace(added, labels=np.ones(len(added), np.bool_)))


def _injection_times(attack: Attack, victim: Victim, rng: np.random.Generator) -> NDArray[np.int64]:
    """One time in each period, at a random phase, so that injections do not lock on to any ID's rhythm."""
    assert attack.rate_hz
    duration_s = attack.end_s - attack.start_s
    count = max(round(duration_s * attack.rate_hz), 1)
    elapsed_s = (np.arange(count) + rng.random(count)) * duration_s / count
    return victim.time_us(attack.start_s) + (elapsed_s * US_PER_S).astype(np.int64)


def _flood(attack: Attack, victim: Victim, rng: np.random.Generator) -> Capture:
    length = victim.capture.lengths[victim.rows[0]] if len(victim.rows) else 8
    return new_frames(_injection_times(attack, victim, rng), attack.can_id or 0, length, 0, attack=True)


def _fuzzing(attack: Attack, victim: Victim, rng: np.random.Generator) -> Capture:
    t_us = _injection_times(attack, victim, rng)
    payloads = rng.integers(1 << 64, size=len(t_us), dtype=np.uint64)
    if attack.can_id is not None:
        length = victim.capture.lengths[victim.rows[0]] if len(victim.rows) else 8
        return new_frames(t_us, attack.can_id, length, payloads, attack=True)
    # Use 29-bit IDs as often as the bus does.
    extended = rng.choice(victim.capture.ids, len(t_us)) >= EXTENDED
    ids = np.where(
        extended, rng.integers(1 << 29, size=len(t_us)) | EXTENDED, rng.integers(1 << 11, size=len(t_us))
    )
    return new_frames(t_us, ids, 8, payloads, attack=True)


def _fabrication(attack: Attack, victim: Victim, rng: np.random.Generator) -> Capture:
    if attack.rate_hz is None:
        copies = victim.capture[victim.rows_during(attack)]
        t_us = copies.t_us + rng.integers(*_ANSWER_US, size=len(copies))
    else:
        t_us = _injection_times(attack, victim, rng)
        copies = victim.capture[victim.latest_rows(t_us)]
    payloads = copies.payloads
    for counter in victim.layout.counters:  # a receiver accepts only the count that comes next
        payloads = counter.field.write(
            payloads, (counter.field.read(payloads) + counter.step) % counter.modulus
        )
    if attack.field:
        payloads = attack.field.write(payloads, np.full(len(payloads), round(attack.amount)))
    return replace(copies, t_us=t_us, payloads=_sealed(payloads, copies, victim.layout, attack.field))


def _replay(attack: Attack, victim: Victim, rng: np.random.Generator) -> Capture:
    t_us = _injection_times(attack, victim, rng)
    recorded = victim.rows_before(t_us) - attack.sequence + 1
    t_us, recorded = t_us[recorded > 0], recorded[recorded > 0]
    rows = victim.rows[np.add.outer(rng.integers(recorded), np.arange(attack.sequence))]
    original_us = victim.capture.t_us[rows]
    replayed_us = t_us[:, None] + original_us - original_us[:, :1]
    in_time = replayed_us < victim.time_us(attack.end_s)
    return replace(victim.capture[rows[in_time]], t_us=replayed_us[in_time])


_INJECTORS: dict[Kind, Callable[[Attack, Victim, np.random.Generator], Capture]] = {
    Kind.FLOOD: _flood,
    Kind.FUZZING: _fuzzing,
    Kind.FABRICATION: _fabrication,
    Kind.REPLAY: _replay,
}


def _masquerade(attack: Attack, victim: Victim) -> Edit:
    rows = victim.rows_during(attack)
    genuine = victim.capture[rows]
    if attack.kind in (Kind.FREEZE, Kind.PLAYBACK):
        forged = _old_payloads(attack, victim, genuine)
    else:
        assert attack.field
        elapsed_s = (genuine.t_us - victim.time_us(attack.start_s)) / US_PER_S
        values = _forged_values(attack, attack.field, attack.field.read(genuine.payloads), elapsed_s)
        forged = attack.field.write(genuine.payloads, values)
    payloads = _sealed(forged, genuine, victim.layout, attack.field)
    differs = (forged != genuine.payloads) & (payloads != genuine.payloads)
    return Edit(altered=rows[differs], payloads=payloads[differs])


def _old_payloads(attack: Attack, victim: Victim, genuine: Capture) -> NDArray[np.uint64]:
    """The genuine payloads with the target's bits as they were at the start, or `amount` seconds before."""
    if attack.kind == Kind.FREEZE:
        source_us = np.full(len(genuine), victim.time_us(attack.start_s))
    else:
        source_us = genuine.t_us - round(attack.amount * US_PER_S)
    old = victim.capture.payloads[victim.latest_rows(source_us)]
    if attack.field:
        taken = np.uint64(attack.field.mask)
    else:
        guards = [part for part in (*victim.layout.counters, victim.layout.checksum) if part]
        taken = ~np.uint64(sum(guard.field.mask for guard in guards))
    mixed: NDArray[np.uint64] = old & taken | genuine.payloads & ~taken
    return mixed


def _forged_values(
    attack: Attack, field: Field, values: NDArray[np.int64], elapsed_s: NDArray[np.float64]
) -> NDArray[np.int64]:
    if attack.kind == Kind.FLAG:
        return values ^ 1
    if attack.kind == Kind.CONSTANT:
        return np.full(len(values), round(attack.amount))
    moved = values + attack.amount * (elapsed_s if attack.kind == Kind.DRIFT else 1)
    low, high = attack.limits or field_limits(field)
    # A genuine value that is outside the limits already stays where it is.
    held = np.clip(moved, np.minimum(values, low), np.maximum(values, high))
    return np.asarray(np.rint(held), np.int64)


def field_limits(field: Field) -> tuple[int, int]:
    """The lowest and the highest raw value that fits."""
    low = -(1 << field.width - 1) if field.signed else 0
    return low, low + (1 << field.width) - 1


def _sealed(
    payloads: NDArray[np.uint64], frames: Capture, layout: Layout, target: Field | None
) -> NDArray[np.uint64]:
    """Cut to the frames' lengths, and with a valid checksum unless that is the very target."""
    checksum = layout.checksum
    payloads = payloads & byte_masks(frames.lengths)
    if checksum is None or (target and target.mask & checksum.field.mask == checksum.field.mask):
        return payloads
    for length in np.unique(frames.lengths).tolist():
        if not checksum.field.mask >> 8 * length:
            payloads = np.where(frames.lengths == length, checksum.mend(payloads, length), payloads)
    return payloads
