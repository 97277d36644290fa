import tempfile
from dataclasses import replace
from pathlib import Path

import can
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from canwarden.capture import EXTENDED, Capture, read, write
from canwarden.traffic import drive
from host_tests.capture.spelling import spell

FRAME = st.tuples(
    st.integers(0, 10**7),
    st.integers(0, 0x7FF) | st.integers(EXTENDED, EXTENDED | 0x1FFF_FFFF),
    st.binary(max_size=8),
    st.booleans(),
    st.booleans(),
)


@st.composite
def captures(draw):
    gaps, ids, data, remote, labels = zip(*draw(st.lists(FRAME, min_size=1, max_size=30)), strict=True)
    payloads = [int.from_bytes(each, "little") * (not flag) for each, flag in zip(data, remote, strict=True)]
    return Capture(
        draw(st.sampled_from([0, 46_408_584_930, 1_772_442_899_999_999])) + np.cumsum(gaps),
        np.array(ids, np.uint32),
        np.array([len(each) for each in data], np.uint8),
        np.array(payloads, np.uint64),
        np.array(remote),
        np.array(labels) if draw(st.booleans()) else None,
    )


@pytest.mark.parametrize("suffix", [".log", ".csv", ".asc", ".blf", ".log.gz", ".blf.gz"])
@settings(max_examples=25)
@given(capture=captures())
def test_what_is_written_reads_back_the_same(suffix, capture):
    with tempfile.TemporaryDirectory() as folder:
        write(capture, Path(folder, "out" + suffix))
        back = read(Path(folder, "out" + suffix))
    keeps_labels = suffix.startswith((".log", ".csv"))
    assert spell(back) == spell(capture if keeps_labels else replace(capture, labels=None))
    assert back.t_us[0] == capture.t_us[0]


@pytest.mark.parametrize("suffix", [".log", ".csv", ".asc", ".blf"])
def test_negative_times_keep_their_spacing(tmp_path, load, suffix):
    capture = load("(-1.000001) can0 100#01\n(-0.25) can0 100#02\n(0.5) can0 100#03\n")
    write(capture, tmp_path / f"out{suffix}")
    assert spell(read(tmp_path / f"out{suffix}")) == ["0 100#01", "750001 100#02", "1500001 100#03"]


def as_python_can_reads(path):
    return [(m.arbitration_id | EXTENDED * m.is_extended_id, bytes(m.data)) for m in can.LogReader(path)]


@pytest.fixture(scope="module")
def traffic():
    return replace(drive(2), labels=None)


@pytest.mark.parametrize("suffix", [".log", ".asc", ".blf"])
def test_python_can_reads_what_is_written(tmp_path, traffic, suffix):
    write(traffic, tmp_path / f"out{suffix}")
    columns = zip(traffic.ids.tolist(), traffic.payloads.tolist(), traffic.lengths.tolist(), strict=True)
    expected = [(can_id, payload.to_bytes(length, "little")) for can_id, payload, length in columns]
    assert as_python_can_reads(tmp_path / f"out{suffix}") == expected


@pytest.mark.parametrize("suffix", [".log", ".asc", ".blf", ".csv", ".trc", ".mf4"])
def test_what_python_can_writes_is_read(tmp_path, traffic, suffix):
    if suffix == ".mf4":
        pytest.importorskip("asammdf")
    write(replace(traffic, t_us=traffic.t_us + 1_700_000_000 * 10**6), tmp_path / "ours.log")
    with can.Logger(tmp_path / f"theirs{suffix}") as logger:
        for message in can.LogReader(tmp_path / "ours.log"):
            logger(message)
    assert spell(read(tmp_path / f"theirs{suffix}")) == spell(traffic)


def test_convert(cli, saved, tmp_path):
    log = saved("(1.5) can0 100#01 0\n(1.6) can0 100#02 1\n", "in.log")
    assert cli("convert", log, tmp_path / "out.csv", "--json").json["frames"] == 2
    expected = "timestamp,arbitration_id,data_field,attack\n1.500000,100,01,0\n1.600000,100,02,1\n"
    assert (tmp_path / "out.csv").read_text() == expected
    cli("convert", log, tmp_path / "plain.log", "--no-labels")
    assert (tmp_path / "plain.log").read_text() == "(1.500000) can0 100#01\n(1.600000) can0 100#02\n"
    assert "labels" in cli("convert", log, tmp_path / "out.asc").err


def test_convert_refuses_an_unknown_name_and_its_own_input(cli, saved, tmp_path):
    log = saved("(1.5) can0 100#01\n", "in.log")
    assert ".blf" in cli("convert", log, tmp_path / "out.xyz").refusal
    assert "another name" in cli("convert", log, log).refusal
    assert list(tmp_path.iterdir()) == [log]
