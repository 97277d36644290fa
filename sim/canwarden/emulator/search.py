"""Search for the traffic that costs the firmware the most cycles, to put the computed bound to the test.

An episode is a few frames of one ID. Each round plays many on the whole firmware, and breeds from the
dearest. The search knows nothing of the detector's checks, so it needs no change when they do.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from canwarden.capture import US_PER_S, Capture
from canwarden.codegen.image import Image
from canwarden.emulator.replay import emulate

_EPISODE_FRAMES = 24  # enough to raise an alarm
_EPISODES = 600
_SURVIVORS = 40
_SURVIVORS_PER_ID = 8  # so that an early leader does not crowd out the other IDs
_LONGEST_ROUND_US = 40 * US_PER_S
_BACKGROUND_S = 4
_GAP_FACTORS = (0.02, 0.3, 0.5, 0.8, 0.95, 1.05, 1.2, 1.5, 2, 3, 10)
_FRAME = np.dtype([("gap_us", "i8"), ("id", "u4"), ("length", "u1"), ("payload", "u8")])

Episodes = NDArray[np.void]  # a row of _FRAME for each


@dataclass(frozen=True)
class WorstCase:
    cycles: int  # of one frame's interrupt, queueing and detector call
    traffic: Capture  # emulating it gives those cycles again


def search_worst_case(image: Image, sample: Capture, rounds: int = 24, seed: int = 0) -> WorstCase:
    """Start from `sample`, a drive of the vehicle: the more varied, the better."""
    random = np.random.default_rng(seed)
    parents = _episodes_in(sample)
    recorded = {can_id: np.unique(sample.payloads[rows]) for can_id, rows in sample.rows_by_id().items()}
    worst = WorstCase(0, sample)
    for number in range(rounds):
        episodes = _mutated(parents[random.integers(len(parents), size=_EPISODES)], recorded, random)
        # Some checks need the other IDs to be there, and others to be missing.
        traffic, rows = _lay_out(episodes, sample.between(0, _BACKGROUND_S if number % 2 else 0))
        frame_cycles = emulate(image, traffic).frame_cycles
        if frame_cycles.max() > worst.cycles:
            worst = WorstCase(int(frame_cycles.max()), traffic)
        parents = _survivors(episodes, np.where(rows >= 0, frame_cycles[rows], 0).max(axis=1))
    return worst


def _episodes_in(sample: Capture) -> Episodes:
    rows = np.array([np.resize(rows, _EPISODE_FRAMES) for rows in sample.rows_by_id().values()])
    gaps_us = np.abs(np.diff(sample.t_us[rows], axis=1))
    episodes = np.zeros(rows.shape, _FRAME)
    episodes["gap_us"] = np.median(gaps_us, axis=1, keepdims=True)
    episodes["id"], episodes["length"] = sample.ids[rows], sample.lengths[rows]
    episodes["payload"] = sample.payloads[rows]
    return episodes


def _mutated(
    episodes: Episodes, recorded: dict[int, NDArray[np.uint64]], random: np.random.Generator
) -> Episodes:
    def chosen() -> NDArray[np.bool_]:
        """Some episodes change much, and others little or not at all."""
        rates = random.choice([0, 0, 0.05, 0.2, 0.9], size=(len(episodes), 1))
        return random.random(episodes.shape) < rates

    gaps_us, payloads = episodes["gap_us"], episodes["payload"]
    gaps_us[:] = np.where(chosen(), gaps_us * random.choice(_GAP_FACTORS, episodes.shape), gaps_us)
    # Only a payload that the ID really sent gets past its checksum.
    genuine = [random.choice(recorded[can_id], _EPISODE_FRAMES) for can_id in episodes["id"][:, 0].tolist()]
    payloads[:] = np.where(chosen(), genuine, payloads)
    payloads[:] = np.where(chosen(), random.integers(2**64, size=episodes.shape, dtype=np.uint64), payloads)
    payloads ^= chosen() * (np.uint64(1) << random.integers(64, size=episodes.shape, dtype=np.uint64))
    payloads[:] = np.where(chosen(), np.roll(payloads, 1, axis=1), payloads)
    payloads &= ~(~np.uint64(0) << 8 * episodes["length"].astype(np.uint64))
    return episodes


def _lay_out(episodes: Episodes, background: Capture) -> tuple[Capture, NDArray[np.intp]]:
    """The traffic, and the row in it of each episode's frames: -1 for those that did not fit."""
    frames = episodes.ravel()
    t_us = np.zeros(len(frames), np.int64)
    for can_id in np.unique(frames["id"]):  # an ID's episodes follow one another
        own = frames["id"] == can_id
        t_us[own] = np.cumsum(frames["gap_us"][own])
    others = background[~np.isin(background.ids, frames["id"])]
    t_us = np.concatenate([t_us, others.t_us - others.t_us[:1]])
    everything = Capture(
        t_us,
        np.concatenate([frames["id"], others.ids]),
        np.concatenate([frames["length"], others.lengths]),
        np.concatenate([frames["payload"], others.payloads]),
        np.concatenate([np.zeros(len(frames), np.bool_), others.remote]),
        name="worst case",
    )
    order = np.argsort(t_us, kind="stable")[: np.count_nonzero(t_us < _LONGEST_ROUND_US)]
    rows = np.full(len(everything), -1)
    rows[order] = np.arange(len(order))
    return everything[order], rows[: len(frames)].reshape(episodes.shape)


def _survivors(episodes: Episodes, cycles: NDArray[np.uint32]) -> Episodes:
    ranked = episodes[np.argsort(cycles)[::-1]]
    ids = ranked["id"][:, 0]
    rank_within_id = np.tril(ids[:, None] == ids).sum(axis=1)
    return ranked[np.flatnonzero(rank_within_id <= _SURVIVORS_PER_ID)[:_SURVIVORS]]
