"""The results of `live`: each run on the kit, beside the same frames offline."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict

import numpy as np
from msgspec import Struct

from canwarden.capture import Capture
from canwarden.cli._output import print_table
from canwarden.codegen.firmware import Image, build
from canwarden.detector import Detector, Scan
from canwarden.emulator import emulate
from canwarden.kit.live import LiveRun
from canwarden.kit.messages import Settings
from canwarden.kit.replay import STALL_S
from canwarden.study.metrics import episodes, score

_LATENESS = "{mean:.2f} / {p99:.2f} / {max:.2f}"


class Attack(Struct, frozen=True):
    start_s: float
    end_s: float
    latency_s: float | None  # None if it raised no alarm


class Detection(Struct, frozen=True):
    """A ratio that does not apply, as F1 without labelled attacks, is NaN, and null in JSON."""

    flagged: int
    f1: float
    precision: float
    recall: float
    false_positives: int
    false_alarms: int
    attacks: list[Attack]
    alarms: list[dict[str, object]]


class Cost(Struct, frozen=True):
    cpu_load: float
    core_cycles: dict[str, float]  # mean and max


class Run(Struct, frozen=True):
    valid: bool
    problems: list[str]
    frames: int  # that the kit judged
    detection: Detection | None  # only of a valid run
    cost: Cost  # by the kit's own cycle counter
    late_ms: dict[str, float]
    stalls: int  # times that the replay fell so far behind that it paused instead of catching up
    stalled_s: float
    counters: dict[str, int]


class Results(Struct, frozen=True):
    valid: bool
    kit: str  # its chip's unique ID, which is "EMULATED KIT" for the emulator's
    capture: str
    bitrate: int
    timing_only: bool
    frames: int
    offline: Detection
    modelled: Cost
    runs: list[Run]
    spread: dict[str, dict[str, float]]  # mean, min, max and standard deviation over the valid runs


def predict(image: Image, settings: Settings, capture: Capture) -> tuple[Detection, Cost]:
    """What the host's core and the emulator make of the frames."""
    if (image.bitrate, image.timing_only) != (settings.bitrate, settings.timing_only):
        image = build(image.model, bitrate=settings.bitrate, timing_only=settings.timing_only)
    emulation = emulate(image, capture)
    cost = Cost(emulation.cpu_load, {"mean": emulation.core_cycles.mean, "max": emulation.core_cycles.max})
    return _detection(Detector(image.model, baseline=settings.timing_only).scan(capture)), cost


def gather_results(
    serial: str,
    settings: Settings,
    capture: Capture,
    predicted: tuple[Detection, Cost],
    live: Sequence[LiveRun],
) -> Results:
    offline, modelled = predicted
    runs = [_run(each) for each in live]
    return Results(
        valid=all(run.valid for run in runs),
        kit=serial,
        capture=capture.name,
        bitrate=settings.bitrate,
        timing_only=settings.timing_only,
        frames=len(capture),
        offline=offline,
        modelled=modelled,
        runs=runs,
        spread=_spread(runs),
    )


