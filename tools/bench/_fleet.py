"""A synthetic table of state changes at a fleet's scale, with one planted cause."""

from pathlib import Path

import numpy as np
import polars as pl

MODES = np.array(["OFF", "idle", "Run", "fault", "null"])
CULPRIT = "signal_0042"
SECONDS_PER_BURST = 100  # at a horizon of 0.5 s, this makes 0.5% of the samples positive
MEAN_CHANGE_S = 30  # over all variables; each one's own lies between a tenth of this and ten times


def write_fleet(folder: Path, seconds: float, variables: int, seed: int) -> int:
    """Write states.csv and bursts.csv, and return the number of changes.

    A burst comes 1.6 to 1.7 s after the culprit goes to "fault", if that lasts for over a second.
    """
    rng = np.random.default_rng(seed)
    rates = np.exp(rng.uniform(np.log(0.1), np.log(10), variables))
    counts = rates / rates.mean() * seconds / MEAN_CHANGE_S
    rows = 0
    with (folder / "states.csv").open("wb") as file:
        for index, count in enumerate(counts.astype(int) + 1):
            name = f"signal_{index:04}"
            times = np.sort(rng.uniform(0, seconds, count))
            if name == CULPRIT:
                times, values, starts = _culprit(seconds, rng)
                pl.DataFrame({"start": starts, "end": starts + 0.2}).write_csv(folder / "bursts.csv")
            elif index % 3 == 0:
                values = pl.Series(MODES[rng.integers(len(MODES), size=count)])
            elif index % 3 == 1:
                values = pl.Series(np.arange(count) % 2)
            else:
                walk = rng.normal(size=count).cumsum().round(1)
                values = pl.Series(np.where(rng.random(count) < 0.01, np.nan, walk))
            part = pl.DataFrame({"time": times, "name": name, "value": values})
            part.write_csv(file, include_header=index == 0, float_precision=3)
            rows += len(part)
    return rows


def _culprit(seconds: float, rng: np.random.Generator) -> tuple[np.ndarray, pl.Series, np.ndarray]:
    count = int(3 * seconds / SECONDS_PER_BURST)
    onsets = np.sort(rng.uniform(0, seconds - 5 * count - 5, count)) + 5 * np.arange(count)
    lengths = np.where(rng.random(count) < 1 / 3, rng.uniform(1, 3, count), rng.uniform(0.1, 1, count))
    values = np.column_stack([np.full(count, "fault"), MODES[rng.integers(3, size=count)]])
    starts = (onsets + rng.uniform(1.6, 1.7, count))[lengths > 1]
    return np.column_stack([onsets, onsets + lengths]).ravel(), pl.Series(values.ravel()), starts
