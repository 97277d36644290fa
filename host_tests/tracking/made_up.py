"""A small field of sensors that watches given paths."""

from dataclasses import dataclass

import numpy as np

from canwarden.tracking import Sensors, Settings, Tracker

SIDE, RANGE, NOISE = 16, 1.6, 0.2
PLACES = (np.arange(SIDE)[:, None] + 1j * np.arange(SIDE)).ravel()
NAMES = np.array([f"s{number}" for number in range(len(PLACES))])


def line(start, end, first_step, steps):
    """A path as {step: position}."""
    return dict(enumerate(np.linspace(start, end, steps), first_step))


def watch(paths, steps, *, false_alarms=0.1, misses=0.1, noise=NOISE, seed=0):
    """A list of (time, sensor numbers, positions). The rates are one number, or one for each sensor."""
    random, snapshots = np.random.default_rng(seed), []
    for step in range(steps):
        sensor = np.flatnonzero(random.random(len(PLACES)) < false_alarms)
        radius, turn = random.random((2, len(sensor)))
        position = PLACES[sensor] + RANGE * np.sqrt(radius) * np.exp(2j * np.pi * turn)
        for place in (path[step] for path in paths if step in path):
            seen = np.flatnonzero((abs(PLACES - place) < RANGE) & (random.random(len(PLACES)) >= misses))
            sensor = np.append(sensor, seen)
            position = np.append(position, place + noise * random.normal(size=2 * len(seen)).view(complex))
        snapshots.append((step, sensor, position))
    return snapshots


@dataclass
class Tracked:
    tracker: Tracker
    points: np.ndarray

    @property
    def tracks(self):
        """Each as {step: position}."""
        groups = (self.points[self.points["track"] == number] for number in np.unique(self.points["track"]))
        return [dict(zip(each["time"], each["x"] + 1j * each["y"], strict=True)) for each in groups]

    def follows(self, *paths, within=0.6):
        """Whether each path has a track of its own that stays near it, and there is no other track."""

        def fits(track, path):
            near = [step for step in path if step in track and abs(track[step] - path[step]) < within]
            return len(near) >= max(len(path), len(track)) - 3

        return len(self.tracks) == len(paths) and all(
            any(fits(t, path) for t in self.tracks) for path in paths
        )


def track(snapshots, *, radius=2 * NOISE, scale=1, origin=0, period=1, **settings):
    places = PLACES * scale + origin
    tracker = Tracker(Sensors(NAMES, places.real, places.imag, RANGE * scale), Settings(**settings))
    parts = []
    for time, sensor, position in snapshots:
        moved = position * scale + origin
        parts.append(tracker.update(time * period, NAMES[sensor], moved.real, moved.imag, radius * scale))
    return Tracked(tracker, np.concatenate([*parts, tracker.finish()]))
