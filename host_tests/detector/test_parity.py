"""The C core equals the Python reference on every frame."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from canwarden import traffic
from canwarden.capture import read
from canwarden.detector import Reason
from canwarden.learning import learn
from canwarden.model import FEATURES, Scorer, Split
from host_tests.detector.made_up import PROFILES, capture_of, model_with, random_scorer, restless_traffic
from host_tests.reference.parity import assert_parity

BEFORE_WRAP_US = 2**32 - 5_000_000
RULES = model_with(Scorer("rules"))


@pytest.mark.parametrize("kind", ["timing", "rules", "hybrid", "tree", "forest", "network"])
@pytest.mark.parametrize("adapt", [False, True])
def test_each_scorer_across_the_clocks_wrap(kind, adapt):
    model = model_with(random_scorer(kind, seed=adapt), adapt=adapt)
    for seed, unrest in enumerate([0.01, 0.1, 0.5]):
        scan = assert_parity(model, restless_traffic(seed, unrest=unrest, start_us=BEFORE_WRAP_US))
        assert len(np.unique(scan.verdicts["score"])) > 1


def test_the_baseline_mode_of_a_learned_model():
    scan = assert_parity(model_with(random_scorer("forest", 0)), restless_traffic(4), baseline=True)
    assert set(scan.reasons) == {Reason.NONE, Reason.UNKNOWN_ID, Reason.EARLY}


def test_the_made_up_traffic_breaks_every_rule():
    seen, convictions = set(), set()
    for seed, unrest in enumerate([0.0005, 0.002, 0.01, 0.03, 0.1, 0.3]):
        scan = assert_parity(RULES, restless_traffic(seed, seconds=30, unrest=unrest))
        seen |= {*scan.reasons, *scan.verdicts["alarm_reason"]}
        convictions |= set(scan.verdicts["convict_previous"])
    assert convictions == {Reason.NONE, Reason.EARLY}
    assert seen == set(Reason) - {Reason.PATTERN}


def test_a_split_at_its_threshold_and_one_either_side():
    tree = Split("bit_flips", 3, then=Split("bit_flips", 2, 10, 127), otherwise=128)
    payloads = [0, 0b11, 0b11 ^ 0b111, 0b11 ^ 0b111 ^ 0b1111]
    capture = capture_of([(50_000 * row, 0x7FF, 2, payload, False) for row, payload in enumerate(payloads)])
    scan = assert_parity(model_with(Scorer("tree", (tree,))), capture)
    assert scan.features[:, FEATURES.index("bit_flips")].tolist() == [0, 2, 3, 4]
    assert scan.scores.tolist() == [10, 10, 127, 128]
    assert scan.flags.tolist() == [False, False, False, True]


frame = st.tuples(
    st.integers(0, 30_000) | st.sampled_from([100_001, 500_000, 500_001, 59_990_000, 2**31, 2**32]),
    st.sampled_from([profile.can_id for profile in PROFILES[:3]] + [0x101]),
    st.sampled_from([0, 2, 5, 8]),
    st.integers(0, 2**64 - 1),
    st.booleans(),
)


@settings(max_examples=30)
@given(st.lists(frame, min_size=1, max_size=60))
def test_any_frames_at_all(frames):
    capture = capture_of(frames)
    capture.payloads[:] = [0 if remote else payload % 256**length for *_, length, payload, remote in frames]
    np.cumsum(capture.t_us, out=capture.t_us)
    assert_parity(model_with(random_scorer("network", 0)), capture)


def test_the_built_in_vehicle_under_every_attack(model):
    attacker = traffic.Attacker(traffic.drive(40, seed=3))
    scan = assert_parity(model, attacker.apply(attacker.campaign(duration_s=2, pause_s=1)))
    assert len(scan.alarms) > 4


def test_real_traffic(shared_data):
    road = shared_data / "attacks" / "road"
    model = learn([read(road / "fuzzing_attack_1.log.gz")])
    for name in "fuzzing_attack_3", "correlated_signal_attack_3_masquerade":
        assert assert_parity(model, read(road / f"{name}.log.gz")).alarms
