"""`live`, `monitor` and `events` through pyserial and python-can, against a kit served in real time."""

import threading
from dataclasses import replace

import pytest
import serial

from canwarden.capture import write
from canwarden.emulator import Board
from canwarden.emulator.server import Server
from canwarden.learning import learn
from host_tests.kit.bench import stranger


@pytest.fixture
def served(image):
    stopping = threading.Event()

    def serve():
        while not stopping.is_set():
            server.step()

    with Server(Board(image, other_nodes=False)) as server:
        thread = threading.Thread(target=serve)
        thread.start()
        yield server
        stopping.set()
        thread.join()


@pytest.fixture
def files(model, tmp_path):
    """A model, and a log whose result does not depend on how punctual the replay is."""
    model.save(tmp_path / "model.json")
    capture = stranger(2)
    write(replace(capture, labels=capture.ids > 0), tmp_path / "attack.csv")
    return tmp_path / "model.json", tmp_path / "attack.csv"


@pytest.fixture(autouse=True)
def _no_wait_for_the_adapter_to_boot(monkeypatch):
    monkeypatch.setenv("CAN_CONFIG", '{"sleep_after_open": 0}')


def wiring(served):
    return "--port", served.uart_port, "--interface", "slcan", "--adapter", served.can_port


def test_live_scores_the_kit_and_events_reads_its_alarm(cli, served, files):
    result = cli("live", *files, *wiring(served), "--bench", "--repeat", 2, "--json").json
    assert (result["valid"], result["kit"], result["offline"]["f1"]) == (True, "EMULATED KIT", 1)
    assert [(run["frames"], run["detection"]["f1"]) for run in result["runs"]] == [(400, 1)] * 2
    assert result["spread"]["f1"] == {"mean": 1, "min": 1, "max": 1, "std": 0}
    assert result["runs"][0]["cost"]["core_cycles"]["mean"] > 0 < result["modelled"]["core_cycles"]["mean"]

    events = cli("events", files[0], "--port", served.uart_port, "--json").json["events"]
    stored = [(event["arbitration_id"], event["on_bench"]) for event in events]
    assert stored == [("0x7A5", True)] * sum(len(run["detection"]["alarms"]) for run in result["runs"])
    assert ("7A5#" in cli("events", "--port", served.uart_port).out) == bool(events)


def test_an_invalid_run_has_no_scores_and_exits_1(cli, served, files, drive):
    learn([drive], scorer="rules").save(files[0])
    outcome = cli("live", *files, *wiring(served), "--bench", "--load", 100)
    assert outcome.status == 1
    assert "INVALID: the kit holds model" in outcome.out


def test_live_sends_nothing_unless_the_bench_is_confirmed(cli, served, files):
    assert "--bench" in cli("live", *files, *wiring(served)).refusal
    assert "name the CAN adapter" in cli("live", *files, "--port", served.uart_port, "--bench").refusal
    assert served.board.frames == 0


def test_an_adapter_that_is_not_there_is_named(cli, served, files, tmp_path):
    for interface in ("slcan", "no_such_interface"):
        arguments = "--port", served.uart_port, "-i", interface, "-a", tmp_path / "absent", "--bench"
        assert "absent: cannot open it" in cli("live", *files, *arguments).refusal


def test_over_uart_needs_no_adapter(cli, served, files):
    result = cli("live", *files, "--port", served.uart_port, "--over-uart", "--json").json
    assert (result["frames"], result["mismatches"]) == (400, 0)


def test_monitor_switches_the_kit_and_reports(cli, served):
    outcome = cli("monitor", "--port", served.uart_port, "--seconds", 0.3, "--timing-only", "--json")
    assert (outcome.json["alarms"], outcome.json["reset_cause"]) == ([], "power")
    assert "500 kbit/s with the timing rule" in outcome.err


@pytest.mark.parametrize("command", ["monitor", "events"])
def test_a_port_that_is_absent_or_taken_is_named(cli, served, tmp_path, command):
    assert "No such file" in cli(command, "--port", tmp_path / "ttyUSB9").refusal
    with serial.Serial(served.uart_port, exclusive=True):
        assert "another program has it open" in cli(command, "--port", served.uart_port).refusal
