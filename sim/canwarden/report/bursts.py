"""The page of `canwarden bursts --report`."""

import textwrap
from collections import Counter
from pathlib import Path

import msgspec
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from canwarden.bursts.results import Branch, Burst, Explanation, LoadCurve
from canwarden.report.figures import BLUE, GREY, INK, ORANGE, RED, legend_above
from canwarden.report.page import Page

_DRAWN_LOGS = 4
_LABELLED_IDS = 64
_LISTED_SENDERS = 15
_LISTED_BURSTS = 200
_NAME_CHARACTERS = 60
_BURST_COLUMNS = "log", "start s", ("ms", ".0f"), ("peak", ".0%"), "sent by", "most delayed", ("by ms", ".1f")


def bursts_page(result: Explanation) -> Page:
    names = list(dict.fromkeys(each.log for each in result.loads or result.bursts))
    page = Page("Bursts", ", ".join(names) if len(names) <= 3 else f"{len(names)} recordings")
    page.note(result.answer)
    facts: dict[str, object] = {"bursts": len(result.bursts)}
    if result.delays:
        facts["longest delay"] = f"{result.delays[0].max_delay_ms:.0f} ms"
    if result.models:
        facts["balanced accuracy"] = f"{result.test.balanced_accuracy:.2f}"
        facts["bursts foreseen"] = f"{result.test.bursts_foreseen:.0%}"
    page.facts(facts)
    if result.causes:
        _causes(page, result)
    if result.loads:
        _load(page, result)
    if result.delays:
        _delays(page, result)
    if result.models:
        _prediction(page, result)
    if result.bursts:
        _list(page, result.bursts, has_load=bool(result.loads))
    return page


def _causes(page: Page, result: Explanation) -> None:
    page.heading("Causes")
    page.table(
        ["rule", "bursts", ("p-value", ".1g")],
        [(rule.text, rule.bursts, rule.p_value) for rule in result.rules],
        "Cases are counted over all the data. The p-value is from the held-out bursts alone.",
    )
    page.table(
        ["cause", ("evidence in bits", ".0f"), "standing"],
        [
            (cause.name, cause.evidence_bits, "fits nearly as well" if cause.lookalike else "in a rule")
            for cause in result.causes
        ],
        "What comes reliably before the bursts. It may be a sign of the fault, and not the fault itself.",
    )


def _load(page: Page, result: Explanation) -> None:
    page.heading("Load")
    counts = Counter(burst.log for burst in result.bursts)
    curves = sorted(result.loads, key=lambda curve: -counts[curve.log])[:_DRAWN_LOGS]
    caption = "The highest load in windows of 50 ms, counted in bits on the wire."
    if len(curves) < len(result.loads):
        caption += f" These are the {len(curves)} logs with the most bursts."
    with page.figure(caption, height_in=1.0 + 1.5 * len(curves)) as figure:
        panels = figure.subplots(len(curves), squeeze=False)[:, 0]
        for axes, curve in zip(panels, curves, strict=True):
            _draw_load(axes, curve, [burst.start_s for burst in result.bursts if burst.log == curve.log])
        panels[-1].set_xlabel("seconds")
        legend_above(panels[0])

    extra: Counter[str] = Counter()
    seen_in: Counter[str] = Counter()
    for sender in (sender for burst in result.bursts for sender in burst.senders):
        extra[sender.arbitration_id] += sender.extra_frames
        seen_in[sender.arbitration_id] += 1
    if extra.total():
        page.table(
            ["ID", "bursts", "extra frames", ("share", ".0%")],
            [(name, seen_in[name], n, n / extra.total()) for name, n in extra.most_common(_LISTED_SENDERS)],
            "Who makes up the bursts: the frames beyond each ID's usual rate.",
        )


