"""Reading logs, and going from a candump file to verdicts, beside python-can, pandas and polars.

    python tools/bench/reading.py            # about two minutes
    python tools/bench/reading.py --memory   # scan and learn on 30 million frames; needs 1.5 GB of disk

The files repeat one real recording (the synthetic vehicle's, if ../shared/data is absent).
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import can
import numpy as np
import polars as pl
from sklearn.tree import DecisionTreeClassifier

import canwarden as cw
from canwarden.capture.timeline import join
from canwarden.cli._output import print_table
from canwarden.traffic import drive

DATA = Path(__file__).parents[3] / "shared" / "data"
RECORDINGS = {
    "ROAD": "attacks/road/reverse_light_off_attack_1.log.gz",  # every frame has 8 bytes
    "Camaro": "vehicles/chevrolet_camaro/engineon.log.gz",  # frames of many lengths
}
FRAMES = 1_000_000
PYTHON_CAN_FRAMES = 100_000  # its speed does not depend on the size
ROAD_FRAMES = 30_000_000
RUNS = 5


class Timing(NamedTuple):
    wall_s: float
    cpu_s: float


def race(*runners: Callable[[], object]) -> list[Timing]:
    """The best of several runs, taken in turns so that a busy machine slows all alike."""
    timings = np.zeros((RUNS, len(runners), 2))
    for run in range(RUNS):
        for position, runner in enumerate(runners):
            wall_s, cpu_s = time.perf_counter(), time.process_time()
            runner()
            timings[run, position] = time.perf_counter() - wall_s, time.process_time() - cpu_s
    return [Timing(*best) for best in timings.min(axis=0)]


def compare(task: str, peer: str, ours: Timing, theirs: Timing, their_frames: int = FRAMES) -> list[str]:
    our_rates, their_rates = FRAMES / np.array(ours) / 1e6, their_frames / np.array(theirs) / 1e6
    wall, cpu = our_rates / their_rates
    return [task, f"{our_rates[0]:.2f}", peer, f"{their_rates[0]:.2f}", f"{wall:.1f}", f"{cpu:.1f}"]


def repeated(capture: cw.Capture, frames: int) -> cw.Capture:
    return join([capture] * (frames // len(capture) + 1), capture.name)[:frames]


def write_python_can_csv(candump: Path) -> Path:
    path = candump.with_suffix(".python-can.csv")
    with can.CSVWriter(path) as writer:
        for message in can.LogReader(candump):
            writer(message)
    return path


def reading_rows(name: str, capture: cw.Capture, folder: Path) -> list[list[str]]:
    files = {}
    for size, frames in ("long", FRAMES), ("short", PYTHON_CAN_FRAMES):
        for kind, suffix in ("candump", ".log"), ("ASC", ".asc"):
            files[kind, size] = folder / f"{size}{suffix}"
            cw.write(repeated(capture, frames), files[kind, size])
        files["python-can CSV", size] = write_python_can_csv(files["candump", size])
    cw.write(repeated(capture, FRAMES), folder / "long.csv")
    files["interchange CSV", "long"] = folder / "long.csv"
    files["interchange CSV", "short"] = files["python-can CSV", "short"]  # the only CSV that it reads
    rows = []
    for kind in "candump", "interchange CSV", "python-can CSV", "ASC":
        ours, theirs = race(
            lambda path=files[kind, "long"]: cw.read(path),
            lambda path=files[kind, "short"]: sum(1 for _ in can.LogReader(path)),
        )
        rows.append(compare(f"{name}: read {kind}", "python-can", ours, theirs, PYTHON_CAN_FRAMES))
    return rows


def polars_features(path: Path) -> Any:
    """The usual features (ID, gap, flipped bits), with no check of the lines."""
    schema = dict.fromkeys(["time", "channel", "frame"], pl.String)
    parts = pl.col("frame").str.split_exact("#", 1).struct
    frames = pl.scan_csv(path, has_header=False, separator=" ", schema=schema, quote_char=None).select(
        time=pl.col("time").str.strip_chars("()").cast(pl.Float64),
        id=parts[0].str.to_integer(base=16, dtype=pl.UInt32),
        data=parts[1].str.to_integer(base=16, dtype=pl.UInt64, strict=False),
    )
    flips = (pl.col("data") ^ pl.col("data").shift().over("id")).bitwise_count_ones()
    features = frames.select("id", gap=pl.col("time").diff().over("id"), flips=flips)
    return features.fill_null(0).cast(pl.Float32).collect().to_numpy()


def pandas_features(path: Path) -> Any:
    import pandas as pd

    text = pd.read_csv(path, sep=" ", names=["time", "channel", "frame"], usecols=[0, 2], dtype=str)
    parts = [frame.partition("#") for frame in text["frame"].tolist()]
    frames = pd.DataFrame(
        {
            "time": text["time"].str[1:-1].astype(float),
            "id": [int(part[0], 16) for part in parts],
            "data": np.array([int(part[2] or "0", 16) for part in parts], np.uint64),
        }
    )
    by_id = frames.groupby("id")
    flips = np.bitwise_count((frames["data"] ^ by_id["data"].shift(fill_value=0)).to_numpy())
    return np.column_stack([frames["id"], by_id["time"].diff().fillna(0), flips]).astype(np.float32)


def verdict_rows(name: str, model: cw.Model, folder: Path) -> list[list[str]]:
    path = folder / "long.log"
    sample = polars_features(folder / "short.log")
    tree = DecisionTreeClassifier(max_depth=6).fit(sample, sample[:, 1] < np.median(sample[:, 1]))
    peers = {"polars": polars_features} | ({"pandas": pandas_features} if find_spec("pandas") else {})
    detector = cw.Detector(model)
    ours, *others = race(
        lambda: detector.scan(cw.read(path)).flags,
        *(lambda features=features: tree.predict(features(path)) for features in peers.values()),
    )
    task = f"{name}: candump to verdicts"
    return [compare(task, peer, ours, theirs) for peer, theirs in zip(peers, others, strict=True)]


def run_command(*arguments: object) -> tuple[float, float, float]:
    """The seconds, the CPU seconds and the peak memory in GB of a new canwarden process."""
    command = [sys.executable, "-m", "canwarden", *map(str, arguments)]
    start_s = time.perf_counter()
    # A child's peak starts at its parent's size, so a small process stands between.
    launcher = (
        "import resource, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(sum(used[:2]), used.ru_maxrss)"
    )
    done = subprocess.run([sys.executable, "-Sc", launcher, *command], capture_output=True, check=True)
    cpu_s, peak = map(float, done.stdout.split())
    return time.perf_counter() - start_s, cpu_s, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def recordings() -> dict[str, cw.Capture]:
    if not DATA.is_dir():
        print("../shared/data is absent, so the traffic is synthetic.")
        return {"synthetic": drive(60)}
    captures = {name: cw.read(DATA / file).without_attacks() for name, file in RECORDINGS.items()}
    return {name: replace(capture, labels=None) for name, capture in captures.items()}


def measure_memory(capture: cw.Capture, folder: Path) -> None:
    log, model = folder / "huge.log", folder / "model.json"
    cw.write(repeated(capture, ROAD_FRAMES), log)
    rows = []
    for arguments in ("learn", log, "-o", model), ("scan", model, log), ("inspect", log):
        rows.append([arguments[0], *(f"{figure:.2f}" for figure in run_command(*arguments))])
    print_table([f"{ROAD_FRAMES:,} frames", "seconds", "CPU seconds", "peak GB"], rows)


def measure_speed(captures: dict[str, cw.Capture], folder: Path) -> None:
    rows = []
    for name, capture in captures.items():
        rows += reading_rows(name, capture, folder)
        rows += verdict_rows(name, cw.learn([capture]), folder)
    print(f"Million frames a second, best of {RUNS} runs, on {os.cpu_count()} cores")
    print_table(["task", "canwarden", "peer", "its speed", "times faster", "by CPU time"], rows)

    log, model = folder / "small.log", folder / "model.json"
    cw.write(capture, log)
    run_command("learn", log, "-o", model)
    seconds, cpu_s, _ = np.min([run_command("scan", model, log) for _ in range(RUNS)], axis=0)
    print(
        f"\ncanwarden scan of {len(capture):,} frames, with imports: {seconds:.2f} s ({cpu_s:.2f} s of CPU)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", action="store_true")
    memory = parser.parse_args().memory
    logging.disable(logging.WARNING)
    captures = recordings()
    with tempfile.TemporaryDirectory() as folder:
        if memory:
            measure_memory(next(iter(captures.values())), Path(folder))
        else:
            measure_speed(captures, Path(folder))


if __name__ == "__main__":
    main()
