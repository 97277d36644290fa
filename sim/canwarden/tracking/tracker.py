"""The streaming tracker."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from canwarden.errors import InputError
from canwarden.tracking.calibration import calibrate
from canwarden.tracking.hindsight import Hindsight
from canwarden.tracking.network import Network
from canwarden.tracking.pipeline import Pipeline
from canwarden.tracking.records import POINT, READING, Rows, Sensors, Settings, Snapshot, columns
from canwarden.tracking.trust import Counts, Reliability, Trust, judge_sensors

WARM_UP_SNAPSHOTS = 48  # enough for short tracks to be validated and for noisy sensors to stand out
_BATCH_SNAPSHOTS = 32  # clustered together, to share the cost of each call to numpy
_BATCH_READINGS = 20_000  # a larger batch is no faster, as its arrays leave the processor's cache


class Tracker:
    """Turns snapshots of readings into tracks, in memory that does not grow with the stream.

        tracker = Tracker(Sensors(names, x, y, range))
        for time, names, x, y, radius in stream:
            use(tracker.update(time, names, x, y, radius))
        use(tracker.finish())

    Points come as record arrays of `track`, `time`, `x`, `y` and `confidence`. They are final and in order of
    time, so each comes some 50 to 150 snapshots late, when hindsight can no longer change it.
    """

    def __init__(self, sensors: Sensors, settings: Settings | None = None) -> None:
        self.sensors, self.settings = sensors, settings or Settings()
        self.network = Network(sensors)
        self._pipeline: Pipeline | None = None
        self._hindsight = Hindsight()
        self._counts_before = Counts.none(len(sensors))  # of the snapshots before the first object
        self._held: list[Snapshot] = []
        self._time = -np.inf
        self._is_finished = False

    def update(
        self, time: float, sensor: Sequence[Hashable], x: ArrayLike, y: ArrayLike, radius: ArrayLike
    ) -> Rows:
        """Take all the readings of one time, which may be none. Return the points that are now settled."""
        readings = np.empty(len(sensor), READING)
        try:
            readings["sensor"] = [self.sensors.index[name] for name in sensor]
        except KeyError as error:
            raise InputError(f"at time {time}: there is no sensor {error}") from error
        x, y, radius = columns(len(sensor), x=x, y=y, radius=radius)
        if (radius < 0).any():
            raise InputError(f"at time {time}: a radius is negative")
        readings["time"], readings["position"], readings["radius"] = time, x + 1j * y, radius
        return self.add(Snapshot(float(time), readings))

    def add(self, snapshot: Snapshot) -> Rows:
        """As `update`, for readings that are already checked and whose sensors are numbered."""
        if self._is_finished:
            raise InputError("this tracker is finished; start another")
        if not self._time < snapshot.time < np.inf:
            raise InputError(
                f"time {snapshot.time} follows {self._time}; give each time once, in rising order"
            )
        self._time = snapshot.time
        self._held.append(snapshot)
        if self._pipeline is None and len(self._held) >= WARM_UP_SNAPSHOTS:
            self._warm_up()
        return self._process_held()

    def finish(self) -> Rows:
        """End the stream, and return the remaining points."""
        self._is_finished = True
        if self._pipeline is None and self._held:
            self._warm_up()
        return self._process_held()

    @property
    def reliability(self) -> Reliability:
        """Of each sensor, over the snapshots that are settled."""
        counts = self._counts_before
        return judge_sensors(counts.plus(self._pipeline.counts) if self._pipeline else counts)

    @property
    def trust(self) -> Trust | None:
        """The rates and the noise by which readings are now judged, or None before the first object."""
        return self._pipeline.trust if self._pipeline else None

    def _warm_up(self) -> None:
        """Calibration needs an object. Until one comes, keep only the snapshots where it may be starting."""
        calibration, has_tracks = calibrate(self._held, self.network, self.settings)
        if has_tracks:
            self._pipeline = Pipeline(self.network, self.settings, calibration)
            return
        done = len(self._held) if self._is_finished else WARM_UP_SNAPSHOTS * 2 // 3
        empty, self._held = self.network.batch(self._held[:done]), self._held[done:]
        self._counts_before = self._counts_before.plus(Counts.without_tracks(empty, len(self.sensors)))

    def _process_held(self) -> Rows:
        parts = [np.zeros(0, POINT)]
        while self._pipeline and (size := self._next_batch_size()):
            batch, self._held = self.network.batch(self._held[:size]), self._held[size:]
            parts += map(self._hindsight.add, self._pipeline.process(batch, is_last=not self._held))
        points = np.concatenate(parts, dtype=POINT)
        if len(points):
            points["x"] = points["x"] * self.network.unit + self.network.origin.real
            points["y"] = points["y"] * self.network.unit + self.network.origin.imag
        return points

    def _next_batch_size(self) -> int:
        """In snapshots, or 0 to wait for more. Until the stream ends, one is kept back for the last batch."""
        readings = 0
        for size, snapshot in enumerate(self._held[:-1], 1):
            readings += len(snapshot.readings)
            if size == _BATCH_SNAPSHOTS or readings >= _BATCH_READINGS:
                return size
        return len(self._held) if self._is_finished else 0
