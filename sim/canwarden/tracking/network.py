"""The sensor field in the tracker's own unit of length, the median range."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from canwarden.tracking.geometry import pairs_within, tree
from canwarden.tracking.records import READING, Floats, Indices, Mask, Positions, Rows, Sensors, Snapshot

_EDGE_DEVIATIONS = 1.5  # how far past its range a sensor may yet be watching an uncertain position
_PROBIT_SLOPE = 1.7  # makes the logistic curve follow the normal distribution
_STRAY_RANGES = 2.0  # a reading this far from its sensor is false, however noisy the sensor


@dataclass(frozen=True)
class Batch:
    """The readings of some snapshots, in order of snapshot and sensor, without repeats and strays."""

    times: Floats  # of each snapshot
    snapshot: Indices
    sensor: Indices
    position: Positions
    radius: Floats
    is_blunt: Mask  # it lies on its own sensor, so it says only that something is within the radius
    strays: Indices  # the sensor of each reading that lay far outside its range


class Network:
    def __init__(self, sensors: Sensors) -> None:
        self.unit = float(np.median(sensors.range))
        self.origin = complex(sensors.x.mean(), sensors.y.mean())
        self.position = (sensors.x + 1j * sensors.y - self.origin) / self.unit
        self.range = sensors.range / self.unit
        # A tree for each octave of range, so that one far-sighted sensor does not widen every search.
        octave = np.round(np.log2(self.range))
        groups = [np.flatnonzero(octave == each) for each in np.unique(octave)]
        self._trees = [(group, tree(self.position[group]), self.range[group].max()) for group in groups]
        watched, _, _ = self.watchers(self.position, np.zeros(1))
        self.cover = float(np.median(np.bincount(watched)))  # the sensors that usually watch a sensor's place

    def __len__(self) -> int:
        return len(self.range)

    def batch(self, snapshots: Sequence[Snapshot]) -> Batch:
        readings = np.concatenate([each.readings for each in snapshots], dtype=READING)
        snapshot = np.repeat(np.arange(len(snapshots)), [len(each.readings) for each in snapshots])
        sensor, position = readings["sensor"], (readings["position"] - self.origin) / self.unit
        slot = snapshot * len(self) + sensor
        order = np.lexsort(
            (position.real + np.pi * position.imag, slot)
        )  # any key that puts repeats together
        is_new = np.ones(len(order), bool)
        is_new[1:] = (np.diff(slot[order]) != 0) | (np.diff(position[order]) != 0)
        is_stray = self.is_stray(readings)
        kept = order[is_new & ~is_stray[order]]
        times = np.array([each.time for each in snapshots])
        radius = readings["radius"][kept] / self.unit
        is_blunt = position[kept] == self.position[sensor[kept]]
        return Batch(times, snapshot[kept], sensor[kept], position[kept], radius, is_blunt, sensor[is_stray])

    def is_stray(self, readings: Rows) -> Mask:
        position, sensor = (readings["position"] - self.origin) / self.unit, readings["sensor"]
        return np.asarray(np.abs(position - self.position[sensor]) > _STRAY_RANGES * self.range[sensor])

    def watchers(self, positions: Positions, deviation: Floats) -> tuple[Indices, Indices, Floats]:
        """Each position's links to the sensors around it, and how far away each is."""
        places, links = tree(positions), []
        margin = _EDGE_DEVIATIONS * deviation.mean() if len(deviation) else 0.0
        for group, sensors, longest_range in self._trees:
            place, member, distance = pairs_within(places, sensors, longest_range + margin)
            links.append((place, group[member], distance))
        place, sensor, distance = map(np.concatenate, zip(*links, strict=True))
        return place, sensor, distance

    def in_range(self, sensor: Indices, distance: Floats, deviation: Floats) -> Floats:
        """The chance that an object is in range, when its distance is known to within a deviation."""
        return 0.5 + 0.5 * np.tanh(_PROBIT_SLOPE / 2 * (self.range[sensor] - distance) / deviation)
