"""Text to words, and words to terms: stop words and stems, with a workshop's own rules on top."""

import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain

import Stemmer

from canwarden.errors import InputError

MAX_WEIGHT = 100.0  # at this weight no other word counts
# Raise it with any change to the terms of a text or their weights: databases then index their faults afresh.
_ANALYSIS_VERSION = 1
_LAST_11_BIT_ID = 0x7FF
_TOKEN = re.compile(r"\d+(?:\.\d+)+|\b[A-Za-z]/[A-Za-z]\b|[^\W_]+(?:'[^\W_]+)?")  # 2.0, A/C, won't
_HEX_NUMBER = re.compile(r"0x([0-9a-f]{1,8})|([0-7][0-9a-f]{2}|[01][0-9a-f]{7})h")
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")
_CODE = re.compile(
    r"\b(?:[PBCU][0-3][0-9A-F]{3}|0x[0-9A-F]+|[0-7][0-9A-F]{2}h?|[01][0-9A-F]{7}h?)\b", re.IGNORECASE
)

# Words of grammar and of report forms. "can", "off", "front" and the like mean something in a vehicle.
_STOP_TEXT = """
a about above after again against all almost already also although always am among an and another any are
aren't around as at be became because been before being between both but by can't cannot could couldn't did
didn't do does doesn't doing don't during each either else etc even ever every few for from further had hadn't
has hasn't have haven't having he her here hers him his how however i i'd i'll i'm i've if in into is isn't it
its itself just may me might more most much must my myself neither no nor not now of on once only onto or
other our ours out over own per please precondition preconditions rather same several she should shouldn't
since so some still such than that the their them then there therefore these they they're this those though
through thus to too toward towards until upon us very via was wasn't we we're we've were weren't what when
whenever where whether which while who whom whose why will with within without won't would wouldn't yet you
your
"""
_STOP_WORDS = frozenset(_STOP_TEXT.split())


def split_words(text: str) -> list[str]:
    """The words of a text in lower case. 0xD0, 0D0h and 0D0 are one word; BrakeLight adds its parts."""
    return list(chain.from_iterable(map(_words_between_blanks, text.split())))


@lru_cache(maxsize=1 << 17)  # most of a text has been seen before
def _words_between_blanks(text: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return tuple(chain.from_iterable(map(_spellings, _TOKEN.findall(plain))))


def _spellings(token: str) -> tuple[str, ...]:
    word = token.casefold().removesuffix("'s").replace("/", "")
    if number := _HEX_NUMBER.fullmatch(word):
        digits = number[1] or number[2]
        value = int(digits, 16)
        return (f"{value:08x}" if value > _LAST_11_BIT_ID or len(digits) == 8 else f"{value:03x}",)
    parts = _CAMEL_HUMP.split(token.removesuffix("'s"))
    return (word, *map(str.casefold, parts)) if len(parts) > 1 else (word,)


def without_codes(text: str) -> str:
    """The text less its trouble codes and CAN IDs."""
    return _CODE.sub("", text)


def one_word(text: str) -> str:
    if len(_TOKEN.findall(text)) != 1:
        raise InputError(f"{text!r} is not one word")
    return split_words(text)[0]


@dataclass(frozen=True)
class Vocabulary:
    """A workshop's own rules. A rule for a word also holds for its other forms."""

    stop_words: frozenset[str] = frozenset()
    stems: Mapping[str, str] = field(default_factory=dict)  # a word, and the word that it counts as
    weights: Mapping[str, float] = field(default_factory=dict)  # 1 for all others

    def __post_init__(self) -> None:
        for word, weight in self.weights.items():
            if not 0 < weight <= MAX_WEIGHT:
                raise InputError(
                    f"the weight of {word!r} is {weight:g}; it must be above 0 and at most {MAX_WEIGHT:g} "
                    "(a stop word has none)"
                )

    def as_json(self) -> dict[str, object]:
        return {"stop_words": sorted(self.stop_words), "stems": self.stems, "weights": self.weights}

    @property
    def signature(self) -> str:
        """All that a text's terms depend on."""
        rules = sorted(self.stop_words), sorted(self.stems.items()), sorted(self._revived)
        return json.dumps([_ANALYSIS_VERSION, Stemmer.version(), *rules])

    def term(self, word: str) -> str:
        """What a word counts as; empty for a stop word."""
        if word in _STOP_WORDS and word not in self._revived:
            return ""
        term = self._follow(self._stem(word))
        return "" if term in self._stop_terms else term

    @cached_property
    def term_weights(self) -> dict[str, float]:
        return {self.term(word): weight for word, weight in self.weights.items()}

    def _stem(self, word: str) -> str:
        is_kept_whole = not word.isalpha() or self.stems.get(word) == word or _CODE.fullmatch(word)
        return word if is_kept_whole else str(self._stemmer.stemWord(word))

    def _follow(self, stem: str) -> str:
        """The end of a chain of rules. Words whose rules form a ring all count as the first of them."""
        seen: list[str] = []
        while stem not in seen:
            seen.append(stem)
            stem = self._links.get(stem, stem)
        return min(seen[seen.index(stem) :])

    @cached_property
    def _stemmer(self) -> Stemmer.Stemmer:
        return Stemmer.Stemmer("english", 0)  # callers keep their own cache

    @cached_property
    def _links(self) -> dict[str, str]:
        links = {self._stem(word): self._stem(other) for word, other in self.stems.items()}
        return {stem: other for stem, other in links.items() if stem != other}

    @cached_property
    def _stop_terms(self) -> set[str]:
        return {self._follow(self._stem(word)) for word in self.stop_words}

    @cached_property
    def _revived(self) -> frozenset[str]:
        """Built-in stop words that count after all, because a rule names them."""
        return _STOP_WORDS & {*self.stems, *self.stems.values(), *self.weights}
