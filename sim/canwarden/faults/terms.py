"""The classic method: terms weighted by frequency, place, rarity and the user's word, compared by cosine."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from canwarden.faults.typos import may_be_typo, meant_words
from canwarden.faults.vocabulary import Vocabulary, split_words

Floats = NDArray[np.float32]
Rows = NDArray[np.intp]
Matrix: TypeAlias = "csr_array[np.float32, tuple[int, int]]"

_ENTRY = np.dtype([("column", "<i4"), ("weight", "<f4")])  # a text is stored as an array of these
_LEAD_TERMS = 8  # a report opens with its subject; later terms fade with the root of their place
_TYPO_CREDIT = 0.8  # a guess at a word counts for less than the word
_BLOCK_ROWS = 1024  # work on this many texts stays in the processor's cache
_STOP = -1  # the column of a stop word


class Lexicon(dict[str, int]):
    """The column of each word's term. Looking up a new word gives it one."""

    def __init__(self, vocabulary: Vocabulary, known: Iterable[tuple[str, str, int]]) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.columns: dict[str, int] = {}  # by term
        self.added: list[tuple[str, str, int]] = []  # word, term and column, like `known`
        for word, term, column in known:
            self[word] = self.columns[term] = column

    def __missing__(self, word: str) -> int:
        self[word] = _STOP
        if term := self.vocabulary.term(word):
            self[word] = self.columns.setdefault(term, len(self.columns))
            self.added.append((word, term, self[word]))
        return self[word]

    def pack(self, text: str) -> bytes:
        """A text's terms, with the part of their weights that no other text can change."""
        counts = Counter(map(self.__getitem__, split_words(text)))
        del counts[_STOP]
        entries = np.empty(len(counts), _ENTRY)
        entries["column"] = list(counts)
        entries["weight"] = _prominence(list(counts.values()))
        return entries.tobytes()


def _prominence(counts: list[int]) -> Floats:
    """The weights of a text's terms, from their counts in order of first use."""
    places = np.arange(1, len(counts) + 1, dtype=np.float32)
    fading = np.sqrt(np.maximum(places / _LEAD_TERMS, 1))
    return np.asarray((1 + np.log(np.array(counts, np.float32))) / fading)


def _unpack(texts: Sequence[bytes], columns: int) -> Matrix:
    """A row for each text. A spare column at the end takes what belongs to no term."""
    sizes = np.fromiter(map(len, texts), np.intp, len(texts)) // _ENTRY.itemsize
    starts = np.append(0, sizes.cumsum()).astype(np.int32)
    weights, indices = np.empty(starts[-1], np.float32), np.empty(starts[-1], np.int32)
    for first in range(0, len(texts), _BLOCK_ROWS):
        entries = np.frombuffer(b"".join(texts[first : first + _BLOCK_ROWS]), _ENTRY)
        span = slice(starts[first], starts[first] + len(entries))
        weights[span], indices[span] = entries["weight"], entries["column"]
    return csr_array((weights, indices, starts), shape=(len(texts), columns + 1))


def _weigh_and_normalize(matrix: Matrix, factors: Floats) -> None:
    for first in range(0, matrix.shape[0], _BLOCK_ROWS):
        starts = matrix.indptr[first : first + _BLOCK_ROWS + 1]
        sizes, weights = np.diff(starts), matrix.data[starts[0] : starts[-1]]
        weights *= factors[matrix.indices[starts[0] : starts[-1]]]
        lengths = np.sqrt(np.add.reduceat(weights * weights, starts[:-1][sizes > 0] - starts[0]))
        weights /= np.repeat(lengths, sizes[sizes > 0])


@dataclass(frozen=True)
class TermQuery:
    vector: Floats  # shorter than 1 by the query's unseen words
    labels: dict[int, str]  # the query's word for each column
    corrections: dict[str, str]  # by typo
    is_all_known: bool  # it has terms, and each is stored as it was typed


