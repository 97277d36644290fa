"""Ranking the stored faults for a query, by words, meaning and likely class."""

import re
from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np

from canwarden.faults.labels import Labels, largest
from canwarden.faults.meaning import Encoder, MeaningIndex
from canwarden.faults.record import Answer, Fault, Match
from canwarden.faults.store import Snapshot
from canwarden.faults.terms import Floats, Rows, TermIndex, TermQuery

_CLASS_PULL = 0.5  # a fault of a class with no vote scores its similarity to the power of 1 + this
_MOST_FITTED_WHOLE = 1500  # a quarter of a second, once; two points more accurate than the nearest alone
_NAME_VOTE = 0.5  # for a query that is just a class's name; it helps classes with few faults
_MOST_NAMED_CLASSES = 50  # each name takes a few milliseconds to embed
# Nearly all texts on another subject stay below these; tools/bench/faults.py counts those that do not.
_CLOSE_BY_WORDS = 0.2
_CLOSE_WITH_MEANING = 0.25


class Matcher:
    """One state of a database, in memory. `meanings` has a packed vector for each fault."""

    def __init__(self, snapshot: Snapshot, encoder: Encoder | None, meanings: Iterable[bytes]) -> None:
        self._numbers = snapshot.numbers
        self._classes = Labels(snapshot.classes, _MOST_FITTED_WHOLE)
        self._causes = Labels(snapshot.causes)
        names = self._classes.names if len(self._classes.names) <= _MOST_NAMED_CLASSES else []
        # The rows of both indexes are the faults, and then these names.
        self._terms = TermIndex(snapshot.lexicon, snapshot.terms, names)
        self._meanings = encoder and MeaningIndex(encoder, chain(meanings, map(encoder.pack, names)))
        self._is_real_word = encoder.knows if encoder else lambda _word: False

    def answer(self, text: str, top: int, by_class: bool, fetch: Callable[[int], Fault]) -> Answer:
        query = self._terms.query(text, self._is_real_word)
        by_words = self._terms.cosines(query)
        by_meaning = self._meanings.cosines(_corrected(text, query)) if self._meanings else None
        if by_meaning is None:
            blended, to_query, kernel = by_words, by_words, self._terms.cosines_among
        else:
            blended = (by_words + by_meaning) / 2
            to_query, kernel = _joint_kernel(by_words, by_meaning), self._joint_kernel_among
        class_votes = self._classes.votes(to_query, kernel)
        to_names = blended[len(self._numbers) :]
        class_votes[: len(to_names)] += _NAME_VOTE * to_names
        causes = self._causes.guesses(self._causes.votes(to_query, kernel))

        # The same words are a full match, whatever the model makes of a code or a stop word among them.
        similarities = np.maximum(by_words, blended)[: len(self._numbers)].clip(max=1)
        scores = self._favour_likely_classes(similarities, class_votes) if by_class else similarities
        threshold = _CLOSE_BY_WORDS if by_meaning is None else _CLOSE_WITH_MEANING
        matches = []
        for row in largest(scores, top).tolist():
            words = self._terms.shared_words(query, row)
            holds_every_word = query.is_all_known and len(words) == len(query.labels)
            match = Match(
                fault=fetch(self._numbers[row]),
                score=_percent(scores[row]),
                similarity=_percent(by_words[row]),
                meaning=None if by_meaning is None else _percent(by_meaning[row]),
                words=words,
                close=bool(similarities[row] >= threshold) or holds_every_word,
            )
            matches.append(match)
        classes = self._classes.guesses(class_votes) or self._classes.commonest()
        method = "classic" if by_meaning is None else "classic+embeddings"
        return Answer(matches, classes, causes, method)

    def _joint_kernel_among(self, rows: Rows) -> Floats:
        assert self._meanings
        return _joint_kernel(self._terms.cosines_among(rows), self._meanings.cosines_among(rows))

    def _favour_likely_classes(self, similarities: Floats, votes: Floats) -> Floats:
        """A power leaves 100% at 100%, so that the very same fault comes first whatever its class."""
        if not (votes > 0).any():
            return similarities
        powers = 1 + _CLASS_PULL * (1 - votes.clip(min=0) / votes.max())
        with_unclassed = np.append(powers, 1).astype(np.float32)  # their code is -1
        return similarities ** with_unclassed[self._classes.codes]


def _corrected(text: str, query: TermQuery) -> str:
    return re.sub(r"\w+", lambda word: query.corrections.get(word[0].casefold(), word[0]), text)


def _joint_kernel(by_words: Floats, by_meaning: Floats) -> Floats:
    """The product rewards texts that agree in both ways."""
    return by_words + by_meaning + by_words * by_meaning


def _percent(cosine: float) -> float:
    return round(100 * max(float(cosine), 0.0), 1)
