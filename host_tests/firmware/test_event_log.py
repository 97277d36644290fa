"""The ring of events in the SPI flash, with the power cut at every kind of step."""

import struct
import zlib

import numpy as np
import pytest

from canwarden.kit.events import read_events
from canwarden.kit.link import KitError
from host_tests.kit.bench import Bench, frames, play

SLOT_BYTES, SECTOR_SLOTS, SLOTS = 64, 64, 2048


def store(flash, numbers, version=1):
    """Write events as docs/protocol.md lays them out, erasing each sector on the way in."""
    for number in numbers:
        start = number % SLOTS * SLOT_BYTES
        if number % SECTOR_SLOTS == 0:
            flash[start : start + SECTOR_SLOTS * SLOT_BYTES] = b"\xff" * (SECTOR_SLOTS * SLOT_BYTES)
        record = struct.pack("<BBHIII IIHBB20x", version, 0, 0, number, 0, 0, number, 0x123, 0, 1, 255)
        flash[start : start + 52] = record + struct.pack("<I", zlib.crc32(record))


def bench_with(image, numbers, **options):
    bench = Bench(image)
    bench.board.power_off()
    store(bench.board.flash.data, numbers, **options)
    bench.board.power_on()
    return bench


def raise_alarms(board, ids):
    play(board, frames(ids, gap_us=20_000))
    board.sleep(0.5)  # an erase may be in the way


def test_an_event_has_its_time_and_frame_and_outlives_the_power(obedient, model):
    bench = Bench(obedient)
    bench.kit().set_clock(1_800_000_000)
    bench.board.sleep(3)
    bench.board.can.send(b"\x01\x02\x03", 0x7AB)
    bench.board.sleep_ms(20)
    bench.board.power_off()
    bench.board.power_on()
    (event,) = read_events(bench.kit()).events
    assert (event.alarm.can_id, event.alarm.frame, event.alarm.cause_name) == (
        0x7AB,
        "7AB#010203",
        "unknown_id",
    )
    assert (event.number, event.model_hash, event.on_bench, event.skipped) == (0, model.hash, False, 0)
    assert 0 <= event.time.timestamp() - 1_800_000_000 <= 3


@pytest.mark.parametrize("stored", [0, 62, SLOTS - 2, 3 * SLOTS + 62])
@pytest.mark.parametrize("operation", range(1, 6))
def test_a_power_cut_loses_only_the_record_being_written(obedient, stored, operation):
    """From 62, the operations are two programs, an erase and more programs."""
    bench = bench_with(obedient, range(stored))
    board, flash = bench.board, bench.board.flash
    flash.cut_power_during(operation)
    raised = []
    while board.powered:
        raised.append(0x700 + len(raised))
        raise_alarms(board, raised[-1:])
    board.power_on()
    raise_alarms(board, [0x7F0, 0x7F1])

    log = read_events(bench.kit())
    old = [event.number for event in log.events if event.alarm.can_id == 0x123]
    new = [event.alarm.can_id for event in log.events if event.alarm.can_id != 0x123]
    assert new in ([*raised, 0x7F0, 0x7F1], [*raised[:-1], 0x7F0, 0x7F1])
    assert old == list(range(stored - len(old), stored))
    assert len(log.events) + log.damaged >= min(stored + len(raised) + 1, SLOTS - SECTOR_SLOTS)
    assert log.damaged <= 1


def test_power_cuts_in_a_row_do_no_more_harm(obedient):
    bench = bench_with(obedient, range(60))
    for _ in range(8):
        bench.board.flash.cut_power_during(1)
        raise_alarms(bench.board, [0x700])
        bench.board.power_on()
    raise_alarms(bench.board, [0x7F0])
    assert [event.alarm.can_id for event in read_events(bench.kit()).events] == [0x123] * 60 + [0x7F0]


def test_a_decayed_first_record_does_not_cost_its_sector(obedient):
    bench = bench_with(obedient, range(70))
    bench.board.flash.data[64 * SLOT_BYTES + 20] ^= 4
    bench.board.reset()
    raise_alarms(bench.board, [0x700])
    log = read_events(bench.kit())
    assert ([event.number for event in log.events], log.damaged) == ([*range(64), *range(65, 71)], 1)


def test_a_chip_with_other_data_is_taken_over_only_where_the_log_lies(obedient):
    bench = Bench(obedient)
    flash = bench.board.flash.data
    flash[:] = other_data = np.random.default_rng(0).bytes(len(flash))
    bench.board.reset(1000)
    raise_alarms(bench.board, [0x700])
    assert [event.alarm.can_id for event in read_events(bench.kit()).events] == [0x700]
    assert flash[4096:] == other_data[4096:]


def test_a_reset_during_an_erase_is_waited_out(obedient):
    bench = bench_with(obedient, range(63))
    bench.board.can.send(b"", 0x700)
    bench.board.sleep_ms(15)
    bench.board.reset(1000)
    raise_alarms(bench.board, [0x701])
    assert [event.alarm.can_id for event in read_events(bench.kit()).events[63:]] == [0x700, 0x701]


def test_a_flood_is_sampled_and_every_alarm_is_accounted_for(obedient):
    bench = Bench(obedient)
    play(bench.board, frames([0x700] * 30_000), load=1)
    bench.board.sleep(1.1)
    raise_alarms(bench.board, [0x7F0])
    events = read_events(bench.kit()).events
    assert 64 <= len(events) <= 72
    assert len(events) + sum(event.skipped for event in events) == 30_001


def test_an_event_of_a_newer_format_is_not_misread(obedient):
    with pytest.raises(KitError, match="format 2"):
        read_events(bench_with(obedient, range(3), version=2).kit())


def test_without_the_chip_detection_goes_on(obedient):
    bench = Bench(obedient, flash_chip=False)
    raise_alarms(bench.board, [0x700])
    assert bench.kit().status.counters.alarms == 1
    with pytest.raises(KitError, match="no SPI flash"):
        read_events(bench.kit())
