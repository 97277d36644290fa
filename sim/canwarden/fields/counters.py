"""Finding rolling counters."""

import numpy as np
from numpy.typing import NDArray

from canwarden.fields.history import History, bit_columns
from canwarden.fields.layout import Counter, Field
from canwarden.fields.windows import bits_above, runs_of, window

MIN_STEPS = 24  # a random 2-bit field does not keep one step for this long
MAX_WIDTH = 8  # wider counters seldom wrap in a log, so they pass as signals
NEXT_FRAME_PERIODS = 1.5  # a longer step has probably lost a frame
MIN_OBEYED_SHARE = 0.9  # the rest is left for lost frames that the timestamps hide
MAX_HELD_SHARE = 0.02  # a value that rests is a total, such as distance
MIN_LOW_BIT_FLIP_SHARE = 0.6  # the low bit flips every time, or two times in three when counting to three
CARRY_SHARE = 0.75  # a carry flips the next bit at every wrap, and at no other time
MIN_TURNS = 2  # one wrap could be a reset


def find_counters(history: History, free: int) -> list[Counter]:
    """The counters within the bits of the mask `free`, widest first."""
    prompt = history.periods < NEXT_FRAME_PERIODS
    before, after = history.before[prompt], history.after[prompt]
    if len(before) < MIN_STEPS:
        return []
    flip_shares = bit_columns(before ^ after).mean(axis=0)
    found = set()
    for big_endian in (False, True):
        for run in runs_of(free, big_endian):
            for shift in run:
                if flip_shares[window(shift, 1, big_endian).shift] < MIN_LOW_BIT_FLIP_SHARE:
                    continue
                for width in range(2, min(MAX_WIDTH, run.stop - shift) + 1):
                    counter = _as_counter(window(shift, width, big_endian), before, after)
                    if counter and not _carries(counter.field, free, before, after):
                        found.add(counter)
    counters: list[Counter] = []
    for counter in sorted(found, key=_rank):
        if not any(counter.field.mask & other.field.mask for other in counters):
            counters.append(counter)
    return counters


def _rank(counter: Counter) -> tuple[int, bool, int, bool]:
    return -counter.field.width, counter.step != 1, counter.field.shift, counter.field.big_endian


def _as_counter(field: Field, before: NDArray[np.uint64], after: NDArray[np.uint64]) -> Counter | None:
    old, new = field.read(before), field.read(after)
    visits = np.bincount(old)
    usual = np.flatnonzero(visits > np.median(visits[old]) / 4)  # start-up and forged values are rare
    modulus = int(usual[-1]) + 1
    if len(usual) < max(3, MIN_OBEYED_SHARE * modulus) or modulus <= 1 << (field.width - 1):
        return None
    tally = np.bincount((new - old) % modulus)
    step = int(tally.argmax())
    obeyed = new == (old + step) % modulus
    if obeyed.mean() < MIN_OBEYED_SHARE or tally[0] > MAX_HELD_SHARE * len(old):
        return None
    obeyed_from = np.bincount(old[obeyed], minlength=modulus)[:modulus]
    if obeyed_from.sum() < MIN_TURNS * modulus or np.any(2 * obeyed_from < visits[:modulus]):
        return None
    return Counter(field, step, modulus)


def _carries(field: Field, free: int, before: NDArray[np.uint64], after: NDArray[np.uint64]) -> bool:
    """Whether a wrap carries into a bit above. Then these are the low digits of a clock or a total."""
    wraps = field.read(after) < field.read(before)  # or, counting down, all the other steps
    flips = (before ^ after) & np.uint64(free & bits_above(field))
    at_wraps, elsewhere = bit_columns(flips[wraps]).mean(axis=0), bit_columns(flips[~wraps]).mean(axis=0)
    return bool(np.any(np.abs(at_wraps - elsewhere) > CARRY_SHARE))
