"""The display, the LED, the buzzer, the alarm pin and the watchdog."""

import re

import pytest

from canwarden.codegen.toolchain import C_ROOT
from canwarden.detector import Reason
from canwarden.emulator import Board
from canwarden.kit.messages import BusRole, ResetCause, Settings
from host_tests.kit.bench import frames, play, stranger


def test_an_idle_kit_shows_its_settings(bench):
    assert bench.board.lcd.lines == ["IDLE     0/s  0%", " 500k listen    "]
    assert bench.board.led.color == "blue"
    bench.kit().start(Settings(1_000_000, True, BusRole.ACKNOWLEDGE))
    bench.board.sleep(0.7)
    assert bench.board.lcd.lines[1] == "1000k ACK    tim"


def test_clean_traffic_shows_its_rate(bench, drive):
    play(bench.board, drive.between(0, 1.3))
    rate = int(re.fullmatch(r"OK +(\d+)/s +\d%", bench.board.lcd.lines[0])[1])
    assert rate == pytest.approx(len(drive) / drive.duration_s, rel=0.05)
    assert (bench.board.led.color, bench.board.alarm_pin.value()) == ("green", 0)


def test_an_alarm_shows_while_it_lasts_and_its_id_stays(bench):
    board = bench.board
    play(board, stranger(5))
    assert (board.lcd.lines[0][:5], board.lcd.lines[1]) == ("ALARM", "7A5 unknown     ")
    assert (board.led.color, board.alarm_pin.value()) == ("red", 1)
    board.sleep(2.2)
    assert (board.lcd.lines[0][:5], board.lcd.lines[1]) == ("IDLE ", "7A5 unknown     ")
    assert (board.led.color, board.alarm_pin.value(), board.buzzer.value()) == ("blue", 0, 0)


def test_the_pin_rises_at_once_and_a_29_bit_id_fits(obedient):
    board = Board(obedient)
    board.can.send(b"", 0x18FE_F100)
    board.sleep_us(300)  # the frame itself takes half of that
    assert board.alarm_pin.value() == 1
    board.sleep(0.3)
    assert board.lcd.lines[1] == "18FEF100 unknown"


def test_a_flood_beeps_a_tenth_of_the_time(obedient):
    board = Board(obedient)
    board.can.replay(frames([0x700] * 3000))
    sounding = 0
    for _ in range(300):
        board.sleep_ms(10)
        sounding += board.buzzer.value()
    assert 27 <= sounding <= 33


def test_the_display_has_a_word_for_every_reason():
    panel = (C_ROOT / "firmware" / "app" / "panel.c").read_text()
    assert set(re.findall(r"\[CW_REASON_(\w+)\]", panel)) == set(Reason.__members__)


def test_each_cause_of_a_reset_is_reported(bench):
    board = bench.board
    assert bench.kit().status.reset_cause == ResetCause.POWER
    board.hang()
    board.sleep(2.5)
    assert bench.kit().status.reset_cause == ResetCause.WATCHDOG
    assert (board.lcd.lines[1], board.can.mode) == ("watchdog reset  ", "silent")
    board.reset()
    assert bench.kit().status.reset_cause == ResetCause.PIN


def test_the_display_survives_a_reset_at_any_moment(bench):
    for settle_ms in range(48, 140, 7):
        bench.board.reset(settle_ms)
    bench.board.reset()
    assert bench.board.lcd.lines[1] == " 500k listen    "


def test_without_its_crystal_the_kit_shows_magenta_stays_off_the_bus_and_tries_again(image):
    board = Board(image, crystal=False, strict=False)
    assert (board.led.color, board.can.mode) == ("magenta", "off")
    board.sleep(2)
    assert board.boots > 1
