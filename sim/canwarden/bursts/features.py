"""The models' columns, computed for just the samples that are asked for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from canwarden.bursts.causes import Lead
from canwarden.bursts.evidence import FOREVER, readings
from canwarden.bursts.timeline import FIRST_TEXT_CODE, STEPS_PER_HORIZON, Indices, Timeline, Variable
from canwarden.bursts.triggers import Trigger

MAX_VARIABLES = 40
BURSTS_PER_VARIABLE = 8  # with more variables than this allows, models learn the training bursts by heart
_MAX_CATEGORIES = 4  # of one variable, the commonest; a stopwatch covers the one that a rule names
_LARGEST = 1e13  # sums of squares of such values stay finite in 32 bits


@dataclass(frozen=True)
class Feature:
    name: str
    question: str  # true of the values up to a threshold, which fills the braces
    column: Callable[[Indices], NDArray[np.number]]
    is_time: bool = False

    def ask(self, threshold: float) -> str:
        before, _, after = self.question.rpartition("{}")
        return f"{before}{threshold:.6g}{after}" if before else after


def choose_features(timeline: Timeline, training: Timeline, leads: Sequence[Lead]) -> list[Feature]:
    """Each lead's stopwatch, and the value and age of the variables that told most in the training part."""
    needed = [each.variable for lead in leads for each in lead.trigger.conditions]
    count = min(len(training.anchors) // BURSTS_PER_VARIABLE, MAX_VARIABLES)
    telling = leads[0].variables[:count] if leads else []
    features = [_stopwatch(lead.trigger, timeline) for lead in leads]
    for index in dict.fromkeys([*needed, *telling]):
        features += _of_variable(timeline.variables[index], training.variables[index], timeline.step_s)
    return features or [Feature("nothing", "nothing", np.zeros_like)]  # models then score as chance does


def matrix(features: Sequence[Feature], samples: Indices) -> NDArray[np.float32]:
    table = np.empty((len(samples), len(features)), np.float32)
    for column, feature in zip(table.T, features, strict=True):
        column[:] = feature.column(samples)
    return table


def _stopwatch(trigger: Trigger, timeline: Timeline) -> Feature:
    """It uses the past alone: whether a run has lasted long enough is known by the time that it ends."""
    watches, samples, step_s = trigger.watches(timeline), len(timeline), timeline.step_s
    # Later readings are all alike, and would only use up the boosted trees' bins.
    longest = 2 * (trigger.last if trigger.last < FOREVER else trigger.first) + 4 * STEPS_PER_HORIZON

    def column(at: Indices) -> NDArray[np.float64]:
        ages = readings(watches, 1, at, samples)[1][0]
        return np.where(ages < 0, 2 * longest, ages.clip(max=longest)) * step_s

    subject = trigger.subject(timeline)
    return Feature(f"time since: {subject}", f"{subject}: began at most {{}} s ago", column, is_time=True)


def _of_variable(variable: Variable, seen: Variable, step_s: float) -> Iterator[Feature]:
    def at_changes(values: NDArray[np.number]) -> Callable[[Indices], NDArray[np.number]]:
        return lambda at: values[variable.latest(at)]

    def age_s(at: Indices) -> NDArray[np.float64]:
        return (at - variable.rows[variable.latest(at)]) * step_s

    name = variable.name
    numbers = seen.values[seen.values > FIRST_TEXT_CODE]
    if len(numbers):  # a missing value lies below all others, where one split sets it apart
        values = np.where(variable.values > FIRST_TEXT_CODE, variable.values, numbers.min() - 1)
        yield Feature(name, f"{name} is at most {{}}", at_changes(values.clip(-_LARGEST, _LARGEST)))
    codes, counts = np.unique(seen.values[seen.values <= FIRST_TEXT_CODE], return_counts=True)
    for code in codes[np.argsort(-counts)[:_MAX_CATEGORIES]].tolist():
        text = f"{name} is {variable.labels[code]}"
        yield Feature(text, text, at_changes((variable.values != code).astype(np.int8)))
    yield Feature(f"time since {name} changed", f"{name} changed at most {{}} s ago", age_s, is_time=True)
