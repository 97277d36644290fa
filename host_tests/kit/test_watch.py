import logging

import pytest

from canwarden.kit.framing import Message, encode
from canwarden.kit.link import KitError
from canwarden.kit.messages import Kind, KitAlarm
from canwarden.kit.watch import Wishes, watch
from host_tests.kit.bench import STRANGER, Bench, stranger


@pytest.fixture
def notices(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("canwarden"), "propagate", True)
    monkeypatch.setattr(logging.getLogger("canwarden"), "handlers", [])
    return caplog


def alarm_ids(bench, seconds, wishes=None):
    news = watch(bench.connect, wishes or Wishes(), seconds, clock=bench)
    return [each.can_id for each in news if isinstance(each, KitAlarm)]


def test_watching_leaves_the_run_alone(bench):
    bench.board.can.replay(stranger())
    bench.board.sleep(0.1)
    assert alarm_ids(bench, 2) == [STRANGER]
    assert bench.kit().status.settings.run == 0


def test_after_a_reset_the_wishes_are_imposed_again(image, notices):
    bench = Bench(image)
    bench.board.can.bitrate = 250_000
    bench.after(0.5, lambda: bench.board.reset(1))
    bench.after(1.5, lambda: bench.board.can.replay(stranger()))
    assert alarm_ids(bench, 3, Wishes(bitrate=250_000)) == [STRANGER]
    assert notices.text.count("has been reset") == 1


def test_an_unplugged_cable_is_reported_once_and_waited_for(bench, notices):
    bench.after(0.5, lambda: setattr(bench, "unplugged", True))
    bench.after(3, lambda: setattr(bench, "unplugged", False))
    bench.after(4, lambda: bench.board.can.replay(stranger()))
    assert alarm_ids(bench, 6) == [STRANGER]
    assert notices.text.count("unplugged") == 1


def test_a_kit_that_never_returns_does_not_outlast_the_time(bench, notices):
    bench.after(0.5, bench.board.power_off)
    assert alarm_ids(bench, 5) == []
    assert "stopped answering" in notices.text


def test_noise_and_bus_errors_are_reported(bench, notices):
    bench.after(0.3, lambda: setattr(bench, "garble", lambda received: received[::-1]))
    bench.after(0.8, lambda: setattr(bench, "garble", lambda received: received))
    bench.after(1, lambda: bench.board.can.error(7))
    alarm_ids(bench, 2)
    assert "lost on the serial line" in notices.text
    assert "7 bus errors" in notices.text


@pytest.mark.parametrize(
    ("heard", "words"),
    [
        (b"", "no kit answers"),
        (b"$GPGGA,123519,4807.038,N\r\n", "not from a kit"),
        (encode(Message(Kind.ASK_STATUS)), "not from a kit"),
        (encode(Message(Kind.STATUS, version=2)), "version 2"),
        (encode(Message(Kind.STATUS, b"too short")), "flash it again"),
    ],
)
def test_something_else_on_the_port_is_named(bench, heard, words):
    bench.board.power_off()
    bench.garble = lambda _received: heard
    with pytest.raises(KitError, match=words):
        alarm_ids(bench, 1)
