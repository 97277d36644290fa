"""Ways to divide captures between training and test: by recording or by stretches of time, never by frame."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from canwarden.capture.frames import Capture


@dataclass(frozen=True, eq=False)
class Split:
    name: str
    train: Sequence[Capture]
    test: Sequence[Capture]

    @property
    def clean_train(self) -> list[Capture]:
        """The training captures without their labelled frames."""
        return [capture.without_attacks() for capture in self.train]


def leave_one_out(recordings: Mapping[str, Sequence[Capture]]) -> list[Split]:
    """Test on each recording in turn, with all the captures made from it, and learn from the rest."""
    return [Split(name, _others(recordings, name), captures) for name, captures in recordings.items()]


def one_against_others(recordings: Mapping[str, Sequence[Capture]]) -> list[Split]:
    """Learn from each recording in turn, and test on the rest."""
    return [Split(name, captures, _others(recordings, name)) for name, captures in recordings.items()]


def head_against_rest(capture: Capture, share: float) -> Split:
    return window_against_rest(capture, 0, share * capture.duration_s)


def window_against_rest(capture: Capture, start_s: float, end_s: float) -> Split:
    return Split(
        f"{start_s:.0f} to {end_s:.0f} s", [capture.between(start_s, end_s)], outside(capture, start_s, end_s)
    )


def even_windows(capture: Capture, window_s: float, count: int) -> list[Split]:
    """Learn from each of `count` windows, the first at the start and the last at the end."""
    starts_s = np.linspace(0, capture.duration_s - window_s, count).tolist()
    return [window_against_rest(capture, start_s, start_s + window_s) for start_s in starts_s]


def outside(capture: Capture, start_s: float, end_s: float) -> list[Capture]:
    """The stretches before and after a window, kept apart so that no detector sees a seam."""
    parts = capture.between(0, start_s), capture.between(end_s, math.inf)
    return [part for part in parts if part.duration_s]


def _others(recordings: Mapping[str, Sequence[Capture]], name: str) -> list[Capture]:
    return [capture for other, captures in recordings.items() if other != name for capture in captures]