def _draw_load(axes: Axes, curve: LoadCurve, starts_s: list[float]) -> None:
    axes.plot(curve.seconds, curve.load.clip(max=1), color=BLUE, linewidth=0.8, label="load")
    axes.axhline(curve.threshold, color=GREY, linestyle="--", linewidth=1, label="threshold")
    axes.plot(starts_s, [1.07] * len(starts_s), "v", color=RED, label="burst")
    axes.set(title=Path(curve.log).name, ylim=(0, 1.13))
    axes.margins(x=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _delays(page: Page, result: Explanation) -> None:
    page.heading("Delays")

    def priority(name: str) -> float:
        """A 29-bit ID competes by its first 11 bits."""
        return int(name, 16) / (1 << 18 if len(name) > len("0x7FF") else 1)

    victims = sorted(result.delays, key=lambda victim: priority(victim.arbitration_id))
    names = [victim.arbitration_id for victim in victims]
    caption = "How long after they were due the frames of each periodic ID came, estimated from its period."
    with page.figure(caption, height_in=3.2) as figure:
        axes = figure.subplots()
        axes.bar(names, [each.max_delay_ms for each in victims], color=ORANGE, label="worst burst")
        axes.bar(names, [each.median_delay_ms for each in victims], color=RED, label="typical burst")
        axes.plot(names, [each.calm_delay_ms for each in victims], "_", color=INK, label="outside bursts")
        axes.set(xlabel="from the highest priority to the lowest", ylabel="delay in ms")
        axes.set_xticks(range(0, len(names), len(names) // _LABELLED_IDS + 1))
        axes.tick_params("x", rotation=90, labelsize=6.5)
        axes.margins(x=0.01)
        axes.grid(axis="x", visible=False)
        legend_above(axes)


def _prediction(page: Page, result: Explanation) -> None:
    assert result.split is not None
    page.heading("Prediction")
    page.text(
        f"{result.samples:,} samples of {result.variables:,} variables; a burst starts within "
        f"{result.horizon_s:g} s of {result.positives / result.samples:.2%} of them. The models learn from "
        f"{result.split.train_bursts} bursts and are scored on the last {result.split.test_bursts}, "
        f"held out by {result.split.by}."
    )
    figures = [(name, ".2f") for name in ("balanced accuracy", "precision", "recall", "F1")]
    page.table(
        ["model", *figures, ("bursts foreseen", ".0%")],
        map(msgspec.structs.astuple, result.models),
        "Scores on the held-out samples. A balanced accuracy of 0.50 is chance.",
    )
    if result.importances:
        caption = "Each feature's share of the gain of all splits."
        with page.figure(caption, height_in=0.8 + 0.32 * len(result.importances)) as figure:
            axes = figure.subplots()
            labels = [_wrapped(each.feature, _NAME_CHARACTERS) for each in result.importances]
            axes.barh(range(len(labels)), [each.share for each in result.importances], 0.6, tick_label=labels)
            axes.invert_yaxis()
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.grid(axis="y", visible=False)
    if result.tree:
        rows = _outline(result.tree, 0, "")
        caption = "The single tree. Each end says how many of its held-out samples a burst followed."
        with page.figure(caption, height_in=0.2 + 0.34 * len(rows)) as figure:
            _draw_tree(figure.subplots(), rows)


def _outline(branch: Branch, depth: int, answer: str) -> list[tuple[int, str, Branch]]:
    """The nodes from top to bottom, each with its depth and the answer that leads to it."""
    rows = [(depth, answer, branch)]
    if branch.yes and branch.no:
        rows += _outline(branch.yes, depth + 1, "yes") + _outline(branch.no, depth + 1, "no")
    return rows


def _draw_tree(axes: Axes, rows: list[tuple[int, str, Branch]]) -> None:
    parents: dict[int, int] = {}  # the latest row at each depth
    for row, (depth, answer, branch) in enumerate(rows):
        parents[depth] = row
        if depth:
            axes.plot([depth - 0.85] * 2 + [depth], [parents[depth - 1], row, row], color=GREY, linewidth=1)
            axes.text(depth - 0.75, row - 0.08, answer, color=INK, fontsize=7.5)
        if branch.question:
            text, colour = _wrapped(f"{branch.question}?", 2 * _NAME_CHARACTERS - 7 * depth), BLUE
        else:
            text = f"{'warn' if branch.warns else 'calm'}: {branch.positives:,} of {branch.samples:,}"
            colour = RED if branch.warns else GREY
        box = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": colour}
        axes.text(depth, row, text, va="center", fontsize=8, bbox=box)
    axes.set(xlim=(-0.1, 15), ylim=(len(rows) - 0.5, -0.6))
    axes.set_axis_off()


def _list(page: Page, bursts: list[Burst], *, has_load: bool) -> None:
    page.heading("The bursts")
    rows: list[tuple[object, ...]] = [
        (
            Path(burst.log).name,
            burst.start_s,
            1000 * (burst.end_s - burst.start_s),
            burst.peak_load,
            ", ".join(f"{each.arbitration_id} {each.share:.0%}" for each in burst.senders[:3]) or None,
            burst.delays[0].arbitration_id if burst.delays else None,
            burst.max_delay_ms,
        )
        for burst in bursts[:_LISTED_BURSTS]
    ]
    shown = slice(None if has_load else 2)  # without a log, even a burst's length may only be assumed
    page.table(
        _BURST_COLUMNS[shown],
        [row[shown] for row in rows],
        f"The first {len(rows)} of {len(bursts):,}; --json has them all." if len(rows) < len(bursts) else "",
    )


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=2, placeholder=" ...")
