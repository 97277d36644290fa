"""What goes into the tracker and what comes out. Inside it, a position is the complex number x + iy."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from canwarden.errors import InputError

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Positions = NDArray[np.complex128]
Mask = NDArray[np.bool_]
Rows = NDArray[np.void]

MAX_OMEGA = 100  # a longer memory only lags behind every turn

READING = np.dtype([("time", float), ("sensor", np.intp), ("position", complex), ("radius", float)])
POINT = np.dtype([("track", np.int64), ("time", float), ("x", float), ("y", float), ("confidence", float)])


class Sensors:
    """Where the sensors stand and how far each sees, in any one unit of length."""

    def __init__(self, names: Sequence[Hashable], x: ArrayLike, y: ArrayLike, range: ArrayLike) -> None:
        self.names = list(names)
        self.x, self.y, self.range = columns(len(self.names), x=x, y=y, range=range)
        self.index = {name: number for number, name in enumerate(self.names)}
        if not self.names:
            raise InputError("there are no sensors")
        for number, name in enumerate(self.names):
            if self.index[name] != number:
                raise InputError(f"sensor {name!r} is listed twice")
            if self.range[number] <= 0:
                raise InputError(f"sensor {name!r} has the range {self.range[number]:g}; it must be above 0")

    def __len__(self) -> int:
        return len(self.names)


@dataclass(frozen=True)
class Settings:
    omega: int = 6  # the points from which a track's speed and heading are taken
    beta: float = 0.5  # what a step of age takes from a track's expectation: even odds break even
    speed: float | None = None  # the highest that is expected, in the data's units; None to learn it
    feedback: bool = True  # without it, all sensors are trusted alike

    def __post_init__(self) -> None:
        if not 2 <= self.omega <= MAX_OMEGA:
            raise InputError(f"omega is {self.omega}; it must be from 2 to {MAX_OMEGA} points")
        if not 0 < self.beta < 1:
            raise InputError(f"beta is {self.beta:g}; it must lie between 0 and 1, as a confidence does")
        if self.speed is not None and not 0 < self.speed < np.inf:
            raise InputError(f"speed is {self.speed:g}; it must be above 0")


class Snapshot(NamedTuple):
    """The readings of one time step."""

    time: float
    readings: Rows  # of READING


def columns(length: int, **given: ArrayLike) -> list[Floats]:
    """Finite numbers, `length` of each kind. A single number stands for all."""
    checked = []
    for name, values in given.items():
        try:
            column = np.broadcast_to(np.asarray(values, float), length)
        except ValueError as error:
            raise InputError(f"{name} must be one number, or {length} of them") from error
        if not np.isfinite(column).all():
            raise InputError(f"{name} holds a value that is missing or not finite")
        checked.append(column)
    return checked
