"""Tracking on simulated sensors over real trajectories, beside nearest-neighbour and Kalman tracking.

    python tools/bench/tracking.py                  # about a quarter of an hour
    python tools/bench/tracking.py D4 settings      # some parts: D1 to D4, settings, fields, command

The baselines are tuned on one seed and everything is scored on another. Times are CPU seconds.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
from _tracking import baselines, detections, scoring, trajectories
from _tracking.simulation import SETS, Scenario, World, simulate

from canwarden.cli._output import print_table
from canwarden.tracking import Settings, Tracker
from canwarden.tracking.records import POINT, Rows

TUNING_SEED, SCORED_SEED = 1, 2
TUNING_STEPS = 400  # from the middle of the run
BASELINES = {"nearest neighbour": baselines.nearest_neighbour, "Kalman": baselines.kalman}
OURS = "canwarden's appearances"

SMALL = replace(SETS["D4"], sensors=3_600, objects=20, readings=500_000)
SHARE = replace(SETS["D4"], false_alarms_per="reading", readings=100_000)
FIELDS = {
    "D4's rates, 3,600 sensors": SMALL,
    "  random layout": replace(SMALL, layout="random"),
    "  range 1.0 (3 watchers)": replace(SMALL, range=1.0),
    "  noise 0.3": replace(SMALL, noise=0.3),
    "  noise 0.03, radius is the range": replace(SMALL, noise=0.03, radius="range"),
    "  bad sensors are stuck": replace(SMALL, false_place="stuck"),
    "  false alarms anywhere": replace(SMALL, false_place="anywhere"),
    "  a step for each 6-hour fix": replace(SMALL, lifetime=0),
    "  ships": replace(SMALL, source="ships"),
    "D4, half of the readings false": SHARE,
    "  random layout, range 1.0": replace(SHARE, layout="random", range=1.0, readings=40_000),
    "  ranges 2 to 5": replace(SHARE, range=3.5, range_spread=0.4, readings=300_000),
    "  radius unrelated to the error": replace(SHARE, radius="random"),
    "  a sensor reports one object": replace(SHARE, nearest_only=True),
    "  readings give no position": replace(SHARE, radius="binary"),
    "D1's rates, ships": replace(SETS["D1"], source="ships", readings=30_000),
    "D1's rates, a sensor reports one object": replace(SETS["D1"], nearest_only=True, readings=30_000),
}
T = TypeVar("T")


def timed(work: Callable[..., T], *arguments: object) -> tuple[T, float]:
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def track(world: World, settings: Settings | None = None) -> tuple[Tracker, Rows]:
    tracker = Tracker(world.sensors, settings)
    return tracker, np.concatenate([*map(tracker.add, world.snapshots()), tracker.finish()])


def compare(name: str) -> None:
    practice = simulate(SETS[name], TUNING_SEED).middle(TUNING_STEPS)
    world = simulate(SETS[name], SCORED_SEED)
    (tracker, points), our_s = timed(track, world)
    rows = [["canwarden", OURS, *scoring.score(points, world).cells(), f"{our_s:.1f}"]]
    sources = {
        "maximum likelihood": (
            detections.maximum_likelihood(practice),
            timed(detections.maximum_likelihood, world),
        ),
        OURS: (
            detections.appearances(practice, track(practice)[0]),
            timed(detections.appearances, world, tracker),
        ),
    }
    for source, (examples, (found, detection_s)) in sources.items():
        rows.append(
            ["detection alone", source, *untracked(examples, practice, found, world), f"{detection_s:.1f}"]
        )
        tunings = {
            label: baselines.tune(baseline, examples, practice) for label, baseline in BASELINES.items()
        }
        trackers = [(label, baseline, tunings[label]) for label, baseline in BASELINES.items()]
        if source == OURS and find_spec("stonesoup"):
            trackers.append(("Stone Soup's Kalman", baselines.stone_soup, tunings["Kalman"]))
        for label, baseline, tuning in trackers:
            points, tracking_s = timed(baseline, found, world.steps, tuning)
            rows.append(
                [
                    label,
                    source,
                    *scoring.score(points, world).cells(),
                    f"{detection_s:.1f} + {tracking_s:.1f}",
                ]
            )
    print(
        f"\n{name}: {len(world.readings):,} readings, {world.steps:,} steps, {len(world.truth):,} true points"
    )
    print_table(["tracker", "on", *scoring.HEADINGS, "CPU s"], rows)
    print(
        "Distrusted: {} of the bad sensors and {} of the others.".format(*distrust(tracker, world)),
        flush=True,
    )


def untracked(examples: Rows, practice: World, found: Rows, world: World) -> list[str]:
    """The score of the detections above a tuned threshold, which have no segments."""

    def tally(detected: Rows, threshold: float, truth: World) -> scoring.Tally:
        kept = detected[detected["log_odds"] > threshold]
        points = np.zeros(len(kept), POINT)
        points["time"], points["x"], points["y"] = kept["time"], kept["position"].real, kept["position"].imag
        return scoring.score(points, truth).points

    best = min(
        baselines.CHOICES["threshold"], key=lambda threshold: tally(examples, threshold, practice).errors
    )
    points = tally(found, best, world)
    return [f"{points.precision:.3f}", f"{points.recall:.3f}", "", "", "", ""]


def distrust(tracker: Tracker, world: World) -> list[str]:
    distrusted = tracker.reliability.distrusted
    return [f"{distrusted[group].mean():.1%}" for group in (world.is_bad, ~world.is_bad)]


def settings() -> None:
    worlds = [
        simulate(FIELDS[name], SCORED_SEED)
        for name in ("  range 1.0 (3 watchers)", "  bad sensors are stuck")
    ]
    changes = [{}, {"omega": 2}, {"omega": 20}, {"beta": 0.35}, {"beta": 0.65}, {"feedback": False}]
    rows = []
    for change in changes:
        scores = [scoring.score(track(world, Settings(**change))[1], world) for world in worlds]
        label = "".join(f"{name} {value}" for name, value in change.items()) or "defaults"
        rows.append([label, *scores[0].cells(), f"{scores[1].errors:,}"])
    print("\nD4's rates with 3,600 sensors of range 1.0; the last column has range 1.6 and stuck sensors")
    print_table(["setting", *scoring.HEADINGS, "errors, stuck"], rows)


def fields() -> None:
    rows = []
    for name, scenario in FIELDS.items():
        world = simulate(scenario, SCORED_SEED)
        tracker, points = track(world)
        rows.append([name, *scoring.score(points, world).cells(), *distrust(tracker, world)])
    print("\nOther fields, with default settings")
    print_table(["field", *scoring.HEADINGS, "bad distrusted", "good distrusted"], rows)


def command() -> None:
    scenarios = {
        "D4": SETS["D4"],
        "D4, a quarter as long": replace(SETS["D4"], readings=875_000),
        "D4, half of the readings false": replace(SETS["D4"], false_alarms_per="reading"),
    }
    print("\n`canwarden track`, from CSV to CSV")
    rows = [[name, *run_command(scenario)] for name, scenario in scenarios.items()]
    print_table(["set", "readings", "steps", *scoring.HEADINGS, "wall s", "CPU s", "peak MB"], rows)


def run_command(scenario: Scenario) -> list[str]:
    world = simulate(scenario, SCORED_SEED)
    with tempfile.TemporaryDirectory() as folder:
        readings, sensors, tracks = (
            Path(folder, name) for name in ("readings.csv", "sensors.csv", "tracks.csv")
        )
        world.save(readings, sensors)
        program = [sys.executable, "-m", "canwarden", "track", readings, "--sensors", sensors, "-o", tracks]
        start, before = time.perf_counter(), os.times()
        # A child's peak memory starts from its parent's, so a small process stands between.
        peak_kb = subprocess.check_output([sys.executable, "-c", PRINT_PEAK_KB, *program])
        wall_s, cpu_s = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
        points = np.rec.fromarrays([column.to_numpy() for column in pl.read_csv(tracks)], POINT)
    sizes = f"{len(world.readings):,}", f"{world.steps:,}"
    return [
        *sizes,
        *scoring.score(points, world).cells(),
        f"{wall_s:.1f}",
        f"{cpu_s:.1f}",
        f"{int(peak_kb) // 1024}",
    ]


PRINT_PEAK_KB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def main() -> None:
    others = {"settings": settings, "fields": fields, "command": command}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=[*SETS, *others])
    parts = parser.parse_args().parts
    if unknown := set(parts) - {*SETS, *others}:
        parser.error(f"there is no part {unknown.pop()}")
    if not trajectories.DATA.is_dir():
        print("Skipped: the real trajectories are not in ../shared/data/tracks.")
        return
    if not find_spec("stonesoup"):
        print("Stone Soup is not installed, so its rows are left out.")
    for part in parts:
        others[part]() if part in others else compare(part)


if __name__ == "__main__":
    main()
