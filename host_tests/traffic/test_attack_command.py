import numpy as np
import pytest

from canwarden.capture import read, write
from canwarden.traffic import Kind, drive

CLEAN = drive(30, seed=6)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("attack") / "clean.log"
    write(CLEAN, path)
    return path


def test_by_default_it_adds_one_attack_of_each_kind(cli, log, tmp_path):
    result = cli("attack", log, "-o", tmp_path / "out.csv", "--json").json
    assert [attack["kind"] for attack in result["attacks"]] == list(Kind)
    labelled = sum(attack["frames"] for attack in result["attacks"] if attack["kind"] != "suspension")
    assert read(tmp_path / "out.csv").labels.sum() == result["labelled"] == labelled


@pytest.mark.parametrize(
    ("field", "expected"), [("--bytes=2-3", "1234"), ("--bytes=3-2", "3412"), ("--bits=16-31", "3412")]
)
def test_a_named_field_gets_the_named_value(cli, log, tmp_path, field, expected):
    options = ["--kind", "Masquerade constant", "--id", "b0", field, "--amount", 0x1234, "--start", 10]
    assert "masquerade-constant" in cli("attack", log, "-o", tmp_path / "out.log", *options).out
    result = read(tmp_path / "out.log")
    forged = result.payloads[result.labels].view(np.uint8).reshape(-1, 8)
    assert {bytes(data[2:4]).hex() for data in forged} == {expected}
    assert result.seconds[result.labels][[0, -1]] == pytest.approx([10, 15], abs=0.02)


def test_variations_alone_label_nothing(cli, log, tmp_path):
    options = ["--shift-periods", 10, "--new-id", "--jitter", 1, "--drop", 50]
    assert cli("attack", log, "-o", tmp_path / "out.csv", *options, "--json").json["attacks"] == []
    result = read(tmp_path / "out.csv")
    assert not result.labels.any()
    assert result.duration_s == pytest.approx(33, abs=0.05)
    assert len(result) == pytest.approx(len(CLEAN) / 2 + 330, rel=0.02)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--kind spoof", "no attack is called 'spoof'"),
        ("--id 0x80", "name its --kind"),
        ("--kind flood --id xyz", "ID in hex"),
        ("--kind offset --id 80 --bytes 9", "from 0 to 7"),
        ("--kind offset --id 80 --bytes 1 --bits 1", "not both"),
        ("--kind flood --kind replay --duration 20", "do not fit"),
        ("--kind offset --id 2F0", "no field in 0x2F0"),
        ("--kind flood --id 80 --bytes 1", "takes no field"),
        ("--kind suspension --amount 3", "takes no amount"),
        ("--kind flood --sequence 3", "takes no sequence"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(cli, log, tmp_path, options, cause):
    assert cause in cli("attack", log, "-o", tmp_path / "out.csv", *options.split()).refusal
    assert not list(tmp_path.iterdir())


def test_the_log_is_never_overwritten(cli, log):
    assert "is a file being read" in cli("attack", log, "-o", log).refusal
