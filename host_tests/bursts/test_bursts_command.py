from dataclasses import replace

import pytest

from canwarden import write


@pytest.fixture(scope="module")
def log(faulty, tmp_path_factory):
    path = tmp_path_factory.mktemp("bursts") / "<b>.log"
    write(replace(faulty, labels=None), path)
    return path


def test_json_and_report(cli, log, tmp_path):
    result = cli("bursts", log, "--json", "--model", "tree", "--report", tmp_path / "page.html").json
    assert len(result["bursts"]) == 12
    assert result["bursts"][0]["senders"][0]["arbitration_id"] == "0x050"
    assert result["causes"][0]["arbitration_id"] == "0x3A1"
    assert result["test"]["balanced_accuracy"] > 0.9
    page = (tmp_path / "page.html").read_text()
    assert page.count("<img") == 4  # the load, the delays, the importances and the tree
    assert "&lt;b&gt;.log" in page
    assert "<b>.log" not in page


def test_the_table_leads_with_the_answer(cli, log):
    outcome = cli("bursts", log, "--model", "tree")
    assert outcome.out.startswith("12 bursts. 0x3A1 byte 1 has been 2")
    assert "0x050" in outcome.out
    assert "balanced accuracy" in outcome.out


def test_a_calm_log_is_no_error(cli, calm, tmp_path):
    write(calm[:2000], tmp_path / "calm.log")
    outcome = cli("bursts", tmp_path / "calm.log", "--report", tmp_path / "page.html")
    assert (outcome.status, outcome.out[:9]) == (0, "No bursts")
    assert "No bursts" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--horizon", "nan"], "--horizon must be"),
        (["--threshold", "140"], "--threshold must be"),
        (["--threshold", "0.8"], "--threshold"),
        (["--bitrate", "0"], "--bitrate must be"),
        (["--model", "oracle"], "--model must be one of"),
        (["--split", "log"], "use --split time"),
        (["--bursts", "absent.csv"], "absent.csv"),
    ],
)
def test_bad_options(cli, log, options, cause):
    assert cause in cli("bursts", log, *options).refusal


def test_missing_and_repeated_input(cli, log):
    assert "give one or more logs" in cli("bursts").refusal
    assert "--bursts" in cli("bursts", "--states", log).refusal
    assert "given twice" in cli("bursts", log, log).refusal


def test_the_report_never_replaces_an_input(cli, log, tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("start\n5\n")
    assert "being read" in cli("bursts", log, "--report", log).refusal
    for option in "--bursts", "--states", "--dbc":
        assert "being read" in cli("bursts", log, option, table, "--report", table).refusal
    assert table.read_text() == "start\n5\n"


def test_a_converted_excerpt_cannot_confirm_its_original(cli, log, faulty, tmp_path):
    write(faulty.between(60, 120), tmp_path / "excerpt.csv")
    assert "excerpt.csv: repeats a burst of" in cli("bursts", log, tmp_path / "excerpt.csv").refusal


def test_no_bursts_names_the_bitrate_that_was_assumed(cli, calm, tmp_path):
    write(calm[:2000], tmp_path / "calm.log")
    assert "of 500 kbit/s (--bitrate)" in cli("bursts", tmp_path / "calm.log").out
