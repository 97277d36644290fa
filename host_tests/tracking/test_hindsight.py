import numpy as np

from canwarden.tracking.candidates import STEP
from canwarden.tracking.cone import Pace
from canwarden.tracking.hindsight import Hindsight
from canwarden.tracking.pipeline import Settled

EAST, RISING, FALLING = (0.2 * np.arange(60) + 1j * slope * (np.arange(60) - 30) for slope in (0, 0.1, -0.1))


def steps(candidate, positions, start=0):
    rows = np.zeros(len(positions), STEP)
    rows["snapshot"] = rows["tick"] = start + np.arange(len(rows))
    rows["candidate"], rows["position"], rows["variance"], rows["evidence"] = candidate, positions, 0.003, 5
    return rows


def mend(*tracks, spare=()):
    """The positions of each track that comes out."""
    rows = np.sort(np.concatenate(tracks), order="snapshot")
    points = Hindsight().add(Settled(np.arange(60.0), rows, steps(-1, spare), set(), Pace(0.2, 2), True))
    return [
        (points["x"] + 1j * points["y"])[points["track"] == each].tolist()
        for each in np.unique(points["track"])
    ]


def test_a_swap_is_undone():
    bounced = np.r_[RISING[:30], FALLING[30:]], np.r_[FALLING[:30], RISING[30:]]
    mended = mend(steps(1, bounced[0]), steps(2, bounced[1]))
    assert set(map(tuple, mended)) == {tuple(RISING), tuple(FALLING)}


def test_a_break_is_joined_but_not_to_a_far_track():
    assert np.allclose(mend(steps(1, EAST[:25]), steps(2, EAST[31:], 31)), [EAST])
    assert len(mend(steps(1, EAST[:25]), steps(2, EAST[31:] + 6j, 31))) == 2


def test_a_false_start_gives_way_to_the_true_one():
    assert mend(steps(1, np.r_[3j, EAST[5:]], 4), spare=EAST[:5]) == [EAST.tolist()]


def test_a_short_echo_beside_a_track_is_dropped():
    assert mend(steps(1, EAST), steps(2, EAST[20:27] + 0.5j, 20)) == [EAST.tolist()]
