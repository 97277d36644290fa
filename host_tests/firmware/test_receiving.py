"""The frames' way from the bus to the serial line."""

from dataclasses import replace

import numpy as np
import pytest

from canwarden.capture import EXTENDED
from canwarden.codegen.firmware import BITRATES, build
from canwarden.emulator import emulate
from canwarden.kit.messages import BusRole, Settings, id_digest
from host_tests.kit.bench import Bench, alarms_in, frames, marks_in, play


def test_the_kit_boots_listening_and_says_what_it_holds(bench, model):
    status = bench.kit().status
    assert bench.board.can.mode == "silent"
    assert (status.model_hash, status.settings, status.serial) == (
        model.hash,
        Settings(500_000),
        "EMULATED KIT",
    )
    assert (status.bus_healthy, status.has_log) == (True, True)


def test_every_kind_of_frame_is_read_as_it_was_sent(obedient):
    bench = Bench(obedient)
    kit, sent = bench.kit(), []
    for can_id in (0x700, 0x7FF, EXTENDED, EXTENDED | 0x701, EXTENDED | 0x1FFF_FFFF):
        for code in range(15, -1, -1):  # long frames first, so that they leave their bytes in the controller
            for remote in (False, True):
                data = b"" if remote else bytes(range(0xF1, 0xF9))[:code]
                bench.board.can.send(
                    data, can_id & ~EXTENDED, rtr=remote, extframe=can_id >= EXTENDED, dlc=code
                )
                bench.board.sleep_ms(2)
                sent.append((can_id, data.ljust(8, b"\0") + bytes([min(code, 8), remote])))
    bench.sleep(0.01)
    bodies = [message.body for message in kit.receive() if alarms_in([message])]
    assert [(int.from_bytes(body[16:20], "little"), body[20:30]) for body in bodies] == sent


def test_timestamps_hold_across_the_timers_16_bits(obedient):
    bench = Bench(obedient)
    kit = bench.kit()
    play(bench.board, frames([0x700] * 300, gap_us=3_001))
    gaps_us = np.diff([alarm.time_us for alarm in alarms_in(kit.receive())])
    assert len(gaps_us) == 299
    assert np.abs(gaps_us - 3_001).max() <= 3


@pytest.mark.parametrize("bitrate", BITRATES)
def test_every_mark_arrives_from_a_full_bus_where_every_frame_raises_an_alarm(obedient, bitrate):
    bench = Bench(obedient)
    bench.board.can.bitrate = bitrate
    kit = bench.kit()
    kit.start(Settings(bitrate))
    bench.board.sleep_ms(1)
    random = np.random.default_rng(bitrate)
    flood = frames(random.integers(0x700, 0x800, 5_001), length=1)
    flood = replace(flood, payloads=random.integers(0, 4, len(flood), np.uint64))
    play(bench.board, flood, load=1)
    bench.sleep(0.25)
    messages = kit.receive() + kit.receive()  # more than one read takes
    counters = kit.status.counters
    assert np.flatnonzero(marks_in(messages, len(flood)) != flood.payloads).tolist() == []
    assert (counters.frames, counters.id_digest) == (len(flood), id_digest(flood.ids))
    assert counters.flagged == (flood.payloads & 1).sum()
    assert counters.fifo_overruns == counters.ring_drops == counters.marks_dropped == kit.messages_lost == 0
    alarms = alarms_in(messages)
    assert alarms[0].frame_index == 0
    assert all(alarm.can_id == flood.ids[alarm.frame_index] for alarm in alarms)
    assert 0 < counters.alarms_dropped == counters.alarms - len(alarms) == len(flood) - len(alarms)


def test_a_detector_that_falls_behind_counts_what_it_drops_and_still_reports(obedient):
    bench = Bench(obedient)
    kit = bench.kit()
    play(bench.board, frames([0x510] * 20_000), load=1)
    assert bench.board.lcd.lines[0].startswith("LOSS")
    bench.sleep(0.1)
    counters = kit.ask_status().counters
    assert 0 < counters.ring_drops == 20_000 - counters.frames
    assert bench.board.boots == 1


def test_bus_errors_are_counted_and_reception_goes_on(bench):
    kit = bench.kit()
    bench.board.can.error(300)
    bench.board.sleep_ms(50)
    status = kit.ask_status()
    assert (status.counters.bus_errors, status.bus_healthy) == (300, False)
    play(bench.board, frames([0x100] * 200))
    status = kit.ask_status()
    assert (status.counters.frames, status.bus_healthy) == (200, True)


def test_a_wrong_bit_rate_shows_as_errors_until_the_pc_changes_it(image):
    bench = Bench(image, strict=False)
    bench.board.can.bitrate = 250_000
    kit = bench.kit()
    play(bench.board, frames([0x100] * 700))
    assert bench.board.lcd.lines[0].startswith("ERROR")
    assert kit.ask_status().counters.frames == 0
    kit.start(Settings(250_000))
    play(bench.board, frames([0x100] * 50))
    counters = kit.ask_status().counters
    assert (counters.frames, counters.bus_errors) == (50, 0)


def test_the_kit_stops_acknowledging_when_the_pc_goes_away(bench):
    kit = bench.kit()
    kit.start(Settings(500_000, bus=BusRole.ACKNOWLEDGE))
    for _ in range(50):
        bench.sleep(0.1)
        kit.receive()
    assert bench.board.can.mode == "normal"
    bench.board.sleep(3.1)
    assert bench.board.can.mode == "silent"


def test_the_kits_own_measurements_agree_with_the_emulators(bench, image, drive):
    traffic, kit = drive.between(0, 3), bench.kit()
    first = kit.start(Settings(500_000)).counters
    play(bench.board, traffic)
    counters, emulation = kit.ask_status().counters, emulate(image, traffic)
    assert counters.cpu_load_since(first) == pytest.approx(emulation.cpu_load, rel=0.1)
    # The kit's count also holds the call, the reading of the counter and any interrupt in between.
    assert 0 <= counters.mean_core_cycles - emulation.core_cycles.mean < 60


def test_both_detectors_are_in_one_build(bench, model, drive):
    kit, cycles = bench.kit(), []
    for timing_only in (False, True):
        kit.start(Settings(500_000, timing_only))
        play(bench.board, drive.between(0, 2))
        cycles.append(kit.ask_status().counters.core_cycles)
    assert cycles[0] != cycles[1]
    assert Bench(build(model, timing_only=True)).kit().status.settings.timing_only


@pytest.mark.parametrize("length", [0, 8])
def test_a_saturated_bus_of_flagged_frames_takes_at_most_15_percent(image, length):
    flood = frames([0x7A5] * (24_000 if length == 0 else 10_000), length=length)
    emulation = emulate(image, flood, load=1)
    assert (emulation.frames_lost, emulation.mismatches) == (0, 0)
    assert emulation.scan.flags.all()
    assert emulation.cpu_load <= 0.15
