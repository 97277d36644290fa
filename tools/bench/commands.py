"""Each command's CPU time and peak memory, on a small input and on one ten times as large.

    python tools/bench/commands.py              # about two minutes
    python tools/bench/commands.py scan track   # the rows of some commands

The inputs are synthetic. Each command runs once, as a new process, with its imports.
"""

import argparse
import contextlib
import logging
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from _planting import plant
from _tracking.simulation import SETS, simulate
from detection import DATA
from reading import run_command

import canwarden as cw
from canwarden.cli._output import print_table
from canwarden.progress import progress
from canwarden.traffic import Attacker, drive

GROWTH = 10
DRIVE_S = 120
BURSTS = 15
FAULTS = 1_000
QUERIES = 100
READINGS = 50_000

# In this order, since some read what those before them wrote.
ON_LOGS = {
    "inspect": "inspect attacked.log",
    "inspect --report": "inspect attacked.log --report page.html",
    "convert to CSV": "convert clean.log out.csv",
    "convert to ASC": "convert clean.log out.asc",
    "convert to BLF": "convert clean.log out.blf",
    "attack": "attack clean.log -o out.log",
    "learn": "learn clean.log -o model.json",
    "scan, a model's first use": "scan model.json attacked.log",
    "scan": "scan model.json attacked.log",
    "scan of BLF": "scan model.json attacked.blf",
    "scan --verdicts": "scan model.json attacked.log --verdicts verdicts.csv",
    "scan --report": "scan model.json attacked.log --report page.html",
    "build": "build model.json -o firmware",
    "emulate": "emulate model.json attacked.log",
    "signals": "signals clean.log -o signals.dbc",
    "bursts": "bursts bursts.log",
}
ON_SHARED_DATA = {
    "faults import --classic": "faults import faults.csv --db faults.db --class-column component --classic",
    "faults match --classic": "faults match --db faults.db --queries queries.csv --classic --json",
    "track": "track readings.csv --sensors sensors.csv -o tracks.csv",
}
NEED_MODEL = {"scan", "build", "emulate"}


def write_logs(scale: int) -> str:
    clean, other = (drive(scale * DRIVE_S, seed) for seed in (1, 2))
    attacker = Attacker(other)
    cw.write(clean, "clean.log")
    attacked = attacker.apply(attacker.campaign(duration_s=2, pause_s=8))
    for name in "attacked.log", "attacked.blf":
        cw.write(attacked, name)
    cw.write(plant(clean, "state", scale * BURSTS, np.random.default_rng(0)).capture, "bursts.log")
    return f"{len(clean):,} frames"


def write_faults(scale: int) -> str:
    """Real complaints with their words shuffled, so that no two are the same."""
    complaints = pl.read_csv(DATA / "faults" / "nhtsa_complaints.csv")
    complaints[:QUERIES].select("id", "description").write_csv("queries.csv")
    rng = np.random.default_rng(0)
    drawn = complaints[QUERIES:].sample(scale * FAULTS, with_replacement=True, seed=0)
    texts = [" ".join(rng.permutation(text.split())) for text in drawn["description"]]
    drawn.select("component", description=pl.Series(texts)).with_row_index("id").write_csv("faults.csv")
    return f"{len(drawn):,} faults"


def write_readings(scale: int) -> str:
    world = simulate(replace(SETS["D2"], readings=scale * READINGS), seed=0)
    world.save(Path("readings.csv"), Path("sensors.csv"))
    return f"{len(world.readings):,} readings"


def warm_cache() -> None:
    """Compile what every model shares, which a user waits for only once."""
    cw.write(drive(30, seed=3), "other.log")
    run_command("learn", "other.log", "-o", "other.json")
    run_command("emulate", "other.json", "other.log")


def measure(lines: dict[str, list[str]], scale: int) -> list[tuple[float, float, float]]:
    writers = [write_logs, write_faults, write_readings] if DATA.is_dir() else [write_logs]
    print(f"{'Small' if scale == 1 else 'Large'}: {', '.join(write(scale) for write in writers)}")
    figures = []
    with progress("running commands", total=len(lines)) as advance:
        for line in lines.values():
            figures.append(run_command(*line))
            advance(1)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("commands", nargs="*")
    wanted = set(parser.parse_args().commands)
    lines = {name: line.split() for name, line in (ON_LOGS | ON_SHARED_DATA).items()}
    known = {line[0] for line in lines.values()}
    if unknown := wanted - known:
        parser.error(f"no such command: {', '.join(unknown)}")
    wanted = wanted or known
    if wanted & NEED_MODEL:
        wanted.add("learn")
    if not DATA.is_dir():
        print("../shared/data is absent, so faults and track are skipped.")
        wanted -= {"faults", "track"}
    lines = {name: line for name, line in lines.items() if line[0] in wanted}
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CANWARDEN_CACHE"] = cache  # so that no earlier run has compiled these models
        sizes = []
        for scale in 1, GROWTH:
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                if wanted & NEED_MODEL:
                    warm_cache()
                sizes.append(measure(lines, scale))
    rows = []
    for name, small, large in zip(lines, *sizes, strict=True):
        cells = (
            [f"{wall_s:.1f}", f"{cpu_s:.1f}", f"{gb * 1000:.0f}"] for wall_s, cpu_s, gb in (small, large)
        )
        rows.append([name, *next(cells), *next(cells), f"{large[1] / small[1]:.1f}"])
    figures = ["wall s", "CPU s", "peak MB"]
    print_table(["command", *figures, *(f"large: {figure}" for figure in figures), "CPU growth"], rows)


if __name__ == "__main__":
    main()
