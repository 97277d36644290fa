"""Bursts with planted causes: semi-synthetic on the real logs in ../shared/data, and synthetic at scale.

Name parts to run only those: causes, no-cause, harder, scale.
"""

import json
import logging
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from _fleet import CULPRIT, SECONDS_PER_BURST, write_fleet
from _planting import KINDS, NO_CAUSE_KINDS, Scenario, lengthen, plant

from canwarden.bursts import explain_bursts, recordings
from canwarden.bursts.models import MODELS
from canwarden.capture import Capture, format_id, read_all
from canwarden.cli._output import print_table
from canwarden.traffic.bus import BITRATE
from canwarden.workers import Workers

DATA = Path(__file__).parents[3] / "shared" / "data"
VEHICLES = [
    "clean/isuzu_m55_1*.gz",
    "vehicles/nissan_leaf_ze0/*.gz",
    "vehicles/toyota_rav4_2017/*.gz",
    "vehicles/ford_mustang_s550/*.gz",
    "vehicles/alfa_giulia/drive_2*.gz",
]
LONG_LOGS = VEHICLES[0], VEHICLES[-1]
FLEET_SECONDS, FLEET_VARIABLES = 304_000, 1700  # 6 million samples


@cache
def logs_of(pattern: str) -> list[Capture]:
    return read_all(sorted(DATA.glob(pattern)))


def scenarios(
    kinds: tuple[str, ...], seeds: range, *, sparse: bool, lags_s: tuple[float, float] = (0.5, 1.5)
) -> Iterator[tuple[str, Scenario]]:
    """Sparse ones have 0.5% of their samples positive; the others are short, with about 3%."""
    for seed in seeds:
        rng, kind = np.random.default_rng(seed), kinds[seed % len(kinds)]
        count = int(rng.integers(8, 15) if sparse else rng.integers(10, 21))
        seconds = count * (SECONDS_PER_BURST if sparse else rng.uniform(10, 25))
        if kind == "recorded":  # a log that repeats itself would give each event exact copies
            base = logs_of(LONG_LOGS[seed % len(LONG_LOGS)])[0]
        else:
            base = lengthen(logs_of(VEHICLES[seed % len(VEHICLES)]), seconds, rng)
        yield kind, plant(base, kind, count, rng, lags_s)


def judge(kind: str, scenario: Scenario, models: list[str]) -> dict[str, float | str]:
    started = time.process_time()
    result = explain_bursts(scenario.capture, models=models)
    cpu_s = time.process_time() - started
    starts_s = np.array([burst.start_s for burst in result.bursts])
    close = np.abs(starts_s[:, None] - scenario.starts_s) < 0.05
    row = {
        "kind": kind,
        "million frames": len(scenario.capture) / 1e6,
        "CPU s": cpu_s,
        "positive %": 100 * result.positives / result.samples,
        "planted": len(scenario.starts_s),
        "found": int(close.any(axis=0).sum()),
        "spurious": int((~close.any(axis=1)).sum()),
        "named": bool(result.causes),
        "first": bool(result.causes) and result.causes[0].arbitration_id in scenario.culprits,
        "listed": scenario.culprits <= {cause.arbitration_id for cause in result.causes},
        "precision": result.test.precision,
        "recall": result.test.recall,
        "F1": result.test.f1,
        "foreseen": result.test.bursts_foreseen,
    }
    print(f"{scenario.note} -> {result.answer} {result.test.balanced_accuracy:.2f}", file=sys.stderr)
    return row | {scores.model: scores.balanced_accuracy for scores in result.models}


def plain_boosting(scenario: Scenario) -> dict[str, float]:
    """The peer, after the published study: LightGBM on every variable's value and age, ranked by gain."""
    import lightgbm

    settings, workers = recordings.Settings(0.5, BITRATE, None, {}), Workers(jobs=1)
    logs = recordings.gather([scenario.capture], [], None)
    timeline = recordings.timeline_of_logs(
        logs, recordings.look_at_logs(logs, settings, workers), {}, settings, workers
    )

    def table(samples: np.ndarray) -> np.ndarray:
        columns = []
        for variable in timeline.variables:
            latest = variable.latest(samples)
            columns += [variable.values[latest], samples - variable.rows[latest]]
        return np.array(columns, np.float32).T

    positive, last_trained = timeline.positive, round(0.7 * len(timeline.anchors))
    cut = int(timeline.anchors[last_trained - 1 : last_trained + 1].mean())
    drawn = np.flatnonzero(positive[:cut] | (np.arange(cut) % 4 == 0))
    options = {"objective": "binary", "is_unbalance": True, "num_leaves": 8, "max_bin": 63, "verbosity": -1}
    booster = lightgbm.train(
        options | {"num_threads": 1}, lightgbm.Dataset(table(drawn), positive[drawn]), 40
    )
    warned = booster.predict(table(np.arange(cut, len(timeline))), num_threads=1) > 0.5
    best = timeline.variables[booster.feature_importance("gain").reshape(-1, 2).sum(axis=1).argmax()]
    accuracy = (warned[positive[cut:]].mean() + 1 - warned[~positive[cut:]].mean()) / 2
    return {"peer first": format_id(best.can_id) in scenario.culprits, "peer": accuracy}


