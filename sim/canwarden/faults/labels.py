"""Naming a class or a cause: a ridge classifier, fitted at each query to the nearest labelled faults.

It needs no training step, so it is never out of date, and its cost does not grow with the database.
"""

from collections.abc import Sequence

import numpy as np

from canwarden.faults.record import Guess
from canwarden.faults.terms import Floats, Rows

_NEIGHBOURS = 200  # more add time and no accuracy
_RIDGE = 0.5  # against a text's similarity of 1 with itself
_DOUBT = 0.1  # the vote for "none of these", which keeps a lone weak vote from looking certain
_MOST_GUESSES = 5


def largest(values: Floats, count: int) -> Rows:
    """The places of the largest positive values, in falling order; the first stored wins a tie."""
    least = np.partition(values, -count)[-count] if count < len(values) else 0
    places = np.flatnonzero((values >= least) & (values > 0))
    return places[np.argsort(-values[places], kind="stable")[:count]]


class Labels:
    """The class or cause of each fault. Spellings that differ in case or spacing are one label."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.names: list[str] = []
        by_key, by_text = {"": -1}, {}
        for text in dict.fromkeys(texts):
            key = " ".join(text.casefold().split())
            if key not in by_key:
                by_key[key] = len(self.names)
                self.names.append(text)
            by_text[text] = by_key[key]
        self.codes = np.fromiter(map(by_text.__getitem__, texts), np.intp, len(texts))  # -1 for none
        self._sizes = np.bincount(self.codes[self.codes >= 0], minlength=len(self.names))

    def nearest(self, similarities: Floats) -> Rows:
        """The labelled faults that get a say."""
        return largest(similarities * (self.codes >= 0), _NEIGHBOURS)

    def votes(self, codes: Rows, to_query: Floats, among: Floats) -> Floats:
        """A vote from 0 to about 1 for each name, from examples with these codes and similarities."""
        say = np.linalg.solve(among + _RIDGE * np.eye(len(codes)), to_query)
        return np.bincount(codes, say, len(self.names)).clip(min=0).astype(np.float32)

    def guesses(self, votes: Floats) -> list[Guess]:
        """Squared votes are close to the chance of being right, which tools/bench/faults.py measures."""
        confidences = votes**2 / (votes @ votes + _DOUBT**2)
        best = largest(votes, _MOST_GUESSES).tolist()
        return [Guess(self.names[code], round(float(confidences[code]), 3)) for code in best]

    def commonest(self) -> list[Guess]:
        """The guess that is left when nothing has a vote."""
        return [Guess(self.names[self._sizes.argmax()], 0.0)] if self.names else []
