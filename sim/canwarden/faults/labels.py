"""Naming a class or a cause: kernel ridge regression on the labelled faults, or on the nearest of many.

It is fitted when it is asked, so it is never out of date, and its cost does not grow with the database.
"""

from collections.abc import Callable, Sequence

import numpy as np

from canwarden.faults.record import Guess
from canwarden.faults.terms import Floats, Rows

_NEIGHBOURS = 200  # fitting to these takes a few milliseconds, and more gain little
_RIDGE = 1.0  # as much as a text's words give it with itself
_DOUBT = 0.1  # the vote for "none of these", which keeps a lone weak vote from looking certain
_MOST_GUESSES = 5

Kernel = Callable[[Rows], Floats]  # how alike each two of these faults are


def largest(values: Floats, count: int) -> Rows:
    """The places of the largest positive values, in falling order; the first stored wins a tie."""
    least = np.partition(values, -count)[-count] if count < len(values) else 0
    places = np.flatnonzero((values >= least) & (values > 0))
    return places[np.argsort(-values[places], kind="stable")[:count]]


class Labels:
    """The class or cause of each fault. Spellings that differ in case or spacing are one label.

    Up to `most_fitted_whole` labelled faults, one fit to them all serves every query.
    """

    def __init__(self, texts: Sequence[str], most_fitted_whole: int = 0) -> None:
        self.names: list[str] = []
        by_key, by_text = {"": -1}, {}
        for text in dict.fromkeys(texts):
            key = " ".join(text.casefold().split())
            if key not in by_key:
                by_key[key] = len(self.names)
                self.names.append(text)
            by_text[text] = by_key[key]
        self.codes = np.fromiter(map(by_text.__getitem__, texts), np.intp, len(texts))  # -1 for none
        self._labelled = np.flatnonzero(self.codes >= 0)
        self._is_fitted_whole = len(self._labelled) <= most_fitted_whole
        self._inverses: dict[Kernel, Floats] = {}

    def votes(self, to_query: Floats, kernel: Kernel) -> Floats:
        """A vote from about 0 to 1 for each name, given the kernel between the query and each fault."""
        rows = self._labelled
        if self._is_fitted_whole:
            if kernel not in self._inverses:
                self._inverses[kernel] = np.linalg.inv(_with_ridge(kernel(rows)))
            say = self._inverses[kernel] @ to_query[rows]
        else:
            rows = rows[largest(to_query[rows], _NEIGHBOURS)]
            say = np.linalg.solve(_with_ridge(kernel(rows)), to_query[rows])
        return np.bincount(self.codes[rows], say, len(self.names)).astype(np.float32)

    def guesses(self, votes: Floats) -> list[Guess]:
        """Squared votes are close to the chance of being right, which tools/bench/faults.py measures."""
        votes = votes.clip(min=0)
        confidences = votes**2 / (votes @ votes + _DOUBT**2)
        best = largest(votes, _MOST_GUESSES).tolist()
        return [Guess(self.names[code], round(float(confidences[code]), 3)) for code in best]

    def commonest(self) -> list[Guess]:
        """The guess that is left when nothing has a vote."""
        sizes = np.bincount(self.codes[self._labelled])
        return [Guess(self.names[sizes.argmax()], 0.0)] if self.names else []


def _with_ridge(among: Floats) -> Floats:
    return among + _RIDGE * np.eye(len(among), dtype=np.float32)
