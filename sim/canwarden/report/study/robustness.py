"""Section 6: harmless variations, stealthy masquerades and short training."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from canwarden.report.figures import BLUE, GREY, legend_above
from canwarden.report.page import Page
from canwarden.report.study.words import COLOURS, FALSE_ALARM_COLUMNS, counted, false_alarm_cells, span
from canwarden.study.candidates import BASELINE, DEFAULT
from canwarden.study.metrics import CONFIDENCE
from canwarden.study.results import Results, share_alarmed
from canwarden.study.robustness import VARIATIONS
from canwarden.study.trials import MASQUERADE_S


def write(page: Page, results: Results) -> None:
    page.heading("6. Robustness")
    page.text(
        "The variations and masquerades here are synthetic, on the attack-free stretches of the test "
        "captures."
    )
    _variations(page, results)
    _masquerades(page, results)
    _training(page, results)


def _variations(page: Page, results: Results) -> None:
    page.subheading("Harmless variations")
    hours = results.noise[DEFAULT]["none"].false_alarms.hours if DEFAULT in results.noise else 0
    if not hours:
        page.note("The test captures have no attack-free stretch that is long enough to vary.")
        return
    caption = (
        f"False alarms and wrongly flagged frames in {span(hours)} of varied traffic, offline. Read both: "
        "one endless alarm counts once. A new ID is meant to raise an alarm, since a detector cannot know "
        "that it is harmless."
    )
    with page.figure(caption, 5.4, "variations") as figure:
        _draw_variations(figure, results)
    page.table(
        ["variation", "model", *FALSE_ALARM_COLUMNS, ("frames flagged", ".3%")],
        (
            [
                name,
                model,
                *false_alarm_cells(noise[name].false_alarms),
                noise[name].frames.false_positive_rate,
            ]
            for name in VARIATIONS
            for model, noise in results.noise.items()
        ),
        f"The same, with {CONFIDENCE:.0%} intervals. An adapting model lets its periods follow the vehicle.",
        "variations",
    )


def _draw_variations(figure: Figure, results: Results) -> None:
    alarms, flagged = figure.subplots(1, 2, sharey=True)
    places, height = np.arange(len(VARIATIONS)), 0.8 / len(results.noise)
    for index, (model, noise) in enumerate(results.noise.items()):
        rows = places - 0.4 + (index + 0.5) * height
        counts = [noise[name].false_alarms.count for name in VARIATIONS]
        shares = [noise[name].frames.false_positive_rate for name in VARIATIONS]
        alarms.bar_label(
            alarms.barh(rows, counts, height, color=COLOURS[model], label=model), size=6, padding=2
        )
        flagged.bar_label(
            flagged.barh(rows, shares, height, color=COLOURS[model]), fmt="{:.2%}", size=6, padding=2
        )
    alarms.set_yticks(places, list(VARIATIONS))
    alarms.set_ylim(len(places) - 0.5, -0.5)
    alarms.set_xlabel("false alarms")
    flagged.set_xlabel("frames flagged")
    flagged.xaxis.set_major_formatter(PercentFormatter(1))
    for axes in (alarms, flagged):
        axes.margins(x=0.14)
        axes.set_xlim(left=0)
        axes.grid(False, axis="y")
    legend_above(alarms)


def _masquerades(page: Page, results: Results) -> None:
    page.subheading("An attacker who mimics timing and stays in range")
    page.text(
        f"Each masquerade replaces the genuine frames of one ID for {MASQUERADE_S:g} s, with valid counters "
        "and checksums. It hits a random byte of those that move smoothly in training, and holds a "
        "constant, adds a third of the byte's range, or drifts by an eighth of it each second, never past "
        "the range. It counts if an alarm on that ID starts during it, and the same traffic without it "
        "raises none."
    )
    own, timing = results.masquerades[DEFAULT], results.masquerades[BASELINE]
    if not any(own.values()):
        page.note(
            "No masquerade could be made: there is no smooth byte, or no attack-free stretch is long enough."
        )
        return
    rows = []
    for name, kinds in ({kind: [kind] for kind in own} | {"all": list(own)}).items():
        waits = [wait for kind in kinds for wait in own[kind]]
        caught = [wait for wait in waits if wait is not None]
        shares = share_alarmed([waits]), share_alarmed(timing.get(kind, []) for kind in kinds)
        rows.append([name, len(waits), *shares, 1000 * float(np.median(caught)) if caught else None])
    alarms = results.false_alarms(DEFAULT)
    page.table(
        [
            "masquerade",
            "trials",
            ("alarmed, default", ".0%"),
            ("alarmed, timing", ".0%"),
            ("median latency (ms)", ",.0f"),
        ],
        rows,
        f"Masquerades alarmed, offline, by models that raised "
        f"{counted(alarms.count, 'false alarm')} in {span(alarms.hours)}.",
        "masquerades",
    )


def _training(page: Page, results: Results) -> None:
    page.subheading("Minutes of training")
    if len({entry.recording for entry in results.entries}) < len(results.entries):
        page.text("Each capture's minutes count, even where two captures share a recording's traffic.")
    caption = (
        "The default model, offline, learned from only the start of its training captures; the last point "
        f"uses all of them. Dashed: the timing rule with all training. Bars: {CONFIDENCE:.0%} intervals."
    )
    if len(results.curve) > 1:
        with page.figure(caption, 2.5, "training") as figure:
            _draw_training(figure, results)
    page.table(
        [
            ("minutes", ".2f"),
            "mean F1",
            "attacks alarmed",
            ("masquerades alarmed", ".0%"),
            *FALSE_ALARM_COLUMNS,
        ],
        (
            [
                point.minutes,
                point.summary.mean_f1,
                len(point.summary.latencies_s),
                share_alarmed(point.masquerades.values()),
                *false_alarm_cells(point.false_alarms),
            ]
            for point in results.curve
        ),
        "Results against minutes of training, offline.",
        "training",
    )


def _draw_training(figure: Figure, results: Results) -> None:
    f1, stealth, alarms = figure.subplots(1, 3, sharex=True)
    minutes = [point.minutes for point in results.curve]
    f1.plot(minutes, [point.summary.mean_f1 for point in results.curve], "o-")
    f1.axhline(results.summary(BASELINE).mean_f1, color=GREY, linestyle="--")
    f1.set(title="mean F1 per capture", ylim=(0, 1.04))
    stealth.plot(minutes, [share_alarmed(point.masquerades.values()) for point in results.curve], "o-")
    stealth.set(title="masquerades alarmed", ylim=(0, 1.04))
    stealth.yaxis.set_major_formatter(PercentFormatter(1))
    alarms.plot(minutes, [point.false_alarms.per_hour for point in results.curve], "o-", clip_on=False)
    alarms.vlines(
        minutes,
        *zip(*(point.false_alarms.interval for point in results.curve), strict=True),
        color=BLUE,
        alpha=0.4,
    )
    alarms.axhline(results.false_alarms(BASELINE).per_hour, color=GREY, linestyle="--")
    alarms.set(title="false alarms an hour", xscale="log", ylim=(0, None))
    alarms.set_xticks(minutes, [f"{each:.3g}" for each in minutes])
    alarms.minorticks_off()
    stealth.set_xlabel("minutes of training")
