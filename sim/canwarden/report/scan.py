"""The report of one log: when the alarms came, and what lay behind them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from canwarden.detector import Alarm, Reason, Scan
from canwarden.files import StrPath
from canwarden.report.evidence import draw_evidence
from canwarden.report.figures import GREY, INK, ORANGE, RED
from canwarden.report.page import Page
from canwarden.study.metrics import Confusion, episodes

MAX_ALARM_ROWS = 500  # nobody reads further, and --json has them all
_MAX_LANES = 12
_MAX_EVIDENCE = 6
_TIME_BINS = 300
_CLASS_COLOURS = {"intrusion": RED, "implausible signal": ORANGE}
_SHADE = "#E3E9F0"


def write_scan_report(scan: Scan, path: StrPath) -> None:
    page = Page(f"Scan of {PurePath(scan.capture.name).name}", f"Offline, with model {scan.model.hash:08X}")
    page.facts(scan_facts(scan))
    add_alarms(page, scan)
    page.save(path)


def scan_facts(scan: Scan) -> dict[str, object]:
    capture = scan.capture
    facts: dict[str, object] = {
        f"frames in {capture.duration_s:,.1f} s": len(capture),
        "flagged": int(scan.flags.sum()),
        "alarms": len(scan.alarms),
    }
    if capture.labels is not None and capture.labels.any():
        facts["F1 against the labels"] = Confusion.of(capture.labels, scan.flags).f1
    return facts


def alarm_caption(count: int) -> str:
    shown = f"The first {MAX_ALARM_ROWS} of {count:,} alarms" if count > MAX_ALARM_ROWS else "The alarms"
    return f"{shown}, in seconds from the first frame."


def add_alarms(page: Page, scan: Scan) -> None:
    page.heading("Alarms")
    lanes = _lanes(scan.alarms)
    with page.figure("Frames a second, and the alarms on each ID.", 1.9 + 0.19 * len(lanes)) as figure:
        _draw_timeline(figure, scan, lanes)
    if not scan.alarms:
        page.text("There were no alarms.")
        return
    rows = ((alarm.start_s, alarm.end_s, alarm.kind, alarm.reason) for alarm in scan.alarms[:MAX_ALARM_ROWS])
    page.table(["from (s)", "to (s)", "class", "alarm"], rows, alarm_caption(len(scan.alarms)))
    page.heading("Seen and expected")
    examples = _examples(scan.alarms)
    if len(examples) < len(scan.alarms):
        page.text(
            f"These are {len(examples)} of the {len(scan.alarms):,} alarms: the longest, with at most one "
            "of a kind for each ID."
        )
    for alarm in examples:
        with page.figure(f"{alarm.reason}. The alarm's time is shaded.", 2.0) as figure:
            draw_evidence(figure.subplots(), scan, alarm)


def _lane_name(alarm: Alarm) -> str:
    return f"{alarm.arbitration_id} etc." if alarm.other_ids else alarm.arbitration_id


def _lanes(alarms: Sequence[Alarm]) -> dict[str, list[Alarm]]:
    """The IDs that were alarmed for longest get a lane each, in order of their first alarm."""
    seconds: dict[str, float] = defaultdict(float)
    for alarm in alarms:
        seconds[_lane_name(alarm)] += alarm.end_s - alarm.start_s
    named = set(sorted(seconds, key=lambda name: -seconds[name])[:_MAX_LANES])
    lanes: dict[str, list[Alarm]] = {}
    for alarm in alarms:
        lanes.setdefault(_lane_name(alarm) if _lane_name(alarm) in named else "other IDs", []).append(alarm)
    return lanes


def _examples(alarms: Sequence[Alarm]) -> list[Alarm]:
    """Signals come first, since their pictures say most."""
    longest: dict[tuple[int, Reason], Alarm] = {}
    for alarm in sorted(alarms, key=lambda alarm: alarm.start_s - alarm.end_s):
        longest.setdefault((alarm.can_id, alarm.cause), alarm)
    return sorted(
        list(longest.values())[:_MAX_EVIDENCE], key=lambda alarm: (alarm.kind == "intrusion", alarm.start_s)
    )


def _draw_timeline(figure: Figure, scan: Scan, lanes: dict[str, list[Alarm]]) -> None:
    rates, spans = figure.subplots(2, sharex=True, height_ratios=[5, max(len(lanes), 1)])
    seconds, end_s = scan.capture.seconds, max(scan.capture.duration_s, 1e-3)
    for rows, colour in ((slice(None), GREY), (scan.flags, INK)):
        counts, edges = np.histogram(seconds[rows], _TIME_BINS, (0, end_s))
        rates.stairs(
            counts * _TIME_BINS / end_s, edges, color=colour, fill=True, alpha=0.55 if colour == GREY else 1
        )
    rates.set(ylabel="frames a second", xlim=(0, end_s))
    _draw_lanes(spans, lanes, end_s / _TIME_BINS)
    legend = [Patch(color=GREY, alpha=0.55, label="all frames"), Patch(color=INK, label="flagged")]
    legend += [Patch(color=colour, label=name) for name, colour in _CLASS_COLOURS.items()]
    if attacks := episodes(scan.capture):
        labelled = [
            (attack.start_s, max(attack.end_s - attack.start_s, end_s / _TIME_BINS)) for attack in attacks
        ]
        spans.broken_barh(labelled, (-1, len(lanes) + 2), color=_SHADE, zorder=0)
        legend.append(Patch(color=_SHADE, label="labelled attack"))
    figure.legend(handles=legend, loc="outside upper left", ncols=len(legend))


def _draw_lanes(axes: Axes, lanes: dict[str, list[Alarm]], thinnest_s: float) -> None:
    for place, alarms in enumerate(lanes.values()):
        bars = [(alarm.start_s, max(alarm.end_s - alarm.start_s, thinnest_s)) for alarm in alarms]
        axes.broken_barh(
            bars, (place - 0.33, 0.66), facecolors=[_CLASS_COLOURS[alarm.kind] for alarm in alarms]
        )
    axes.set_yticks(range(len(lanes)), list(lanes))
    axes.set(xlabel="seconds", ylim=(max(len(lanes), 1) - 0.4, -0.6))
    axes.grid(False, axis="y")
