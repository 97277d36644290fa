"""One alarm's picture: what the bus did, beside what the model expected."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from canwarden.capture import format_id
from canwarden.detector import Alarm, Reason, Scan
from canwarden.model import Profile
from canwarden.report.figures import BLUE, GREEN, RED, legend_above

_CONTEXT_S = 4.0  # either side of the alarm
_LONGEST_S = 60.0  # of a longer alarm, the start is drawn
_FAINT = "#BDD3E3"
_SHADE = "#FBEBD9"


def draw_evidence(axes: Axes, scan: Scan, alarm: Alarm) -> None:
    seconds = scan.capture.seconds
    start_s = max(alarm.start_s - _CONTEXT_S, 0)
    end_s = min(alarm.end_s + _CONTEXT_S, alarm.start_s + _LONGEST_S, scan.capture.duration_s)
    near = np.arange(np.searchsorted(seconds, start_s), np.searchsorted(seconds, end_s, "right"))
    if alarm.cause == Reason.UNKNOWN_ID:
        _draw_ids(axes, scan, near)
    else:
        profile = scan.model.profiles[scan.model.index_by_id[alarm.can_id]]
        rows = near[scan.capture.ids[near] == alarm.can_id]
        _DRAWERS.get(alarm.cause, _draw_gaps)(axes, scan, rows, profile, alarm)
    axes.axvspan(alarm.start_s, alarm.end_s, color=_SHADE, zorder=0)
    axes.set(xlabel="seconds", xlim=(start_s, max(end_s, start_s + 1e-3)))
    legend_above(axes)


def _draw_frames(
    axes: Axes, scan: Scan, rows: NDArray[np.intp], values: NDArray[np.generic], passed: str = BLUE
) -> None:
    seconds, flagged = scan.capture.seconds[rows], scan.flags[rows]
    for chosen, colour, label in ((~flagged, passed, "passed"), (flagged, RED, "flagged")):
        if chosen.any():
            axes.plot(
                seconds[chosen], values[chosen], ".", color=colour, markersize=3, label=label, rasterized=True
            )


def _draw_ids(axes: Axes, scan: Scan, rows: NDArray[np.intp]) -> None:
    """Each ID has a line of its own, in order, since a few 29-bit ones would flatten all the rest."""
    ids, places = np.unique(scan.capture.ids[rows], return_inverse=True)
    _draw_frames(axes, scan, rows, places, passed=_FAINT)
    ticks = np.unique(np.linspace(0, len(ids) - 1, 5).astype(int))
    axes.set_yticks(ticks, [format_id(int(can_id)) for can_id in ids[ticks]])
    axes.set_ylabel("IDs, in order")


def _draw_gaps(axes: Axes, scan: Scan, rows: NDArray[np.intp], profile: Profile, _: Alarm) -> None:
    _draw_frames(axes, scan, rows[1:], np.diff(scan.capture.t_us[rows]) / 1000)
    expected = "expected period" if profile.periodic else "usual gap"
    axes.axhline(profile.period_us / 1000, color=GREEN, linestyle="--", linewidth=1, label=expected)
    axes.set_ylabel("gap (ms)")


def _draw_silence(axes: Axes, scan: Scan, rows: NDArray[np.intp], profile: Profile, alarm: Alarm) -> None:
    """Frames so far: a silence is a level stretch, even if the ID never comes back."""
    heard_s = scan.capture.seconds[rows]
    start_s = heard_s[0] if len(rows) else alarm.start_s
    end_s = min(alarm.end_s + _CONTEXT_S, alarm.start_s + _LONGEST_S)
    axes.plot([*heard_s, end_s], [*range(len(rows)), len(rows)], label="seen")
    due = (end_s - start_s) * 1e6 / profile.period_us
    axes.plot([start_s, end_s], [0, due], color=GREEN, linestyle="--", linewidth=1, label="expected")
    axes.set_ylabel("frames so far")


def _draw_lengths(axes: Axes, scan: Scan, rows: NDArray[np.intp], profile: Profile, _: Alarm) -> None:
    _draw_frames(axes, scan, rows, scan.capture.lengths[rows])
    for index, length in enumerate(profile.lengths):
        axes.axhline(length, color=GREEN, linestyle="--", linewidth=1, label=None if index else "expected")
    axes.set(ylabel="length (bytes)", ylim=(-0.5, 8.5))


def _draw_counts(axes: Axes, scan: Scan, rows: NDArray[np.intp], profile: Profile, alarm: Alarm) -> None:
    counter = profile.counters[min(alarm.check, len(profile.counters) - 1)]
    _draw_frames(
        axes, scan, rows[1:], np.diff(counter.field.read(scan.capture.payloads[rows])) % counter.modulus
    )
    axes.axhline(counter.step, color=GREEN, linestyle="--", linewidth=1, label="expected")
    axes.set_ylabel("step of the counter")


def _draw_checksums(axes: Axes, scan: Scan, rows: NDArray[np.intp], profile: Profile, _: Alarm) -> None:
    assert profile.checksum
    field, payloads = profile.checksum.field, scan.capture.payloads[rows]
    errors = field.read(payloads) - profile.checksum.compute(payloads, max(profile.lengths))
    _draw_frames(axes, scan, rows, errors % (1 << field.width))
    axes.axhline(0, color=GREEN, linestyle="--", linewidth=1, label="expected")
    axes.set_ylabel("error of the checksum")


def _draw_signal(axes: Axes, scan: Scan, rows: NDArray[np.intp], profile: Profile, alarm: Alarm) -> None:
    field = profile.signals[alarm.check].field
    _draw_frames(axes, scan, rows, field.read(scan.capture.payloads[rows]))
    axes.set_ylabel(field.describe())


_DRAWERS = {
    Reason.SILENT: _draw_silence,
    Reason.LENGTH: _draw_lengths,
    Reason.COUNTER: _draw_counts,
    Reason.CHECKSUM: _draw_checksums,
    Reason.JUMP: _draw_signal,
}
