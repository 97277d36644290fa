from functools import partial

import pytest

from canwarden.errors import InputError
from canwarden.study import tasks
from canwarden.workers import Workers

TROUBLE = {}
CALLS = []


def square(number) -> int:
    CALLS.append(number)
    if number in TROUBLE:
        raise TROUBLE.pop(number)
    return number**2


def run():
    CALLS.clear()
    runner = tasks.Runner(Workers(jobs=1))
    return runner, runner.run("Squaring", {number: partial(square, number) for number in range(4)})


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("CANWARDEN_CACHE", str(tmp_path))


def test_after_ctrl_c_only_the_unfinished_tasks_run():
    TROUBLE[2] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        run()
    assert run()[1] == {0: 0, 1: 1, 2: 4, 3: 9}
    assert CALLS == [2, 3]


def test_a_failure_costs_one_task_and_is_not_cached():
    TROUBLE[1] = InputError("bad")
    runner, results = run()
    assert (runner.failures, list(results)) == (["Squaring: bad"], [0, 2, 3])
    run()
    assert CALLS == [1]


def test_a_damaged_entry_or_changed_code_is_computed_again(tmp_path, monkeypatch):
    run()
    next(tmp_path.glob("study/*/*")).write_bytes(b"\xc1")
    run()
    assert len(CALLS) == 1
    monkeypatch.setattr(tasks, "code_digest", lambda: "other")
    run()
    assert len(CALLS) == 4
