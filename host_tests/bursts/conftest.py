import numpy as np
import pytest

from canwarden import traffic
from canwarden.traffic import bus
from canwarden.traffic.edits import Edit, apply_edits, new_frames


@pytest.fixture(scope="session")
def calm():
    """Two minutes of a few IDs of the built-in vehicle, from time zero."""
    capture = traffic.drive(120, seed=3)
    capture = capture[np.isin(capture.ids, np.unique(capture.ids)[::4])]
    capture.t_us[:] -= capture.t_us[0]
    return capture


@pytest.fixture(scope="session")
def plant(calm):
    """Add bursts of 0x050 and, for each ID in `states`, frames whose byte 1 is 2 in its episodes."""

    def planted(starts_s, states=(), length_s=0.15, base=calm):
        flood_s = (np.asarray(starts_s)[:, None] + np.arange(0, length_s, 0.00026)).ravel()
        edits = [Edit(new_frames(flood_s * 1e6, 0x050, 8, 0x1234_5678_9ABC_DEF0, attack=False))]
        for can_id, episodes in dict(states).items():
            seconds = np.arange(0.007, base.duration_s, 0.02)
            active = np.any([(start <= seconds) & (seconds < end) for start, end in episodes], axis=0)
            edits.append(Edit(new_frames(seconds * 1e6, can_id, 2, active * 0x200, attack=False)))
        return bus.arbitrate(apply_edits(base, edits))

    return planted


@pytest.fixture(scope="session")
def onsets_s():
    return 4 + 9 * np.arange(12) + np.random.default_rng(1).uniform(0, 4, 12)


@pytest.fixture(scope="session")
def faulty(plant, onsets_s):
    """A burst follows when 0x3A1 byte 1 has been 2 for 1.2 s. Shorter episodes, and 0x3A2, do nothing."""
    episodes = [(each, each + 1.6) for each in onsets_s] + [(each + 3, each + 3.5) for each in onsets_s]
    decoys = [(each, each + 1.6) for each in np.random.default_rng(2).uniform(0, 118, 20)]
    return plant(onsets_s + 1.2, {0x3A1: episodes, 0x3A2: decoys})
