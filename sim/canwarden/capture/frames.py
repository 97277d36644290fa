"""The frames of one bus, as columns."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

EXTENDED = 0x8000_0000  # set in a 29-bit ID, as in SocketCAN, so that it differs from the 11-bit one
MAX_STANDARD_ID = 0x7FF
US_PER_S = 1_000_000


def format_id(can_id: int) -> str:
    """Spell an ID in hex: three digits if it has 11 bits, eight if it has 29."""
    return f"0x{can_id & ~EXTENDED:08X}" if can_id & EXTENDED else f"0x{can_id:03X}"


@dataclass(frozen=True, eq=False)
class Capture:
    """Classic CAN frames in order of time, one array element each."""

    t_us: NDArray[np.int64]  # never decreases
    ids: NDArray[np.uint32]  # with EXTENDED set for 29 bits
    lengths: NDArray[np.uint8]  # 0 to 8
    payloads: NDArray[np.uint64]  # byte 0 is the lowest; zero past the length and in a remote frame
    remote: NDArray[np.bool_]
    labels: NDArray[np.bool_] | None = None  # true for an injected or altered frame
    name: str = "capture"  # where it came from, for messages
    file_order: NDArray[np.intp] | None = None  # the rows as their file lists them, if reading moved any

    def __len__(self) -> int:
        return len(self.t_us)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        """The frames that a slice, a mask or an array of indices picks."""
        return replace(
            self,
            t_us=self.t_us[rows],
            ids=self.ids[rows],
            lengths=self.lengths[rows],
            payloads=self.payloads[rows],
            remote=self.remote[rows],
            labels=None if self.labels is None else self.labels[rows],
            file_order=None,
        )

    @property
    def seconds(self) -> NDArray[np.float64]:
        """Each frame's time from the first frame."""
        return (self.t_us - self.t_us[:1]) / US_PER_S

    @property
    def duration_s(self) -> float:
        return int(self.t_us[-1] - self.t_us[0]) / US_PER_S if len(self) else 0.0

    def between(self, start_s: float, end_s: float) -> Self:
        """The frames from `start_s` up to, but without, `end_s`, both counted from the first frame."""
        start, end = np.searchsorted(self.seconds, [start_s, end_s])
        return self[start:end]

    def without_attacks(self) -> Self:
        return self if self.labels is None else self[~self.labels]

    def rows_by_id(self) -> dict[int, NDArray[np.intp]]:
        """The rows of each ID, in order of time; the IDs ascend."""
        order = np.argsort(self.ids, kind="stable")
        ids, starts = np.unique(self.ids[order], return_index=True)
        return dict(zip(ids.tolist(), np.split(order, starts)[1:], strict=True))
