"""The SQLite file. Every change is one transaction, so a kill leaves the state before it or after it."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from canwarden.errors import InputError
from canwarden.faults.record import Fault
from canwarden.faults.terms import Lexicon
from canwarden.faults.vocabulary import Vocabulary
from canwarden.progress import progress

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"CWFB")
_WAIT_S = 120  # for another process's change; an import of a million faults takes about that
_SCHEMA = f"""
CREATE TABLE faults (
    number INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, and a changed fault gets a new one
    id TEXT NOT NULL UNIQUE,
    description TEXT NOT NULL,
    class TEXT NOT NULL,
    cause TEXT NOT NULL,
    fix TEXT NOT NULL
);
CREATE INDEX labels ON faults (number, class, cause);
CREATE TABLE stop_words (word TEXT PRIMARY KEY);
CREATE TABLE stems (word TEXT PRIMARY KEY, counts_as TEXT NOT NULL);
CREATE TABLE weights (word TEXT PRIMARY KEY, weight REAL NOT NULL);
-- The rest is derived from the above, and is made again when it is missing.
CREATE TABLE analysis (signature TEXT NOT NULL);
CREATE TABLE words (word TEXT NOT NULL, term TEXT NOT NULL, position INTEGER NOT NULL);
CREATE TABLE terms (number INTEGER PRIMARY KEY, packed BLOB NOT NULL);
CREATE TABLE meanings (
    number INTEGER, model TEXT, packed BLOB NOT NULL, PRIMARY KEY (number, model)
) WITHOUT ROWID;
CREATE TRIGGER on_removal AFTER DELETE ON faults BEGIN
    DELETE FROM terms WHERE number = old.number; DELETE FROM meanings WHERE number = old.number; END;
CREATE TRIGGER on_edit AFTER UPDATE OF description ON faults BEGIN
    DELETE FROM terms WHERE number = old.number; DELETE FROM meanings WHERE number = old.number; END;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
