import logging
import os

import pytest

from canwarden.capture import read, write
from canwarden.errors import InputError
from canwarden.traffic import drive
from canwarden.workers import Workers


def test_one_process_and_two_give_the_same_results_failures_and_notices(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("canwarden"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("canwarden"), "propagate", True)
    paths = [tmp_path / name for name in ("long.log", "missing.log", "torn.log")]
    write(drive(2), paths[0])
    paths[2].write_text("".join(paths[0].read_text().splitlines(keepends=True)[:500]) + "(1.5) can0 12")
    for jobs in (1, 2):
        caplog.clear()
        long, missing, torn = Workers(jobs=jobs).map(read, paths, "reading")
        assert (len(long), len(torn)) == (len(drive(2)), 500)
        assert isinstance(missing, InputError)
        assert "missing.log" in str(missing)
        assert sum("torn.log" in message for message in caplog.messages) == 1


def test_a_process_that_dies_is_reported_in_one_line():
    with pytest.raises(InputError, match="fewer --jobs"):
        Workers(jobs=2).map(os._exit, [1, 1], "dying")
