"""Changes to a capture, gathered first so that any number of them cost one pass over its frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from canwarden.capture.frames import Capture


def _no_rows() -> NDArray[np.intp]:
    return np.empty(0, np.intp)


@dataclass(frozen=True, eq=False)
class Edit:
    """Frames to add, with labels of their own; rows to remove; and rows to give new payloads and a label."""

    added: Capture | None = None
    removed: NDArray[np.intp] = field(default_factory=_no_rows)
    altered: NDArray[np.intp] = field(default_factory=_no_rows)
    payloads: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))

    def __len__(self) -> int:
        """The number of frames that it touches."""
        return len(self.added or ()) + len(self.removed) + len(self.altered)


def new_frames(
    t_us: ArrayLike, ids: ArrayLike, lengths: ArrayLike, payloads: ArrayLike, *, attack: bool
) -> Capture:
    """Data frames at the given times. Each other column is an array, or one value for all of them."""
    times = np.asarray(t_us, np.int64)
    sizes = np.full(len(times), lengths, np.uint8)
    return Capture(
        t_us=times,
        ids=np.full(len(times), ids, np.uint32),
        lengths=sizes,
        payloads=np.asarray(payloads, np.uint64) & byte_masks(sizes),
        remote=np.zeros(len(times), np.bool_),
        labels=np.full(len(times), attack),
    )


def byte_masks(lengths: NDArray[np.uint8]) -> NDArray[np.uint64]:
    """The bits that a payload of each length has."""
    return np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)[lengths]


def labels_of(capture: Capture) -> NDArray[np.bool_]:
    """A capture that has no labels is taken to be clean."""
    return np.zeros(len(capture), np.bool_) if capture.labels is None else capture.labels


def apply_edits(capture: Capture, edits: Sequence[Edit]) -> Capture:
    """A labelled copy. The frames that stay keep their times and their order."""
    payloads, labels = capture.payloads.copy(), labels_of(capture).copy()
    kept = np.ones(len(capture), np.bool_)
    for edit in edits:
        payloads[edit.altered] = edit.payloads
        labels[edit.altered] = True
        kept[edit.removed] = False
    edited = replace(capture, payloads=payloads, labels=labels)
    if not kept.all():
        edited = edited[kept]
    added = [edit.added for edit in edits if edit.added]
    return _merged([edited, *added]) if added else edited


def _merged(parts: Sequence[Capture]) -> Capture:
    joined = replace(
        parts[0],
        t_us=np.concatenate([part.t_us for part in parts]),
        ids=np.concatenate([part.ids for part in parts]),
        lengths=np.concatenate([part.lengths for part in parts]),
        payloads=np.concatenate([part.payloads for part in parts]),
        remote=np.concatenate([part.remote for part in parts]),
        labels=np.concatenate([labels_of(part) for part in parts]),
    )
    return joined[np.argsort(joined.t_us, kind="stable")]
