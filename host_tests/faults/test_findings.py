import json

import pytest

from canwarden import Detector, read, write
from canwarden.bursts import explain_bursts
from canwarden.errors import InputError
from canwarden.faults.findings import describe, read_findings
from canwarden.traffic import MESSAGES


@pytest.fixture
def attacked(cli, drive, tmp_path):
    """A log with an attack of some kind and length on one of the vehicle's IDs."""
    write(drive, tmp_path / "clean.csv")

    def attack(kind, seconds, message=0):
        path = tmp_path / f"{kind}{seconds}.csv"
        options = (
            "--kind",
            kind,
            "--id",
            f"{MESSAGES[message].can_id:03X}",
            "--start",
            5,
            "--duration",
            seconds,
        )
        assert cli("attack", tmp_path / "clean.csv", "-o", path, *options).status == 0
        return path

    return attack


def test_a_diagnosed_alarm_is_shown_beside_the_next_one_like_it(cli, db, model, attacked, tmp_path):
    model_file, saved = tmp_path / "model.json", tmp_path / "scan.json"
    model.save(model_file)
    saved.write_text(cli("scan", model_file, attacked("suspension", 3), "--json").out)
    stored = cli(
        "faults", "add", "--db", db, "--from", saved, "--number", 1, "--cause", "Loose plug", "--json"
    )
    assert "has fallen silent" in stored.json["description"]

    longer = attacked("suspension", 6)
    known = cli("scan", model_file, longer, "--faults", db, "--json").json["alarms"][0]["known_faults"]
    assert [(match["cause"], match["score"]) for match in known] == [("Loose plug", 100)]
    assert "Loose plug" in cli("scan", model_file, longer, "--faults", db).out
    other = cli("scan", model_file, attacked("fuzzing", 3, message=1), "--faults", db).out
    assert "nothing close" in other
    assert "no such fault database" in cli("scan", model_file, longer, "--faults", tmp_path / "x").refusal


def test_an_alarm_record_is_a_symptom(workshop, model, attacked):
    alarm = Detector(model).scan(read(attacked("fabrication", 3))).alarms[0]
    stored = workshop.add(alarm, "Tampering", "Tuning box")
    answer = workshop.match(alarm)
    assert (answer.matches[0].fault, answer.classes[0].name) == (stored, "Tampering")


def test_a_diagnosed_burst_is_found_for_the_next_one_like_it(cli, db, workshop, attacked, tmp_path):
    saved = tmp_path / "bursts.json"
    saved.write_text(cli("bursts", attacked("flood", 1), "--model", "tree", "--json").out)
    assert cli("faults", "add", "--db", db, "--from", saved, "--cause", "Babbling gateway").status == 0
    [burst] = explain_bursts([attacked("flood", 2)], models=["tree"]).bursts
    answer = workshop.match(burst)
    assert (answer.close, answer.causes[0].name) == (True, "Babbling gateway")
    assert f"{MESSAGES[0].can_id:03x}" in answer.matches[0].words
    assert " ms" not in answer.matches[0].fault.description


def test_an_alarms_extent_is_no_part_of_the_symptom():
    reason = "0x0D0 has fallen silent for 2.5 s, and likewise 12 other IDs"
    assert describe({"reason": reason}) == "0x0D0 has fallen silent, and likewise other IDs"


def test_one_of_several_must_be_chosen_and_all_can_be_matched(cli, db, tmp_path):
    path = tmp_path / "scan.json"
    path.write_text(json.dumps({"alarms": [{"reason": "0x0A0 floods"}, {"reason": "0x0B0 is silent"}]}))
    assert "--number, 1 to 2" in cli("faults", "add", "--db", db, "--from", path).refusal
    cli("faults", "add", "--db", db, "--from", path, "--number", 2)
    answers = cli("faults", "match", "--db", db, "--from", path, "--classic", "--json").json
    assert [answer["close"] for answer in answers] == [False, True]


@pytest.mark.parametrize("content", ["", "[]", "{}", '{"alarms": 3}', '{"bursts": [{"start_s": 1}]}'])
def test_other_json_is_refused(tmp_path, content):
    (tmp_path / "other.json").write_text(content)
    with pytest.raises(InputError, match="is not the output of"):
        read_findings(tmp_path / "other.json")
