"""A workshop's known faults: the class that users call."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from canwarden.errors import InputError
from canwarden.faults.findings import Finding, describe
from canwarden.faults.matching import Matcher
from canwarden.faults.meaning import Encoder
from canwarden.faults.record import Answer, Fault, clean_text
from canwarden.faults.store import Store
from canwarden.faults.vocabulary import Vocabulary, one_word
from canwarden.files import StrPath
from canwarden.progress import progress

MOST_EMBEDDED_UNASKED = 10_000  # one to four minutes; a longer wait is the user's choice
_EMBEDDING_BATCH = 200  # an interruption loses a few seconds of work

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Added:
    added: int = 0
    updated: int = 0
    unchanged: int = 0


class FaultBase:
    """Known faults in one SQLite file, which other processes may use at the same time.

    `embeddings` is None to use the sentence model if it can be had, True to insist on it, False for the
    classic method alone, the folder of a model, or an Encoder that is loaded already.
    """

    def __init__(
        self, path: StrPath, *, create: bool = True, embeddings: bool | StrPath | Encoder | None = None
    ) -> None:
        self._store = Store(Path(path), create)
        self._embeddings = embeddings
        self._matcher: Matcher | None = None
        self._revision: tuple[int, int] | None = None  # of the file, when the matcher was made

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        with self._store.transaction():
            return self._store.count()

    def __iter__(self) -> Iterator[Fault]:
        with self._store.transaction():
            return iter(self._store.faults())

    def add(
        self, symptom: str | Finding, fault_class: str = "", cause: str = "", fix: str = "", id: str = ""
    ) -> Fault:
        """Store a description, an alarm or a burst with its diagnosis."""
        fault = Fault(describe(symptom), fault_class, cause, fix, id)
        self.add_all([fault])
        return fault

    def add_all(self, faults: Iterable[Fault], *, update: bool = False) -> Added:
        """Store all of the faults or none. Only with `update` may one replace another of its id."""
        outcomes: Counter[str] = Counter()
        with self._store.transaction(write=True):
            for fault in faults:
                stored = self._store.find(fault.id)
                if stored == fault:
                    outcomes["unchanged"] += 1
                    continue
                if stored and not update:
                    raise InputError(
                        f"{self._store.path}: holds another fault with the id {fault.id!r}, so nothing was "
                        "stored; give the new one another id, or replace the old one with --update"
                    )
                if stored:
                    self._store.delete(fault.id)
                self._store.insert(fault)
                outcomes["updated" if stored else "added"] += 1
            self._store.update_terms()
        return Added(**outcomes)

    def remove(self, *ids: str) -> None:
        """Remove all of these faults or none."""
        with self._store.transaction(write=True):
            for fault_id in dict.fromkeys(ids):
                if not self._store.delete(clean_text(fault_id, "id")):
                    raise InputError(f"{self._store.path}: has no fault {fault_id!r}, so none was removed")

    @property
    def vocabulary(self) -> Vocabulary:
        with self._store.transaction():
            return self._store.vocabulary()

    def teach(
        self,
        *,
        stop_words: Iterable[str] = (),
        stems: Mapping[str, str] | None = None,
        weights: Mapping[str, float] | None = None,
        forget: Iterable[str] = (),
    ) -> None:
        """Extend the vocabulary. A word that is its own stem is kept whole; `forget` drops a word's rules."""
        new_stops = set(map(one_word, [stop_words] if isinstance(stop_words, str) else stop_words))
        new_stems = {one_word(word): one_word(other) for word, other in (stems or {}).items()}
        new_weights = {one_word(word): weight for word, weight in (weights or {}).items()}
        dropped = set(map(one_word, [forget] if isinstance(forget, str) else forget))
        with self._store.transaction(write=True):
            old = self._store.vocabulary()
            if unknown := dropped - {*old.stop_words, *old.stems, *old.weights}:
                raise InputError(f"{self._store.path}: has no rule for {min(unknown)!r}")
            dropped |= new_stops
            vocabulary = Vocabulary(
                old.stop_words.difference(dropped, new_stems, new_weights) | new_stops,
                {word: other for word, other in old.stems.items() if word not in dropped} | new_stems,
                {word: weight for word, weight in old.weights.items() if word not in dropped} | new_weights,
            )
            self._store.set_vocabulary(vocabulary)
            self._store.update_terms()

    def match(self, symptom: str | Finding, top: int = 10, *, by_class: bool = True) -> Answer:
        """The nearest known faults. `by_class` lets those of the likely class move up."""
        if top < 1:
            raise InputError(f"the number of matches must be at least 1, not {top}")
        text = clean_text(describe(symptom), "query")
        with self._store.transaction():
            is_stale = self._store.revision() != self._revision
        if is_stale and self._store.is_writable:
            self._catch_up()
        with self._store.transaction():
            if self._matcher is None or self._store.revision() != self._revision:
                self._matcher, self._revision = self._load(), self._store.revision()
            return self._matcher.answer(text, top, by_class, self._store.fault)

    def embed(self, most: int | None = None) -> int:
        """Embed the faults that still need it, unless they are more than `most`. Returns how many are left.

        `match` does this by itself for up to MOST_EMBEDDED_UNASKED faults.
        """
        encoder = self._encoder
        if encoder is None:
            return 0
        with self._store.transaction():
            numbers = self._store.without_meaning(encoder.name)
        if most is not None and len(numbers) > most:
            return len(numbers)
        with progress("Embedding faults", len(numbers)) as advance:
            for start in range(0, len(numbers), _EMBEDDING_BATCH):
                batch = numbers[start : start + _EMBEDDING_BATCH]
                with self._store.transaction():
                    texts = [self._store.description(number) for number in batch]
                packed = [encoder.pack(text) for text in texts]  # slow, so the file is not locked meanwhile
                with self._store.transaction(write=True):
                    self._store.save_meanings(encoder.name, zip(batch, packed, strict=True))
                advance(len(batch))
        return 0

    @cached_property
    def _encoder(self) -> Encoder | None:
        if self._embeddings is False:
            return None
        if isinstance(self._embeddings, Encoder):
            return self._embeddings
        try:
            return Encoder(None if self._embeddings is None or self._embeddings is True else self._embeddings)
        except InputError as error:
            if self._embeddings is not None:
                raise
            if not isinstance(error.__cause__, ModuleNotFoundError):  # going without the extra is no mishap
                logger.warning("Using the classic method alone: %s.", error)
            return None

    def _catch_up(self) -> None:
        """Store what is derived from the faults, so that the next process need not work it out."""
        with self._store.transaction():
            lacks_terms = self._store.lacks_terms()
        if lacks_terms:
            with self._store.transaction(write=True):
                self._store.update_terms()
        self.embed(MOST_EMBEDDED_UNASKED)

    def _load(self) -> Matcher:
        snapshot, encoder = self._store.snapshot(), self._encoder
        if encoder is None:
            return Matcher(snapshot, None, [])
        missing = self._store.without_meaning(encoder.name)
        if len(missing) > MOST_EMBEDDED_UNASKED:
            notice = "Using the classic method alone until `canwarden faults embed` has done %s faults."
            logger.warning(notice, f"{len(missing):,}")
            return Matcher(snapshot, None, [])
        unsaved = {}  # the file is read-only, or these came just now
        with progress("Embedding faults", len(missing)) as advance:
            for number in missing:
                unsaved[number] = encoder.pack(self._store.description(number))
                advance(1)
        saved = self._store.meanings(encoder.name)
        return Matcher(snapshot, encoder, (unsaved.get(number) or next(saved) for number in snapshot.numbers))
