"""Telling a slip of the fingers from another word."""

from collections.abc import Sequence

from canwarden.faults.vocabulary import without_codes

_SHORTEST = 4  # letters; below this, every word is one letter from another
_ANY_LETTER_FROM = 6  # in a shorter word, a changed letter mostly makes another one: bread, break
_TWO_SLIPS_FROM = 9
_KEY_ROWS = "qwertyuiop asdfghjkl zxcvbnm"


def may_be_typo(word: str) -> bool:
    """A code is never taken for its neighbour."""
    return len(word) >= _SHORTEST and word.isalpha() and bool(without_codes(word))


def meant_words(typo: str, words: Sequence[str]) -> list[str]:
    """Those of the words that the fewest slips turn into the typo."""
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extract

    most_slips = 2 if len(typo) >= _TWO_SLIPS_FROM else 1
    near = extract(typo, words, scorer=OSA.distance, score_cutoff=most_slips, limit=None)
    slips = {word: distance for word, distance, _ in near if _is_likely(typo, word)}
    return [word for word, count in slips.items() if count == min(slips.values())]


def _is_likely(typo: str, word: str) -> bool:
    if len(typo) >= _ANY_LETTER_FROM or sorted(typo) == sorted(word):
        return True
    if len(typo) != len(word):
        return len(word) >= _SHORTEST
    keys = next(typed + meant for typed, meant in zip(typo, word, strict=True) if typed != meant)
    return keys in _KEY_ROWS or keys[::-1] in _KEY_ROWS
