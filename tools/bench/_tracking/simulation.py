"""Sensors simulated over real trajectories. Lengths are in sensor spacings, and times in steps."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from canwarden.tracking import Sensors
from canwarden.tracking.records import READING, Floats, Mask, Rows, Snapshot

from . import trajectories

TRUTH = np.dtype([("object", int), ("time", float), ("position", complex)])
BAD_SHARE = 0.2  # of the sensors
BAD_ODDS = 8.0  # their odds of an error are so many times the others'


@dataclass(frozen=True)
class Scenario:
    objects: int
    sensors: int
    readings: int  # about; it sets the number of steps
    false_alarms: float
    misses: float
    false_alarms_per: str = "step"  # the chance for each sensor and step; or "reading": the share of readings
    source: str = "storms"
    layout: str = "grid"  # or "random"
    range: float = 1.6
    range_spread: float = 0.0  # ranges vary by this share
    noise: float = 0.15  # a reading's deviation along each axis, in ranges
    radius: str = "2 deviations"  # or "deviation", "range", "random"; "binary" readings lie on their sensor
    false_place: str = "in range"  # or "anywhere"; or "stuck": a bad sensor repeats one place
    nearest_only: bool = False  # a sensor reports one object at most
    lifetime: float = 0.6  # the share of the steps that an object lasts; 0 for a step for each real fix


SETS = {
    "D1": Scenario(10, 225, 290_000, 0.1, 0.05),
    "D2": Scenario(20, 2_500, 610_000, 0.2, 0.1),
    "D3": Scenario(30, 3_600, 1_300_000, 0.4, 0.2),
    "D4": Scenario(40, 10_000, 3_500_000, 0.5, 0.3),
}


@dataclass(frozen=True)
class World:
    scenario: Scenario
    sensors: Sensors
    is_bad: Mask
    truth: Rows  # of TRUTH
    readings: Rows  # of READING, in order of time
    steps: int
    false_rate: float  # for each sensor and step

    def snapshots(self) -> list[Snapshot]:
        parts = np.split(self.readings, np.searchsorted(self.readings["time"], np.arange(1, self.steps)))
        return [Snapshot(float(step), part) for step, part in enumerate(parts)]

    def middle(self, steps: int) -> "World":
        """The same world for fewer steps, in which objects move as fast as before."""
        start = (self.steps - steps) // 2
        truth, readings = (
            rows[(start <= rows["time"]) & (rows["time"] < start + steps)]
            for rows in (self.truth, self.readings)
        )
        truth["time"] -= start
        readings["time"] -= start
        return replace(self, truth=truth, readings=readings, steps=steps)

    def save(self, readings: Path, sensors: Path) -> None:
        field, rows = self.sensors, self.readings
        pl.DataFrame({"sensor": field.names, "x": field.x, "y": field.y, "range": field.range}).write_csv(
            sensors
        )
        columns = {
            "time": rows["time"].astype(int),
            "sensor": pl.Series(field.names).gather(rows["sensor"]),
            "x": rows["position"].real,
            "y": rows["position"].imag,
            "radius": rows["radius"],
        }
        pl.DataFrame(columns).write_csv(readings, float_precision=4)


def simulate(scenario: Scenario, seed: int) -> World:
    random = np.random.default_rng(seed)
    sensors, steps = _lay_out(scenario, random), _count_steps(scenario)
    is_bad = random.random(len(sensors)) < BAD_SHARE
    truth = _move_objects(scenario, steps, random)
    true = _detect(scenario, sensors, truth, _error_rates(scenario.misses, is_bad), random)
    rate = scenario.false_alarms
    if scenario.false_alarms_per == "reading":
        rate = len(true) * rate / (1 - rate) / (steps * len(sensors))
    false = _false_alarms(scenario, sensors, steps, _error_rates(min(rate, 0.95), is_bad), is_bad, random)
    readings = np.concatenate([true, false])
    readings = readings[np.argsort(readings["time"] + random.random(len(readings)) / 2)]
    sensor = readings["sensor"]
    share = {"2 deviations": 2 * scenario.noise, "deviation": scenario.noise, "random": 2 * scenario.noise}
    readings["radius"] = share.get(scenario.radius, 1.0) * sensors.range[sensor]
    if scenario.radius == "random":
        readings["radius"] *= random.uniform(0.3, 1.7, len(readings))
    if scenario.radius == "binary":
        readings["position"] = sensors.x[sensor] + 1j * sensors.y[sensor]
    return World(scenario, sensors, is_bad, truth, readings, steps, rate)


def _count_steps(scenario: Scenario) -> int:
    watchers = np.pi * scenario.range**2
    true = scenario.objects * (scenario.lifetime or 0.3) * watchers * (1 - scenario.misses)
    if scenario.false_alarms_per == "reading":
        return round(scenario.readings * (1 - scenario.false_alarms) / true)
    return round(scenario.readings / (true + scenario.false_alarms * scenario.sensors))


def _lay_out(scenario: Scenario, random: np.random.Generator) -> Sensors:
    side = round(scenario.sensors**0.5)
    x, y = np.divmod(np.arange(side**2), side) + np.full((2, 1), 0.5)
    if scenario.layout == "random":
        x, y = random.uniform(0, side, (2, side**2))
    ranges = scenario.range * (1 + scenario.range_spread * random.uniform(-1, 1, side**2))
    return Sensors([f"s{number}" for number in range(side**2)], x, y, ranges)


def _move_objects(scenario: Scenario, steps: int, random: np.random.Generator) -> Rows:
    paths = getattr(trajectories, scenario.source)()
    parts = []
    for number, choice in enumerate(
        random.choice(len(paths), min(scenario.objects, len(paths)), replace=False)
    ):
        path = paths[choice] * round(scenario.sensors**0.5)
        length = min(steps, round(steps * scenario.lifetime * random.uniform(0.5, 1.5)) or len(path))
        part = np.empty(length, TRUTH)
        part["object"], part["time"] = number, random.integers(steps - length + 1) + np.arange(length)
        part["position"] = np.interp(np.linspace(0, len(path) - 1, length), np.arange(len(path)), path)
        parts.append(part)
    return np.concatenate(parts)


def _error_rates(mean: float, is_bad: Mask) -> Floats:
    """Rates with this mean, whose odds are BAD_ODDS times as high for the bad sensors."""
    odds = np.geomspace(1e-7, 1e3, 2000)
    good, bad = odds / (1 + odds), BAD_ODDS * odds / (1 + BAD_ODDS * odds)
    means = good + is_bad.mean() * (bad - good)
    return np.where(is_bad, np.interp(mean, means, bad), np.interp(mean, means, good))


def _detect(
    scenario: Scenario, sensors: Sensors, truth: Rows, misses: Floats, random: np.random.Generator
) -> Rows:
    objects = KDTree(np.column_stack([truth["position"].real, truth["position"].imag]))
    field = KDTree(np.column_stack([sensors.x, sensors.y]))
    near = objects.sparse_distance_matrix(field, sensors.range.max(), output_type="ndarray")
    near = near[near["v"] < sensors.range[near["j"]]]
    if scenario.nearest_only:
        near = near[np.argsort(near["v"])]
        near = near[np.unique(truth["time"][near["i"]] * len(sensors) + near["j"], return_index=True)[1]]
    near = near[random.random(len(near)) > misses[near["j"]]]
    readings = np.zeros(len(near), READING)
    readings["time"], readings["sensor"] = truth["time"][near["i"]], near["j"]
    error = random.normal(size=2 * len(near)).view(complex) * scenario.noise * sensors.range[near["j"]]
    readings["position"] = truth["position"][near["i"]] + error
    return readings


def _false_alarms(
    scenario: Scenario, sensors: Sensors, steps: int, rates: Floats, is_bad: Mask, random: np.random.Generator
) -> Rows:
    def in_disc(count: int) -> trajectories.Path2D:
        return np.sqrt(random.random(count)) * np.exp(2j * np.pi * random.random(count))

    counts = random.binomial(steps, rates)
    readings = np.zeros(counts.sum(), READING)
    readings["time"] = np.concatenate([random.choice(steps, count, replace=False) for count in counts])
    sensor = readings["sensor"] = np.repeat(np.arange(len(sensors)), counts)
    offset = in_disc(len(readings))
    if scenario.false_place == "stuck":
        offset = np.where(is_bad[sensor], in_disc(len(sensors))[sensor] + scenario.noise * offset, offset)
    readings["position"] = sensors.x[sensor] + 1j * sensors.y[sensor] + offset * sensors.range[sensor]
    if scenario.false_place == "anywhere":
        readings["position"] = random.uniform(0, len(sensors) ** 0.5, 2 * len(readings)).view(complex)
    return readings
