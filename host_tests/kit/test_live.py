from dataclasses import replace

import can
import numpy as np
import pytest

from canwarden.capture import read
from canwarden.codegen.firmware import build
from canwarden.detector import Detector
from canwarden.errors import InputError
from canwarden.kit.crosscheck import crosscheck
from canwarden.kit.link import KitError
from canwarden.kit.live import run_live
from canwarden.kit.messages import Settings
from canwarden.learning import learn
from canwarden.study.metrics import Confusion
from canwarden.traffic import Attacker, Kind
from host_tests.kit.bench import Bench, frames, stranger

SETTINGS = Settings(500_000)


@pytest.fixture(scope="module")
def attacked(drive):
    attacker = Attacker(drive.between(0, 3))
    return attacker.apply([attacker.plan(Kind("fabrication"), start_s=1.5, duration_s=1)])


@pytest.fixture(scope="module")
def short(drive):
    return drive.between(0, 0.6)


@pytest.fixture(scope="module")
def other_model(drive):
    return learn([drive], scorer="rules")


def live(bench, model, capture):
    return run_live(bench.kit(), bench, model, capture, SETTINGS)


def test_a_lone_adapter_gets_the_offline_result(image, model, attacked):
    bench = Bench(image, other_nodes=False)
    run, offline = live(bench, model, attacked), Detector(model).scan(attacked)
    assert run.problems == []
    assert offline.flags.any()
    assert (
        run.scan.flags != offline.flags
    ).sum() <= 0.05 * offline.flags.sum()  # the wire shifts times a little
    assert [alarm.can_id for alarm in run.scan.alarms] == [alarm.can_id for alarm in offline.alarms] != []
    assert 0 < run.cpu_load < 0.05
    assert run.late_s.max() < 0.001
    assert (bench.board.can.unacknowledged, bench.board.can.mode) == (0, "silent")


def test_a_punctual_replay_of_a_road_masquerade_scores_as_scan_does(shared_data):
    road = shared_data / "attacks" / "road"
    model = learn(
        [read(road / f"{name}.log.gz") for name in ("correlated_signal_attack_2", "fuzzing_attack_1")]
    )
    capture = read(road / "correlated_signal_attack_3_masquerade.log.gz")
    run = live(Bench(build(model), other_nodes=False), model, capture)
    offline = Confusion.of(capture.labels, Detector(model).scan(capture).flags).f1
    assert offline > 0.3
    assert Confusion.of(capture.labels, run.scan.flags).f1 == pytest.approx(offline, abs=0.02)


def test_after_a_stall_the_frames_keep_their_spacing(bench, model, drive):
    send, sent_s = bench.send, []

    def stall_once(message):
        if len(sent_s) == 1500:
            bench.sleep(0.05)
        sent_s.append(bench.monotonic())
        send(message)

    bench.send, clean = stall_once, drive.between(0, 2)
    run = live(bench, model, clean)
    assert np.flatnonzero(run.late_s > 0.001).tolist() == [1500]
    assert np.flatnonzero(np.abs(np.diff(sent_s) - np.diff(clean.seconds)) > 0.001).tolist() == [1499]


def test_frames_still_queued_at_the_end_are_waited_for(bench, model):
    run = live(bench, model, frames([0x7A5] * 5000, gap_us=0, length=8))
    assert run.problems == []
    assert run.scan.flags.all()


@pytest.mark.parametrize("bitrate", [500_000, 250_000])
def test_nothing_is_sent_onto_a_bus_with_other_traffic(image, model, drive, short, bitrate):
    bench = Bench(image, strict=False)
    bench.board.can.bitrate = bitrate
    bench.board.can.replay(drive)
    bench.send = lambda _message: pytest.fail("a frame was sent")
    with pytest.raises(KitError, match="from other nodes"):
        live(bench, model, short)
    assert bench.board.can.mode == "silent"


def test_another_model_makes_the_run_invalid(bench, other_model, short):
    run = live(bench, other_model, short)
    assert run.scan is None
    assert [f"not {other_model.hash:08X}" in problem for problem in run.problems] == [True]


