"""The detector as Python users call it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import canwarden as cw
from canwarden.capture import EXTENDED
from canwarden.detector import VERDICT_DTYPE, AlarmPhase, Reason
from canwarden.detector.scan import previous_rows
from canwarden.fields import Field
from canwarden.model import Profile, Scorer, Signal
from host_tests.detector.made_up import capture_of, model_with, random_scorer, restless_traffic


@pytest.fixture
def detector():
    return cw.Detector(model_with(Scorer("rules")))


def test_python_mirrors_the_header(detector):
    ffi = detector.ffi
    offsets = {name: member.offset for name, member in ffi.typeof("cw_verdict").fields}
    assert offsets == {name: offset for name, (_, offset) in VERDICT_DTYPE.fields.items()}
    assert ffi.sizeof("cw_verdict") == VERDICT_DTYPE.itemsize
    assert ffi.typeof("cw_reason").relements == {f"CW_REASON_{each.name}": each for each in Reason}
    assert ffi.typeof("cw_alarm_phase").relements == {f"CW_ALARM_{each.name}": each for each in AlarmPhase}


def test_frame_by_frame_and_in_pieces_equal_one_scan(detector):
    capture = restless_traffic(0)
    whole = detector.scan(capture).verdicts
    assert np.array_equal(np.concatenate([detector.feed(capture[:777]), detector.feed(capture[777:])]), whole)
    detector.reset()
    for row, expected in enumerate(whole.tolist()):
        data = int(capture.payloads[row]).to_bytes(8, "little")[: capture.lengths[row]]
        verdict = detector.step(capture.t_us[row], capture.ids[row], data, capture.remote[row])
        assert tuple(getattr(verdict, name) for name in VERDICT_DTYPE.names) == expected


def test_the_structs_read_and_write_as_attributes(detector):
    detector.step(1234, 0x7FF, b"\x01\x02")
    track = detector.state.tracks[detector.model.index_by_id[0x7FF]]
    assert (track.last_us, track.payload) == (1234, 0x0201)
    track.counts[0] = 200
    assert detector.step(1300, 0x7FF, b"\x01\x02").reason == Reason.FLOOD


def test_features_by_name():
    detector = cw.Detector(model_with(random_scorer("network", 0)))
    detector.step(0, 0x7FF, b"\x00\x00")
    detector.step(25_000, 0x7FF, b"\x01\x07")
    wanted = {"id_index": 2, "gap_deviation": 64, "window_count": 2, "changed_bytes": 2, "bit_flips": 4}
    assert wanted.items() <= detector.features.items()


def test_an_unknown_id_is_evidence_and_changes_no_track(detector):
    tracks = detector.ffi.buffer(detector.state.tracks)
    before = bytes(tracks)
    verdicts = [detector.step(10_000 * row, 0x1234, b"") for row in range(200)]
    assert {verdict.reason for verdict in verdicts} == {Reason.UNKNOWN_ID}
    assert [each.alarm_id for each in verdicts if each.alarm == AlarmPhase.RAISED] == [EXTENDED | 0x1234]
    assert bytes(tracks) == before


def test_a_long_frame_is_refused(detector):
    with pytest.raises(cw.InputError, match="at most 8 bytes"):
        detector.step(0, 1, bytes(9))


@pytest.mark.parametrize("can_id", [-1, 1 << 29, 1 << 32])
def test_an_impossible_id_is_refused(detector, can_id):
    with pytest.raises(cw.InputError, match="no CAN ID"):
        detector.step(0, can_id, b"")


def test_an_empty_capture_has_no_flags_or_alarms(detector):
    scan = detector.scan(restless_traffic(0)[:0])
    assert (scan.flags.size, scan.alarms) == (0, [])


@given(st.lists(st.integers(0, 40), max_size=300))
def test_previous_rows(ids):
    last, expected = {}, []
    for row, can_id in enumerate(ids):
        expected.append(last.get(can_id, -1))
        last[can_id] = row
    assert previous_rows(np.array(ids, np.uint32), np.arange(len(ids))).tolist() == expected


def test_a_jump_is_seen_one_turn_of_the_clock_after_the_bus_woke():
    """Times that the core keeps from start-up must not look recent again 71 minutes later."""
    signal = Signal(Field(0, 8), step_limit=5, low=10, high=200)
    profile = Profile("0x010", (1,), period_us=100_000, jitter_us=2_000, signals=(signal,))
    detector = cw.Detector(model_with(Scorer("rules"), profiles=(profile,), bus_silence_us=5_000_000))
    times_us = range(0, 2**32 - 59_000_000, 100_000)
    assert not detector.feed(capture_of([(t_us, 0x10, 1, 50, False) for t_us in times_us]))["flag"].any()
    assert detector.step(times_us[-1] + 100_000, 0x10, b"\x96").reason == Reason.JUMP
