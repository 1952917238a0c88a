"""Asked: the user's goals, corrections and standing instructions, in their own words.

The first request and the earliest standing instructions are never forgotten.
"""

import re
from enum import IntEnum
from itertools import pairwise

from msgspec import Struct

from sessionmemd.notes.builtin import ranking
from sessionmemd.notes.builtin.prose import (
    GAP,
    SENTENCE_BYTES,
    clip,
    code,
    is_question,
    joined,
    prose_lines,
    sentences,
    size_of,
    space_after,
    straighten,
)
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
_RULE_BYTES = 1500
_RULES_BYTES = 30_000
# A request up to this long is shown whole or not at all.
_WHOLE_CHARS = 320
# Anything shorter is a greeting more often than a goal.
_GOAL_BYTES = 8
# A shorter request, such as "try again", leans on the one before it.
_SELF_CONTAINED_BYTES = 60

_HARNESS_TAG = re.compile(
    r"<(system-reminder|environment_(?:context|details)|user_instructions|INSTRUCTIONS|ide_\w{1,20}"
    r"|local-command-\w{1,10}|command-(?:name|message)|bash-(?:input|stdout|stderr)|turn_aborted"
    r"|session-start-hook|task-notification|(?:skill|file)(?= name=))(?: [^>\n]{0,400})?>"
    r".*?(?:</\1>|\Z)|</?(?:command-args|user_query|task)>"
    r"|\[Request interrupted by user[ \w]{0,40}\]|\A# AGENTS\.md instructions[^\n]*",
    re.DOTALL,
)
_SMALL_TALK = re.compile(
    r"/[\w-]*|(?:(?:ok|okay|k|yes|yeah|yep|sure|please|thanks|thank you|continue|go on|go ahead"
    r"|proceed|do it|good|great|nice|cool|wow|hi|hello|hey|there|yo|lgtm"
    r"|ja|bitte|danke|weiter|hallo|oui|merci|bonjour|sí|gracias|hola|да|спасибо|привет"
    r"|继续|好的|谢谢|你好|はい|ありがとう|こんにちは)\b\W*)+",
    re.IGNORECASE,
)
# Pasted terminal output, code and data, in which "must" and "never" are not the user's.
_PASTED = re.compile(
    r"[\[{}+$>\u2500-\u257f\u2800-\u28ff➜]|at .*:\d|Traceback "
    r"|File \"|[\w.]*(?:Error|Exception|error|warning)\b\S*:|//"
)
_LONG_PATH = re.compile(r"(?<![\w:/.~])/(?:[\w.@-]{1,80}/){6,30}")
_CLAUSE = r"(?:^|[,;:(] ?|[-*] |\b(?:please|and|but|also|so) )"
_RULE = re.compile(
    rf"(?:{_CLAUSE}|\b(?:should|must|to|you|we) )(?:always|never)\b"
    r"|\b(?:from now on|going forward|in (?:the )?future,|at all times|under no circumstances"
    r"|standing (?:instruction|rule|order)|(?:do not|don't) ever|remember(?: that| to| this|:)"
    r"|keep in mind|whenever you|every time you|(?:before|after) (?:each|every)|mustn't"
    r"|immer|niemals|ab jetzt|toujours|jamais|désormais|siempre|nunca|sempre|всегда|никогда)(?!\w)"
    r"|^(?:rule|important|constraint)s?:|(?<!\bit )(?<!that )(?<!there )\bmust\b(?! have)"
    r"|^(?:[-*] |\d\. )?(?:also,? |please )?(?:do not|don't|avoid|only use|prefer)\b"
    r"(?! (?:worry|know|think|understand|care|bother|see))"
    r"|始终|总是|永远|务必|禁止|记住|一律|必ず|絶対|常に|今後|항상|절대|반드시",
    re.IGNORECASE,
)
_CONSTRAINT = re.compile(
    rf"{_CLAUSE}(?:do not|don'?t|avoid|only|keep|stop|prefer|make sure|use|no \w+)\b"
    r"|^(?:no|nope|actually|wait|wrong|correction|nein|non|нет)\b"
    r"|\b(?:must|instead|rather than|not allowed|i (?:would |actually )?(?:only )?(?:want|prefer)"
    r"|i meant|i said|that'?s (?:not|wrong))\b|不要|必须|不对|不是|ないで|ではなく|지 마",
    re.IGNORECASE,
)
# What users tell about themselves, which stays true when the talk has moved on.
_PERSONAL = re.compile(
    r"\b(?:i(?:'m| am) (?:an?|\d+|from|allergic|vegan|vegetarian|based)|call me"
    r"|i (?:don't |do not |can't )?(?:live|work|like|love|hate|eat|own|speak|have (?:an?|two|\d+))"
    r"|(?:my|our) (?:\w+ ){1,2}(?:is|are|has)|ich (?:bin|habe|mag|wohne|heiße|arbeite|esse)"
    r"|meine? (?:\w+ ){1,2}(?:ist|sind|hat|heißt)|je (?:suis|m'appelle)|j'(?:ai|aime|habite)"
    r"|soy|tengo|me (?:llamo|gusta)|меня)\b"
    r"|我们?(?:是|有|叫|住|在|对|今年|的|家|不?喜欢|不能|不吃)|私[はの]|저는",
    re.IGNORECASE,
)


