import json
from dataclasses import replace

import cantools
import numpy as np
import pytest

from canwarden import traffic
from canwarden.capture import EXTENDED, read, write
from canwarden.fields.dbc import read_dbc
from canwarden.signals import examples, find_signals, load_classifier, training
from canwarden.signals.classifier import SHIPPED
from canwarden.signals.distance import is_wrapping_total
from canwarden.signals.labels import KINDS, agreement, find_references
from canwarden.signals.naming import name_traces
from canwarden.signals.traces import readings, trace_fields


@pytest.fixture(scope="module")
def drive():
    return traffic.drive(60, seed=1000)  # no sister drove this journey


@pytest.fixture(scope="module")
def found(drive):
    return find_signals([drive])


@pytest.fixture
def log(drive, tmp_path):
    write(drive.between(0, 30), tmp_path / "drive.log")
    return tmp_path / "drive.log"


def quantity(signal):
    (message,) = [message for message in traffic.MESSAGES if message.can_id == signal.can_id]
    return next(true.field.name for true in message.signals if true.field.mask & signal.field.mask)


def test_the_built_in_vehicle_is_named(found):
    named = {signal.field.name: quantity(signal) for signal in found.named}
    assert len(named) == len(found.named)
    expected = {"Speed": "speed_kmh", "EngineRPM": "engine_rpm", "Steering": "steering_deg"}
    expected |= {"Pedal": "pedal_percent", "Odometer": "odometer_km", "WheelSpeed_4": "wheel_rr_kmh"}
    assert expected.items() <= named.items()
    assert all(0 < signal.confidence <= 1 for signal in found.named)
    assert found.advice == []


def test_the_dbc_is_strict_and_decodes_to_the_same_values(found, tmp_path):
    found.save_dbc(tmp_path / "car.dbc")
    database = cantools.database.load_file(tmp_path / "car.dbc", strict=True)
    assert len(database.messages) == len(traffic.MESSAGES)
    for message in database.messages:
        can_id = message.frame_id | EXTENDED * message.is_extended_frame
        payloads = found.timeline.frames[can_id].payloads[-1:]
        decoded = message.decode(int(payloads[0]).to_bytes(8, "little")[: message.length])
        assert sorted(decoded.values()) == sorted(f.read(payloads)[0] for _, f in found.layouts[can_id].parts)
        assert all((signal.scale, signal.offset, signal.unit) == (1, 0, None) for signal in message.signals)
    messages = read_dbc(tmp_path / "car.dbc")
    assert all(signal.field in messages[signal.can_id].fields for signal in found.named)


@pytest.mark.parametrize("seconds", [1e-6, 0.3, 4, 10])
def test_a_short_log_gets_advice_and_a_dbc(drive, tmp_path, seconds):
    short = find_signals([drive.between(0, seconds)])
    assert "too short" in short.advice[0]
    short.save_dbc(tmp_path / "car.dbc")
    assert cantools.database.load_file(tmp_path / "car.dbc", strict=True).messages


def test_a_bus_on_which_nothing_moves_gets_no_name(drive):
    still = find_signals([replace(drive, payloads=np.zeros_like(drive.payloads))])
    assert still.named == []
    assert "stand still" in still.advice[0]


def test_a_missing_kind_is_not_invented(drive):
    steering_ids = [message.can_id for message in traffic.MESSAGES if message.sender == "steering"]
    found = find_signals([drive[~np.isin(drive.ids, [*steering_ids, 0x0C4, 0x164, 0x310])]])
    assert {"steering", "odometer"}.isdisjoint(signal.kind for signal in found.named)
    assert len(found.advice) == 2


def test_steering_that_the_classifier_overlooks_is_found_by_the_wheels(found):
    traces = trace_fields(found.timeline, found.layouts)
    opinion = load_classifier().classify(traces)
    opinion.chances[:, KINDS.index("steering")] = 0
    named = [signal for signal in name_traces(traces, opinion) if signal.kind == "steering"]
    assert {quantity(signal) for signal in named} == {"steering_deg"}
    assert named[0].confidence <= 0.3


def test_a_total_wraps_and_a_pedal_does_not():
    assert is_wrapping_total(np.arange(0.0, 200, 3) % 64, 6)
    assert not is_wrapping_total(np.append(np.arange(64.0), 0), 6)
    assert not is_wrapping_total(np.tile([0.0, 9, 20, 40, 63, 50, 10], 5), 6)


def test_a_distance_counter_is_no_pedal(shared_data):
    found = find_signals([read(log) for log in sorted((shared_data / "vehicles/scion_xb").glob("*.gz"))])
    assert {signal.can_id for signal in found.named if signal.kind == "pedal"} == {0x2C1}


def test_a_displays_whole_miles_are_no_wheels(shared_data):
    found = find_signals([read(shared_data / "vehicles/honda_civic_8th/vsslog.log.gz")])
    assert {signal.kind for signal in found.named if signal.can_id == 0x309} == {"speed"}


def test_not_available_is_replaced_by_the_last_reading():
    assert readings(np.array([0xFFFF, *range(10), 0xFFFF])).tolist() == [0, *range(10), 9]


