"""The forms of a word that a query for it finds.

The index holds words as they were written. A search reads the terms that start like its word and
keeps those with the same Snowball stem, so indexing need not know any text's language.
"""

from collections.abc import Sequence
from types import MappingProxyType

from Stemmer import Stemmer

_SAME_STEM = 0.9
_SHORTEST_FOREIGN_STEM = 4
_SHORTEST_PREFIX = 2
# English forms that no rule for endings can reach.
_FAMILIES = """
    begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
    child children, choose chose chosen, come came, draw drew drawn, drive drove driven,
    eat ate eaten, fall fell fallen, feel felt, find found, fly flew flown,
    forget forgot forgotten, freeze froze frozen, get got gotten, give gave given,
    go goes went gone, grow grew grown, hang hung, hear heard, hide hid hidden, hold held,
    index indices, keep kept, know knew known, lead led, lose lost, make made, mean meant,
    meet met, overwrite overwrote overwritten, pay paid, rebuild rebuilt,
    rewrite rewrote rewritten, run ran, say said, see saw seen, sell sold, send sent,
    sleep slept, speak spoke spoken, spend spent, stick stuck, take took taken, teach taught,
    tell told, think thought, throw threw thrown, understand understood, wear wore worn,
    win won, write wrote written
"""
_IRREGULAR = MappingProxyType(
    {form: family.split() for family in _FAMILIES.split(",") for form in family.split()}
)


class Language:
    """`weight` is what a form counts, against 1 for the word as it was typed."""

    def __init__(self, name: str, weight: float = _SAME_STEM) -> None:
        self.is_english = name == "english"
        self.weight = weight
        self.stem = Stemmer(name, 0).stemWord


class Forms:
    """`prefixes` are where to look in a sorted list of words, and `weigh` judges each one there."""

    def __init__(self, word: str, languages: Sequence[Language]) -> None:
        self._word = word
        self._stems: list[tuple[Language, set[str]]] = []
        starts = set()
        for language in languages:
            family = {word}
            if language.is_english:
                family.update(_IRREGULAR.get(word, ()), _IRREGULAR.get(language.stem(word), ()))
            elif len(language.stem(word)) < _SHORTEST_FOREIGN_STEM:
                continue
            self._stems.append((language, set(map(language.stem, family))))
            starts |= {_shared_start(form, language.stem(form)) for form in family}
        self.prefixes = [one for one in starts if not one.startswith(tuple(starts - {one}))]

    def weigh(self, term: str) -> float:
        """Return 0 for a term that is no form of the word."""
        if term == self._word:
            return 1.0
        shared = (language for language, stems in self._stems if language.stem(term) in stems)
        return max((language.weight for language in shared), default=0.0)


def _shared_start(word: str, stem: str) -> str:
    """A stem's last vowel may be spelt otherwise in its forms: "retri", but "retry"."""
    start = stem
    while not word.startswith(start):
        start = start[:-1]
    if len(start) > _SHORTEST_PREFIX and start[-1] in "eiy":
        return start[:-1]
    return start or word