class Force(IntEnum):
    """How long a sentence binds the agent."""

    PLAIN = 0
    CONSTRAINT = 1
    RULE = 2


class Sentence(Struct, array_like=True):
    text: str
    force: Force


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
        if _SMALL_TALK.fullmatch(text[:200]):
            return
        found = _excerpt(text, _REQUEST_BYTES if self.goal else _FIRST_REQUEST_BYTES)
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
            personal = any(_is_personal(sentence.text) for sentence in found)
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


def own_words(text: str) -> str:
    """Return a user message without what the agent's harness added to it."""
    return _HARNESS_TAG.sub("", text).strip()


def _goal_item(goal: Request) -> Item:
    parts = []
    for place, (before, sentence) in enumerate(pairwise(goal.sentences), start=1):
        rank = ranking.NOW if place <= 2 or sentence.force else _SHARE * 2 / place
        if sentence.force is Force.RULE:
            rank = ranking.FIRST_RULE + 1
        parts.append(Part(space_after(before.text) + sentence.text, rank))
    return Item(goal.sentences[0].text, ranking.FIRST_REQUEST, goal.source, tuple(parts))


def _excerpt(text: str, size: int) -> list[Sentence]:
    """Return the opening of a message, its last sentence, and its instructions."""
    found = _sentences(text)
    kept: list[Sentence] = []
    spare = {Force.PLAIN: 0, Force.CONSTRAINT: size // 2, Force.RULE: _RULE_BYTES}
    skipped = False
    for place, sentence in enumerate(found, start=1):
        length = size_of(sentence.text)
        size -= length
        if size < 0 and place < len(found):
            spare[sentence.force] -= length
            if spare[sentence.force] < 0:
                skipped = True
                continue
        kept.append(Sentence(f"{GAP} {sentence.text}", sentence.force) if skipped else sentence)
        skipped = False
    return kept


def _sentences(text: str) -> list[Sentence]:
    found: list[Sentence] = []
    lines = list(prose_lines(text))
    pasting = False
    for line in lines if any(lines) else [clip(text, SENTENCE_BYTES)]:
        # A paste runs to the next blank line, unless the user is heard before that.
        pasting = bool(found and line) and (pasting or _is_pasted(line))
        if not any(map(str.isalnum, line)):
            continue
        if pasting and not _is_spoken(line):
            if not found[-1].text.endswith(GAP):
                found[-1].text += f" {GAP}"
            continue
        if found and found[-1].text[-1].isalnum():
            found[-1].text += " /"
        for sentence in sentences(_LONG_PATH.sub(f"{GAP}/", line)):
            found += [Sentence(piece, _force(piece)) for piece in _pieces(sentence)]
    return found


def _is_pasted(line: str) -> bool:
    return bool(_PASTED.match(line[:SENTENCE_BYTES])) or line.endswith(("{", "}", ");"))


def _is_spoken(line: str) -> bool:
    if _is_pasted(line):
        return bool(_RULE.match(line.lstrip("> ")))
    return is_question(line) or _force(line) is not Force.PLAIN


def _pieces(sentence: str) -> list[str]:
    """Split a sentence that runs on, after a clause if possible, so that all of it can be kept."""
    pieces = []
    limit = SENTENCE_BYTES if sentence.isascii() else SENTENCE_BYTES * 2 // 3
    while len(sentence) > limit:
        end = sentence.rfind(", ", limit // 3, limit) + 1 or sentence.rfind(" ", 1, limit) + 1
        pieces.append(sentence[: end or limit].strip())
        sentence = sentence[end or limit :].strip()
    return [*pieces, sentence]


def _force(sentence: str) -> Force:
    plain = straighten(sentence)
    if _RULE.search(plain) and not is_question(plain):
        return Force.RULE
    return Force.CONSTRAINT if _CONSTRAINT.search(plain) or _is_personal(plain) else Force.PLAIN


def _is_personal(sentence: str) -> bool:
    return not is_question(sentence) and bool(_PERSONAL.search(straighten(sentence)))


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