@pytest.mark.parametrize(
    ("path", "kinds"),
    [
        ("honda_civic_8th/40mph.trc.gz", {"speed": "Speed", "rpm": "EngineRPM"}),
        ("honda_civic_typer_2019/turnonanddrive.log.gz", {"speed": "Speed", "steering": "Steering"}),
        ("nissan_leaf_ze0/leaf_on_Driveincircle_off.txt.gz", {"speed": "Speed"}),
    ],
)
def test_makes_that_the_classifier_has_not_seen(shared_data, path, kinds):
    log = shared_data / "vehicles" / path
    found = find_signals([read(log)])
    references = find_references(read_dbc(next(log.parent.glob("*.dbc"))), {})
    traces = trace_fields(found.timeline, found.layouts)
    for kind, name in kinds.items():
        (signal,) = [signal for signal in found.named if signal.field.name == name]
        row = [(can_id, field.mask) for can_id, field in traces.places].index(
            (signal.can_id, signal.field.mask)
        )
        assert agreement(traces, references[kind])[row] >= 0.98


@pytest.mark.parametrize("path", ["scion_xb/revrevrev.log.gz", "chevrolet_camaro/reverselog.trc.gz"])
def test_a_real_car_that_stands_gets_no_speed(shared_data, path):
    found = find_signals([read(shared_data / "vehicles" / path)])
    assert {"speed", "wheel_speed", "odometer"}.isdisjoint(signal.kind for signal in found.named)
    assert "stand still" in found.advice[0]


def test_the_command_writes_a_dbc_and_a_report(cli, log, tmp_path):
    result = cli("signals", log, "-o", tmp_path / "car.dbc", "--report", tmp_path / "car.html", "--json").json
    assert result["signals"][0]["name"] == "Speed"
    assert {field["role"] for field in result["fields"]} >= {"signal", "code", "counter", "checksum"}
    assert " SG_ Speed :" in (tmp_path / "car.dbc").read_text()
    page = (tmp_path / "car.html").read_text()
    assert all(part in page for part in ("Bit maps", "Raw counts", "Persistence diagrams", "Mapper graph"))
    assert "EngineRPM" in cli("signals", log).out


def test_a_log_is_never_overwritten(cli, log):
    assert "choose another name" in cli("signals", log, "-o", log).refusal


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content.update(format_version=2), "format version 2"),
        (lambda content: content["first_look"][0]["hidden"].pop(), "sizes"),
        (lambda content: content["first_look"].clear(), "not a signal classifier"),
        (lambda content: content["first_look"][0]["features"].__setitem__(0, "colour"), "colour"),
    ],
)
def test_a_damaged_classifier_is_refused(cli, log, tmp_path, damage, cause):
    content = json.loads(SHIPPED.read_text())
    damage(content)
    (tmp_path / "own.json").write_text(json.dumps(content))
    assert (
        cause
        in cli("signals", log, "--classifier", tmp_path / "own.json", "-o", tmp_path / "car.dbc").refusal
    )
    assert not (tmp_path / "car.dbc").exists()


@pytest.fixture
def vehicle(log, monkeypatch):
    """A folder with a log and a DBC file that has an unusual name for speed; training is cut short."""
    monkeypatch.setattr(examples, "SISTERS", 4)
    monkeypatch.setattr(examples, "CROPS", 2)
    monkeypatch.setattr(training, "NETWORKS", 1)
    monkeypatch.setattr(training, "DRAWS", 6000)
    signal = ' SG_ Tempo : 7|16@0+ (0.01,0) [0|0] "" X'
    (log.parent / "own.dbc").write_text(f"BO_ 180 Brakes: 8 X\n{signal}\n")
    return log.parent


def test_training_adds_to_the_shipped_classifier(cli, vehicle, tmp_path_factory):
    output = tmp_path_factory.mktemp("trained") / "own.json"
    result = cli("signals", "train", vehicle, "--name", "speed=Tempo", "-o", output, "--json").json
    assert list(result["kinds"].values()) == [["speed"]]
    assert load_classifier(output).first_look[:-1] == load_classifier().first_look
    first = cli("signals", vehicle / "drive.log", "--classifier", output, "--json").json["signals"][0]
    assert first["name"] == "Speed"


def test_a_classifier_may_use_topology(cli, vehicle, log):
    output = vehicle / "own.json"
    arguments = ["--dbc", vehicle / "own.dbc", "--name", "speed=Tempo", "--method", "both", "-o", output]
    assert cli("signals", "train", log, *arguments).status == 0
    assert {"entropy_h1", "copies"} <= set(load_classifier(output).first_look[0].features)
    assert cli("signals", log, "--classifier", output, "--json").json["signals"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "--name speed="),
        (["--name", "speed=Pace"], "no such signal"),
        (["--name", "gear=G"], "one of speed"),
    ],
)
def test_training_says_what_it_lacks(cli, vehicle, options, cause):
    assert cause in cli("signals", "train", vehicle, *options, "-o", vehicle / "own.json").refusal