def test_a_missing_frame_makes_the_run_invalid(bench, model, short):
    send, rows = bench.send, iter(range(len(short)))
    bench.send = lambda message: next(rows) == 100 or send(message)
    (problem,) = live(bench, model, short).problems
    assert f"{len(short)} frames were sent and the kit judged {len(short) - 1}" in problem


def test_an_extra_frame_makes_the_run_invalid(bench, model, short):
    bench.after(0.9, lambda: bench.board.can.send(b"", 0x001))
    (problem,) = live(bench, model, short).problems
    assert f"judged {len(short) + 1}" in problem


def test_another_order_makes_the_run_invalid(bench, model):
    send, swapped = bench.send, iter([0x101, 0x100])
    bench.send = lambda _message: send(can.Message(arbitration_id=next(swapped), is_extended_id=False))
    (problem,) = live(bench, model, frames([0x100, 0x101])).problems
    assert "another order" in problem


def test_flags_lost_to_noise_make_the_run_invalid(bench, model, drive):
    bench.after(0.9, lambda: setattr(bench, "garble", lambda received: received[::-1]))
    bench.after(1.3, lambda: setattr(bench, "garble", lambda received: received))
    (problem,) = live(bench, model, drive.between(0, 1)).problems
    assert "lost on the serial line" in problem


def test_a_reset_makes_the_run_invalid(bench, model, short):
    bench.after(0.9, lambda: bench.board.reset(1))
    (problem,) = live(bench, model, short).problems
    assert "restarted during the run (its last reset: pin)" in problem


def test_an_unplugged_kit_ends_the_run_with_a_message(bench, model, short):
    bench.after(0.9, lambda: setattr(bench, "unplugged", True))
    with pytest.raises(KitError, match="unplugged"):
        live(bench, model, short)


def test_a_kit_without_power_ends_the_run_with_a_message(bench, model, drive):
    bench.after(0.9, bench.board.power_off)
    with pytest.raises(KitError, match="stopped answering"):
        live(bench, model, drive)


def test_a_full_queue_is_waited_out_and_a_dead_adapter_is_not(bench, model, short):
    send, refusals = bench.send, iter(range(20))

    def refuse(_message):
        raise can.CanOperationError("No buffer space available")

    bench.send = lambda message: send(message) if next(refusals, None) is None else refuse(message)
    run = live(bench, model, short)
    assert run.problems == []
    assert run.late_s[0] > 0.003
    bench.send = refuse
    with pytest.raises(InputError, match="adapter takes no frames"):
        live(bench, model, short)
    assert bench.board.can.mode == "silent"


@pytest.mark.parametrize("timing_only", [False, True])
def test_the_target_agrees_with_the_host_bit_for_bit(bench, model, attacked, timing_only):
    wrapping = replace(attacked, t_us=attacked.t_us + 2**32 - 1_700_000).between(0, 1.9)
    check = crosscheck(bench.kit(), model, wrapping, timing_only=timing_only)
    assert (check.frames, len(check.mismatched_rows)) == (len(wrapping), 0)
    assert bench.board.can.mode == "silent"


def test_the_check_survives_damaged_answers(bench, model, short):
    random = np.random.default_rng(1)
    bench.garble = lambda received: received[1:] if random.random() < 0.1 else received
    kit = bench.kit()
    assert len(crosscheck(kit, model, short).mismatched_rows) == 0
    assert kit.messages_lost


def test_the_check_notices_a_kit_that_judges_otherwise(bench, image, model):
    def forget():
        detector = image.symbols["detector"]
        for address in range(detector.address, detector.address + detector.size, 4):
            bench.board.mem32[address] = 0

    bench.after(0.3, forget)
    rows = crosscheck(bench.kit(), model, stranger(4)).mismatched_rows
    assert 0 < len(rows) < 800


def test_the_check_refuses_another_model(bench, other_model, short):
    with pytest.raises(KitError, match="the kit holds model"):
        crosscheck(bench.kit(), other_model, short)
