import io
import json
import subprocess
import sys

import can
import pytest
import serial
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from canwarden.capture import EXTENDED
from canwarden.emulator import Board, FirmwareError
from canwarden.emulator.slcan import SlcanAdapter
from canwarden.emulator.view import View
from canwarden.errors import InputError
from canwarden.traffic import Attacker, Kind

needs_terminals = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pseudo-terminals")


class RecordingPort:
    def __init__(self):
        self.frames, self.times_us = [], []

    def send(self, data, can_id, *, rtr, extframe, dlc, at_us):
        self.frames.append((can_id, extframe, rtr, dlc, data))
        self.times_us.append(at_us)


def test_a_board_starts_ready(kit):
    assert kit.can.mode == "silent"
    assert kit.uart.any() == len(kit.uart.read(1) + kit.uart.read()) > 1
    assert [len(line) for line in kit.lcd.lines] == [16, 16]
    assert kit.lcd.lines[0].strip()
    assert kit.mem32[0x4000_641C] >> 31 == 1
    assert kit.mem8[0x0800_0004] == kit.mem16[4] & 0xFF == kit.image.binary[4]


def test_frames_take_their_time_on_the_wire(kit):
    start_us = kit.ticks_us()
    for _ in range(10):
        kit.can.send(b"\x55" * 8, 0x555)
    kit.sleep_us(5.5 * 2 * 112)
    assert (kit.frames, kit.ticks_us() - start_us) == (5, 1232)
    kit.sleep_ms(2)
    assert kit.frames == 10


def test_a_sent_frame_joins_a_replay(kit, drive):
    length_ms = kit.can.replay(drive[:1000])
    kit.sleep_ms(length_ms / 2)
    assert 400 < kit.frames < 600
    kit.can.send(b"12345678", 0x1234_5678, dlc=15)
    kit.can.send(b"", 1, rtr=True, dlc=4)
    kit.can.error(3)
    kit.sleep_ms(length_ms / 2)
    assert kit.frames == 1002


def test_an_attack_shows_on_the_front_and_in_the_view(kit, drive):
    attacker = Attacker(drive)
    kit.can.replay(attacker.apply([attacker.plan(Kind.FLOOD, start_s=2)]))
    view = View(kit)
    kit.sleep(1.9)
    assert (kit.led.color, kit.alarm_pin.value(), list(kit.alarms)) == ("green", 0, [])
    kit.sleep(1)
    assert (kit.led.color, kit.alarm_pin.value()) == ("red", 1)
    at_s, reason = kit.alarms[0]
    assert 2.5 < at_s < 3

    console = Console(file=io.StringIO(), width=100)
    console.print(view.picture())
    assert all(text in console.file.getvalue() for text in [*kit.lcd.lines, "red", reason])


def test_a_hang_ends_in_a_reset_and_a_power_cut_in_darkness(kit):
    kit.hang()
    kit.sleep(3)
    assert kit.boots == 2
    kit.power_off()
    kit.can.send(b"", 1)
    kit.sleep(1)
    assert (kit.powered, kit.led.color, kit.can.mode, kit.frames) == (False, "off", "off", 0)
    assert not "".join(kit.lcd.lines).strip()
    kit.power_on()
    assert (kit.boots, kit.can.mode) == (3, "silent")


def test_a_silent_kit_leaves_a_lone_sender_unacknowledged(image):
    kit = Board(image, other_nodes=False)
    kit.can.send(b"", 1)
    with pytest.raises(FirmwareError, match="nothing acknowledged"):
        kit.sleep_ms(1)
    assert kit.can.unacknowledged == 1


@pytest.mark.parametrize(
    "misuse",
    [
        lambda kit: kit.can.send(bytes(9), 1),
        lambda kit: kit.can.send(b"", 1 << 29),
        lambda kit: kit.can.send(b"a", 1, dlc=2),
        lambda kit: kit.can.error(kind="gremlin"),
        lambda kit: kit.mem32[0x2000_0001],
        lambda kit: kit.mem32[0x6000_0000],
        lambda kit: kit.uart.init(0),
    ],
)
def test_bad_arguments_are_refused_and_the_board_goes_on(kit, misuse):
    for _ in range(2):
        with pytest.raises(InputError):
            misuse(kit)
    kit.can.send(b"", 1)
    kit.sleep_ms(1)
    assert kit.frames == 1


@given(st.binary(max_size=60), st.integers(1, 40))
def test_the_adapter_recovers_from_garbage_however_the_bytes_are_split(garbage, size):
    port = RecordingPort()
    adapter = SlcanAdapter(port)
    text = garbage + b"\rO\rt0D020102\rT1234ABCD0\rr7FF8\rt8000\rC\rt0010\r"
    answers = b"".join(
        adapter.receive(text[start : start + size], 0, 0) for start in range(0, len(text), size)
    )
    assert answers.endswith(b"\rz\rZ\rz\r\a\r\a")
    assert port.frames[-3:] == [
        (0x0D0, False, False, 2, b"\x01\x02"),
        (0x1234_ABCD, True, False, 0, b""),
        (0x7FF, False, True, 8, b""),
    ]


def test_frames_that_piled_up_are_spread_over_the_wait():
    port = RecordingPort()
    SlcanAdapter(port).receive(b"O\r" + b"t0010\r" * 3, 1000, 5000)
    assert port.times_us == [3000, 4000, 5000]


def test_a_number_is_one_byte_and_an_id_may_come_from_a_capture(kit):
    kit.can.send(8, EXTENDED | 0x123)
    kit.sleep_us(200)  # eight bytes would take longer
    assert kit.frames == 1


def test_a_short_frame_does_not_overtake_a_long_one(kit):
    kit.can.send(b"\x55" * 8, 0x555)
    kit.can.send(b"", 0x555)
    kit.sleep_us(200)
    assert kit.frames == 0


@needs_terminals
def test_python_can_and_pyserial_reach_a_served_kit(kit):
    from canwarden.emulator.server import Server

    with (
        Server(kit) as server,
        can.Bus(server.can_port, "slcan", bitrate=500_000, sleep_after_open=0) as adapter,
        serial.Serial(server.uart_port, 921_600, timeout=0) as uart,
    ):
        for can_id in range(50):
            adapter.send(can.Message(arbitration_id=can_id, data=b"abc"))
        heard = b""
        for _ in range(2000):
            server.step()
            heard += uart.read(4096)
            if kit.frames == 50 and b"EMULATED KIT" in heard:
                return
    pytest.fail(f"{kit.frames} frames arrived, and {len(heard)} bytes came back")


@needs_terminals
def test_the_command_serves_until_it_is_stopped(image, tmp_path):
    (elf := tmp_path / "firmware.elf").write_bytes(image.elf)
    command = [sys.executable, "-m", "canwarden", "kit", elf, "--serve", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            with serial.Serial(json.loads(process.stdout.readline())["uart"], timeout=60) as uart:
                assert uart.read_until(b"EMULATED KIT").endswith(b"EMULATED KIT")
        finally:
            process.terminate()


def test_the_prompt_has_a_board(cli, image, tmp_path, monkeypatch):
    (elf := tmp_path / "firmware.elf").write_bytes(image.elf)
    typed = "kit.can.send(b'', 1)\nwatch(0.05)\nprint('judged', kit.frames)\n"
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    printed = cli("kit", elf).out
    assert "emulated kit" in printed
    assert "judged 1" in printed
