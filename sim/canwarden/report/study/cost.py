"""Section 4: accuracy against cycles, flash and RAM, and what compression costs."""

import math
from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from canwarden.codegen.firmware import FLASH_BYTES, RAM_BYTES
from canwarden.emulator.bound import MARGIN, cycle_budget
from canwarden.report.figures import INK, RED, label_log_axis, legend_above
from canwarden.report.page import Page
from canwarden.report.study.words import COLOURS
from canwarden.study.candidates import DEFAULT, FLOAT_NETWORK, PC_MODEL, Candidate, pareto_front
from canwarden.study.metrics import Confusion, mean
from canwarden.study.results import Results

_KIB = 1024
_MARKERS = {
    "timing": "s",
    DEFAULT: "o",
    "rules": "X",
    "hybrid": "D",
    "tree": "^",
    "forest": "v",
    "network": "P",
}


def write(page: Page, results: Results) -> None:
    page.heading("4. Accuracy against cost")
    f1, costs = results.validation.f1, results.validation.costs
    budget = cycle_budget(results.design.bitrate)
    page.text(
        "Each size was built into the real firmware and run in the emulator. Flash and RAM are those of "
        "the whole image, with the stack. Cycles are modelled, for a frame's interrupt, queueing and "
        f"detector call. The budget is {budget:,} cycles: the time of the shortest frame, less background "
        f"work, divided by {MARGIN} for the model's error. F1 here is from the validation captures, since "
        "sizes are chosen by it."
    )
    if costs:
        caption = (
            "Validation F1 (offline) against cost (emulated). A line joins the sizes of one scorer. The "
            "grey steps are the Pareto front, and the dashed red line is the budget."
        )
        with page.figure(caption, 5.2, "accuracy-against-cost") as figure:
            _draw(figure, results, budget)
    front = pareto_front([(cost.timing.cycles.mean, f1[each]) for each, cost in costs.items() if cost.timing])
    rows = []
    for candidate, score in f1.items():
        cost = costs.get(candidate)
        sizes = (cost.flash_bytes, cost.ram_bytes) if cost else (None, None)
        if cost and cost.timing:
            cycles = cost.timing.cycles
            remark = "on the front" if (cycles.mean, score) in front else ""
            rows.append([str(candidate), score, cycles.mean, cycles.max, cost.timing.bound, *sizes, remark])
        else:
            remark = "too big for the chip" if cost else "failed" if candidate.runs_on_chip else "PC only"
            rows.append([str(candidate), score, None, None, None, *sizes, remark])
    page.table(
        [
            "model",
            "validation F1",
            ("mean cycles", ",.0f"),
            ("worst cycles", ",.0f"),
            "bound",
            "flash (bytes)",
            "RAM (bytes)",
            "remark",
        ],
        rows,
        "The sweep. No frame can exceed the bound, which is computed from the code. The front is that of "
        "F1 against mean cycles.",
        "sweep",
    )
    _compression(page, results)


def _draw(figure: Figure, results: Results, budget: int) -> None:
    f1, costs = results.validation.f1, results.validation.costs
    timed = {candidate: cost.timing for candidate, cost in costs.items() if cost.timing}
    panels: dict[str, tuple[Mapping[Candidate, float], float]] = {
        "mean cycles a frame (modelled)": ({each: run.cycles.mean for each, run in timed.items()}, budget),
        "bound on a frame's cycles (modelled)": (
            {each: run.bound for each, run in timed.items() if run.bound},
            budget,
        ),
        "flash (KiB)": ({each: cost.flash_bytes / _KIB for each, cost in costs.items()}, FLASH_BYTES / _KIB),
        "RAM (KiB)": ({each: cost.ram_bytes / _KIB for each, cost in costs.items()}, RAM_BYTES / _KIB),
    }
    grid = figure.subplots(2, 2, sharey=True)
    for axes, (label, (prices, limit)) in zip(grid.flat, panels.items(), strict=True):
        _draw_panel(
            axes,
            {each: (price, f1[each]) for each, price in prices.items() if not math.isnan(f1[each])},
            limit,
        )
        axes.set_xlabel(label)
    for axes in grid[0]:
        axes.set_xscale("log")
        label_log_axis(axes.xaxis, (1, 2, 5))
    for axes in grid[:, 0]:
        axes.set_ylabel("mean F1 per capture")
    legend_above(grid[1, 0], columns=7)


def _draw_panel(axes: Axes, points: Mapping[Candidate, tuple[float, float]], limit: float) -> None:
    if front := pareto_front([point for point in points.values() if point[0] <= limit]):
        axes.step(
            *zip(*front, (limit, front[-1][1]), strict=True), where="post", color=INK, alpha=0.15, linewidth=5
        )
    for scorer, marker in _MARKERS.items():
        if family := [point for candidate, point in points.items() if candidate.scorer == scorer]:
            (line,) = axes.plot(
                *zip(*family, strict=True), marker=marker, color=COLOURS[scorer], linewidth=0.8, label=scorer
            )
            if scorer == DEFAULT:  # a ring, since it is one of the others
                line.set(markersize=11, markerfacecolor="none", linestyle="")
    axes.axvline(limit, color=RED, linestyle="--", linewidth=1)
    axes.margins(y=0.1)


def _compression(page: Page, results: Results) -> None:
    page.subheading("What compression and int8 cost")
    page.text(
        "The PC model is 200 boosted trees, with the same features and training examples as the chip's "
        "scorers. The float network is the int8 one before quantising. Neither can convict a frame later, "
        "as the core does, so this table takes each frame's own score for every model."
    )
    rows = []
    for model in (PC_MODEL, FLOAT_NETWORK, "network", "forest", "tree", "hybrid", "rules", DEFAULT):
        if counts := [test.at_once[model] for test in results.tested if model in test.at_once]:
            pooled = sum(counts, Confusion())
            name = "int8 network" if model == "network" else model
            rows.append(
                [
                    name,
                    mean(each.f1 for each in counts),
                    pooled.precision,
                    pooled.recall,
                    pooled.false_positive_rate,
                ]
            )
    page.table(
        ["model", "mean F1", "precision", "recall", ("false positive rate", ".4%")],
        rows,
        "Unconstrained and compressed scorers on the test captures, offline.",
        "compression",
    )
