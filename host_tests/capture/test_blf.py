import struct

import can
import pytest

from canwarden.capture import EXTENDED, read
from canwarden.errors import InputError

FILE_HEADER = struct.pack("<4sI136x", b"LOGG", 144)
NANOSECONDS, TENS_OF_MICROSECONDS = 2, 1


def blf_object(kind, body, time=0, unit=NANOSECONDS):
    return struct.pack("<4sHHIII4xQ", b"LOBJ", 32, 1, 32 + len(body), kind, unit, time) + body


def message(time, unit=NANOSECONDS):
    return blf_object(1, struct.pack("<HBBI8s", 1, 0, 2, 0x123, b"\x01\x02stale!"), time, unit)


def test_frames_among_other_objects_keep_their_order_over_many_batches(tmp_path):
    count = 30_000
    with can.BLFWriter(tmp_path / "mixed.blf", max_container_size=1001) as writer:
        for index in range(count):
            time_s, data = index / 1000, index.to_bytes(8, "little")[: 2 + index % 7]
            writer(can.Message(time_s, index % 50, is_extended_id=index % 2 == 1, data=data))
            if index % 5 == 0:
                writer(can.Message(time_s, 7, is_fd=True, data=bytes(12)))
            if index % 11 == 0:
                writer.log_event("mark", time_s)
    capture = read(tmp_path / "mixed.blf")
    assert capture.payloads.tolist() == list(range(count))
    assert capture.ids.tolist() == [index % 50 | index % 2 * EXTENDED for index in range(count)]
    assert capture.lengths.tolist() == [2 + index % 7 for index in range(count)]


def test_times_are_rounded_from_either_unit_and_stale_bytes_dropped(load):
    capture = load(FILE_HEADER + message(1499) + message(1500) + message(7, TENS_OF_MICROSECONDS))
    assert capture.t_us.tolist() == [1, 2, 70]
    assert capture.payloads.tolist() == [0x0201] * 3


def test_a_short_message_does_not_borrow_from_the_next(load):
    with pytest.raises(InputError, match="too short"):
        load(FILE_HEADER + blf_object(1, bytes(12)) + message(0))


def test_a_time_that_would_overflow_is_refused(load):
    with pytest.raises(InputError, match="out of range"):
        load(FILE_HEADER + message(2**63, TENS_OF_MICROSECONDS))
