"""The vectorised search against sample-by-sample counting."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from canwarden.bursts.conditions import Condition
from canwarden.bursts.evidence import EDGE_COST, FOREVER, best_windows, readings
from canwarden.bursts.timeline import Timeline, Variable, make_clock
from canwarden.bursts.triggers import Trigger

SAMPLES = 40
series = st.lists(st.sampled_from([0.0, 1.0, 1.0, 2.0, math.nan]), min_size=SAMPLES, max_size=SAMPLES)
holds = st.sampled_from([1, 3, FOREVER])
PAIR = Condition(0, ">=", 1), Condition(1, "!=", 0)


def timeline_of(*columns):
    rows = np.arange(SAMPLES, dtype=np.int32)
    variables = [Variable(None, "x", rows, np.array(each), np.zeros(SAMPLES)) for each in columns]
    return Timeline(0.05, np.zeros(SAMPLES, bool), np.array([], int), np.array([]), np.array([0]), variables)


def plain_stopwatch(one, other, hold):
    """It never looks ahead."""
    ages, age, lasted, held = [], -1, 0, False
    for a, b in zip(one, other, strict=True):
        holds_now = a >= 1 and b in (1, 2)
        if holds_now and not held:
            age, lasted = 0, 0
        elif age >= 0:
            age = age + 1 if holds_now or lasted >= hold else -1
        lasted, held = lasted + holds_now, holds_now
        ages.append(age)
    return np.array(ages)


@given(series, series, holds)
def test_a_stopwatch_uses_the_past_alone(one, other, hold):
    timeline, trigger = timeline_of(one, other), Trigger(PAIR, hold, 1, 4, 0)
    expected = plain_stopwatch(one, other, hold)
    assert (readings(trigger.watches(timeline), 1, np.arange(SAMPLES), SAMPLES)[1][0] == expected).all()
    assert (trigger.due(timeline) == ((expected >= 1) & (expected < 4))).all()


@given(series, series, holds, st.sets(st.integers(0, SAMPLES - 1), min_size=1))
def test_the_best_window_is_the_best(one, other, hold, bursts):
    anchors, ages, edges = np.array(sorted(bursts)), plain_stopwatch(one, other, hold), [0, 1, 3, 6, FOREVER]

    def evidence(first, last):
        due = (first <= ages) & (ages < last)
        inside, share = due[anchors].mean(), due.mean()
        terms = [p * math.log(p / q) for p, q in ((inside, share), (1 - inside, 1 - share)) if p]
        return len(anchors) * sum(terms) * (inside > share) - EDGE_COST * ((first > 0) + (last < FOREVER))

    watches = Trigger(PAIR, hold, 0, 0, 0).watches(timeline_of(one, other))
    best = best_windows(watches, 1, anchors, SAMPLES, np.array(edges))
    expected = max(evidence(first, last) for first in edges for last in edges if first < last)
    assert best.evidence[0] == pytest.approx(expected, abs=1e-3)


@given(st.lists(st.tuples(st.integers(0, 3_000_000), st.integers(0, 2)), min_size=1, max_size=30))
def test_a_sample_sees_the_latest_reading_and_none_lies_in_a_burst(rows):
    t_us, values = np.array(sorted(rows, key=lambda row: row[0])).T
    clock = make_clock("log", np.array([0, 3_000_000]), np.array([[1_010_000, 1_400_000]]), 0.5, 10)
    variable = Variable(None, "x", *clock.changes(t_us, values.astype(float)))
    expected = [values[t_us <= now][-1] if t_us[0] <= now else math.nan for now in clock.t_us]
    np.testing.assert_array_equal(variable.values[variable.latest(np.arange(len(clock.t_us)))], expected)

    timeline = clock.timeline([variable])
    assert not ((clock.t_us > 980_000) & (clock.t_us <= 1_400_000)).any()
    assert clock.t_us[timeline.positive].tolist() == list(range(550_000, 1_000_000, 50_000))
    assert clock.t_us[timeline.anchors].tolist() == [950_000]
