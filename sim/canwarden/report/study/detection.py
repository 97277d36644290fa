"""Section 3: what each model catches, and its false alarms."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from canwarden.report.page import Page
from canwarden.report.study.words import FALSE_ALARM_COLUMNS, false_alarm_cells, span
from canwarden.report.tables import format_cell
from canwarden.study.candidates import BASELINE, COMBINED, DEFAULT
from canwarden.study.metrics import CONFIDENCE, mean
from canwarden.study.results import Results, Summary

_FPR = ("false positive rate", ".4%")
_LATENCY = ("median latency (ms)", ",.0f")


def write(page: Page, results: Results) -> None:
    page.heading("3. Detection")
    kind = next(iter(results.models.values())).scorer.kind
    page.text(
        f"“default” is what “canwarden learn” gives with no options: the {kind} scorer. “timing” is the "
        "baseline, which flags an unknown ID or a gap far shorter than the period. “rules” applies every "
        "learned check, and “hybrid” lets a tree settle their doubtful frames. “tree”, “forest” and "
        "“network” score the same features. All figures in this section are offline: the C core on a PC, "
        "with the logs' own timestamps."
    )
    _overall(page, results)
    if results.attack_types:
        _by_attack(page, results)
        _against_baseline(page, results)
    _by_capture(page, results)


def _overall(page: Page, results: Results) -> None:
    rows = []
    for model in results.model_names:
        summary = results.summary(model)
        by_window = mean(score.frames_by_window.f1 for score in summary.scores if score.frames.attack_frames)
        alarmed = len(summary.latencies_s)
        rows.append(
            [
                model,
                summary.mean_f1,
                summary.worst_f1,
                by_window,
                alarmed,
                *false_alarm_cells(results.false_alarms(model)),
            ]
        )
    page.table(
        ["model", "mean F1", "worst F1", "mean F1 by window", "attacks alarmed", *FALSE_ALARM_COLUMNS],
        rows,
        f"Each model on all {results.summary(DEFAULT).attacks:,} attacks; means are over the captures that "
        "have attack frames, which a suspension lacks. “By window” also counts the target's genuine frames "
        "during an attack, as some papers do. False alarms are from "
        f"{span(results.false_alarms(DEFAULT).hours)} of traffic, with an exact {CONFIDENCE:.0%} Poisson "
        "interval.",
        "models",
    )


def _by_attack(page: Page, results: Results) -> None:
    caption = "F1 for each attack type and model, offline, with the attacks alarmed below it."
    with page.figure(caption, 0.6 + 0.36 * len(results.attack_types), "f1-by-attack") as figure:
        _draw_grid(figure, results)
    rows = []
    for attack_type in results.attack_types:
        for model in results.model_names:
            summary = results.summary(model, attack_type)
            frames = summary.frames
            ratios = frames.precision, frames.recall, frames.f1, frames.false_positive_rate
            alarmed = f"{len(summary.latencies_s)} of {summary.attacks}"
            rows.append([attack_type, model, *ratios, alarmed, 1000 * summary.median_latency_s])
    page.table(
        ["attack", "model", "precision", "recall", "F1", _FPR, "alarmed", _LATENCY],
        rows,
        "Each attack type and model, offline, with the frames of a type's captures pooled. Latency runs "
        "from an attack's first frame to its alarm.",
        "by-attack",
    )


def _draw_grid(figure: Figure, results: Results) -> None:
    axes = figure.subplots()
    models, attack_types = results.model_names, results.attack_types
    summaries = [[results.summary(model, attack_type) for model in models] for attack_type in attack_types]
    f1 = np.array([[summary.frames.f1 for summary in row] for row in summaries])
    axes.pcolormesh(np.nan_to_num(f1), cmap="Blues", vmin=0, vmax=1.25, edgecolors="white", linewidth=1)
    for (row, column), value in np.ndenumerate(f1):
        summary = summaries[row][column]
        style: dict[str, Any] = {"ha": "center", "va": "center", "color": "white" if value > 0.7 else "black"}
        axes.text(column + 0.5, row + 0.36, format_cell(value), **style)
        axes.text(
            column + 0.5, row + 0.74, f"{len(summary.latencies_s)} of {summary.attacks}", size=6.5, **style
        )
    axes.set_xticks(np.arange(len(models)) + 0.5, [model.replace(" or ", "\nor ") for model in models])
    axes.set_yticks(np.arange(len(attack_types)) + 0.5, [name[:40] for name in attack_types])
    axes.invert_yaxis()
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    axes.grid(False)


def _against_baseline(page: Page, results: Results) -> None:
    gained, lost = results.alarmed_only_by(DEFAULT, BASELINE), results.alarmed_only_by(BASELINE, DEFAULT)
    rows = []
    for attack_type in results.attack_types:
        own, timing, either = (results.summary(model, attack_type) for model in (DEFAULT, BASELINE, COMBINED))
        both = len(own.latencies_s) - gained[attack_type]
        attacks = both, gained[attack_type], lost[attack_type], own.attacks - len(either.latencies_s)
        extra_frames = (either.frames.true_positives - other.frames.true_positives for other in (timing, own))
        rows.append([attack_type, *attacks, *extra_frames, either.frames.f1])
    page.table(
        [
            "attack",
            "alarmed by both",
            "default only",
            "timing only",
            "neither",
            "frames: default only",
            "frames: timing only",
            "F1 combined",
        ],
        rows,
        "What only one of the default model and the timing rule catches, and their combination, offline.",
        "against-timing",
    )


def _by_capture(page: Page, results: Results) -> None:
    rows = []
    for test in results.tests(DEFAULT):
        own = test.outcomes[DEFAULT].score
        timing_f1 = test.outcomes[BASELINE].score.frames.f1 if BASELINE in test.outcomes else None
        errors = own.frames.false_positives, own.frames.false_negatives
        latency_ms = 1000 * Summary([own]).median_latency_s
        rows.append(
            [test.entry.source.name, timing_f1, own.frames.f1, *errors, latency_ms, own.false_alarms.count]
        )
    page.table(
        [
            "capture",
            "F1, timing",
            "F1, default",
            "false positives",
            "frames missed",
            _LATENCY,
            "false alarms",
        ],
        rows,
        "The default model on each test capture, offline.",
        "by-capture",
    )
