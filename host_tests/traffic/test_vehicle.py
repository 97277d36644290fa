import numpy as np
import pytest

from canwarden.errors import InputError
from canwarden.traffic import MESSAGES, bus, drive, journey, true_signals


@pytest.fixture(scope="module")
def minute():
    return drive(60, seed=1)


def test_a_seed_fixes_the_drive_and_every_seed_is_the_same_car(minute):
    again, other = drive(60, seed=1), drive(60, seed=2)
    assert np.array_equal(again.t_us, minute.t_us)
    assert np.array_equal(again.payloads, minute.payloads)
    assert not np.array_equal(other.payloads[:1000], minute.payloads[:1000])
    assert set(other.ids) == set(minute.ids) == {message.can_id for message in MESSAGES}


def test_the_frames_fit_on_the_wire(minute):
    assert np.array_equal(bus.queue(minute).t_us, minute.t_us)
    assert 0.15 < bus.mean_load(minute) < 0.4


@pytest.mark.parametrize("message", MESSAGES, ids=lambda message: hex(message.can_id))
def test_a_message_is_sent_as_its_table_row_says(minute, message):
    parts = [part for part in (*message.signals, message.counter, message.checksum) if part]
    masks = [message.fixed_bits, *(part.field.mask for part in parts)]
    assert sum(mask.bit_count() for mask in masks) == sum(masks).bit_count(), "fields overlap"
    assert sum(masks) < 1 << 8 * message.length

    frames = minute[minute.ids == message.can_id]
    if message.period_ms:
        gaps_ms = np.diff(frames.t_us) / 1000
        assert gaps_ms.mean() == pytest.approx(message.period_ms, rel=0.001)
        assert 0 < gaps_ms.std() < 1
    if counter := message.counter:
        assert set(np.diff(counter.field.read(frames.payloads)) % counter.modulus) == {counter.step}


@pytest.mark.parametrize(
    "quantity", ["speed_kmh", "engine_rpm", "steering_deg", "pedal_percent", "odometer_km"]
)
def test_the_true_signals_decode_to_the_journey(minute, quantity):
    truth = journey(60, seed=1)[quantity]
    assert np.ptp(truth) > 0
    for can_id, signal in true_signals(quantity):
        frames = minute[minute.ids == can_id]
        decoded = signal.field.read(frames.payloads) * signal.scale + signal.offset
        error = decoded - np.interp(frames.t_us / 10_000, np.arange(len(truth)), truth)
        assert np.abs(error).mean() < signal.scale + 0.01 * np.ptp(truth)


@pytest.mark.parametrize(("seconds", "seed"), [(0, 0), (1e9, 0), (np.nan, 0), (1, -1)])
def test_an_impossible_drive_is_refused(seconds, seed):
    with pytest.raises(InputError, match="a drive lasts"):
        drive(seconds, seed)
