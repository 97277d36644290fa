"""The report of one run of the firmware."""

from pathlib import PurePath

import numpy as np
from matplotlib.axes import Axes

from canwarden.codegen.firmware import FLASH_BYTES, RAM_BYTES
from canwarden.emulator import Emulation
from canwarden.emulator.bound import cycle_budget
from canwarden.files import StrPath
from canwarden.report.figures import GREEN, INK, RED, label_log_axis, legend_above
from canwarden.report.page import Page
from canwarden.report.scan import add_alarms, scan_facts

_CYCLE_BINS = 120


def write_emulation_report(run: Emulation, path: StrPath) -> None:
    image = run.image
    page = Page(
        f"Firmware on {PurePath(run.scan.capture.name).name}",
        f"An emulated STM32F103C8 at {run.bus_load:.0%} of a {image.bitrate // 1000:,} kbit/s bus, "
        f"with model {image.model.hash:08X}",
    )
    page.facts(
        scan_facts(run.scan) | {"frames lost": run.frames_lost, "CPU load (modelled)": f"{run.cpu_load:.1%}"}
    )
    add_alarms(page, run.scan)
    page.heading("Cost")
    caption = (
        "Modelled cycles for each frame's interrupt, queueing and detector call. No frame can exceed the "
        "bound, and a bound within the budget keeps up with a full bus."
    )
    with page.figure(caption, 2.3) as figure:
        _draw_cycles(figure.subplots(), run)
    spreads = {
        "detector call: instructions": run.core_instructions,
        "detector call: cycles": run.core_cycles,
        "with interrupt and queue: instructions": run.instructions,
        "with interrupt and queue: cycles": run.cycles,
        "end of frame to verdict: µs": run.latency_us,
    }
    page.table(
        ["per frame", *((heading, ",.0f") for heading in ("mean", "p99", "max"))],
        ((name, spread.mean, spread.p99, spread.max) for name, spread in spreads.items()),
        "Instruction counts are exact. Cycles and latency are modelled, not measured on a board.",
    )
    page.facts(
        {
            f"bytes of flash, of {FLASH_BYTES:,}": image.flash_bytes,
            f"bytes of RAM, of {RAM_BYTES:,}": image.ram_bytes,
            "bytes of stack": run.stack_bytes,
            "mismatches against the host core": run.mismatches,
        }
    )
    page.save(path)


def _draw_cycles(axes: Axes, run: Emulation) -> None:
    marks = [("worst", run.cycles.max, INK), ("budget", cycle_budget(run.image.bitrate), RED)]
    if run.bound:
        marks.insert(1, ("bound", run.bound.cycles, GREEN))
    right = 1.04 * max(cycles for _, cycles, _ in marks)
    counts, edges = np.histogram(run.frame_cycles[run.judged], _CYCLE_BINS, (0, right))
    axes.stairs(counts, edges, fill=True, label=f"frames: mean {run.cycles.mean:,.0f}")
    for name, cycles, colour in marks:
        axes.axvline(cycles, color=colour, linestyle="--", linewidth=1, label=f"{name}: {cycles:,.0f}")
    axes.set(
        xlabel="cycles (modelled)",
        ylabel="frames",
        xlim=(0, right),
        ylim=(0.5, 2 * max(counts.max(), 1)),
        yscale="log",
    )
    label_log_axis(axes.yaxis)
    legend_above(axes)
