import numpy as np
import pytest

from canwarden.errors import InputError
from canwarden.traffic import add_id, add_jitter, drive, drop_frames, shift_periods

CLEAN = drive(10, seed=4)


@pytest.mark.parametrize("percent", [-10, 2])
def test_a_shift_changes_every_period(percent):
    shifted = shift_periods(CLEAN, percent)
    assert shifted.seconds == pytest.approx(CLEAN.seconds * (1 + percent / 100), abs=1e-6)
    assert not shifted.labels.any()


def test_a_new_id_is_periodic_and_benign():
    varied = add_id(CLEAN, seed=5)
    (new,) = set(varied.ids) - set(CLEAN.ids)
    assert set(np.diff(varied.t_us[varied.ids == new])) == {100_000}
    assert np.array_equal(varied.t_us[varied.ids != new], CLEAN.t_us)
    assert not varied.labels.any()


def test_jitter_is_bounded_and_keeps_each_id_in_order():
    varied = add_jitter(CLEAN, most_ms=25)
    assert (np.diff(varied.t_us) >= 0).all()
    for can_id, rows in CLEAN.rows_by_id().items():
        frames = varied[varied.ids == can_id]
        assert np.array_equal(frames.payloads, CLEAN.payloads[rows])
        delays_us = frames.t_us - CLEAN.t_us[rows]
        assert 0 <= delays_us.min() < delays_us.max() <= 25_000


def test_dropping_loses_the_share_asked_for():
    varied = drop_frames(CLEAN, percent=20)
    assert len(varied) / len(CLEAN) == pytest.approx(0.8, abs=0.02)
    assert np.isin(varied.t_us, CLEAN.t_us).all()


@pytest.mark.parametrize(
    ("vary", "amount"), [(shift_periods, -100), (add_id, 0x080), (add_jitter, -1), (drop_frames, 100)]
)
def test_an_impossible_variation_is_refused(vary, amount):
    with pytest.raises(InputError):
        vary(CLEAN, amount)
