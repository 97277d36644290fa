import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from canwarden.errors import InputError
from canwarden.tracking import Sensors, Settings, Tracker
from host_tests.tracking.made_up import NAMES, NOISE, PLACES, RANGE, line, track, watch

PATHS = line(1 + 2j, 14 + 6j, 0, 70), line(3 + 14j, 13 + 10j, 25, 60)


@pytest.fixture(scope="module")
def snapshots():
    return watch(PATHS, 100)


@pytest.mark.parametrize(("false_alarms", "misses"), [(0, 0), (0.1, 0.05), (0.5, 0.3)])
def test_each_object_gets_one_track(false_alarms, misses):
    assert track(watch(PATHS, 100, false_alarms=false_alarms, misses=misses)).follows(*PATHS)


@pytest.mark.parametrize("false_alarms", [0.005, 0.5])
def test_false_alarms_alone_make_no_track(false_alarms):
    tracked = track(watch([], 150, false_alarms=false_alarms))
    assert not len(tracked.points)
    assert tracked.tracker.reliability.false_alarms.mean() == pytest.approx(150 * false_alarms, rel=0.2)


def test_an_object_may_come_late():
    path = line(2 + 2j, 12 + 9j, 139, 40)
    assert track(watch([path], 190), radius=RANGE).follows(path)


def test_a_stream_may_be_shorter_than_the_warm_up():
    path = line(2 + 2j, 6 + 5j, 0, 10)
    assert track(watch([path], 10)).follows(path)


@pytest.mark.parametrize(("scale", "origin", "period"), [(1000, 5e5 + 56e5j, 3600), (0.001, -3j, 0.01)])
def test_units_do_not_matter(snapshots, scale, origin, period):
    plain, scaled = (
        track(snapshots).points,
        track(snapshots, scale=scale, origin=origin, period=period).points,
    )
    assert scaled["track"].tolist() == plain["track"].tolist()
    assert scaled["time"] == pytest.approx(plain["time"] * period)
    assert (scaled["y"] - origin.imag) / scale == pytest.approx(plain["y"], abs=1e-3)


@pytest.mark.parametrize("radius", [NOISE / 2, 3 * NOISE, RANGE])
def test_the_meaning_of_a_radius_is_learned(snapshots, radius):
    tracked = track(snapshots, radius=radius)
    assert tracked.follows(*PATHS)
    assert tracked.tracker.trust.noise * radius == pytest.approx(NOISE, rel=0.15)


def test_exact_readings_with_no_radius():
    assert track(watch(PATHS, 100, noise=0), radius=0).follows(*PATHS, within=0.01)


def test_readings_that_only_name_their_sensor():
    blunt = [(time, sensor, PLACES[sensor]) for time, sensor, _ in watch(PATHS, 100, false_alarms=0.02)]
    assert track(blunt, radius=RANGE).follows(*PATHS, within=RANGE)


def test_order_and_repeats_within_a_snapshot_do_not_matter(snapshots):
    doubled = [(time, np.tile(sensor, 2)[::-1], np.tile(place, 2)[::-1]) for time, sensor, place in snapshots]
    assert track(doubled).points.tolist() == track(snapshots).points.tolist()


@pytest.mark.parametrize("seed", range(4))
def test_objects_keep_their_tracks_where_they_cross(seed):
    paths = line(1 + 5j, 15 + 11j, 0, 90), line(1 + 11j, 15 + 5j, 0, 90)
    assert track(watch(paths, 90, seed=seed)).follows(*paths)


def test_two_objects_at_one_place_are_two():
    paths = [line(2 + 2j, 12 + 9j, 0, 60)] * 2
    assert len(track(watch(paths, 60)).points) == pytest.approx(120, abs=4)


def test_an_object_may_stop_and_turn_back():
    path = line(2 + 8j, 12 + 8j, 0, 20) | line(12 + 8j, 12 + 8j, 20, 80) | line(12 + 8j, 3 + 5j, 100, 15)
    assert track(watch([path], 120)).follows(path)


def test_an_object_may_outrun_the_sensors_range():
    path = dict(enumerate(7.5 + 7.5j + 6.5 * np.exp(0.6j * np.arange(40))))
    assert track(watch([path], 40)).follows(path)


def test_a_gap_is_bridged_with_points_of_no_confidence():
    path = line(1 + 2j, 14 + 9j, 0, 80)
    seen = {step: place for step, place in path.items() if not 50 <= step < 54}
    tracked = track(watch([seen], 80, false_alarms=0, misses=0.3))
    assert tracked.follows(path)
    assert tracked.points["time"][tracked.points["confidence"] == 0].tolist() == [50, 51, 52, 53]


def test_tracks_end_at_a_long_pause_in_the_recording():
    snapshots = watch([line(8 + 8j, 8 + 8j, 0, 120)], 120)
    tracked = track([(time + 1e7 * (time >= 60), *readings) for time, *readings in snapshots])
    assert [len(each) for each in tracked.tracks] == [60, 60]


