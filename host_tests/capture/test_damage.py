import contextlib
import gzip
import random
import struct

import pytest

from canwarden.capture import read, source, text, write
from canwarden.errors import InputError
from canwarden.traffic import drive
from host_tests.capture.spelling import spell


def candump(*times, can_id="100"):
    return "".join(f"({time:.6f}) can0 {can_id}#{index:02X}\n" for index, time in enumerate(times))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("Dear reader,\n", "known format"),
        ("time,speed\n1,2\n", "time, ID and data"),
        ("timestamp,arbitration_id,attack\n1.0,100,0\n", "time, ID and data"),
        ("timestamp,arbitration_id,data_field\n1.0,1.00E+05,00\n", r"line 2 \('1.0,1.00E"),
        ("  can0  100   [1]  00\n", "has no times"),
        ("timestamp,arbitration_id,data_field\n", "no classic CAN frame"),
        (candump(1).encode("utf-16"), "UTF-8"),
        ("(1.0) can0 100##100\n", "only 1 CAN FD"),
        (gzip.compress(candump(*range(200)).encode())[:-20], "cut short"),
        (candump(1) + "x" * 5000 + "\n", "line 2 is longer"),
        (candump(1) + "rubbish\n" * 100, "100 line"),
        (candump(1) + "\n" * 1_000_001, "empty or comments"),
        ("".join(f"(1.0) can{bus} 100#\n" for bus in range(70)), "more than 64 channels"),
        (b"MDF     4.10" + bytes(200), "MDF|mdf"),
        (b"LOGG\x90\0\0\0", "BLF"),
        (b"PK\x03\x04" + bytes(50), "damaged"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_bad_input_is_refused_with_its_cause(load, content, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load(content)
    assert "file.dat" in str(refusal.value)


def test_a_missing_file_is_named(cli, tmp_path):
    assert "absent.log: No such file" in cli("inspect", tmp_path / "absent.log").refusal


def test_a_file_that_expands_too_far_is_refused(load, monkeypatch):
    monkeypatch.setattr(source, "_ALWAYS_ALLOWED_BYTES", 1000)
    with pytest.raises(InputError, match="200 times"):
        load(gzip.compress(candump(1).encode() * 100_000))


def test_reading_stops_after_too_many_unreadable_lines(load, monkeypatch):
    monkeypatch.setattr(text, "MAX_UNREADABLE_LINES", 10)
    with pytest.raises(InputError, match="over 10 lines"):
        load(candump(*range(50)) + "rubbish\n" * 11)


def test_every_line_is_accounted_for(cli, saved):
    bad = ["(3.0) can0 100#0", "(3.0) can0 10G#00", "(3.0) can0 100#" + "00" * 9, "(3.0) can0 100#00 extra"]
    known = ["# a note", "", "(3.0) can0 20000004#00", "(3.0) can0 100##1AA", "(3.0) can1 100#00"]
    log = saved(candump(1, 2) + "\n".join([*bad, *known, ""]))
    outcome = cli("inspect", log, "--channel", "can0", "--json")
    (found,) = outcome.json["logs"]
    assert found["skipped_line_numbers"] == [3, 4, 5, 6]
    assert "line 3, 4, 5, 6" in outcome.err
    counts = "frames", "other_lines", "bus_errors", "fd_frames", "other_channel_frames"
    assert [found[count] for count in counts] == [2, 2, 1, 1, 1]


def test_a_line_cut_between_two_bytes_is_no_short_frame(load, notices):
    assert spell(load("(1.0) can0 100#0102\n(1.1) can0 100#01")) == ["0 100#0102"]
    assert "line 2 is cut short" in notices[0]


def test_a_length_that_disagrees_with_the_data_is_no_frame(load):
    assert len(load(" (1.0) can0 100 [2] 01 02\n (1.1) can0 100 [2] 01\n")) == 1


@pytest.mark.parametrize(
    ("times", "order", "seconds"),
    [
        ([5, 5.2, 5.1, 5.3], [0, 2, 1, 3], [0, 0.1, 0.2, 0.3]),  # two frames swapped
        ([50, 50.1, 2, 2.1], [0, 1, 2, 3], [0, 0.1, 1.1, 1.2]),  # the clock restarts
        ([50, 50.1, 2, 50.3], [0, 1, 2, 3], [0, 0.1, 0.1, 0.3]),  # one time is far too early
        ([50, 50.1, 999, 50.3], [0, 1, 2, 3], [0, 0.1, 0.1, 0.3]),  # or far too late
        ([8, 7, 6, 5], [3, 2, 1, 0], [0, 1, 2, 3]),  # newest first
        ([9, 5, 8, 4, 7, 3], [5, 3, 1, 4, 2, 0], [0, 1, 2, 4, 5, 6]),  # sorted by something else
    ],
)
def test_time_that_runs_backwards_is_reported_and_mended(load, notices, times, order, seconds):
    capture = load(candump(*times))
    assert capture.payloads.tolist() == order
    assert capture.seconds.tolist() == pytest.approx(seconds)
    assert "backwards" in notices[-1]
    assert capture.payloads[capture.file_order].tolist() == list(range(len(times)))
    assert capture[1:].file_order is None


def test_a_table_sorted_by_id_is_put_back_in_order(load):
    capture = load(candump(1, 3, 5) + candump(2, 4, can_id="200"))
    assert capture.ids.tolist() == [0x100, 0x200, 0x100, 0x200, 0x100]


@pytest.fixture(scope="module")
def blf(tmp_path_factory):
    path = tmp_path_factory.mktemp("blf") / "whole.blf"
    write(drive(4), path)
    return path.read_bytes()


def test_a_cut_blf_is_refused_wherever_it_ends(load, blf):
    second_container = blf.index(b"LOBJ", 200)
    for size in 20, 144, 150, 1000, second_container, len(blf) - 5:
        with pytest.raises(InputError, match="cut short"):
            load(blf[:size])


def test_a_blf_object_of_no_size_does_not_loop(load, blf):
    inner = struct.pack("<4sHHII", b"LOBJ", 32, 1, 0, 1) + bytes(32)
    container = struct.pack("<4sHHII16x", b"LOBJ", 16, 1, 32 + len(inner), 10) + inner
    with pytest.raises(InputError, match="claims 0 bytes"):
        load(blf[:144] + container)


def test_damage_to_a_blf_never_changes_its_frames_unnoticed(saved, blf):
    whole, chance = read(saved(blf)), random.Random(0)
    for position in [*range(144, 180), *chance.sample(range(180, len(blf)), 20)]:
        damaged = bytearray(blf)
        damaged[position] ^= 0x55
        with contextlib.suppress(InputError):
            assert read(saved(damaged)).payloads.tolist() == whole.payloads.tolist()


def test_the_zeros_that_a_power_cut_leaves_do_not_lose_the_log(load, notices):
    assert len(load(candump(1, 2) + "(3.0) can0 100#00" + "\0" * 10_000)) == 2
    assert "line 3 is cut short" in notices[0]
