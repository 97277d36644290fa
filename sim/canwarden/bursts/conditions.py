"""Statements about one variable, and the runs of samples in which they hold."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from canwarden.bursts.timeline import FIRST_TEXT_CODE, Indices, Variable

Test = Literal["==", "!=", ">=", "<=", "missing", "changes"]

_FEW_LEVELS = 12  # a variable with no more values than this has each of them tried
_COARSE_THRESHOLDS = 8
_COMMON_SHARE = 0.15  # of a variable with more, a value is tried if this share of the bursts follows it
_MAX_CHANGE_SHARE = 0.2  # of the samples; a variable that changes in more is always changing
_COMPARISONS = {"==": np.equal, "!=": np.not_equal, ">=": np.greater_equal, "<=": np.less_equal}


class Condition(NamedTuple):
    variable: int  # its place in the timeline
    test: Test
    level: float = 0.0


class Runs(NamedTuple):
    """The runs of several conditions: sorted by `owners`, the conditions' numbers, and then by time."""

    owners: NDArray[np.intp]
    starts: NDArray[np.intp]
    ends: NDArray[np.intp]  # the first sample after each


def propose(index: int, variable: Variable, samples: int, before_bursts: Indices) -> list[Condition]:
    """The conditions worth trying, given the samples that lie shortly before bursts."""
    levels = np.unique(variable.values[~np.isnan(variable.values)])
    if len(levels) <= _FEW_LEVELS:
        equals, thresholds = levels, levels[levels > FIRST_TEXT_CODE]
        lower_bounds, upper_bounds = thresholds[1:-1], thresholds[1:-1]  # the outer ones repeat an equality
    else:
        seen = variable.values[variable.latest(before_bursts)]
        common, counts = np.unique(seen[~np.isnan(seen)], return_counts=True)
        equals = common[counts >= _COMMON_SHARE * len(seen)]
        overall = spread(variable, samples, _COARSE_THRESHOLDS)
        lower_bounds = np.union1d(overall, _quantiles(seen, [0, 0.2, 0.5]))
        upper_bounds = np.union1d(overall, _quantiles(seen, [0.5, 0.8, 1]))
    tests: dict[Test, NDArray[np.float64]] = {"==": equals, ">=": lower_bounds, "<=": upper_bounds}
    if len(levels) > 2:
        tests["!="] = equals
    conditions = [Condition(index, test, level) for test, tried in tests.items() for level in tried.tolist()]
    if variable.can_id is None and np.isnan(variable.values[1:]).any():
        conditions.append(Condition(index, "missing"))
    if variable.kind == "state" and len(variable.rows) <= _MAX_CHANGE_SHARE * samples:
        conditions.append(Condition(index, "changes"))
    return conditions


def spread(variable: Variable, samples: int, count: int) -> NDArray[np.float64]:
    """Numbers that the variable takes, evenly spread over the time that it spends at each."""
    evenly = np.linspace(0, samples - 1, 32 * count, dtype=np.intp)
    return _quantiles(variable.values[variable.latest(evenly)], (np.arange(count) + 0.5) / count)


def truth(conditions: Sequence[Condition], values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """A row for each condition and a column for each value. No value by itself is a change."""
    table = np.zeros((len(conditions), len(values)), np.bool_)
    known, numeric = ~np.isnan(values), values > FIRST_TEXT_CODE
    for row, (_, test, level) in zip(table, conditions, strict=True):
        if test == "missing":
            row[:] = ~known
        elif test != "changes":
            _COMPARISONS[test](values, level, out=row)
            row &= known if test in ("==", "!=") else numeric
    return table


def find_runs(conditions: Sequence[Condition], variable: Variable, samples: int) -> Runs:
    """The runs of conditions on one variable. "changes" must come last, and has a run of one sample each."""
    padded = np.zeros((len(conditions), len(variable.rows) + 2), np.bool_)
    padded[:, 1:-1] = truth(conditions, variable.values)
    owners, columns = np.divmod(np.flatnonzero(padded[:, 1:] != padded[:, :-1]), len(variable.rows) + 1)
    edges = np.append(variable.rows, samples)[columns]
    runs = Runs(owners[::2], edges[::2], edges[1::2])
    if conditions[-1].test != "changes":
        return runs
    moments = variable.rows[1:][~np.isnan(variable.values[:-1])].astype(np.intp)
    changes = np.full(len(moments), len(conditions) - 1), moments, moments + 1
    return Runs(*map(np.concatenate, zip(runs, changes, strict=True)))


def intersect(first: Runs, second: Runs) -> Runs:
    """Where both of two single conditions hold."""
    lows, highs = second.ends.searchsorted(first.starts, "right"), second.starts.searchsorted(first.ends)
    counts = highs - lows
    mine = np.repeat(np.arange(len(counts)), counts)
    theirs = np.arange(len(mine)) + np.repeat(lows - (counts.cumsum() - counts), counts)
    starts = np.maximum(first.starts[mine], second.starts[theirs])
    return Runs(np.zeros_like(starts), starts, np.minimum(first.ends[mine], second.ends[theirs]))


def stack(singles: Sequence[Runs]) -> Runs:
    owners = np.repeat(np.arange(len(singles)), [len(each.starts) for each in singles])
    starts = np.concatenate([each.starts for each in singles])
    return Runs(owners, starts, np.concatenate([each.ends for each in singles]))


def phrase(condition: Condition, variable: Variable, verb: str) -> str:
    """In words, with a verb such as "is", "becomes" or "has been"."""
    if condition.test == "changes":
        return f"{variable.name} changes"
    level = variable.labels.get(condition.level) or f"{condition.level:.10g}"
    if variable.kind == "rate":
        level += " frames/s"
    state = {
        "==": level,
        "!=": f"other than {level}",
        ">=": f"at least {level}",
        "<=": f"at most {level}",
        "missing": "missing",
    }
    return f"{variable.name} {verb} {state[condition.test]}"


def _quantiles(
    values: NDArray[np.float64], shares: Sequence[float] | NDArray[np.float64]
) -> NDArray[np.float64]:
    numbers = np.sort(values[values > FIRST_TEXT_CODE])
    if not len(numbers):
        return numbers
    return np.unique(numbers[np.rint(np.multiply(shares, len(numbers) - 1)).astype(np.intp)])
