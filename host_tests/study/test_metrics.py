import math
from collections import namedtuple
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn_metrics

from canwarden.study.metrics import Confusion, Episode, FalseAlarms, episodes, false_alarms, score
from canwarden.traffic.edits import new_frames

Alarm = namedtuple("Alarm", "start_s can_id other_ids", defaults=[()])


def two_attacks():
    """100 s of IDs 1 and 2 at 10 Hz each. Every other frame of 1 is forged from 10 s, and of 2 from 50 s."""
    rows = np.arange(2001)
    capture = new_frames(rows * 50_000, 1 + rows % 2, 8, 0, attack=False)
    first, second = (rows % 4 == 0) & (rows >= 200) & (rows <= 400), (rows % 4 == 1) & (rows // 100 == 10)
    return replace(capture, labels=first | second)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=40))
def test_ratios_agree_with_scikit_learn(pairs):
    labels, flags = np.array([(True, False), (False, True), *pairs]).T
    counts = Confusion.of(labels[:1], flags[:1]) + Confusion.of(labels[1:], flags[1:])
    expected = sklearn_metrics.precision_recall_fscore_support(labels, flags, average="binary")[:3]
    assert (counts.precision, counts.recall, counts.f1) == pytest.approx(expected)
    assert counts.false_positive_rate == pytest.approx(flags[~labels].mean())


def test_a_clean_capture_has_no_f1():
    assert math.isnan(Confusion(false_positives=3, true_negatives=9).f1)


def test_labelled_frames_group_into_episodes():
    assert episodes(two_attacks()) == [Episode(10, 20, frozenset({1})), Episode(50.05, 54.85, frozenset({2}))]


def test_an_alarm_counts_for_an_attack_only_on_its_id_and_in_its_time():
    capture = two_attacks()
    alarms = [Alarm(9.9, 1), Alarm(10.1, 2), Alarm(10.5, 1), Alarm(20.9, 1), Alarm(52, 1), Alarm(80, 2)]
    result = score(capture, capture.labels, alarms)
    assert result.latencies_s == (0.5, None)
    assert result.false_alarms.count == 2
    assert result.false_alarms.hours * 3600 == pytest.approx(100 - 11 - 5.8, abs=0.11)
    assert result.frames.f1 == 1
    assert result.frames_by_window.recall == pytest.approx(0.5, abs=0.01)


def test_a_silent_bus_is_not_time_observed():
    capture = two_attacks()
    broken = capture[(capture.seconds <= 30) | (capture.seconds >= 90)]
    assert false_alarms(broken, []).hours * 3600 == pytest.approx(40)


@pytest.mark.parametrize(("count", "bounds"), [(0, (0, 2.996)), (1, (0.051, 4.744)), (10, (5.425, 16.962))])
def test_the_interval_is_the_exact_poisson_one(count, bounds):
    assert FalseAlarms(count, hours=1).interval == pytest.approx(bounds, abs=0.001)
