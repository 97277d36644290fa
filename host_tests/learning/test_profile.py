"""What is learned about the synthetic vehicle, whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

import canwarden as cw
from canwarden import traffic
from canwarden.detector import Reason
from canwarden.fields import Field
from canwarden.learning import Learner, run_course
from canwarden.traffic import Attacker, Kind
from host_tests.detector.made_up import capture_of

OIL = Field(8, 8)  # in 0x280
WHEEL = Field(48, 16, big_endian=True)  # in 0x0B0


def profile_of(model, can_id):
    return model.profiles[model.index_by_id[can_id]]


def rules(*captures):
    return Learner(captures).rules


def forge(capture, can_id, field, value, start_s, end_s):
    chosen = (capture.ids == can_id) & (capture.seconds >= start_s) & (capture.seconds < end_s)
    forged = field.write(capture.payloads, np.full(len(capture), value))
    return replace(capture, payloads=np.where(chosen, forged, capture.payloads))


def one_id(gaps_us):
    return capture_of([(t_us, 0x10, 1, 0, False) for t_us in np.cumsum(gaps_us).tolist()])


def test_periods_lengths_counters_and_checksums(model):
    for message in traffic.MESSAGES:
        profile = profile_of(model, message.can_id)
        assert profile.lengths == (message.length,)
        assert profile.periodic == (message.period_ms is not None), profile.id
        assert (profile.checksum is None) == (message.checksum is None), profile.id
        if message.period_ms:
            assert profile.period_us == pytest.approx(1000 * message.period_ms, rel=0.001)
        if message.counter and message.period_ms <= 100:
            assert [counter.field.mask for counter in profile.counters] == [message.counter.field.mask]


def test_speed_is_predicted_from_speed_in_other_ids(model):
    speeds = {cw.capture.format_id(can_id) for can_id, _ in traffic.true_signals("speed_kmh")}
    for signal in profile_of(model, 0x0B0).signals:
        sources = {witness.id for witness in signal.relation.witnesses}
        assert len(sources) == 2
        assert sources <= speeds


@pytest.mark.parametrize(
    "gaps_us",
    [
        [4_000, 16_000] * 500,
        10_000 * np.random.default_rng(0).geometric(0.4, 1000),
        np.diff(np.arange(1000) * 10_000 + np.random.default_rng(0).integers(6_000, size=1000)),
    ],
    ids=["uneven pairs", "most frames dropped", "a late logger"],
)
def test_the_period_behind_a_bad_logger(gaps_us):
    (profile,) = rules(one_id(gaps_us)).profiles
    assert profile.periodic
    assert profile.period_us == pytest.approx(10_000, rel=0.005)


def test_an_id_that_also_sends_on_change_gets_spare_frames_and_is_still_guarded():
    normal = [100_000] * 30 + [30_000, 70_000]
    detector = cw.Detector(rules(one_id(normal * 20)))
    assert not detector.scan(one_id(normal * 5)).flags.any()
    assert [alarm.cause for alarm in detector.scan(one_id(normal + [50_000] * 100)).alarms] == [Reason.EARLY]


def test_a_logger_that_drops_frames_teaches_the_same(drive):
    detector = cw.Detector(rules(traffic.drop_frames(traffic.drive(120, seed=1), 15)))
    assert detector.scan(drive).alarms == []
    (alarm,) = detector.scan(forge(drive, 0x0B0, WHEEL, 20_000, 10, 15)).alarms
    assert alarm.can_id == 0x0B0


def test_a_few_hidden_attack_frames_do_not_blind_it(drive):
    attacker = Attacker(traffic.drive(120, seed=1))
    hidden = [
        attacker.plan(Kind.FLOOD, start_s=20, duration_s=0.05),
        attacker.plan(Kind.FUZZING, start_s=40, duration_s=0.2),
        attacker.plan(Kind.FABRICATION, start_s=60, duration_s=0.2, can_id=0x0B0, field=WHEEL, amount=20_000),
    ]
    tainted = forge(replace(attacker.apply(hidden), labels=None), 0x280, OIL, 30, 80, 80.3)
    detector = cw.Detector(rules(tainted))
    assert detector.scan(drive).alarms == []
    attacker = Attacker(drive)
    for attacked in (
        attacker.apply([attacker.plan(Kind.FLOOD, start_s=10)]),
        attacker.apply([attacker.plan(Kind.FABRICATION, start_s=10, can_id=0x0B0, field=WHEEL, amount=5)]),
        forge(drive, 0x0B0, WHEEL, 20_000, 10, 15),
        forge(drive, 0x280, OIL, 30, 10, 15),
    ):
        assert len(detector.scan(attacked).alarms) == 1


def test_the_log_of_a_false_alarm_silences_it_and_nothing_else(model, drive):
    """A sensor is unavailable for a while, and an accessory is plugged in."""
    odd = traffic.add_id(forge(traffic.drive(30, seed=5), 0x280, OIL, 0xFF, 12, 16), 0x555)
    assert {alarm.can_id for alarm in cw.Detector(model).scan(odd).alarms} == {0x280, 0x555}
    detector = cw.Detector(rules(traffic.drive(120, seed=1), odd))
    assert detector.scan(odd).alarms == []
    assert [alarm.can_id for alarm in detector.scan(forge(drive, 0x280, OIL, 220, 10, 15)).alarms] == [0x280]


def test_labelled_frames_stay_out_of_the_profile(drive):
    attacker = Attacker(drive)
    attacked = attacker.apply([attacker.plan(Kind.FUZZING)])
    assert rules(attacked) == rules(drive)


def test_a_dbc_names_the_signal_in_an_alarm(drive, tmp_path):
    dbc = tmp_path / "car.dbc"
    dbc.write_text('BO_ 176 Wheels: 8 ABS\n SG_ FrontLeft : 7|16@0+ (0.01,0) [0|655] "km/h" ECU\n')
    detector = cw.Detector(cw.learn([traffic.drive(60, seed=1)], dbc=dbc, scorer="rules"))
    (alarm,) = detector.scan(forge(drive, 0x0B0, WHEEL, 20_000, 10, 15)).alarms
    assert alarm.reason.startswith("0x0B0 FrontLeft ")


@pytest.mark.parametrize(
    "gaps_us", [[0, 10_000_000], [5_000] * 20 + [6_000_000], [700_000] * 12, [20_000_000] * 12]
)
def test_sparse_traffic_is_learned_or_refused_in_one_line(gaps_us):
    capture = one_id(gaps_us)
    if len(capture) < 10:
        with pytest.raises(cw.InputError, match="2 clean frames"):
            run_course([capture])
    else:
        assert cw.Detector(run_course([capture]).model).scan(capture).alarms == []


def test_another_vehicles_dbc_is_refused(drive, tmp_path):
    dbc = tmp_path / "other.dbc"
    dbc.write_text("".join(f"BO_ {can_id} M{can_id}: 8 ECU\n\n" for can_id in range(170, 190)))
    with pytest.raises(cw.InputError, match=r"other\.dbc: only 2 of its 20 messages"):
        cw.learn(drive, dbc=dbc)
