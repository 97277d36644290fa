from dataclasses import replace

import numpy as np
import pytest

import canwarden as cw
from canwarden import traffic
from canwarden.learning import Learner
from canwarden.learning.examples import feature_probe
from canwarden.learning.network import fit_float_network
from canwarden.study.metrics import Confusion
from canwarden.traffic import Attacker, Kind
from host_tests.reference.parity import assert_parity


@pytest.fixture(scope="module")
def learner():
    return Learner([traffic.drive(60, seed=1)])


@pytest.fixture(scope="module")
def attacked():
    attacker = Attacker(traffic.drive(10, seed=2))
    kinds = Kind.FLOOD, Kind.FUZZING, Kind.FABRICATION
    return attacker.apply(attacker.campaign(kinds, duration_s=1, pause_s=2))


@pytest.mark.parametrize("scorer", ["timing", "rules", "hybrid", "tree", "forest", "network"])
def test_each_scorer_detects_and_is_the_same_in_reference_host_and_firmware(learner, attacked, scorer):
    model = learner.model(scorer=scorer)
    assert Confusion.of(attacked.labels, assert_parity(model, attacked).flags).f1 > 0.95
    emulation = cw.emulate(model, attacked)
    assert (emulation.frames_lost, emulation.mismatches) == (0, 0)


def test_int8_flags_what_the_float_network_flags(learner, attacked):
    features = feature_probe(learner.rules).scan(attacked, features=True).features
    floating = fit_float_network(learner.examples, hidden_units=8, seed=0).predict(features)
    verdicts = cw.Detector(learner.model(scorer="network")).scan(attacked).verdicts
    assert floating.sum() > 1000
    assert np.mean(floating != verdicts["flag"]) < 0.002


def test_real_labels_teach_the_scorer_an_attack_that_no_rule_sees():
    def with_noise(drive):
        """In the second half, a byte that never changes takes a new value in every frame."""
        labels = (drive.ids == 0x2F0) & (drive.seconds > drive.duration_s / 2)
        noise = np.random.default_rng(0).integers(256, size=len(drive), dtype=np.uint64) << np.uint64(8)
        return replace(drive, payloads=drive.payloads ^ noise * labels, labels=labels)

    learner = Learner([traffic.drive(30, seed=3), with_noise(traffic.drive(120, seed=1))])
    test = with_noise(traffic.drive(20, seed=2))
    assert not cw.Detector(learner.rules).scan(test).flags[test.labels].any()
    assert cw.Detector(learner.model(scorer="tree", depth=10)).scan(test).flags[test.labels].mean() > 0.9


@pytest.mark.parametrize(
    "options", [{"scorer": "oracle"}, {"depth": 0}, {"trees": 1000}, {"hidden_units": -1}]
)
def test_an_impossible_option_is_refused(learner, options):
    with pytest.raises(cw.InputError):
        learner.model(**options)
