"""The peers of tools/bench/detector.py must be right, or the comparison says nothing."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

from canwarden.capture import EXTENDED
from canwarden.emulator.bare import run_core
from canwarden.traffic import Attacker, Kind, drive

if not all(map(find_spec, ["emlearn", "m2cgen", "pandas"])):
    pytest.skip("the peers need the bench extra", allow_module_level=True)

from tools.bench._peers import models
from tools.bench._peers.features import IdTable


def with_an_extended_id(capture):
    ids = np.where(capture.ids == capture.ids.min(), np.uint32(EXTENDED | 0x18FEF100), capture.ids)
    return replace(capture, ids=ids)


def attacked(capture):
    attacker = Attacker(capture)
    return attacker.apply(attacker.spread([Kind.FUZZING, Kind.FABRICATION, Kind.CONSTANT]))


@pytest.fixture(scope="module")
def clean():
    return with_an_extended_id(drive(20, seed=1))


@pytest.fixture(scope="module")
def table(clean):
    return IdTable.learn([clean])


@pytest.fixture(scope="module")
def peers(table, clean):
    return models.fit_peers(table, [attacked(clean)])


@pytest.fixture(scope="module")
def capture(clean):
    """Its clock wraps around 32 bits on the way."""
    capture = attacked(clean.between(0, 4))
    return replace(capture, t_us=capture.t_us - capture.t_us[0] + 2**32 - 2_000_000)


def flags_in_c(peer, table, capture):
    return run_core(peer.sources(table), capture).verdicts["flag"]


def test_each_peer_agrees_with_scikit_learn(peers, table, capture):
    features = table.features(capture)
    for name, peer in peers.items():
        flags = flags_in_c(peer, table, capture)
        assert 0 < flags.mean() < 0.5, name
        assert peer.disagreements(features, flags) == 0, name


@pytest.mark.parametrize("column", range(5))
def test_c_and_pandas_compute_the_same_feature(table, capture, column):
    peer = models.Peer(
        f"static bool predict(const int32_t *features) {{ return features[{column}] % 3 == 1; }}",
        lambda values: values[:, column] % 3 == 1,
    )
    features, flags = table.features(capture), flags_in_c(peer, table, capture)
    assert (flags != features.breaks_rule).any()
    assert peer.disagreements(features, flags) == 0


def test_a_wrong_flag_either_way_is_a_disagreement(table, capture):
    features = table.features(capture)
    assert models.TIMING_RULE.disagreements(features, ~features.breaks_rule) == len(capture)


def test_emlearn_leaves_numpy_as_it_was():
    assert "raise" not in np.geterr().values()
