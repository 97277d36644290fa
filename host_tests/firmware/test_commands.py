"""What the kit makes of the bytes that it is sent."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from canwarden.kit.framing import Message, encode
from canwarden.kit.messages import JUDGEMENT_DTYPE, WORD, BusRole, Kind, Settings, pack_frames
from host_tests.kit.bench import Bench, frames, play


@pytest.fixture(scope="module")
def long_suffering(image):
    return Bench(image)


@given(st.binary(max_size=700))
def test_noise_changes_nothing_and_the_next_command_is_heard(long_suffering, noise):
    long_suffering.write(noise)
    long_suffering.sleep(0.02)
    assert long_suffering.kit().status.settings == Settings(500_000)
    assert long_suffering.board.boots == 1


@pytest.mark.parametrize(
    "command",
    [
        Message(0x99),
        Message(Kind.ASK_STATUS, version=2),
        Message(Kind.START, Settings(33_333, run=1).pack()),
        Message(Kind.START, Settings(0, run=1).pack()),
        Message(Kind.START, Settings(500_000, bus=3, run=1).pack()),
        Message(Kind.START, Settings(500_000, bus=BusRole.ACKNOWLEDGE, run=0).pack()),
        Message(Kind.START, Settings(500_000, run=1).pack()[:-1]),
        Message(Kind.SET_CLOCK, b"\x01"),
        Message(Kind.READ_EVENTS),
        Message(Kind.JUDGE, bytes(24)),  # while on the bus
        Message(Kind.JUDGE, bytes(204)),
    ],
)
def test_a_wrong_command_is_counted_and_not_obeyed(long_suffering, command):
    kit = long_suffering.kit()
    before = kit.ask_status()
    long_suffering.write(encode(command))
    long_suffering.sleep(0.02)
    after = kit.ask_status()
    assert after.counters.commands_rejected == before.counters.commands_rejected + 1
    assert (after.settings, after.counters.frames) == (before.settings, 0)


def test_a_repeated_start_does_not_restart(bench):
    kit = bench.kit()
    settings = kit.start(Settings(500_000)).settings
    play(bench.board, frames([0x100] * 5))
    bench.write(encode(Message(Kind.START, settings.pack())))
    bench.sleep(0.02)
    assert kit.ask_status().counters.frames == 5


def test_repeated_frames_are_answered_again_and_judged_once(bench):
    kit = bench.kit()
    kit.start(Settings(500_000, bus=BusRole.OFF))
    command = WORD.pack(0) + pack_frames(frames([0x7A5] * 3)).tobytes()
    first, second = (kit.request(Kind.JUDGE, command, Kind.VERDICTS) for _ in range(2))
    assert first == second
    assert np.frombuffer(first[WORD.size :], JUDGEMENT_DTYPE)["verdict"]["flag"].tolist() == [1, 1, 1]
    assert kit.ask_status().counters.frames == 3


def test_the_clock_is_set_before_its_crystal_runs_and_lasts_through_a_power_cut(bench):
    bench.kit().set_clock(1_800_000_000)
    bench.board.sleep(4)
    before = bench.kit().status.clock_s
    assert 0 <= before - 1_800_000_000 <= 4
    bench.board.power_off()
    bench.board.sleep(100)
    bench.board.power_on()
    assert 100 <= bench.kit().status.clock_s - before <= 101
