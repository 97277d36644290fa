import importlib.util
import re
import sys
from dataclasses import replace

import numpy as np
import pytest

from canwarden import InputError, write
from canwarden.bursts import explain_bursts
from canwarden.traffic.edits import Edit, apply_edits, new_frames


def spells(starts_s, length_s):
    return [(start, start + length_s) for start in starts_s]


def test_a_duration_is_found_and_every_tree_model_foresees_it(faulty):
    result = explain_bursts(faulty)
    assert [(cause.arbitration_id, cause.field) for cause in result.causes] == [("0x3A1", "byte 1")]
    wording = r"0x3A1 byte 1 has been 2 for over 1\.\d+ s: a burst follows within 0\.\d+ s in 12 of 12 cases"
    assert re.fullmatch(wording, result.rules[0].text)
    assert [scores.model for scores in result.models] == ["ensemble", "boosted", "tree"]
    for scores in result.models:
        assert scores.balanced_accuracy > 0.9
        assert scores.precision > 0.8
        assert scores.bursts_foreseen == 1
    assert (result.split.by, result.split.train_bursts, result.split.test_bursts) == ("time", 8, 4)
    assert "0x3A1" in result.importances[0].feature
    assert "0x3A1" in result.tree.question
    assert result.tree.samples == result.split.test_samples


def test_the_lstm_foresees_it(faulty):
    pytest.importorskip("torch")
    scores = explain_bursts(faulty, models="lstm").test
    assert scores.model == "lstm"
    assert scores.balanced_accuracy > 0.85


def test_two_states_together(plant, onsets_s):
    one = spells(onsets_s - np.arange(12) % 2 * 0.7, 1.5) + spells(onsets_s + 2, 0.6)
    other = spells(onsets_s - np.arange(1, 13) % 2 * 0.7, 1.5) + spells(onsets_s + 3, 0.6)
    result = explain_bursts(plant(onsets_s + 0.6, {0x3A1: one, 0x3A2: other}), models="tree")
    assert {cause.arbitration_id for cause in result.causes} == {"0x3A1", "0x3A2"}
    assert (result.rules[0].followed, result.rules[0].cases) == (12, 12)


def test_two_separate_causes(plant, onsets_s):
    states = {0x3A1: spells(onsets_s, 1), 0x3A2: spells(onsets_s + 2 + np.arange(12) % 3 / 2, 1)}
    starts_s = [start + 0.6 for episodes in states.values() for start, _ in episodes]
    result = explain_bursts(plant(starts_s, states), models="tree")
    assert {cause.arbitration_id for cause in result.causes} == {"0x3A1", "0x3A2"}
    assert [rule.bursts for rule in result.rules] == [12, 12]


def test_a_rare_message_with_no_field(plant, calm, onsets_s):
    requests = Edit(new_frames(onsets_s * 1e6, 0x7DF, 8, 0x3E02, attack=False))
    result = explain_bursts(plant(onsets_s + 0.8, base=apply_edits(calm, [requests])), models="tree")
    assert result.causes[0].name == "0x7DF rate"


def test_a_copy_of_the_cause_is_listed_as_its_lookalike(plant, onsets_s):
    capture = plant(onsets_s + 0.6, dict.fromkeys([0x3A1, 0x3A2], spells(onsets_s, 1)))
    causes = explain_bursts(capture, models="tree").causes
    assert {cause.arbitration_id for cause in causes} == {"0x3A1", "0x3A2"}
    assert [cause.lookalike for cause in causes] == [False, True]


def test_a_copy_that_lags_by_a_few_frames_ranks_second(plant, onsets_s):
    copied_s = onsets_s + np.random.default_rng(0).uniform(0, 0.05, 12)
    capture = plant(onsets_s + 0.6, {0x3A1: spells(copied_s, 1), 0x3A2: spells(onsets_s, 1)})
    assert explain_bursts(capture, models="tree").causes[0].arbitration_id == "0x3A2"


@pytest.mark.parametrize("length_s", [0.5, 2])
def test_an_effect_of_regular_bursts_is_no_cause(plant, length_s):
    starts_s = 3 + 5.7 * np.arange(20) + np.random.default_rng(0).uniform(0, 0.8, 20)
    result = explain_bursts(plant(starts_s, {0x3A1: spells(starts_s + 0.2, length_s)}), models="tree")
    assert "0x3A1" not in {cause.arbitration_id for cause in result.causes}


def test_a_cause_that_comes_like_clockwork_is_still_named(plant):
    onsets_s = 3 + 9.37 * np.arange(12)
    result = explain_bursts(plant(onsets_s + 0.6, {0x3A1: spells(onsets_s, 1)}), models="tree")
    assert result.causes[0].arbitration_id == "0x3A1"


def test_an_effect_does_not_join_the_true_cause(plant):
    rng = np.random.default_rng(0)
    onsets_s = 2 + 2.8 * np.arange(40) + rng.uniform(0, 0.8, 40)
    starts_s = onsets_s + rng.uniform(0.3, 0.9, 40)
    capture = plant(starts_s, {0x3A1: spells(onsets_s, 1.4), 0x3A2: spells(starts_s + 0.05, 0.8)})
    assert [cause.name for cause in explain_bursts(capture, models="tree").causes] == ["0x3A1 byte 1"]


def test_a_rule_that_fails_on_the_held_out_bursts_is_no_cause(plant, onsets_s):
    episodes = spells([*onsets_s[:8], *(onsets_s[8:] + 3)], 1)
    result = explain_bursts(plant(onsets_s + 0.6, {0x3A1: episodes}), models="tree")
    assert "better than chance" in result.answer
    assert (result.causes, result.rules, result.importances, result.tree) == ([], [], [], None)
    assert result.test.balanced_accuracy < 0.6


def test_a_list_whose_times_are_late_does_not_blame_the_burst_itself(plant, onsets_s):
    result = explain_bursts(plant(onsets_s), bursts=onsets_s + 0.1, models="tree")
    assert [burst.start_s for burst in result.bursts] == pytest.approx(onsets_s, abs=0.004)
    assert not result.causes


def test_a_dbc_names_the_field(faulty, tmp_path):
    (tmp_path / "car.dbc").write_text('BO_ 929 Body: 2 X\n SG_ DoorMode : 8|8@1+ (10,0) [0|0] "" X\n')
    cause = explain_bursts(faulty, dbc=tmp_path / "car.dbc", models="tree").causes[0]
    assert cause.field == "DoorMode"
    assert "DoorMode has been 20 " in cause.rule


def test_logs_are_held_out_whole_and_a_cluster_agrees(faulty, onsets_s, tmp_path):
    distributed = pytest.importorskip("distributed")
    cuts_s = [0, onsets_s[4] - 1, onsets_s[8] - 1, 121]
    for index in range(3):
        write(replace(faulty.between(*cuts_s[index : index + 2]), labels=None), tmp_path / f"{index}.log")
    local = explain_bursts(tmp_path, models="tree")
    assert (local.split.by, local.split.test_bursts, local.causes[0].name) == ("log", 4, "0x3A1 byte 1")
    with distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        remote = explain_bursts(tmp_path, models="tree", scheduler=cluster.scheduler_address)
    assert remote.to_dict() == local.to_dict()


def test_the_base_install_runs_the_tree_and_names_the_extras(faulty, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert importlib.util.find_spec("lightgbm") is None
    assert explain_bursts(faulty).test.model == "tree"
    for model, extra in ("boosted", "bursts"), ("lstm", "lstm"):
        with pytest.raises(InputError, match=rf"\.\[{extra}\]"):
            explain_bursts(faulty, models=model)