def print_results(results: Results) -> None:
    runs, offline = results.runs, results.offline
    print(f"{results.frames:,} frames at {results.bitrate // 1000} kbit/s to kit {results.kit}.")

    def detection(name: str, cell: Callable[[Detection], object]) -> list[object]:
        return [name, cell(offline), *(cell(run.detection) if run.detection else "invalid" for run in runs)]

    def cost(name: str, cell: Callable[[Cost], str]) -> list[object]:
        return [name, f"{cell(results.modelled)} (modelled)", *(cell(run.cost) for run in runs)]

    def latency(index: int) -> list[object]:
        name = f"latency (ms), attack at {offline.attacks[index].start_s:.1f} s"
        return detection(name, lambda each: _milliseconds(each.attacks[index].latency_s))

    rows: list[Sequence[object]] = [
        ["frames", f"{results.frames:,}", *(f"{run.frames:,}" for run in runs)],
        detection("flagged", lambda each: f"{each.flagged:,}"),
        detection("alarms", lambda each: len(each.alarms)),
        detection("F1", lambda each: "no labels" if math.isnan(each.f1) else f"{each.f1:.3f}"),
        detection("false positives (frames)", lambda each: f"{each.false_positives:,}"),
        detection("false alarms", lambda each: each.false_alarms),
        *map(latency, range(len(offline.attacks))),
        cost("CPU load", lambda each: f"{each.cpu_load:.1%}"),
        cost("detector cycles, mean / max", lambda each: "{mean:.0f} / {max:.0f}".format(**each.core_cycles)),
        ["replay late (ms), mean / p99 / max", "", *(_LATENESS.format(**run.late_ms) for run in runs)],
        ["replay stalled (times, s in all)", "", *(f"{run.stalls}, {run.stalled_s:.2f}" for run in runs)],
    ]
    print_table(["", "offline", *(f"live {number}" for number in range(1, len(runs) + 1))], rows)
    if len(runs) > 1 and results.spread:
        print()
        spreads = [
            (name, *(f"{value:.4g}" for value in each.values())) for name, each in results.spread.items()
        ]
        print_table(["over the valid runs", "mean", "min", "max", "std"], spreads)
    if any(run.stalls for run in runs):
        print("This computer or the adapter held the replay up, which the detector can take for odd timing.")
    for number, run in enumerate(runs, 1):
        for problem in run.problems:
            print(f"Run {number} is INVALID: {problem}.")


def _milliseconds(seconds: float | None) -> str:
    return "missed" if seconds is None else f"{1000 * seconds:.1f}"


def _detection(scan: Scan) -> Detection:
    scored = score(scan.capture, scan.flags, scan.alarms)
    attacks = zip(episodes(scan.capture), scored.latencies_s, strict=True)
    return Detection(
        flagged=int(scan.flags.sum()),
        f1=scored.frames.f1,
        precision=scored.frames.precision,
        recall=scored.frames.recall,
        false_positives=scored.frames.false_positives,
        false_alarms=scored.false_alarms.count,
        attacks=[Attack(attack.start_s, attack.end_s, latency_s) for attack, latency_s in attacks],
        alarms=[
            {"start_s": alarm.start_s, "arbitration_id": alarm.arbitration_id, "reason": alarm.reason}
            for alarm in scan.alarms
        ],
    )


def _run(live: LiveRun) -> Run:
    counters, late_ms = live.counters, 1000 * live.late_s
    stalls_s = live.late_s[live.late_s > STALL_S]
    return Run(
        valid=not live.problems,
        problems=live.problems,
        frames=counters.frames,
        detection=None if live.scan is None else _detection(live.scan),
        cost=Cost(live.cpu_load, {"mean": counters.mean_core_cycles, "max": counters.max_core_cycles}),
        late_ms={"mean": late_ms.mean(), "p99": np.quantile(late_ms, 0.99), "max": late_ms.max()},
        stalls=len(stalls_s),
        stalled_s=stalls_s.sum(),
        counters=asdict(counters),
    )


def _spread(runs: Sequence[Run]) -> dict[str, dict[str, float]]:
    valid = [(run.detection, run.cost) for run in runs if run.detection]
    latencies_s = [
        np.mean(caught)
        for detection, _ in valid
        if (caught := [attack.latency_s for attack in detection.attacks if attack.latency_s is not None])
    ]
    figures = {
        "f1": np.array([detection.f1 for detection, _ in valid]),
        "false_positives": np.array([detection.false_positives for detection, _ in valid]),
        "mean_latency_s": np.array(latencies_s),
        "cpu_load": np.array([cost.cpu_load for _, cost in valid]),
        "core_cycles": np.array([cost.core_cycles["mean"] for _, cost in valid]),
    }
    return {
        name: {"mean": values.mean(), "min": values.min(), "max": values.max(), "std": values.std()}
        for name, values in figures.items()
        if values.size and np.isfinite(values).all()
    }
