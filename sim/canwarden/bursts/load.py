"""Finding bursts in the load on the wire, counted in bits."""

import logging
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from canwarden.bursts.results import LoadCurve
from canwarden.capture import US_PER_S, Capture
from canwarden.errors import InputError
from canwarden.traffic.bus import frame_bits

logger = logging.getLogger(__name__)

Spans = NDArray[np.int64]  # a row for each burst: its start and its end, in microseconds on the log's clock

WINDOW_US = 50_000  # periodic frames come in clumps, which fill shorter windows on any bus
HEADROOM_SHARE = 1 / 3  # a burst takes this much of the room between the usual load and a full bus
MAX_THRESHOLD = 0.9  # a bus this full is overloaded, whatever is usual on it
JOIN_US = 100_000  # overloads closer than this are one burst
CLUMP_LOAD = 0.25  # periodic frames that happen to line up add less than this to one window, and to no more
_SWING_MARGIN = 3  # the threshold also clears this many times the load's ordinary swing
_IMPOSSIBLE_LOAD = 1.05
_STRIPS = 1500  # of a load curve; more than a figure has pixels


@dataclass(frozen=True, eq=False)
class Wire:
    """A capture, with the time for which each frame holds the bus."""

    capture: Capture
    busy_us: NDArray[np.float64]
    load: NDArray[np.float64]  # in the window that ends with each frame
    usual: float
    threshold: float
    brief_threshold: float  # for a burst that is shorter than the window

    def rows(self, start_us: float, end_us: float) -> slice:
        t_us = self.capture.t_us
        return slice(int(t_us.searchsorted(int(start_us))), int(t_us.searchsorted(int(end_us), "right")))

    def curve(self) -> LoadCurve:
        seconds = self.capture.seconds
        firsts = np.unique(seconds.searchsorted(np.linspace(0, seconds[-1], _STRIPS, endpoint=False)))
        peaks = np.maximum.reduceat(self.load, firsts)
        return LoadCurve(self.capture.name, seconds[firsts], peaks, self.usual, self.threshold)


def measure(capture: Capture, bitrate: int, threshold: float | None = None) -> Wire:
    """The load over time and, unless it is given, the threshold that suits this bus."""
    t_us = capture.t_us
    busy_us = frame_bits(capture).astype(np.float64) * (US_PER_S / bitrate)
    total_us = np.concatenate([[0], np.cumsum(busy_us)])
    load = (total_us[1:] - total_us[t_us.searchsorted(t_us - WINDOW_US, "right")]) / WINDOW_US

    # Windows without a frame are left out: a sleeping bus says nothing about what is usual.
    firsts = np.flatnonzero(np.diff((t_us - t_us[0]) // WINDOW_US, prepend=-1))
    low, usual = np.quantile(np.add.reduceat(busy_us, firsts) / WINDOW_US, [0.25, 0.5]).tolist()
    if usual > _IMPOSSIBLE_LOAD:
        logger.warning(f"{capture.name}: the usual load is {usual:.0%} of {bitrate} bit/s; check --bitrate")
    brief_threshold = threshold or min(usual + CLUMP_LOAD, MAX_THRESHOLD)
    if threshold is None:
        margin = max(HEADROOM_SHARE * (1 - usual), _SWING_MARGIN * (usual - low))
        threshold = min(usual + margin, MAX_THRESHOLD)
    elif threshold <= usual:
        raise InputError(
            f"{capture.name}: --threshold {threshold:.1%} is not above its usual load, {usual:.1%}"
        )
    return Wire(capture, busy_us, load, usual, threshold, brief_threshold)


def find_spans(wire: Wire) -> Spans:
    """The stretches in which the load passes the threshold, each cut to the frame."""
    t_us = wire.capture.t_us
    floor = min(wire.threshold, (wire.usual + wire.threshold) / 2)  # a burst lasts while it stays above this
    raised = np.flatnonzero(wire.load >= floor)
    groups = np.split(raised, np.flatnonzero(np.diff(t_us[raised]) > WINDOW_US) + 1)
    spans = []
    for group in groups:
        over = group[wire.load[group] >= wire.threshold]
        if len(over):
            level = (floor + min(float(np.median(wire.load[over])), 1)) / 2
            span = _edges(wire, group, over, min(level, wire.threshold))
            is_clump = span[1] - span[0] < WINDOW_US and wire.load[over].max() < wire.brief_threshold
            if not is_clump and not _is_backlog(wire, *span):
                spans.append(span)
    return merged(np.array(spans, np.int64).reshape(-1, 2), JOIN_US)


def merged(spans: Spans, gap_us: int = 0) -> Spans:
    """In order, with those that overlap or lie within `gap_us` of each other made one."""
    if not len(spans):
        return spans
    starts, ends = spans[np.argsort(spans[:, 0])].T
    firsts = np.flatnonzero(np.append(True, starts[1:] > np.maximum.accumulate(ends)[:-1] + gap_us))
    return np.column_stack([starts[firsts], np.maximum.reduceat(ends, firsts)])


def inside(spans: Spans, t_us: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which of the times lie in one of the merged spans."""
    return np.asarray(spans[:, 0].searchsorted(t_us, "right") > spans[:, 1].searchsorted(t_us))


def _edges(wire: Wire, raised: NDArray[np.intp], over: NDArray[np.intp], level: float) -> tuple[int, int]:
    """Where the running surplus over `level` turns upwards before the overload, and downwards after it."""
    all_us = wire.capture.t_us
    rows = wire.rows(all_us[raised[0]] - WINDOW_US, all_us[raised[-1]])
    t_us = all_us[rows]
    surplus = np.cumsum(wire.busy_us[rows]) - level * (t_us - t_us[0])
    first = int(surplus[: over[0] - rows.start + 1].argmin())
    earliest_last = max(first, int(t_us.searchsorted(all_us[over[-1]] - WINDOW_US)))
    last = earliest_last + int(surplus[earliest_last:].argmax())
    return int(t_us[first] - wire.busy_us[rows][first]), int(t_us[last])


def _is_backlog(wire: Wire, start_us: int, end_us: int) -> bool:
    """A logger that stalls stamps what it held all at once: its silence accounts for the surplus."""
    rows = wire.rows(start_us, end_us)
    t_us = wire.capture.t_us[max(rows.start - 1, 0) : rows.stop]
    silence_us = np.diff(t_us).max(initial=0)
    busy_us = wire.busy_us[rows].sum()
    too_fast = busy_us > _IMPOSSIBLE_LOAD * (end_us - start_us)
    return bool(too_fast and busy_us < wire.threshold * (end_us - start_us + silence_us))
