"""Bursts with a known cause, planted in a log and sent through the bus model.

A scenario draws everything from its seed: the cause's carrier and timing, the decoys, and each burst's IDs,
length and load.
"""

from dataclasses import dataclass, replace

import numpy as np

from canwarden.capture import US_PER_S, Capture, format_id
from canwarden.capture.timeline import join
from canwarden.traffic import bus
from canwarden.traffic.edits import Edit, apply_edits, new_frames

KINDS = ("state", "duration", "pair")
NO_CAUSE_KINDS = ("random", "regular", "trains")
FRAME_S = 125 / bus.BITRATE  # about the length of a frame of 8 bytes
MIN_SPACING_S = 4.0  # between bursts with a cause

Episodes = np.ndarray  # a row for each: its start and its end, in seconds


@dataclass(frozen=True)
class Scenario:
    capture: Capture
    starts_s: np.ndarray
    culprits: frozenset[str]  # the IDs of the cause; none if there is none
    note: str


def lengthen(captures: list[Capture], seconds: float, rng: np.random.Generator) -> Capture:
    """Random stretches of the captures end to end, so that the result has no period of its own."""
    pieces, total_s = [], 0.0
    while total_s < seconds:
        capture = captures[rng.integers(len(captures))]
        length_s = min(rng.uniform(0.4, 0.9) * capture.duration_s, max(seconds - total_s, 1))
        start_s = rng.uniform(0, capture.duration_s - length_s)
        pieces.append(capture.between(start_s, start_s + length_s))
        total_s += pieces[-1].duration_s
    joined = join(pieces, captures[0].name)
    return replace(joined, t_us=np.append(0, np.minimum(np.diff(joined.t_us), 20_000).cumsum()), labels=None)


