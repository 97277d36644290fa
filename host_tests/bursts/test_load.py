from dataclasses import replace

import numpy as np
import pytest

from canwarden import read
from canwarden.bursts import explain_bursts
from canwarden.traffic import bus
from canwarden.traffic.edits import Edit, apply_edits, new_frames


@pytest.mark.parametrize("length_s", [0.04, 0.15, 2.0])
def test_a_burst_is_cut_to_the_millisecond_and_its_sender_named(plant, length_s):
    result = explain_bursts(plant([10, 50], length_s=length_s))
    assert [burst.start_s for burst in result.bursts] == pytest.approx([10, 50], abs=0.004)
    for burst in result.bursts:
        assert length_s - 0.003 < burst.end_s - burst.start_s < 1.1 * length_s + 0.01
        assert [sender.arbitration_id for sender in burst.senders] == ["0x050"]
        assert burst.senders[0].extra_frames == pytest.approx(length_s / 0.00026, abs=3)
    assert "too few" in result.answer
    assert not result.causes
    assert result.to_dict()["test"]["balanced_accuracy"] is None


@pytest.mark.parametrize("overwritten", [False, True])
def test_delays_are_those_of_the_bus_model(overwritten):
    due_us = np.arange(0, 5_000_000, 10_000)
    flood = Edit(new_frames(np.arange(2_003_000, 2_200_000, 200), 0x200, 8, 0, attack=False))
    low = Edit(new_frames(due_us + 5000, 0x600, 8, 1, attack=False))
    sent = bus.arbitrate(apply_edits(new_frames(due_us, 0x100, 8, 1, attack=False), [flood, low]))
    rows = np.flatnonzero(sent.ids == 0x600)
    waits_ms = (sent.t_us[rows] - due_us - 5000) / 1000
    if overwritten:  # a controller with one mailbox sends a single frame when the bus is free again
        sent = apply_edits(sent, [Edit(removed=rows[waits_ms > 1][1:])])

    result = explain_bursts(sent)
    delays = {victim.arbitration_id: victim.max_delay_ms for victim in result.delays}
    assert delays["0x600"] == pytest.approx(waits_ms.max(), abs=1)
    assert delays["0x100"] < 0.5
    assert result.bursts[0].delays[0].arbitration_id == "0x600"


def test_load_is_counted_in_bits_not_frames(calm):
    times_us = np.arange(10_000_000, 10_300_000, 500)
    for length, count in (0, 0), (8, 1):
        more = Edit(new_frames(times_us, 0x050, length, 0, attack=False))
        assert len(explain_bursts(apply_edits(calm, [more])).bursts) == count


def test_a_calm_log_gets_a_plain_answer(calm):
    result = explain_bursts(calm)
    assert result.answer.startswith("No bursts")
    assert not result.bursts


@pytest.mark.parametrize("frames", [1, 2, 50])
def test_a_tiny_log_has_no_bursts(calm, frames):
    assert explain_bursts(calm[:frames]).answer.startswith("No bursts")


def test_periodic_frames_that_line_up_are_no_burst():
    steady = new_frames(np.arange(0, 5_000_000, 500), 0x100, 8, 0x5555_5555_5555_5555, attack=False)
    clumps_us = (np.arange(100_000, 5_000_000, 200_000)[:, None] + np.arange(0, 25_000, 500)).ravel()
    capture = apply_edits(
        steady, [Edit(new_frames(clumps_us, 0x200, 8, 0x5555_5555_5555_5555, attack=False))]
    )
    assert not explain_bursts(capture).bursts
    assert len(explain_bursts(capture, threshold=0.62, models="tree").bursts) == 25


def test_a_stalled_logger_makes_no_burst(drive):
    t_us = drive.t_us.copy()
    held = np.flatnonzero((t_us > 5_000_000) & (t_us < 5_600_000))
    t_us[held] = 5_600_000 - np.arange(len(held))[::-1]
    assert not explain_bursts(replace(drive, t_us=t_us)).bursts


def test_threshold_and_bitrate_move_what_counts(plant):
    capture = plant([10], length_s=0.03)
    assert len(explain_bursts(capture).bursts) == 1
    assert not explain_bursts(capture, threshold=0.9).bursts
    assert not explain_bursts(capture, bitrate=1_000_000, threshold=0.5).bursts


def test_real_floods_are_found_and_real_drives_have_none(shared_data):
    for name in "alfa_giulia/drive_3.csv.gz", "honda_civic_typer_2019/turnonanddrive.log.gz":
        assert not explain_bursts(shared_data / "vehicles" / name).bursts
    capture = read(shared_data / "attacks/j1939/dos_full.log.gz")
    bursts = explain_bursts(capture, bitrate=250_000).bursts
    flooded_s = capture.seconds[capture.labels]
    assert len(bursts) == 1
    assert (bursts[0].start_s, bursts[0].end_s) == pytest.approx((flooded_s[0], flooded_s[-1]), abs=0.2)
