"""Orders the quotations of all a project's sessions, and finds what was said after each line."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from sessionmem.protocol.replies import Memory
from sessionmemd.extract.subjects import Subject
from sessionmemd.memory.quote import Quote

# So many of the likeliest quotations are compared with each other.
_COMPARED = 120
# So many of the latest statements with a word are tried for each line that has it.
_PER_WORD = 60


class Line(Struct, frozen=True):
    """`quote` is the latest saying of a quotation. A pin or a model's line has none.

    `later` is what the user has since said on its subject, oldest first. One that is told because
    it recurs has a `remark` on how often.
    """

    memory: Memory
    quote: Quote | None = None
    later: tuple[Memory, ...] = ()
    remark: str = ""

    @property
    def subject(self) -> Subject:
        return self.quote.subject if self.quote else Subject.of(self.memory.text)

    @property
    def is_users(self) -> bool:
        """Whether it quotes the user."""
        return self.quote is not None and self.quote.is_users

    @property
    def odds(self) -> float:
        return self.quote.odds if self.quote else 0

    @property
    def error(self) -> str:
        return self.quote.error if self.quote else ""

    @property
    def moment(self) -> tuple[float, int]:
        return self.memory.time, self.quote.clock if self.quote else 0

    @property
    def sessions(self) -> set[str]:
        """A fork has its parent's entries, and is no second saying."""
        return set({source.id: source.session for source in self.memory.sources}.values())


def in_turns(newest_first: Iterable[Line]) -> list[Line]:
    """Take each session's first line, then its second, so that no session takes all the room."""
    counts: Counter[str] = Counter()

    def turn(line: Line) -> int:
        counts[line.memory.sources[0].session] += 1
        return counts[line.memory.sources[0].session]

    return sorted(newest_first, key=turn)


def likely(lines: list[Line]) -> list[Line]:
    """Return the quotations that may be worth telling, the likeliest first."""
    kept = [line for line in lines if line.quote and line.quote.is_likely]
    return sorted(kept, key=lambda line: -line.odds)


def distinct(best_first: list[Line], shown: list[Line]) -> list[Line]:
    """Keep the best of those that are alike. None takes the place of one that the user ended."""
    rivals = shown + [line for line in best_first if line.memory.state != "current"][:_COMPARED]
    taken = {line.memory.id for line in shown}
    kept = []
    for line in best_first[:_COMPARED]:
        # Two facts that differ in one word are two facts.
        others = () if line.memory.kind == "fact" else rivals
        is_new = not any(line.subject.resembles(other.subject) for other in others)
        if is_new and line.memory.state == "current" and line.memory.id not in taken:
            rivals.append(line)
            kept.append(line)
    return kept


class LaterWords:
    """The user's statements, filed by their words: comparing every pair would be too slow."""

    def __init__(self, newest_first: list[Line]) -> None:
        self._lines = newest_first
        self._filed: defaultdict[str, list[int]] = defaultdict(list)
        for number, line in enumerate(newest_first):
            for word in line.subject.words:
                if len(self._filed[word]) < _PER_WORD:
                    self._filed[word].append(number)

    def on(self, earlier: Line) -> tuple[Memory, ...]:
        """Return the closest of the statements that bear on the line, and the latest."""
        if not self._filed:
            return ()
        subject, moment = earlier.subject, earlier.moment
        is_firm = earlier.memory.by != "quote" or earlier.memory.kind == "rule"
        found: list[Memory] = []
        most = 0
        for number in sorted(set().union(*(self._filed.get(word, ()) for word in subject.words))):
            line = self._lines[number]
            # The sentences of one message were said together, and none revokes another.
            if line.moment <= moment or most == len(subject.words):
                break
            shared = len(line.subject.words & subject.words)
            is_closer = shared > most and line.memory.id != earlier.memory.id
            if is_closer and line.subject.bears_on(subject, is_firm=is_firm):
                found, most = [line.memory, *found[-1:]], shared
        return tuple(found)
