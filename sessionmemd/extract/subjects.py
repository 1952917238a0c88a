"""What a statement is about, and whether a later one bears on it.

Wording cannot prove that a person has changed their mind. So nothing here ends a statement: the
brief shows the later words beside it, and the reader judges.
"""

import re
from itertools import pairwise

import Stemmer
from msgspec import Struct

from sessionmemd.extract.classify import plain
from sessionmemd.extract.rank import UNSPACED, words_of

# The user says that something has changed, or lifts an order.
_CHANGE = re.compile(
    r"\b(?:actually|no longer|any ?more|forget|scratch|ignore|instead|rather|switch\w*|moved"
    r"|changed|(?:you|we) (?:can|may)|(?:fine|ok|okay|free) (?:to|now|again)|allowed|no need"
    r"|never ?mind|stop|drop(?:ped)?|back (?:to|on)|retired|replaced|renamed|migrated|from now on"
    r"|going forward|(?:is|are|re|use|using|on|in) (?:\S+ ){0,3}now|doch|ab jetzt|mehr|(?:an)?statt"
    r"|darfst|kannst)\b|可以|不[用再]|改|现在|以后"
)
_DENIAL = re.compile(
    r"\b(?:not|no|never|\w+n't|dont|stop|avoid|skip|without|nicht|nie(?:mals)?|keine?n?)\b|[不别禁]"
)
# Words that frame a statement, and don't say what it is about.
_FRAME = re.compile(
    r"\b(?:please|always|ever|from|on|going|forward|future|remember|use[sd]?|using|prefer|do|does"
    r"|should|must|now|i|we|you|the|a|an|to|for|in|of|with|is|are|be|was|ok|okay|yes|yeah|that|this"
    r"|our|my|project|repo|can|may|will|would|again|it|its|let|lets|have|has|need|about|rule|and|or"
    r"|but|so|also|just|at|as|by|if|then|when|all|any|there|them|they|make|sure|want|like|go|get|me"
    r"|up|out|some|think|before|after|first|every|each|only|bitte|immer|jetzt|der|die|das|den|ist"
    r"|(?:verwend|benutz|nutz)\w*|nimm|wir|du|mit|wieder|und|auf|meine?|unsere?)\b|'\w+"
    r"|始终|总是|永远|一律|记住|请|都|使?用|了|要|再|是|的"
)
# A longer statement with a number is seldom about that number.
_SHORT_WORDS = 5
# All links into one repository would share most of their words, and so would all its paths.
_ADDRESS = re.compile(r"https?://\S+|(?<![\w.])/(?:users|home)/\S+/")
_WORD = re.compile(r"[^\W_]+")


class Subject(Struct, frozen=True, array_like=True, gc=False):
    """The stems of a statement's words, those of each two in a row, and how it is put."""

    words: frozenset[str] = frozenset()
    phrases: frozenset[str] = frozenset()
    numbers: frozenset[str] = frozenset()
    denies: bool = False
    tells_change: bool = False

    @classmethod
    def of(cls, text: str) -> "Subject":
        text = _ADDRESS.sub(" ", plain(text))
        rest = _FRAME.sub(" ", _DENIAL.sub(" ", _CHANGE.sub(_keep_names, text)))
        found = _WORD.findall(UNSPACED.sub(" ", rest))
        numbers = frozenset(word for word in found if any(map(str.isdigit, word)))
        stems = Stemmer.Stemmer("english", 0).stemWords([w for w in found if w not in numbers])
        runs = UNSPACED.findall(rest)
        words = frozenset([*stems, *words_of(" ".join(runs))])
        # Without spaces, two words are about four characters.
        fours = (run[start : start + 4] for run in runs for start in range(len(run) - 3))
        phrases = frozenset([*map(" ".join, pairwise(stems)), *fours])
        return cls(words, phrases, numbers, bool(_DENIAL.search(text)), bool(_CHANGE.search(text)))

    def resembles(self, other: "Subject") -> bool:
        shared = len(self.words & other.words)
        fewest = min(len(self.words), len(other.words))
        return shared >= 2 and shared >= fewest * (0.3 if self.phrases & other.phrases else 0.6)

    def bears_on(self, earlier: "Subject", *, is_firm: bool) -> bool:
        """Say whether this is on the same subject, and may say something else of it.

        Less will do if the earlier `is_firm`, as a rule is: a missed revocation costs more there.
        """
        shared = len(self.words & earlier.words)
        fewest, most = sorted((len(self.words), len(earlier.words)))
        if not shared:
            return False
        if self.tells_change:
            return 4 * shared >= fewest if is_firm else 2 * shared >= fewest and 4 * shared >= most
        if self.numbers and earlier.numbers and self.numbers != earlier.numbers:
            return 2 * shared >= fewest and most <= _SHORT_WORDS
        is_covered = 3 * shared >= max(2 * (fewest if is_firm else len(earlier.words)), most)
        return self.denies != earlier.denies and is_covered


def _keep_names(change: re.Match[str]) -> str:
    """In "we use yarn now", the words of the change stand around its subject."""
    return change[0] if change[0].endswith(" now") else " "
