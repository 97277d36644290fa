import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from canwarden.tracking import timeline
from canwarden.tracking.records import READING
from host_tests.tracking.made_up import PLACES, line, watch


@given(st.lists(st.lists(st.integers(-5, 20), max_size=12), max_size=6))
def test_each_reading_comes_once_and_with_the_others_of_its_time(batches):
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.multiple(timeline, _PART_READINGS=4, _READINGS_PER_LANDMARK=2),
    ):
        spool = timeline.Spool(Path(folder))
        for batch in batches:
            spool.add(np.array([(time, 0, 0, 0) for time in batch], READING))
        found = [(each.time, each.readings["time"].tolist()) for each in timeline.snapshots(spool, 0)]
    times = [time for batch in batches for time in batch]
    assert found == [(time, [time] * times.count(time)) for time in sorted(set(times))]


@pytest.mark.parametrize("false_alarms", [0.003, 0.4])
@pytest.mark.parametrize(
    ("clock", "expected"),
    [("shared", 0), ("uneven", 0), ("jitter", 10), ("own phase", 10), ("whole seconds", 10)],
)
def test_the_step_is_inferred(clock, expected, false_alarms):
    random = np.random.default_rng(0)
    snapshots = watch([line(1 + 1j, 14 + 9j, 0, 100)], 100, false_alarms=false_alarms)
    step = np.concatenate([np.full(len(sensor), time) for time, sensor, _ in snapshots])
    sensor = np.concatenate([sensor for _, sensor, _ in snapshots])
    phase = random.uniform(0, 10, len(PLACES))[sensor]
    times = {
        "shared": 10.0 * step,
        "uneven": np.cumsum(random.uniform(1, 20, 100))[step],
        "jitter": 10 * step + random.normal(0, 0.5, len(step)),
        "own phase": 10 * step + phase,
        "whole seconds": 10 * step + np.floor(phase),
    }[clock]
    assert timeline.infer_step(times, sensor) == pytest.approx(expected, rel=0.05)