class TermIndex:
    """A unit vector for each stored text, followed by one for each of `names`."""

    def __init__(self, lexicon: Lexicon, packed: Sequence[bytes], names: Sequence[str]) -> None:
        self._lexicon = lexicon
        self._matrix = _unpack([*packed, *map(lexicon.pack, names)], len(lexicon.columns))
        stored_columns, name_columns = np.split(self._matrix.indices, [self._matrix.indptr[len(packed)]])
        holders = np.zeros(self._matrix.shape[1], np.intp)
        np.add.at(holders, stored_columns, 1)
        self._rarity = np.log((1 + len(packed)) / (1 + holders)).astype(np.float32) + 1
        self._unseen_rarity = float(np.log(1 + len(packed))) + 1
        self._is_used = holders > 0  # a removed fault leaves its words behind
        self._is_used[name_columns] = True

        factors = self._rarity.copy()
        for term, weight in lexicon.vocabulary.term_weights.items():
            factors[lexicon.columns.get(term, -1)] *= weight
        _weigh_and_normalize(self._matrix, factors)

    def query(self, text: str, is_real_word: Callable[[str], bool]) -> TermQuery:
        vocabulary = self._lexicon.vocabulary
        counts: Counter[str] = Counter()
        labels: dict[str, str] = {}
        corrections = {}
        credits: dict[str, float] = defaultdict(float)
        for word, count in Counter(split_words(text)).items():
            if term := vocabulary.term(word):
                meant = word if self._column(term) is not None else self._correct(word, is_real_word)
                if meant != word:
                    corrections[word] = meant
                term = vocabulary.term(meant)
                counts[term] += count
                labels.setdefault(term, word if meant == word else f"{word}~{meant}")
                credits[term] = max(credits[term], 1.0 if meant == word else _TYPO_CREDIT)

        weights = _prominence(list(counts.values()))
        vector = np.zeros(len(self._rarity), np.float32)
        by_column = {}
        for place, term in enumerate(counts):
            column = self._column(term)
            weights[place] *= vocabulary.term_weights.get(term, 1.0)
            weights[place] *= self._unseen_rarity if column is None else self._rarity[column]
            if column is not None:
                vector[column] = weights[place] * credits[term]
                by_column[column] = labels[term]
        vector /= np.linalg.norm(weights) or 1
        return TermQuery(
            vector, by_column, corrections, len(by_column) == len(counts) > 0 and not corrections
        )

    def cosines(self, query: TermQuery) -> Floats:
        return np.asarray(self._matrix @ query.vector)

    def cosines_among(self, rows: Rows) -> Floats:
        chosen = self._matrix[rows]
        return np.asarray((chosen @ chosen.T).toarray())

    def shared_words(self, query: TermQuery, row: int) -> tuple[str, ...]:
        """The query's words in a text, by their share of the cosine."""
        span = slice(self._matrix.indptr[row], self._matrix.indptr[row + 1])
        columns = self._matrix.indices[span]
        shares = self._matrix.data[span] * query.vector[columns]
        order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        return tuple(query.labels[column] for column in columns[order].tolist())

    def _column(self, term: str) -> int | None:
        column = self._lexicon.columns.get(term)
        return column if column is not None and self._is_used[column] else None

    def _correct(self, word: str, is_real_word: Callable[[str], bool]) -> str:
        """The commonest stored word that an unseen one may be a slip for, or else itself."""
        if not may_be_typo(word) or is_real_word(word):
            return word
        meant = meant_words(word, self._words_by_initial.get(word[0], []))
        return min(meant, key=lambda other: (self._rarity[self._lexicon[other]], other), default=word)

    @cached_property
    def _words_by_initial(self) -> dict[str, list[str]]:
        """A slip seldom hits the first letter, while another word often differs there: light, right."""
        groups = defaultdict(list)
        is_used = self._is_used.tolist()
        for word, column in self._lexicon.items():
            if word.isalpha() and column != _STOP and is_used[column]:
                groups[word[0]].append(word)
        return groups
