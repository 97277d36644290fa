import csv
from dataclasses import replace

import numpy as np
import pytest

import canwarden as cw
from canwarden import traffic
from canwarden.traffic import Kind


@pytest.fixture
def model_file(model, tmp_path):
    model.save(tmp_path / "model.json")
    return tmp_path / "model.json"


def log_of(capture, path):
    cw.write(capture, path)
    return path


def test_learn_writes_a_model_that_scan_runs(cli, drive, tmp_path):
    log, output = log_of(drive, tmp_path / "drive.log"), tmp_path / "car.json"
    assert cli("learn", log, "-o", output, "--json").json["frames"] == len(drive)
    result = cli("scan", output, log, "--json", "--fail-on-alarm").json
    assert (result["frames"], result["alarms"]) == (len(drive), [])


def test_scan_gives_alarms_and_a_row_for_each_frame(cli, model_file, drive, tmp_path):
    attacker = traffic.Attacker(drive)
    flood = attacker.plan(Kind.FLOOD, start_s=5, duration_s=1)
    attacked = attacker.apply([flood, attacker.plan(Kind.REPLAY, start_s=8, duration_s=10)])
    log, table = log_of(attacked, tmp_path / "attacked.log"), tmp_path / "verdicts.csv"
    result = cli("scan", model_file, log, "--json", "--verdicts", table).json
    alarm = result["alarms"][0]
    assert alarm["arbitration_id"] == "0x000"
    assert (alarm["start_s"], alarm["end_s"]) == pytest.approx((5, 6), abs=0.02)
    with table.open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["index", "timestamp", "arbitration_id", "score", "flag", "reason"]
    assert [int(row["index"]) for row in rows] == list(range(len(attacked)))
    assert [float(row["timestamp"]) for row in rows] == attacked.seconds.tolist()
    flags = np.array([int(row["flag"]) for row in rows])
    assert flags.sum() == result["flagged"]
    assert (flags != attacked.labels).sum() <= 2
    assert all(bool(row["reason"]) == (row["flag"] == "1") for row in rows)
    assert cli("scan", model_file, log).status == 0
    assert cli("scan", model_file, log, "--fail-on-alarm").status == 1


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"", "empty"), (b"\x1f\x8b\x08 cut", "log.gz")]
)
def test_learn_refuses_a_bad_log_and_keeps_the_old_model(cli, model_file, tmp_path, content, cause):
    log, old = tmp_path / "log.gz", model_file.read_bytes()
    if content is not None:
        log.write_bytes(content)
    assert cause in cli("learn", log, "-o", model_file).refusal
    assert model_file.read_bytes() == old


def test_learn_refuses_too_little_traffic(cli, drive, tmp_path):
    log = log_of(drive.between(0, 4.95), tmp_path / "short.log")
    assert "short.log: 4.9 s" in cli("learn", log, "-o", tmp_path / "m.json").refusal
    assert list(tmp_path.iterdir()) == [log]


def test_learn_refuses_too_many_ids(cli, drive, tmp_path):
    crowded = replace(drive, ids=(np.arange(len(drive)) % 300).astype(np.uint32))
    log = log_of(crowded, tmp_path / "crowded.log")
    assert "300 IDs" in cli("learn", log, "-o", tmp_path / "m.json").refusal


def test_scan_refuses_a_log_given_as_the_model(cli, drive, tmp_path):
    log = log_of(drive[:10], tmp_path / "drive.log")
    assert "drive.log: not a model" in cli("scan", log, log).refusal


def test_learn_says_what_is_guarded_and_what_went_wrong_on_the_held_out_part(cli, tmp_path):
    drive = traffic.drive(40, seed=1)
    late = traffic.add_id(drive, 0x555)
    log = log_of(late[(late.ids != 0x555) | (late.seconds > 33)], tmp_path / "drive.log")
    result = cli("learn", log, "-o", tmp_path / "m.json", "--scorer", "rules", "--json").json
    assert result["held_out"]["duration_s"] == pytest.approx(10, abs=0.2)
    assert "0x555" in [alarm["arbitration_id"] for alarm in result["held_out"]["alarms"]]
    speed = next(each for each in result["coverage"] if each["arbitration_id"] == "0x0B4")
    assert speed["timing"] == "every 20 ms, silence"
    assert speed["guarded"][:2] == ["checksum", "counter"]
    assert any(each["unguarded"] for each in result["coverage"])
    assert result["advice"][0].startswith("40 s is short")


def test_road_from_six_recordings_to_the_firmware(cli, shared_data, tmp_path):
    road = shared_data / "attacks" / "road"
    test = road / "correlated_signal_attack_3.log.gz"
    others = [log for log in sorted(road.glob("*.log.gz")) if log != test and "masquerade" not in log.name]
    assert cli("learn", *others, "-o", tmp_path / "road.json").status == 0
    result = cli("emulate", tmp_path / "road.json", test, "--json").json
    assert (result["frames"], result["frames_lost"], result["mismatches"]) == (41_829, 0, 0)
    assert [alarm["arbitration_id"] for alarm in result["alarms"]] == ["0x6E0"]
    assert result["cycles"]["max"] <= result["cycles"]["bound"] <= 2700
    assert result["core_cycles"]["mean"] <= 300


def test_verdicts_follow_the_file_when_time_runs_backwards(cli, model_file, drive, tmp_path):
    backwards = drive[np.arange(500)[::-1]]
    table = tmp_path / "verdicts.csv"
    cli("scan", model_file, log_of(backwards, tmp_path / "backwards.log"), "--verdicts", table)
    with table.open() as file:
        rows = list(csv.DictReader(file))
    assert [round(float(row["timestamp"]) * 1e6) for row in rows] == (backwards.t_us - drive.t_us[0]).tolist()
