"""Section 5: the PC, the emulator and the kit side by side."""

from pathlib import PurePath

from canwarden.emulator.bound import MARGIN
from canwarden.report.page import Page
from canwarden.study.candidates import DEFAULT
from canwarden.study.live import Detection, LiveResult, Load
from canwarden.study.results import Results

_CPU_LOAD = ("CPU load", ".1%")


def write(page: Page, results: Results) -> None:
    page.heading("5. From the PC to the target")
    page.text(
        "Offline is the C core on a PC. Emulated is the firmware image, booted in an emulator, with frames "
        "queued onto a modelled wire and stamped by the firmware's own clock; those timestamps can change "
        "a verdict. A mismatch is a frame that the PC's core judges otherwise when given the firmware's "
        "timestamps."
    )
    rows = []
    for test in results.tests(DEFAULT):
        if run := test.emulated:
            scores, timing = (test.outcomes[DEFAULT].score, run.score), run.timing
            f1 = [score.frames.f1 for score in scores]
            alarms = [score.false_alarms.count for score in scores]
            rows.append(
                [test.entry.source.name, *f1, *alarms, timing.frames_lost, timing.mismatches, timing.cpu_load]
            )
    page.table(
        [
            "capture",
            "F1 offline",
            "F1 emulated",
            "false alarms offline",
            "false alarms emulated",
            "frames lost",
            "mismatches",
            _CPU_LOAD,
        ],
        rows,
        "The default model, offline and emulated. CPU load is modelled.",
        "offline-and-emulated",
    )
    _full_load(page, results)
    _live(page, results.live)


def _full_load(page: Page, results: Results) -> None:
    page.subheading("The full-load test")
    rows = [
        [
            traffic,
            sum(run.frames for run in runs),
            sum(run.frames_lost for run in runs),
            sum(run.mismatches for run in runs),
            max(run.cycles.max for run in runs),
            max(run.latency_us.max for run in runs),
            max(run.cpu_load for run in runs),
            min(run.cpu_margin for run in runs),
        ]
        for traffic, runs in results.full_load.items()
    ]
    page.table(
        [
            "traffic",
            "frames",
            "lost",
            "mismatches",
            ("worst cycles", ",.0f"),
            ("worst latency (µs)", ",.0f"),
            _CPU_LOAD,
            ("CPU margin", ".1%"),
        ],
        rows,
        f"Frames back to back at {results.design.bitrate // 1000} kbit/s, emulated. Counts are over all "
        "folds, and the rest is the worst. Frames without data come twice as often. The margin is what is "
        f"left at {MARGIN} times the modelled cycles.",
        "full-load",
    )


def _live(page: Page, live: list[LiveResult]) -> None:
    page.subheading("The kit")
    if not any(result.on_hardware for result in live):
        page.note(
            "No figure in this report comes from hardware. To add some, pass results of “canwarden live "
            "--json” with --live."
        )
    if not live:
        return
    rows = []
    for result in live:
        name = PurePath(result.capture).name
        kit = f"real kit {result.kit}" if result.on_hardware else "emulated kit"
        rows.append([name, "offline", *_cells(result.offline, None)])
        rows.append([name, "emulated", *_cells(None, result.modelled)])
        for number, run in enumerate(result.runs, 1):
            where = f"{kit}, run {number}" + ("" if run.detection else " (invalid)")
            rows.append([name, where, *_cells(run.detection, run.cost if run.detection else None)])
    page.table(
        [
            "capture",
            "where",
            "F1",
            "false positives",
            "false alarms",
            _CPU_LOAD,
            ("mean detector cycles", ",.0f"),
        ],
        rows,
        "The supplied results of “canwarden live”, each with the model and capture of its own run. A kit "
        "counts its own cycles; only a real one measures them.",
        "live",
    )


def _cells(detection: Detection | None, load: Load | None) -> list[float | None]:
    found = [detection.f1, detection.false_positives, detection.false_alarms] if detection else [None] * 3
    return [*found, *((load.cpu_load, load.core_cycles.get("mean")) if load else (None, None))]
