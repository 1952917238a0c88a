"""Asked: the user's goals, corrections and standing instructions, in their own words.

The first request and the earliest standing instructions are never forgotten.
"""

from itertools import pairwise

from msgspec import Struct

from sessionmemd.notes.builtin import ranking
from sessionmemd.notes.builtin.prose import code, is_question, joined, size_of, space_after
from sessionmemd.notes.builtin.wording import Force, Sentence, excerpt, is_personal, is_small_talk
from sessionmemd.notes.layout import Item, Part

_SHARE = 6
# Now quotes the latest request, so here it is needed only for completeness.
_ECHO_RANK = 0.7
_REQUESTS = 70
_RULES = 50
_EARLY = 3
# The messages of a turn in which no tool is used, and the worth of a fresh, detailed instruction.
_CHAT_TURN = 2
_PERSONAL_WORTH = 50
# The shares of the early requests, plain ones and constraints.
_EARLY_SHARES = (2, 20)
_FIRST_REQUEST_BYTES = 2400
_REQUEST_BYTES = 600
_RULES_BYTES = 30_000
# A request up to this long is shown whole or not at all.
_WHOLE_CHARS = 320
# Anything shorter is a greeting more often than a goal.
_GOAL_BYTES = 8
# A shorter request, such as "try again", leans on the one before it.
_SELF_CONTAINED_BYTES = 60


class Request(Struct, array_like=True):
    source: str
    at: int
    sentences: list[Sentence]
    # How many messages of work it set off.
    work: int = 0
    # An early request may be a standing instruction in words that no pattern here knows.
    early: bool = False
    personal: bool = False

    @property
    def force(self) -> Force:
        return max(sentence.force for sentence in self.sentences)

    @property
    def text(self) -> str:
        return joined(sentence.text for sentence in self.sentences)

    @property
    def size(self) -> int:
        return size_of(self.text)

    def item(self, rank: float, rule_rank: float) -> Item:
        first = self.sentences[0]
        parts, length = [], len(first.text)
        for before, sentence in pairwise(self.sentences):
            length += len(sentence.text)
            own_rank = rank if sentence.force else rank * min(1, _WHOLE_CHARS / length)
            if sentence.force is Force.RULE:
                own_rank = max(rank, rule_rank)
            parts.append(Part(space_after(before.text) + sentence.text, own_rank))
        return Item(first.text, max(rank, rule_rank), self.source, tuple(parts))


class Asked(Struct):
    goal: Request | None = None
    latest: Request | None = None
    # The last request that can be understood by itself.
    task: Request | None = None
    rules: list[Request] = []
    others: list[Request] = []

    def hear(self, source: str, at: int, text: str, error: str) -> None:
        """Take in what the user typed, as `own_words` gives it, and the `error` pasted in it."""
        if is_small_talk(text):
            return
        found = excerpt(text, _REQUEST_BYTES if self.goal else _FIRST_REQUEST_BYTES)
        if not found:
            return
        if self.others and self.latest and self.others[-1].at == self.latest.at:
            self.others[-1].work = at - self.latest.at
        request = self.latest = Request(source, at, found)
        words = request.text.replace(error, "").split()
        if error and not any(word.strip(".,:!?").isalpha() for word in words):
            request.sentences = [Sentence(f"(pasted output) {code(error)}", Force.PLAIN)]
            return
        if request.size >= _SELF_CONTAINED_BYTES or self.task is None:
            self.task = request
        if self.goal is None and request.size >= _GOAL_BYTES:
            self.goal = request
        elif request.force is Force.RULE:
            self._add_rule(request)
        else:
            personal = any(is_personal(sentence.text) for sentence in found)
            self._add_other(Request(source, at, found, personal=personal))

    def _add_other(self, request: Request) -> None:
        for other in self.others:
            if other.sentences == request.sentences:
                if other.early:
                    return
                self.others.remove(other)
                break
        early = [other for other in self.others if other.early and other.force is request.force]
        request.early = len(early) < _EARLY
        self.others.append(request)
        if len(self.others) > _REQUESTS:
            later = [other for other in self.others if not other.early]
            self.others.remove(min(later, key=lambda other: _worth(other, request.at)))

    def _add_rule(self, request: Request) -> None:
        known = {sentence.text for rule in self.rules for sentence in rule.sentences}
        if known.issuperset(sentence.text for sentence in request.sentences):
            return
        self.rules.append(request)
        # The first rules frame the whole session and the last ones its present work.
        while len(self.rules) > _RULES or sum(rule.size for rule in self.rules) > _RULES_BYTES:
            del self.rules[len(self.rules) // 2]

    def items(self, now: int) -> list[Item]:
        dated = []
        if self.goal:
            dated.append((self.goal.at, _goal_item(self.goal)))
        for place, rule in enumerate(self.rules):
            rank = ranking.FIRST_RULE - place if place < _EARLY else ranking.RULE + place
            dated.append((rule.at, rule.item(4 * _SHARE / (len(self.rules) - place), rank)))
        ranks = ranking.ranks(self.others, lambda other: _worth(other, now), _SHARE)
        early: list[Force] = []
        for other, rank in zip(self.others, ranks, strict=True):
            if other.early:
                early.append(other.force)
                rank = max(rank, _EARLY_SHARES[other.force] / early.count(other.force) ** 2)
            if self.latest and other.at == self.latest.at:
                rank = min(rank, _ECHO_RANK)
            dated.append((other.at, other.item(rank, 0)))
        return [item for _, item in sorted(dated, key=lambda pair: pair[0])]


def _goal_item(goal: Request) -> Item:
    parts = []
    for place, (before, sentence) in enumerate(pairwise(goal.sentences), start=1):
        rank = ranking.NOW if place <= 2 or sentence.force else _SHARE * 2 / place
        if sentence.force is Force.RULE:
            rank = ranking.FIRST_RULE + 1
        parts.append(Part(space_after(before.text) + sentence.text, rank))
    return Item(goal.sentences[0].text, ranking.FIRST_REQUEST, goal.source, tuple(parts))


def _worth(request: Request, now: int) -> float:
    """Instructions outweigh questions, and a request that set off much work was a goal."""
    if request.personal and request.work <= _CHAT_TURN:
        return _PERSONAL_WORTH
    worth = (1 + request.force) * (4 + request.work) ** 0.4 * min(request.size, 160) ** 0.5
    if all(is_question(sentence.text) for sentence in request.sentences):
        worth /= 3
    elif is_question(request.text):
        worth /= 1.5
    return ranking.faded(worth, 2 * (now - request.at))