"""
_SELECT_FAULTS = "SELECT id, description, class, cause, fix FROM faults"


@dataclass(frozen=True)
class Snapshot:
    """What matching needs of each fault, in the order of their numbers."""

    numbers: Sequence[int]
    classes: Sequence[str]
    causes: Sequence[str]
    terms: Sequence[bytes]
    lexicon: Lexicon


class Store:
    """All methods are for use inside `transaction`."""

    def __init__(self, path: Path, create: bool) -> None:
        self.path = path
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.exists():
            raise InputError(f"{path}: there is no such fault database; `faults import` or `add` makes one")
        with self._plain_errors():
            self._db = sqlite3.connect(path, timeout=_WAIT_S, isolation_level=None)
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    @property
    def is_writable(self) -> bool:
        return os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        with self._plain_errors(), self._db:
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield

    def revision(self) -> tuple[int, int]:
        """Differs after any change, by this process or another."""
        return self._number("PRAGMA data_version"), self._db.total_changes

    def count(self) -> int:
        return self._number("SELECT count(*) FROM faults")

    def faults(self) -> list[Fault]:
        return [Fault.from_row(*row) for row in self._db.execute(f"{_SELECT_FAULTS} ORDER BY number")]

    def fault(self, number: int) -> Fault:
        return Fault.from_row(*self._db.execute(f"{_SELECT_FAULTS} WHERE number = ?", [number]).fetchone())

    def find(self, fault_id: str) -> Fault | None:
        row = self._db.execute(f"{_SELECT_FAULTS} WHERE id = ?", [fault_id]).fetchone()
        return Fault.from_row(*row) if row else None

    def insert(self, fault: Fault) -> None:
        self._db.execute("INSERT INTO faults VALUES (NULL, ?, ?, ?, ?, ?)", fault.row)

    def delete(self, fault_id: str) -> bool:
        return self._db.execute("DELETE FROM faults WHERE id = ?", [fault_id]).rowcount > 0

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(
            frozenset(word for (word,) in self._db.execute("SELECT word FROM stop_words")),
            dict(self._db.execute("SELECT word, counts_as FROM stems ORDER BY word")),
            dict(self._db.execute("SELECT word, weight FROM weights ORDER BY word")),
        )

    def set_vocabulary(self, vocabulary: Vocabulary) -> None:
        self._empty("stop_words", "stems", "weights")
        self._db.executemany("INSERT INTO stop_words VALUES (?)", zip(vocabulary.stop_words))
        self._db.executemany("INSERT INTO stems VALUES (?, ?)", vocabulary.stems.items())
        self._db.executemany("INSERT INTO weights VALUES (?, ?)", vocabulary.weights.items())

    def lacks_terms(self) -> bool:
        return not self._is_analysis_current() or self._number("SELECT count(*) FROM terms") < self.count()

    def update_terms(self) -> None:
        """Index the faults that are new, or all of them if the rules have changed."""
        if not self._is_analysis_current():
            self._empty("analysis", "words", "terms")
            self._db.execute("INSERT INTO analysis VALUES (?)", [self.vocabulary().signature])
        lexicon = self._lexicon()
        numbers = self._numbers("SELECT number FROM faults WHERE number NOT IN (SELECT number FROM terms)")
        with progress("Indexing faults", len(numbers)) as advance:
            for number in numbers:
                packed = lexicon.pack(self.description(number))
                self._db.execute("INSERT INTO terms VALUES (?, ?)", [number, packed])
                advance(1)
        self._db.executemany("INSERT INTO words VALUES (?, ?, ?)", lexicon.added)

    def snapshot(self) -> Snapshot:
        is_current = self._is_analysis_current()  # or else the file is read-only, and from another version
        lexicon = self._lexicon() if is_current else Lexicon(self.vocabulary(), [])
        numbers, classes, causes, terms = [], [], [], []
        for number, fault_class, cause, packed in self._db.execute(
            "SELECT number, class, cause, packed FROM faults INDEXED BY labels "
            "LEFT JOIN terms USING (number) ORDER BY number"
        ):
            numbers.append(number)
            classes.append(fault_class)
            causes.append(cause)
            terms.append(
                packed if is_current and packed is not None else lexicon.pack(self.description(number))
            )
        return Snapshot(numbers, classes, causes, terms, lexicon)

    def description(self, number: int) -> str:
        """Empty if the fault has been removed."""
        row = self._db.execute("SELECT description FROM faults WHERE number = ?", [number]).fetchone()
        return row[0] if row else ""

    def meanings(self, model: str) -> Iterator[bytes]:
        """In the order of the faults' numbers, less those in `without_meaning`."""
        rows = self._db.execute("SELECT packed FROM meanings WHERE model = ? ORDER BY number", [model])
        return (packed for (packed,) in rows)

    def without_meaning(self, model: str) -> list[int]:
        if self._numbers("SELECT count(*) FROM meanings WHERE model = ?", model) == [self.count()]:
            return []
        embedded = "SELECT number FROM meanings WHERE model = ?"
        return self._numbers(
            f"SELECT number FROM faults INDEXED BY labels EXCEPT {embedded} ORDER BY 1", model
        )

    def save_meanings(self, model: str, meanings: Iterable[tuple[int, bytes]]) -> None:
        """Another process may have removed or embedded some of the faults meanwhile."""
        self._db.executemany(
            "INSERT OR IGNORE INTO meanings SELECT number, ?, ? FROM faults WHERE number = ?",
            [(model, packed, number) for number, packed in meanings],
        )

    def _prepare(self, create: bool) -> None:
        with self._plain_errors():
            self._db.execute("PRAGMA page_size = 16384")  # for a new file: matching reads whole tables
            self._db.execute("PRAGMA cache_spill = OFF")  # others can read until the moment of a commit
            self._db.execute("PRAGMA secure_delete = ON")  # a removed fault leaves the file too
        with self.transaction():
            is_blank = self._is_blank()
        if is_blank and create:
            with self.transaction(write=True):
                if self._is_blank():  # another process may have come first
                    for statement in _SCHEMA.split(";\n"):
                        self._db.execute(statement)
        with self.transaction():
            if self._number("PRAGMA application_id") != _APPLICATION_ID:
                raise InputError(f"{self.path}: is not a fault database")
            if (version := self._number("PRAGMA user_version")) != FORMAT_VERSION:
                raise InputError(
                    f"{self.path}: has format version {version}, and this canwarden reads {FORMAT_VERSION}"
                )

    def _is_blank(self) -> bool:
        return self._number("SELECT count(*) FROM sqlite_master") == 0

    def _is_analysis_current(self) -> bool:
        stored = self._db.execute("SELECT signature FROM analysis").fetchall()
        return stored == [(self.vocabulary().signature,)]

    def _lexicon(self) -> Lexicon:
        return Lexicon(self.vocabulary(), self._db.execute("SELECT word, term, position FROM words"))

    def _empty(self, *tables: str) -> None:
        for table in tables:
            self._db.execute(f"DELETE FROM {table}")

    def _number(self, query: str) -> int:
        return self._numbers(query)[0]

    def _numbers(self, query: str, *parameters: str) -> list[int]:
        return [number for (number,) in self._db.execute(query, parameters)]

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:  # locked, full, read-only, damaged or some other kind of file
            raise InputError(f"{self.path}: cannot be used as a fault database ({error})") from error
