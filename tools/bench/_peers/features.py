"""The usual features of a CAN frame, with pandas. peer.c computes the same, and `IdTable` serves both."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from canwarden.capture import US_PER_S, Capture

NAMES = (
    "gap",
    "previous gap",
    "flipped bits",
    "a steady bit flipped",
    "ID",
    *(f"byte {n}" for n in range(8)),
)
STANDARD_IDS = 0x800
LONG_AGO_US = 1 << 31  # the time of the frame before an ID's first
GAP_SHIFT = 20  # with the next two, it keeps the product of a gap and its scale within 32 bits
GAP_OF_A_PERIOD = 256
MAX_GAP_PERIODS = 4


class Features(NamedTuple):
    values: np.ndarray  # a row for each frame, a column for each of NAMES
    breaks_rule: np.ndarray  # an unknown ID, or a gap under half the period and under any in training


@dataclass(frozen=True, eq=False)
class IdTable:
    """What clean traffic says of each ID. The other arrays are by slot: 0 for an unknown ID, then `ids`."""

    ids: np.ndarray
    min_gap_us: np.ndarray
    max_gap_us: np.ndarray
    gap_scale: np.ndarray
    steady: np.ndarray

    @classmethod
    def learn(cls, clean: Sequence[Capture]) -> Self:
        steps = pd.concat(map(_steps, clean)).groupby("id")
        ids = np.unique(np.concatenate([capture.ids for capture in clean]))
        period_us = steps["gap_us"].median().reindex(ids, fill_value=US_PER_S).clip(1, 60 * US_PER_S)
        min_gap_us = np.minimum(steps["gap_us"].min().reindex(ids, fill_value=0), period_us / 2)
        flipping = steps["flips"].agg(lambda flips: np.bitwise_or.reduce(flips.to_numpy()))

        def by_slot(values: pd.Series, dtype: type = np.uint32) -> np.ndarray:
            return np.insert(values.to_numpy().astype(dtype), 0, 0)

        return cls(
            ids,
            by_slot(min_gap_us),
            by_slot(MAX_GAP_PERIODS * period_us),
            by_slot((GAP_OF_A_PERIOD << GAP_SHIFT) / period_us),
            ~by_slot(flipping.reindex(ids, fill_value=0), np.uint64),
        )

    def features(self, capture: Capture) -> Features:
        slots = pd.Index(self.ids).get_indexer(capture.ids) + 1
        frames = pd.DataFrame({"t_us": capture.t_us.astype(np.uint32), "data": capture.payloads}, copy=False)
        by_slot = frames.groupby(pd.Categorical.from_codes(slots, range(len(self.steady))), observed=False)
        gap_us = frames["t_us"].to_numpy() - by_slot["t_us"].shift(fill_value=LONG_AGO_US).to_numpy()
        flips = capture.payloads ^ by_slot["data"].shift(fill_value=0).to_numpy()
        frames["gap"] = np.minimum(gap_us, self.max_gap_us[slots]) * self.gap_scale[slots] >> GAP_SHIFT
        columns = [
            frames["gap"],
            by_slot["gap"].shift(fill_value=0),
            np.bitwise_count(flips),
            flips & self.steady[slots] != 0,
            slots,
            *np.ascontiguousarray(capture.payloads).view(np.uint8).reshape(-1, 8).T,
        ]
        breaks_rule = (slots == 0) | (gap_us < self.min_gap_us[slots])
        return Features(np.array(columns, np.float32).T, breaks_rule)

    def to_c(self) -> str:
        slots = list(enumerate(self.ids.tolist(), start=1))
        direct = ", ".join(f"[{can_id}] = {slot}" for slot, can_id in slots if can_id < STANDARD_IDS)
        cases = " ".join(
            f"case {can_id}U: return {slot};" for slot, can_id in slots if can_id >= STANDARD_IDS
        )
        columns = (
            self.min_gap_us,
            self.max_gap_us,
            self.gap_scale,
            self.steady & 0xFFFFFFFF,
            self.steady >> 32,
        )
        facts = ",\n".join(
            "{{{}U, {}U, {}U, {{{}U, {}U}}}}".format(*row) for row in zip(*columns, strict=True)
        )
        return f"""#define SLOT_COUNT {len(slots) + 1}U
#define GAP_SHIFT {GAP_SHIFT}
static const uint8_t slot_by_id[STANDARD_IDS] = {{{direct or 0}}};
static uint32_t extended_slot(uint32_t id) {{ switch (id) {{ {cases} default: return 0; }} }}
static const id_facts facts_by_slot[SLOT_COUNT] = {{{facts}}};
"""


def _steps(capture: Capture) -> pd.DataFrame:
    """The gap and the flipped bits between each frame and the one before of its ID."""
    frames = pd.DataFrame({"id": capture.ids, "t_us": capture.t_us, "data": capture.payloads})
    by_id = frames.groupby("id")
    flips = frames["data"] ^ by_id["data"].shift(fill_value=0)
    return frames.assign(gap_us=by_id["t_us"].diff(), flips=flips).dropna()