def plant(
    base: Capture, kind: str, count: int, rng: np.random.Generator, lags_s: tuple[float, float] = (0.5, 1.5)
) -> Scenario:
    """About `count` bursts, of one of KINDS or NO_CAUSE_KINDS, or "hazard" or "recorded"."""
    planter = _Planter(base, rng)
    lag_s = rng.uniform(*lags_s)
    culprits, moments_s = [], planter.moments(count)
    if kind == "state":
        culprits = [planter.carry(planter.episodes(moments_s, 0.3, 3))]
    elif kind == "duration":  # shorter episodes of the same state come to nothing
        needed_s = rng.uniform(0.8, 2.5)
        long = planter.episodes(moments_s - needed_s, needed_s + 0.1, needed_s + 2)
        culprits = [planter.carry(planter.among(long, 2 * count, 0.2, 0.7 * needed_s))]
        lag_s = max(lag_s - 0.4, 0.05)
    elif kind == "pair":  # each state also comes alone, and either may come first
        first = rng.random(len(moments_s)) < 0.5
        leads_s = rng.uniform(0.2, 1.5, len(moments_s))
        one, other = (planter.episodes(moments_s, 0.6, 2) for _ in range(2))
        one[first, 0] -= leads_s[first]
        other[~first, 0] -= leads_s[~first]
        one = planter.among(one, 3 * count, 0.5, 3, avoiding=other)
        other = planter.among(other, 3 * count, 0.5, 3, avoiding=one)
        culprits = [planter.carry(one), planter.carry(other)]
    elif kind == "hazard":  # bursts come at random for as long as a state lasts
        spells = planter.episodes(planter.moments(count // 2), 3, 6)
        culprits, lag_s = [planter.carry(spells)], 0.0
        times_s = np.sort(np.concatenate([rng.uniform(start, end, 3) for start, end in spells]))
        moments_s = times_s[np.diff(times_s, prepend=0) > 0.8]
    elif kind == "recorded":
        can_id, moments_s = planter.recorded_onsets(count)
        culprits = [can_id]
    elif kind == "regular":
        moments_s = (np.arange(count) + rng.uniform(0.4, 0.6, count)) * (base.duration_s - 6) / count
    elif kind == "trains":
        firsts_s = planter.moments(max(count // 3, 4))
        moments_s = np.sort((firsts_s[:, None] + rng.uniform(0.6, 1.2, (len(firsts_s), 3)).cumsum(1)).ravel())

    starts_s = moments_s + lag_s + rng.uniform(0, rng.uniform(0.01, 0.15), len(moments_s))
    ends_s = planter.flood(starts_s)
    planter.decoys(count, ends_s)
    note = f"{kind}, lag {lag_s:.2f} s, {', '.join(planter.notes[: len(culprits)])}"
    return Scenario(planter.send(), starts_s, frozenset(map(format_id, culprits)), note)


class _Planter:
    def __init__(self, base: Capture, rng: np.random.Generator) -> None:
        self.base, self.rng = replace(base, t_us=base.t_us - base.t_us[0]), rng
        self.rows = self.base.rows_by_id()
        self.free_ids = rng.permutation(np.setdiff1d(np.arange(0x10, 0x7F0), list(self.rows))).tolist()
        fast = [can_id for can_id, rows in self.rows.items() if len(rows) > 9 * base.duration_s]
        self.hosts = rng.permutation(fast).tolist()  # recorded IDs that can take a state
        self.edits: list[Edit] = []
        self.notes: list[str] = []

    def moments(self, count: int) -> np.ndarray:
        room_s = self.base.duration_s - 12 - MIN_SPACING_S * count
        return 5 + np.sort(self.rng.uniform(0, room_s, count)) + MIN_SPACING_S * np.arange(count)

    def episodes(self, starts_s: np.ndarray, shortest_s: float, longest_s: float) -> Episodes:
        lengths_s = self.rng.uniform(shortest_s, longest_s, len(starts_s))
        gaps_s = np.diff(starts_s, append=np.inf)
        return np.column_stack([starts_s, starts_s + np.minimum(lengths_s, 0.9 * gaps_s)])

    def among(
        self,
        given: Episodes,
        count: int,
        shortest_s: float,
        longest_s: float,
        avoiding: Episodes | None = None,
    ) -> Episodes:
        """The given episodes, with up to `count` more that touch none of them, nor any to be avoided."""
        starts_s = np.sort(self.rng.uniform(0, self.base.duration_s, count))
        more = self.episodes(starts_s, shortest_s, longest_s)
        taken = given if avoiding is None else np.concatenate([given, avoiding])
        touches = (more[:, :1] < taken[:, 1] + 0.3) & (more[:, 1:] > taken[:, 0] - 0.3)
        every = np.concatenate([given, more[~touches.any(axis=1)]])
        return every[np.argsort(every[:, 0])]

    def carry(self, episodes: Episodes) -> int:
        """Put a state in a new ID, periodic or sent on change, or in a resting byte of a recorded one."""
        rng = self.rng
        special, *others = rng.permutation(rng.choice([2, 4, 6])).tolist()
        idle_s = np.sort(rng.uniform(0, self.base.duration_s, len(episodes)))
        idle = rng.choice(others, len(idle_s) + 1)

        def values(seconds: np.ndarray) -> np.ndarray:
            active = np.sort(episodes[:, 0]).searchsorted(seconds, "right") > np.sort(
                episodes[:, 1]
            ).searchsorted(seconds, "right")
            return np.where(active, special, idle[idle_s.searchsorted(seconds, "right")]).astype(np.uint64)

        style = rng.choice(["old", "periodic", "periodic", "on change"])
        while style == "old" and self.hosts:
            can_id = self.hosts.pop()
            rows = self.rows[can_id]
            data = self.base.payloads[rows].view(np.uint8).reshape(-1, 8)[:, : self.base.lengths[rows].min()]
            for byte in np.flatnonzero((data == data[0]).all(axis=0))[:1].tolist():
                cleared = self.base.payloads[rows] & ~np.uint64(0xFF << 8 * byte)
                payloads = cleared | values(self.base.t_us[rows] / US_PER_S) << np.uint64(8 * byte)
                self.edits.append(Edit(altered=rows, payloads=payloads))
                self.notes.append(f"{format_id(can_id)} byte {byte} (old ID)")
                return can_id
        can_id, byte = self.free_ids.pop(), int(rng.integers(7))
        if style == "on change":
            seconds = np.unique([0, *episodes.ravel(), *idle_s])
        else:
            seconds = np.arange(rng.uniform(0, 0.02), self.base.duration_s, rng.choice([0.02, 0.05, 0.1]))
        counter = np.arange(len(seconds), dtype=np.uint64) % 16 << np.uint64(56)
        self._add(seconds, can_id, values(seconds) << np.uint64(8 * byte) | counter)
        self.notes.append(f"{format_id(can_id)} byte {byte} (new ID)")
        return can_id

    def recorded_onsets(self, count: int) -> tuple[int, np.ndarray]:
        """An ID, and the times at which one of its recorded bits rises, or a byte passes a level."""
        for can_id in self.hosts:
            rows = self.rows[can_id]
            data = self.base.payloads[rows].view(np.uint8).reshape(-1, 8)
            for byte, bit in (divmod(place, 9) for place in self.rng.permutation(72).tolist()):
                level = int(self.rng.choice(data[:, byte]))
                holds = data[:, byte] > level if bit == 8 else data[:, byte] >> bit & 1
                rises_s = self.base.t_us[rows[1:][np.diff(holds.astype(np.int8)) > 0]] / US_PER_S
                rises_s = rises_s[rises_s < self.base.duration_s - 5]
                if max(8, count / 2) <= len(rises_s) <= 3 * count and np.quantile(np.diff(rises_s), 0.2) > 2:
                    self.hosts.remove(can_id)
                    what = f"over {level}" if bit == 8 else f"bit {bit}"
                    self.notes.append(f"{format_id(can_id)} byte {byte} {what}")
                    return can_id, rises_s
        raise LookupError("nothing in the recording rises that often")

    def flood(self, starts_s: np.ndarray) -> np.ndarray:
        """Add the bursts, and return their ends. Their IDs are new, or recorded ones with random payloads."""
        rng = self.rng
        ids = [
            self.hosts.pop() if rng.random() < 0.3 else self.free_ids.pop() for _ in range(rng.integers(1, 5))
        ]
        usual, load, length_s = bus.mean_load(self.base), rng.uniform(0.85, 1.3), rng.uniform(0.07, 0.4)
        ends_s = starts_s + length_s * rng.uniform(0.7, 1.3, len(starts_s))
        for start_s, end_s in zip(starts_s, ends_s, strict=True):
            seconds = np.sort(rng.uniform(start_s, end_s, int((end_s - start_s) * (load - usual) / FRAME_S)))
            payloads = rng.integers(1 << 63, size=len(seconds), dtype=np.uint64)
            self._add(seconds, rng.choice(ids, len(seconds)), payloads)
        return ends_s

    def decoys(self, count: int, ends_s: np.ndarray) -> None:
        """States like a cause's at unrelated times, and one that each burst sets off."""
        for _ in range(self.rng.integers(4, 10)):
            starts_s = np.sort(self.rng.uniform(0, self.base.duration_s, self.rng.integers(count, 4 * count)))
            self.carry(self.episodes(starts_s, 0.3, 3))
        self.carry(self.episodes(np.sort(ends_s) + self.rng.uniform(0, 0.3), 0.5, 2))

    def send(self) -> Capture:
        requests = apply_edits(self.base, self.edits)
        return replace(bus.arbitrate(requests), labels=None)

    def _add(self, seconds: np.ndarray, ids: int | np.ndarray, payloads: np.ndarray) -> None:
        self.edits.append(Edit(new_frames(seconds * US_PER_S, ids, 8, payloads, attack=False)))
