"""A known fault, and what a search for one returns."""

import base64
import hashlib
import re
from dataclasses import dataclass, fields

from canwarden.errors import InputError

MAX_TEXT_CHARS = 100_000  # a bug report with a long stack trace has 50,000
COLUMNS = ("id", "description", "class", "cause", "fix")  # a Fault's fields, as files name them
_ID_LETTERS = 10  # 50 bits: a million faults are unlikely to hold two alike
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")  # in text copied from a terminal
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def without_colours(text: str) -> str:
    return _COLOUR_CODE.sub("", text)


def clean_text(text: str, what: str) -> str:
    """Text that is safe to store and to print: one kind of line end, and no control characters."""
    if len(text) > MAX_TEXT_CHARS:
        raise InputError(f"the {what} has {len(text):,} characters; the limit is {MAX_TEXT_CHARS:,}")
    if text.isprintable():  # nearly all are, and this is far quicker to tell
        return text.strip()
    return _UNPRINTABLE.sub(" ", without_colours(text).replace("\r\n", "\n")).strip()


@dataclass(frozen=True, slots=True)
class Fault:
    """Without an id, a fault gets one from its content, so that it cannot be stored twice."""

    description: str
    fault_class: str = ""
    cause: str = ""
    fix: str = ""
    id: str = ""

    def __post_init__(self) -> None:
        for name in _FIELDS:
            object.__setattr__(self, name, clean_text(getattr(self, name), name.removeprefix("fault_")))
        if not self.description:
            raise InputError("the description is empty")
        if not self.id:
            digest = hashlib.sha256("\0".join(self.row[1:]).encode()).digest()
            object.__setattr__(self, "id", "F" + base64.b32encode(digest)[:_ID_LETTERS].decode())

    @classmethod
    def from_row(cls, fault_id: str, description: str, fault_class: str, cause: str, fix: str) -> "Fault":
        return cls(description, fault_class, cause, fix, fault_id)

    @property
    def row(self) -> tuple[str, str, str, str, str]:
        """The values of COLUMNS."""
        return self.id, self.description, self.fault_class, self.cause, self.fix

    def as_json(self) -> dict[str, str]:
        return dict(zip(COLUMNS, self.row, strict=True))


_FIELDS = [field.name for field in fields(Fault)]


@dataclass(frozen=True)
class Match:
    """A known fault beside a query. The three figures are percentages."""

    fault: Fault
    score: float  # what ranks it: both similarities, less if its class is an unlikely one
    similarity: float  # the cosine of the weighted terms
    meaning: float | None  # the cosine of the sentence embeddings, if they were used
    words: tuple[str, ...]  # the query's words that it holds, weightiest first; a typo reads "brkae~brake"
    close: bool

    def as_json(self) -> dict[str, object]:
        figures = {"score": self.score, "similarity": self.similarity, "meaning": self.meaning}
        return {**self.fault.as_json(), **figures, "words": self.words, "close": self.close}


@dataclass(frozen=True)
class Guess:
    name: str
    confidence: float  # from 0 to 1


@dataclass(frozen=True)
class Answer:
    """Every list is best first."""

    matches: list[Match]
    classes: list[Guess]  # never empty if a class is stored
    causes: list[Guess]
    method: str  # "classic" or "classic+embeddings"

    @property
    def close(self) -> bool:
        return any(match.close for match in self.matches)

    def as_json(self) -> dict[str, object]:
        return {
            "close": self.close,
            "method": self.method,
            "classes": [vars(guess) for guess in self.classes],
            "causes": [vars(guess) for guess in self.causes],
            "matches": [match.as_json() for match in self.matches],
        }
