"""What the default detector makes of attacks on, and harmless changes to, the synthetic vehicle."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest

from canwarden import traffic
from canwarden.detector import Detector, Reason
from canwarden.fields import Field, find_layouts
from canwarden.study.metrics import Confusion
from canwarden.traffic import Attacker, Kind

SPEED = {"can_id": 0x0B4, "field": Field(48, 16, big_endian=True)}
YAW_RATE = {"can_id": 0x0C4, "field": Field(48, 16, big_endian=True, signed=True)}
BRAKE_LIGHT = {"can_id": 0x260, "field": Field(2, 1)}


@pytest.fixture(scope="module")
def detector(model):
    return Detector(model)


@pytest.fixture(scope="module")
def layouts():
    return find_layouts([traffic.drive(120, seed=1)])


def attack(drive, layouts, kind, **aim):
    attacker = Attacker(drive, layouts)
    return attacker.apply([attacker.plan(kind, start_s=10, duration_s=5, **aim)])


def test_another_drive_raises_no_alarm(detector):
    assert detector.scan(traffic.drive(300, seed=7)).alarms == []


@pytest.mark.parametrize(
    ("kind", "aim", "cause", "words", "least_f1"),
    [
        (Kind.FLOOD, {}, Reason.UNKNOWN_ID, "0x000 is on the bus as an unknown ID", 0.99),
        (Kind.FLOOD, {"can_id": 0x0B0}, Reason.EARLY, "beside its 9.999 ms rhythm", 0.98),
        (Kind.FLOOD, {"can_id": 0x610}, Reason.FLOOD, "0x610 floods", 0.98),
        (Kind.FABRICATION, SPEED, Reason.EARLY, "0x0B4 has extra frames", 0.98),
        (Kind.OFFSET, {**YAW_RATE, "amount": 900}, Reason.JUMP, "0x0C4 bytes 0-1 jumped", 0.9),
        (Kind.DRIFT, {**SPEED, "amount": 1500}, Reason.RELATION, "0x0B4 bytes 0-1 disagrees with 0x0D0", 0.6),
        (Kind.FLAG, BRAKE_LIGHT, Reason.LINK, "0x260 bit 2 disagrees with 0x0A0, 0x140 and 0x0B4", 0.9),
    ],
)
def test_one_attack_is_one_alarm_that_explains_itself(
    detector, drive, layouts, kind, aim, cause, words, least_f1
):
    attacked = attack(drive, layouts, kind, **aim)
    scan = detector.scan(attacked)
    (alarm,) = scan.alarms
    assert (alarm.cause, alarm.kind) == (cause, "implausible signal" if "masq" in kind else "intrusion")
    assert words in alarm.reason
    assert 10 <= alarm.start_s < 13
    assert alarm.end_s == pytest.approx(15, abs=0.2)
    assert Confusion.of(attacked.labels, scan.flags).f1 >= least_f1


def test_a_counter_that_stops_is_an_intrusion(detector, drive, layouts):
    counter = layouts[0x1C8].counters[0].field
    (alarm,) = detector.scan(attack(drive, layouts, Kind.FREEZE, can_id=0x1C8, field=counter)).alarms
    assert (alarm.can_id, alarm.cause) == (0x1C8, Reason.COUNTER)


def test_fuzzing_hundreds_of_ids_is_one_alarm(detector, drive, layouts):
    (alarm,) = detector.scan(attack(drive, layouts, Kind.FUZZING)).alarms
    assert len(alarm.other_ids) > 300


def test_the_timing_baseline_misses_a_masquerade(model, drive, layouts):
    assert not Detector(model, baseline=True).scan(attack(drive, layouts, Kind.DRIFT, **SPEED)).flags.any()


def test_a_brief_jam_of_the_bus_does_not_hide_a_masquerade(detector, drive, layouts):
    attacked = attack(drive, layouts, Kind.OFFSET, **SPEED, amount=3000)
    jammed = attacked[attacked.seconds % 1 < 0.8]
    assert Confusion.of(jammed.labels, detector.scan(jammed).flags).f1 > 0.85


def test_an_id_that_stops_is_missed_but_a_vehicle_that_stops_is_not(detector, drive):
    late = drive.seconds > 10
    (alarm,) = detector.scan(drive[~(late & (drive.ids == 0x2F0))]).alarms
    assert (alarm.can_id, alarm.cause) == (0x2F0, Reason.SILENT)
    assert alarm.reason.startswith(("0x2F0 has fallen silent for 9.", "0x2F0 has fallen silent for 10."))
    assert 10.5 < alarm.start_s < 11.6
    assert detector.scan(drive[~(late & (drive.ids < 0x400))]).alarms == []


@pytest.mark.parametrize(
    "vary",
    [
        lambda drive: traffic.shift_periods(drive, 10),
        lambda drive: traffic.shift_periods(drive, -10),
        lambda drive: traffic.add_jitter(drive, 2),
        lambda drive: traffic.add_jitter(drive, 7),
        lambda drive: replace(drive, t_us=drive.t_us // 10_000 * 10_000),
        lambda drive: traffic.drop_frames(drive, 20),
        lambda drive: replace(drive, t_us=drive.t_us + 3_000_000 * (drive.seconds > 9)),
    ],
    ids=["slower", "faster", "jitter", "much jitter", "a coarse clock", "dropped frames", "bus silence"],
)
def test_harmless_changes_raise_no_alarm(detector, drive, vary):
    assert detector.scan(vary(drive)).alarms == []


class TestAdaptation:
    @pytest.fixture
    def adaptive(self, model):
        assert not model.adapt
        return Detector(msgspec.structs.replace(model, adapt=True))

    def test_it_finds_a_sister_vehicles_periods(self, adaptive, drive):
        adaptive.reset()
        adaptive.feed(traffic.shift_periods(drive, 5))
        trim = adaptive.state.tracks[adaptive.model.index_by_id[0x0B0]].trim
        assert trim / 1024 == pytest.approx(0.05, abs=0.015)

    def test_an_attacker_cannot_drag_a_period_past_its_bound(self, adaptive):
        """The period falls from 10 ms to 5 ms over 10 minutes."""
        adaptive.reset()
        t_us, gaps_us = 0, np.linspace(10_000, 5_000, 80_000).astype(int).tolist()
        for gap_us in gaps_us:
            t_us += gap_us
            if adaptive.step(t_us, 0x0B0, bytes(8)).alarm:
                break
        assert adaptive.state.tracks[adaptive.model.index_by_id[0x0B0]].trim >= -127
        assert 6_000 < gap_us < 7_500
