import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from canwarden.capture.frames import EXTENDED, Capture
from canwarden.errors import InputError
from canwarden.traffic import bus

IDS = st.integers(0, 0x7FF) | st.integers(0, 0x1FFF_FFFF).map(lambda number: number | EXTENDED)
DATA = st.lists(st.sampled_from([0x00, 0xFF, 0x3C, 0xF8]) | st.integers(0, 255), max_size=8).map(bytes)
FRAMES = st.lists(st.tuples(st.integers(0, 3000), IDS, DATA, st.booleans()), max_size=25).map(sorted)


def capture_of(frames):
    return Capture(
        np.array([t_us for t_us, *_ in frames], np.int64),
        np.array([can_id for _, can_id, *_ in frames], np.uint32),
        np.array([len(data) for *_, data, _ in frames], np.uint8),
        np.array([0 if remote else int.from_bytes(data, "little") for *_, data, remote in frames], np.uint64),
        np.array([remote for *_, remote in frames], bool),
    )


def arbitration_field(can_id, remote):
    if can_id & EXTENDED:
        digits = f"{can_id & ~EXTENDED:029b}"
        return f"{digits[:11]}11{digits[11:]}{remote:d}"
    return f"{can_id:011b}{remote:d}"


def crc15(bits):
    remainder = int(bits, 2) << 15
    while remainder.bit_length() > 15:
        remainder ^= 0xC599 << (remainder.bit_length() - 16)
    return remainder


def bits_on_wire(can_id, data, remote):
    """A frame spelled out one bit at a time."""
    bits = f"0{arbitration_field(can_id, remote)}00{len(data):04b}"
    bits += "" if remote else "".join(f"{byte:08b}" for byte in data)
    wire = ""
    for bit in f"{bits}{crc15(bits):015b}":
        wire += bit
        if re.search("(00000|11111)$", wire):
            wire += "10"[int(bit)]
    return len(wire) + 13


def test_the_reference_crc_gives_the_catalogued_check_value():
    assert crc15("".join(f"{byte:08b}" for byte in b"123456789")) == 0x059E


@given(FRAMES)
def test_lengths_match_a_frame_spelled_out_bit_by_bit(frames):
    assert bus.frame_bits(capture_of(frames)).tolist() == [bits_on_wire(*frame[1:]) for frame in frames]


def test_lengths_do_not_depend_on_where_a_frame_stands_in_a_long_capture():
    frames = capture_of([(0, number, bytes([number] * (number % 9)), False) for number in range(250)])
    rows = np.arange(70_000) % len(frames)
    assert np.array_equal(bus.frame_bits(frames[rows]), bus.frame_bits(frames)[rows])


@given(FRAMES)
def test_queueing_delays_a_frame_only_while_the_wire_is_taken(frames):
    expected = []
    for t_us, *frame in frames:
        expected.append(max(t_us, expected[-1] + 2 * bits_on_wire(*frame)) if expected else t_us)
    assert bus.queue(capture_of(frames)).t_us.tolist() == expected


@given(FRAMES)
def test_the_lowest_waiting_id_wins_the_wire(frames):
    waiting, expected, now_us = list(frames), [], 0
    while waiting:
        now_us = max(now_us, waiting[0][0])
        ready = [frame for frame in waiting if frame[0] <= now_us]
        winner = min(ready, key=lambda frame: arbitration_field(frame[1], frame[3]))
        waiting.remove(winner)
        now_us += 2 * bits_on_wire(*winner[1:])
        expected.append((now_us, winner[1]))
    sent = bus.arbitrate(capture_of(frames))
    assert list(zip(sent.t_us.tolist(), sent.ids.tolist(), strict=True)) == expected


@pytest.mark.parametrize(("load", "bitrate"), [(1.0, 500_000), (0.3, 500_000), (0.8, 125_000)])
def test_packing_gives_the_load_asked_for(load, bitrate):
    frames = capture_of([(5000 * row, row % 0x7FF, bytes(row % 9), False) for row in range(5000)])
    packed = bus.pack(frames, load, bitrate)
    assert bus.mean_load(packed, bitrate) == pytest.approx(load, abs=1e-5)
    assert bus.load_over_time(packed, 0.1, bitrate)[:-1] == pytest.approx(load, abs=0.02)
    assert np.array_equal(bus.queue(packed, bitrate).t_us, packed.t_us)


@pytest.mark.parametrize(("load", "bitrate"), [(0, 500_000), (1.1, 500_000), (np.nan, 500_000), (1, 0)])
def test_an_impossible_load_or_rate_is_refused(load, bitrate):
    with pytest.raises(InputError, match="must be above 0"):
        bus.pack(capture_of([]), load, bitrate)
