from collections import Counter, namedtuple

import numpy as np
import pytest

from canwarden.study import splits, trials
from canwarden.traffic import drive
from canwarden.traffic.edits import new_frames

Alarm = namedtuple("Alarm", "start_s can_id other_ids", defaults=[()])
DRIVE = drive(60, seed=5)


def test_a_recording_is_left_out_with_all_its_captures():
    recordings = {"a": ["a", "a masquerade"], "b": ["b"], "c": ["c"]}
    first = splits.leave_one_out(recordings)[0]
    assert (first.train, first.test) == (["b", "c"], ["a", "a masquerade"])
    last = splits.one_against_others(recordings)[-1]
    assert (last.train, last.test) == (["c"], ["a", "a masquerade", "b"])


def test_windows_share_no_frame_with_their_tests():
    windows = splits.even_windows(DRIVE, 20, 3)
    assert [len(split.test) for split in windows] == [1, 2, 1]
    for split in [*windows, splits.head_against_rest(DRIVE, 1 / 3)]:
        assert split.train[0].duration_s == pytest.approx(20, abs=0.02)
        times = np.concatenate([part.t_us for part in (*split.train, *split.test)])
        assert len(DRIVE) - 1 <= len(np.unique(times)) == len(times)


def test_a_smooth_byte_has_enough_values_and_small_steps():
    def smooth(values):
        return trials.smooth_bytes([new_frames(range(len(values)), 1, 1, values, attack=False)])

    assert [(byte.low, byte.high) for byte in smooth(range(10, 18))] == [(10, 17)]
    assert not smooth(range(7))
    assert smooth([*range(16), 13])
    assert not smooth([*range(16), 12])


def test_replays_come_once_a_second():
    attacked = trials.with_replays(DRIVE, sequence=2)
    assert attacked.labels.sum() == 2 * 58


def test_masquerades_come_in_equal_shares_and_count_only_for_their_own_alarm():
    made = list(trials.masquerade_trials(trials.smooth_bytes([DRIVE]), [DRIVE], {}, 9))
    assert Counter(trial.attack.kind for trial in made) == dict.fromkeys(trials.MASQUERADE_KINDS, 3)
    for trial in made:
        attack, changed = trial.attack, trial.attacked.payloads ^ trial.clean.payloads
        assert changed.any()
        assert not (changed & ~np.uint64(attack.field.mask)).any()

    def under_attack(alarm):
        return lambda capture: [alarm] if capture is trial.attacked else []

    alarm = Alarm(attack.start_s + 1, attack.can_id)
    assert trial.latency_s(under_attack(alarm)) == pytest.approx(1)
    assert trial.latency_s(lambda _: [alarm]) is None
    assert trial.latency_s(under_attack(alarm._replace(can_id=0x7FF))) is None
    assert trial.latency_s(under_attack(alarm._replace(start_s=attack.end_s + 0.1))) is None