def test_noisy_and_deaf_sensors_are_distrusted():
    noisy, deaf = [5, 100, 200], 8 * 16 + 8
    false_alarms, misses = np.full(len(PLACES), 0.05), np.full(len(PLACES), 0.1)
    false_alarms[noisy], misses[deaf] = 0.6, 1
    path = line(6 + 8j, 10 + 8j, 0, 200)
    tracker = track(watch([path], 200, false_alarms=false_alarms, misses=misses)).tracker
    judged = tracker.reliability
    assert set(np.argsort(judged.reliability)[:4]) == {*noisy, deaf}
    assert judged.distrusted[[*noisy, deaf]].all()
    assert judged.distrusted.sum() <= 8
    assert tracker.trust.detection[deaf] < 0.15
    assert tracker.trust.false_rate[noisy] == pytest.approx(0.6, abs=0.12)


def test_without_feedback_all_sensors_weigh_the_same(snapshots):
    trust = track(snapshots, feedback=False).tracker.trust
    assert np.ptp(trust.detection) == np.ptp(trust.false_rate) == 0


def test_a_stuck_sensor_at_the_edge_is_no_object(snapshots):
    stuck = [(time, np.append(sensor, 0), np.append(place, -1 - 1j)) for time, sensor, place in snapshots]
    tracked = track(stuck)
    assert tracked.follows(*PATHS)
    assert tracked.tracker.reliability.distrusted[0]


def test_a_higher_beta_drops_short_tracks():
    snapshots = watch([line(2 + 2j, 5 + 5j, 0, 10)], 20)
    assert [len(track(snapshots, beta=beta).tracks) for beta in (0.5, 0.9)] == [1, 0]


def test_points_stream_out_and_the_state_does_not_grow():
    paths = [line(2 + 2j, 12 + 9j, start, 30) for start in range(0, 1300, 40)]
    tracker, sizes, newest = Tracker(Sensors(NAMES, PLACES.real, PLACES.imag, RANGE)), {}, 0
    for time, sensor, place in watch([*paths, line(3 + 13j, 13 + 13j, 0, 1300)], 1300):
        newest = tracker.update(time, NAMES[sensor], place.real, place.imag, 0.4)["time"].max(initial=newest)
        assert time - newest <= 150
        if time % 32 == 0:
            sizes[time] = len(pickle.dumps(tracker))
    assert max(size for time, size in sizes.items() if time > 650) < 1.1 * max(list(sizes.values())[:20])


reading = st.tuples(st.integers(0, 2), st.sampled_from([0, 0.1, 1, 50]), st.sampled_from([0, 0.2, 1e9]))


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from([1e-3, 1, 1e4]), st.lists(reading, max_size=4)), max_size=8))
def test_any_stream_gives_sound_points(pattern):
    tracker, time, parts = Tracker(Sensors("abc", [0, 0, 1], 0, [1, 1, 30])), 0, []
    for pause, readings in [each for each in pattern for _ in range(9)]:
        time += pause
        sensor, x, radius = np.reshape(readings, (-1, 3)).T
        parts.append(tracker.update(time, ["abc"[int(each)] for each in sensor], x, 0, radius))
    points = np.concatenate([*parts, tracker.finish()])
    assert points[["time", "track"]].tolist() == sorted(set(points[["time", "track"]].tolist()))
    assert np.isfinite(points["x"]).all()
    assert ((points["confidence"] >= 0) & (points["confidence"] <= 1)).all()
    assert ((tracker.reliability.reliability > 0) & (tracker.reliability.reliability < 1)).all()


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ((5, ["a"], 0, 0, 1), "in rising order"),
        ((np.nan, ["a"], 0, 0, 1), "in rising order"),
        ((6, ["z"], 0, 0, 1), "no sensor 'z'"),
        ((6, ["a"], np.nan, 0, 1), "x holds a value that is missing"),
        ((6, ["a"], 0, [1, 2], 1), "y must be one number, or 1"),
        ((6, ["a"], 0, 0, -1), "negative"),
    ],
)
def test_a_bad_snapshot_is_refused_and_the_stream_goes_on(arguments, problem):
    tracker = Tracker(Sensors(["a"], 0, 0, 1))
    tracker.update(5, [], [], [], [])
    with pytest.raises(InputError, match=problem):
        tracker.update(*arguments)
    tracker.update(6, ["a"], 0, 0, 1)
    tracker.finish()
    assert tracker.reliability.false_alarms.tolist() == [1]


@pytest.mark.parametrize(
    "setting", [{"omega": 1}, {"omega": 101}, {"beta": 0}, {"beta": np.nan}, {"speed": 0}]
)
def test_bad_settings_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Settings(**setting)
