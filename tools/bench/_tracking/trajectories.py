"""Real trajectories, each as an array of positions x + iy in a unit square."""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

DATA = Path(__file__).parents[3].parent / "shared" / "data" / "tracks"
Path2D = NDArray[np.complex128]

_MIN_FIXES = 20
_SHIP_FIX_S = 10
_MIN_VOYAGE_KM = 1.0  # ships that only swing at a mooring are left out


@cache
def storms() -> list[Path2D]:
    """Atlantic storms (NOAA HURDAT2), with a fix every six hours, within 110 W to 0 and 5 to 70 N."""
    fixes = pl.read_csv(DATA / "atlantic_storms.csv.gz", columns=["id", "date", "latitude", "longitude"])
    fixes = fixes.filter(pl.col("date").str.contains(" (00|06|12|18):00:00"))
    paths = [
        ((storm["longitude"] + 110) / 110).to_numpy() + 1j * ((storm["latitude"] - 5) / 65).to_numpy()
        for storm in fixes.partition_by("id")
    ]
    return [path for path in paths if len(path) >= _MIN_FIXES and _is_inside(path)]


@cache
def ships() -> list[Path2D]:
    """Ships in the Solent (AIS), with a fix every ten seconds. They stop, turn back and share berths."""
    fixes = pl.read_csv(DATA / "solent_ais.csv.gz", try_parse_dates=True).sort("Time")
    fixes = fixes.filter(pl.col("Longitude_degrees").is_between(-2, 0))
    paths = []
    for ship in fixes.partition_by("MMSI"):
        seconds = ship["Time"].dt.epoch("ms").to_numpy() / 1000
        km = 70.3 * ship["Longitude_degrees"].to_numpy() + 111.2j * ship["Latitude_degrees"].to_numpy()
        if len(km) >= _MIN_FIXES and np.abs(km - km[0]).max() > _MIN_VOYAGE_KM:
            paths.append(np.interp(np.arange(seconds[0], seconds[-1], _SHIP_FIX_S), seconds, km))
    every = np.concatenate(paths)
    corner, side = complex(every.real.min(), every.imag.min()), max(np.ptp(every.real), np.ptp(every.imag))
    return [(path - corner) / side for path in paths]


def _is_inside(path: Path2D) -> bool:
    coordinates = path.view(float)
    return bool(((coordinates > 0) & (coordinates < 1)).all())