def summarise(rows: list[dict], counted: list[str], averaged: list[str]) -> None:
    groups = {
        kind: [row for row in rows if row["kind"] == kind] for kind in sorted({row["kind"] for row in rows})
    }
    lines = []
    for kind, group in (groups | {"all": rows}).items():
        sums = [sum(row[name] for row in group) for name in counted]
        lines.append(
            [kind, len(group), *sums, *(f"{np.mean([row[x] for row in group]):.3f}" for x in averaged)]
        )
    print_table(["semi-synthetic", "scenarios", *counted, *averaged], lines)
    print(flush=True)


def bench_causes() -> None:
    models = [name for name in MODELS if name != "lstm" or find_spec("torch")]
    rows = [
        judge(kind, scenario, models) | plain_boosting(scenario)
        for kind, scenario in scenarios(KINDS, range(30), sparse=True)
    ]
    print("The planted ID ranked first, and each model's mean balanced accuracy:")
    summarise(rows, ["first", "listed", "peer first"], [*models, "peer"])
    print("The ensemble's other scores, and the bursts that were found within 50 ms of their start:")
    summarise(rows, ["planted", "found", "spurious"], ["precision", "recall", "F1", "foreseen", "positive %"])


def bench_no_cause() -> None:
    rows = [judge(*each, ["ensemble"]) for each in scenarios(NO_CAUSE_KINDS, range(100, 120), sparse=True)]
    print("Bursts with no cause:")
    summarise(rows, ["named"], ["ensemble", "CPU s", "million frames"])


def bench_harder() -> None:
    models = ["ensemble", "tree"]
    rows = [judge(*each, models) for each in scenarios(("recorded",), range(200, 210), sparse=False)]
    rows += [judge(*each, models) for each in scenarios(("hazard",), range(210, 220), sparse=False)]
    hasty = scenarios(("state", "pair"), range(300, 310), sparse=False, lags_s=(0.1, 0.4))
    rows += [judge("lag under the horizon", scenario, models) for _, scenario in hasty]
    print("Harder causes:")
    summarise(rows, ["named", "first", "listed"], [*models, "foreseen"])


def bench_scale() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        changes = write_fleet(folder, FLEET_SECONDS, FLEET_VARIABLES, seed=0)
        files = "--states", folder / "states.csv", "--bursts", folder / "bursts.csv"
        started = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-m", "canwarden", "bursts", *files, "--json"])
        wall_s = time.perf_counter() - started
    result, usage = json.loads(output), resource.getrusage(resource.RUSAGE_CHILDREN)
    figures = {
        "synthetic samples": f"{result['samples']:,}",
        "variables": result["variables"],
        "changes": f"{changes:,}",
        "positive": f"{result['positives'] / result['samples']:.2%}",
        "first": result["causes"][0]["name"] == CULPRIT,
        "balanced accuracy": f"{result['test']['balanced_accuracy']:.3f}",
        "wall s": f"{wall_s:.0f}",
        "CPU s": f"{usage.ru_utime + usage.ru_stime:.0f}",
        "peak GB": f"{usage.ru_maxrss / (1e9 if sys.platform == 'darwin' else 1e9 / 1024):.2f}",
    }
    print_table(list(figures), [list(figures.values())])


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    parts = {"scale": bench_scale, "causes": bench_causes, "no-cause": bench_no_cause, "harder": bench_harder}
    for part in sys.argv[1:] or parts:
        if part == "scale" or DATA.is_dir():
            parts[part]()
        else:
            print(f"{part} skipped: the real recordings are not in ../shared/data")
