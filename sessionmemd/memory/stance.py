"""Whether something that a person said repeats or reverses what they had said before."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import filterfalse

from msgspec import Struct

from sessionmemd.extract import cues
from sessionmemd.extract.rank import words_of
from sessionmemd.memory.wording import subject_of

_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+")
_WORD = re.compile(rf"{_UNSPACED.pattern}|(?:(?!{_UNSPACED.pattern})\w)+")
_REJECTION = re.compile(
    r"\b(?:instead of|rather than|no longer|no need|not|never|don'?t|stop|quit|avoid|forget"
    r"|(?:away )?from(?! now)|(?:an)?statt|nicht|nie(?:mals)?|keine?n?)\b|不[要用]?再?|别再?|禁止"
)
_CLAUSE_END = re.compile(r"[,;:\uff0c\uff1b\u3002]|[.!] | - |\b(?:but|and|sondern|aber|und)\b")
# Words that say that something is a rule, and not which.
_FRAME = re.compile(
    r"\b(?:please|always|ever|from now on|going forward|in (?:the )?future|actually|remember|use"
    r"|using|prefer|switch(?:ed)?|any ?more|do|should|must|now|i|we|you|the|a|an|to|for|in|of|with"
    r"|is|are|ok|no|that|this|our|my|project|repo|can|may|again|fine|it|s|let|have|need|about|rule"
    r"|bitte|immer|ab (?:jetzt|sofort)|künftig|mehr|(?:verwend|benutz|nutz)\w*|nimm|der|die|das|den"
    r"|wir|du|mit|kannst|darfst|wieder)\b|以后|始终|总是|永远|一律|记住|可以|请|都|改?用|使用?|了"
)


class Stance(Struct, frozen=True):
    """The words of what a sentence asks for and turns down, and what it gives a value to."""

    wanted: frozenset[str]
    refused: frozenset[str]
    subject: str

    @classmethod
    def of(cls, text: str) -> "Stance":
        wanted: set[str] = set()
        refused: set[str] = set()
        for clause in _CLAUSE_END.split(cues.plain(text)):
            before, *after = _REJECTION.split(clause)
            wanted.update(_words(before))
            refused.update(_words(" ".join(after)))
        return cls(frozenset(wanted), frozenset(refused), subject_of(text))

    @property
    def words(self) -> frozenset[str]:
        return self.wanted | self.refused

    def repeats(self, earlier: "Stance") -> bool:
        return (self.wanted, self.refused) == (earlier.wanted, earlier.refused)

    def reverses(self, earlier: "Stance") -> bool:
        """If in doubt, both stand."""
        if self.repeats(earlier):
            return False
        if self.words == earlier.words or (self.wanted and self.wanted == earlier.refused):
            return True
        # Another value for the same thing: "Wrap at 80", then "Wrap at 100".
        changed = self.wanted ^ earlier.wanted
        if self.refused == earlier.refused and all(map(str.isdigit, changed)):
            return bool(self.wanted & earlier.wanted)
        if self.subject and self.subject == earlier.subject and not self.refused:
            return _has_digit(self.wanted - earlier.wanted) and _has_digit(changed - self.wanted)
        # "Use yarn instead of pnpm" ends "Always use pnpm", and "Never run pnpm as root" does not.
        turns_down = bool(self.refused) and self.refused <= earlier.wanted
        return turns_down and 2 * len(earlier.wanted & self.words) >= len(earlier.wanted)


class LaterWords:
    """Stances, by which to judge earlier ones. Comparing every pair would be too slow.

    So each is filed under a key for each way in which `Stance.reverses` can be true.
    """

    def __init__(self) -> None:
        self._filed: defaultdict[Hashable, list[tuple[Stance, int]]] = defaultdict(list)

    def add(self, stance: Stance, number: int) -> None:
        keys = [*_mutual_keys(stance), ("wants", stance.wanted)]
        for key in [*keys, ("refuses", min(stance.refused, default=""))]:
            self._filed[key].append((stance, number))

    def near(self, earlier: Stance) -> dict[int, Stance]:
        """Return, by their numbers, all that may repeat or reverse `earlier`."""
        keys = [*_mutual_keys(earlier), *(("refuses", word) for word in earlier.wanted)]
        keys += [("wants", earlier.refused)] if earlier.refused else []
        return {number: later for key in keys for later, number in self._filed.get(key, ())}


def _mutual_keys(stance: Stance) -> Iterator[Hashable]:
    if stance.words:
        yield "words", stance.words
    if stance.wanted:
        yield "but for numbers", stance.refused, frozenset(filterfalse(str.isdigit, stance.wanted))
    if stance.subject:
        yield "subject", stance.subject


def _words(text: str) -> Iterator[str]:
    """Words stay whole but for a plural's "s": two names that start alike are two things."""
    for word in _WORD.findall(_FRAME.sub(" ", text)):
        if _UNSPACED.match(word):
            yield from words_of(word)
        else:
            yield word.removesuffix("s")


def _has_digit(words: frozenset[str]) -> bool:
    return any(character.isdigit() for word in words for character in word)
