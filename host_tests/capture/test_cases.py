"""The results that cases/README.md states."""

from pathlib import Path

import pytest

from canwarden.capture import read
from host_tests.capture.spelling import spell

CASES = Path(__file__).with_name("cases")
FRAMES = {
    "negative_time.asc": ["0 210#1122", "20000 210#1123"],
    "relative_time.asc": ["0 210#01", "10000 210#02", "20000 210#03"],
    "short_header.asc": ["0 210#01", "10000 210#02"],
    "controller_error.log": ["0 210#01", "10000 210#02"],
    "screen_error.txt": ["0 210#01", "10000 210#02"],
    "remote_and_extended.log": ["0 321#R2", "1000 321#ABCD", "2000 00000321#"],
    "with_fd_frame.log": ["0 210#01", "10000 210#02"],
    "cut_last_line.log": ["0 210#0102030405060708", "10000 210#0102030405060709"],
    "car_hacking_short_rows.csv": ["0 210#0102030405060708", "1000 1E0#AABB*", "2000 220#0102030405"],
    "car_hacking_normal_run.txt": ["0 210#0102030405060708", "400 220#AABB"],
    "hex_that_looks_decimal.csv": ["0 1E0#00", "9 100#1E10", "10000 1E0#*"],
}


@pytest.mark.parametrize("name", FRAMES)
def test_frames(name):
    assert spell(read(CASES / name)) == FRAMES[name]


@pytest.mark.parametrize("name", FRAMES)
def test_counts(cli, name):
    result = cli("inspect", CASES / name, "--json").json
    assert result["frames"] == len(FRAMES[name])
    assert result["bus_errors"] == ("error" in name)
    assert result["skipped_lines"] == ("cut" in name)
    assert result["fd_frames"] == ("fd" in name)


@pytest.mark.parametrize(
    ("name", "notice"),
    [("with_fd_frame.log", "1 CAN FD frame"), ("cut_last_line.log", "line 3 is cut short")],
)
def test_the_user_is_told(cli, name, notice):
    assert notice in cli("inspect", CASES / name).err


def test_two_buses_are_never_merged(cli):
    refusal = cli("inspect", CASES / "two_buses.log").refusal
    assert all(word in refusal for word in ("can0", "can1", "--channel"))
    assert spell(read(CASES / "two_buses.log", channel="can1")) == ["0 210#F1", "10000 210#F2"]
    assert "can0" in cli("inspect", CASES / "two_buses.log", "--channel", "can7").refusal
