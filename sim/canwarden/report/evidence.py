"""One alarm's picture: what the bus did, beside what the model expected."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from canwarden.capture import format_id
from canwarden.detector import Alarm, Reason, Scan
from canwarden.model import Profile
from canwarden.model.profile import MAX_DISTANCE, parse_id
from canwarden.report.figures import BLUE, GREEN, GREY, PURPLE, RED, legend_above

_CONTEXT_S = 4.0  # either side of the alarm
_LONGEST_S = 60.0  # of a longer alarm, the start is drawn
_LONGEST_LABEL = 24  # characters of a field's name that fit beside the axes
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
    signal = profile.signals[alarm.check]
    values = signal.field.read(scan.capture.payloads[rows])
    _draw_frames(axes, scan, rows, values)
    axes.set_ylabel(signal.field.describe()[:_LONGEST_LABEL])
    seconds = scan.capture.seconds[rows]
    if signal.relation is None:
        passed = ~scan.flags[rows]
        trusted = values[np.maximum.accumulate(np.where(passed, np.arange(len(rows)), 0))]
        _draw_band(axes, seconds, trusted, signal.step_limit, "expected: a step from the last trusted value")
        return
    for index, witness in enumerate(signal.relation.witnesses):
        heard, payloads = _latest_payloads(scan, witness.id, rows)
        expected = witness.predict(payloads)
        colour = (GREEN, PURPLE)[index % 2]
        _draw_band(
            axes, seconds[heard], expected, signal.relation.slack, f"expected from {witness.id}", colour
        )


def _draw_band(
    axes: Axes,
    seconds: NDArray[np.float64],
    centre: NDArray[np.int64],
    slack: int,
    label: str,
    colour: str = GREEN,
) -> None:
    if slack < MAX_DISTANCE:
        axes.fill_between(
            seconds, centre - slack, centre + slack, color=colour, alpha=0.15, linewidth=0, rasterized=True
        )
    axes.plot(seconds, centre, color=colour, linestyle="--", linewidth=1, label=label)


def _draw_link(axes: Axes, scan: Scan, rows: NDArray[np.intp], profile: Profile, alarm: Alarm) -> None:
    """Each voter's line is a little apart from the flag's, so that agreeing lines all show."""
    link = profile.links[alarm.check]
    _draw_frames(axes, scan, rows, link.flag.read(scan.capture.payloads[rows]))
    for index, voter in enumerate(link.voters):
        heard, payloads = _latest_payloads(scan, voter.id, rows)
        codes = voter.field.read(payloads)
        votes = np.select([np.isin(codes, voter.says_on), np.isin(codes, voter.says_off)], [1, 0], np.nan)
        colour, label = (GREEN, PURPLE, GREY)[index % 3], f"expected from {voter.id}"
        axes.plot(
            scan.capture.seconds[rows[heard]],
            votes + 0.08 * (index + 1),
            "--",
            color=colour,
            linewidth=1,
            label=label,
        )
    axes.set_yticks([0, 1], ["off", "on"])
    axes.set_ylabel(link.flag.describe()[:_LONGEST_LABEL])


def _latest_payloads(
    scan: Scan, source: str, rows: NDArray[np.intp]
) -> tuple[NDArray[np.bool_], NDArray[np.uint64]]:
    """Before which of the rows another ID had been heard, and its last payload before each of those."""
    capture = scan.capture
    theirs = np.flatnonzero((capture.ids == parse_id(source)) & ~capture.remote)
    latest = np.searchsorted(theirs, rows) - 1
    return latest >= 0, capture.payloads[theirs[latest[latest >= 0]]]


_DRAWERS = {
    Reason.LENGTH: _draw_lengths,
    Reason.COUNTER: _draw_counts,
    Reason.CHECKSUM: _draw_checksums,
    Reason.SILENT: _draw_silence,
    Reason.JUMP: _draw_signal,
    Reason.RELATION: _draw_signal,
    Reason.FROZEN: _draw_signal,
    Reason.LINK: _draw_link,
}
