import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from canwarden.errors import InputError
from canwarden.faults import Fault, FaultBase
from canwarden.faults.base import Added
from canwarden.faults.store import Store

VERSION_1 = Path(__file__).with_name("format_1.sql")


def run_sql(db, script):
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript(script)


def start(db, script, *arguments):
    prelude = "import sys\nfrom canwarden.faults import *\nbase = FaultBase(sys.argv[1], embeddings=False)\n"
    command = [sys.executable, "-c", prelude + script, db, *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_a_database_of_format_1_opens_matches_and_grows(db):
    run_sql(db, VERSION_1.read_text(encoding="utf-8"))
    with FaultBase(db, create=False, embeddings=False) as base:
        assert next(iter(base)) == Fault("Radio restarts", "Audio", "Loose earth", "Tighten it", "W1")
        rules = {"stop_words": ["customer"], "stems": {"hu": "radio"}, "weights": {"horn": 2}}
        assert base.vocabulary.as_json() == rules
        best = base.match("customer: HU restarting").matches[0]
        assert (best.fault.id, best.similarity) == ("W1", 100)
        assert base.add_all([Fault("Horn is silent", "Body")]) == Added(unchanged=1)  # the same made-up id
        base.add("Horn sticks")
        assert len(base.match("horn").matches) == 2


def test_a_newer_format_is_refused(workshop, db):
    run_sql(db, "PRAGMA user_version = 2")
    with pytest.raises(InputError, match="format version 2"):
        FaultBase(db)


@pytest.mark.parametrize(
    "make", [lambda db: db.write_text("id\n" * 99), lambda db: run_sql(db, "CREATE TABLE t(x)")]
)
def test_another_kind_of_file_is_refused_untouched(db, make):
    make(db)
    before = db.read_bytes()
    with pytest.raises(InputError, match="a fault database"):
        FaultBase(db)
    assert db.read_bytes() == before


def test_a_clash_of_ids_stores_nothing_unless_updating(workshop):
    before, faults = list(workshop), [Fault("new", id="8"), Fault("horn is silent", id="1")]
    with pytest.raises(InputError, match="another fault with the id '1'"):
        workshop.add_all(faults)
    assert list(workshop) == before
    assert workshop.add_all(faults, update=True) == Added(added=1, updated=1)
    assert workshop.match("horn").matches[0].fault.id == "1"
    assert workshop.match("display").matches == []


def test_removing_takes_all_or_none_and_leaves_no_text(workshop, db):
    with pytest.raises(InputError, match="no fault 'x'"):
        workshop.remove("1", "x")
    assert len(workshop) == 7
    workshop.remove("1")
    assert len(workshop) == 6
    assert b"remains dark" not in db.read_bytes()


def test_text_stays_text(base):
    fault = base.add("'); DROP TABLE faults; -- \x1b[2J\0", id="' OR 1=1 --")
    assert list(base) == [fault]
    assert fault.description == "'); DROP TABLE faults; --  [2J"


def test_an_open_database_sees_anothers_changes(workshop, db):
    assert workshop.match("horn").matches == []
    with FaultBase(db) as other:
        other.add("horn")
    assert workshop.match("horn").close


@pytest.mark.parametrize("is_writable", [True, False])
@pytest.mark.parametrize(
    "index", ["", "UPDATE analysis SET signature = 'old'; UPDATE terms SET packed = x''"]
)
def test_an_outdated_index_is_made_again(workshop, db, monkeypatch, is_writable, index):
    run_sql(db, f"UPDATE faults SET description = 'horn' WHERE id = '1'; {index}")
    monkeypatch.setattr(Store, "is_writable", is_writable)
    before = db.read_bytes()
    assert {match.fault.id for match in workshop.match("horn radio").matches} == {"1", "2"}
    assert (db.read_bytes() != before) == is_writable


def test_processes_create_and_fill_one_file_at_once(db):
    script = """
for n in range(15):
    word = f"{sys.argv[2]}{n}"
    base.add(f"noise {word}")
    assert base.match(word).matches[0].words == (word,)
"""
    writers = [start(db, script, name) for name in ("left", "right")]
    for writer in writers:
        writer.communicate()
    assert [writer.returncode for writer in writers] == [0, 0]
    with FaultBase(db, embeddings=False) as base:
        assert len(base.match("noise", 99).matches) == 30


@pytest.mark.parametrize("has_reached_the_file", [False, True])
def test_a_kill_in_mid_import_loses_nothing(workshop, db, has_reached_the_file):
    script = f"""
if {has_reached_the_file}:
    base._store._db.executescript("PRAGMA cache_size = 5; PRAGMA cache_spill = ON")
def faults():
    yield from (Fault(f"noise {{n}} " * 50) for n in range(2000))
    print("halfway", flush=True)
    input()
base.add_all(faults())
"""
    before, size = list(workshop), db.stat().st_size
    with start(db, script) as importer:
        try:
            assert importer.stdout.readline() == "halfway\n"
            assert (db.stat().st_size > size) == has_reached_the_file
            if not has_reached_the_file:
                assert workshop.match("radio").close  # reading goes on during an import
        finally:
            importer.kill()
    assert list(workshop) == before
    workshop.add("noise")
    assert len(workshop.match("noise").matches) == 1
