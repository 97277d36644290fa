"""The page of `inspect`."""

import numpy as np

from canwarden.files import StrPath
from canwarden.inspection import LogSummary, Summary, wording
from canwarden.report.figures import BLUE, GREY, RED, legend_above
from canwarden.report.page import Page


def write_report(summary: Summary, path: StrPath) -> None:
    page = Page("What the logs hold", wording.size(summary))
    for log in summary.logs:
        page.heading(log.name)
        page.bullets(f"{heading}: {fact}" for heading, fact in wording.facts(log).items())
        if log.bus_load_over_time:
            _draw_load(page, log)
        for table in wording.tables(log):
            page.table(table.headings, table.rows, table.caption)
    page.save(path)


def _draw_load(page: Page, log: LogSummary) -> None:
    spans = {
        ("gap", GREY): [(gap.start_s, gap.duration_s) for gap in log.gaps],
        ("attack", RED): [(attack.start_s, attack.end_s - attack.start_s) for attack in log.attacks],
    }
    percent = 100 * np.array(log.bus_load_over_time)
    top = 1.1 * percent.max()
    with page.figure(f"Bus load, in windows of {log.load_window_s} s") as figure:
        axes = figure.subplots()
        axes.stairs(
            percent, log.load_window_s * np.arange(len(percent) + 1), color=BLUE, baseline=None, label="load"
        )
        for (label, colour), ranges in spans.items():
            if ranges:
                axes.broken_barh(ranges, (0, top), color=colour, alpha=0.2, linewidth=0, label=label)
        axes.set(xlabel="seconds", ylabel="load, %", xlim=(0, log.duration_s), ylim=(0, top))
        legend_above(axes)
