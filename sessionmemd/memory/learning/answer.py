"""A model's answer: its form, the checks on each of its lines, and what those that pass change.

A line that fails a check is rejected alone. No reason for that quotes it: a model may echo the
conversation, and reasons are logged.
"""

from collections import Counter
from collections.abc import Callable, Sequence, Set
from typing import TypeVar, get_args

import msgspec
from msgspec import Raw, Struct, field

from sessionmem.protocol.replies import Memory, MemoryKind, Source
from sessionmemd.masking import scrub
from sessionmemd.memory.learning.passages import Passage
from sessionmemd.memory.learning.request import Known, Request
from sessionmemd.memory.learning.support import bears_out, locate, numbers, share_in, stems
from sessionmemd.memory.stored import is_pin, memory_id
from sessionmemd.model.api import ModelError
from sessionmemd.model.json_text import closed_object, repeats_itself

T = TypeVar("T")

_LINES = 80
_TEXT_CHARS = 400
_QUOTE_CHARS = 400
# Less than this, such as "yes", is evidence of nothing.
_QUOTE_BYTES = 6
_SOURCES = 8
# So much of a rule's words must be the user's, and so much of a withdrawn line makes it that line.
_OWN_WORDS = 0.25
_SAME_WORDS = 0.7

_IDS = {"type": "array", "items": {"type": "string"}}
_EVIDENCE = {
    "type": "array",
    "items": closed_object(passage={"type": "integer"}, quote={"type": "string"}),
}
_LINE = closed_object(
    kind={"type": "string", "enum": list(get_args(MemoryKind))},
    text={"type": "string"},
    evidence=_EVIDENCE,
    replaces=_IDS,
    merges=_IDS,
)
SCHEMA = closed_object(
    memories={"type": "array", "items": _LINE},
    ended={"type": "array", "items": closed_object(id={"type": "string"}, evidence=_EVIDENCE)},
)


class _Citation(Struct):
    passage: int
    quote: str


class _Line(Struct):
    kind: MemoryKind
    text: str
    evidence: list[_Citation]
    replaces: list[str] = []
    merges: list[str] = []


class _Ending(Struct):
    id: str
    evidence: list[_Citation]


class _Answer(Struct):
    memories: list[Raw]
    ended: list[Raw] = []


class _Evidence(Struct, frozen=True):
    passage: Passage
    quote: str


class _Rejected(Exception):
    """Its argument is the reason."""


class Outcome(Struct):
    """`ended` maps an id to what replaces it, if anything does. `rejected` counts by reason.

    `doubted` are rules that the answer would end on words of the user's, `doubts`, that have
    nothing in common with them. A text in the request may have talked the model into that.
    """

    added: dict[str, Memory] = {}
    ended: dict[str, str | None] = {}
    rejected: Counter[str] = field(default_factory=Counter)
    doubted: list[Memory] = []
    doubts: list[Passage] = []


def find_json(text: str) -> str:
    """Return the answer without the prose or fence around it, or raise ModelError."""
    found = text[max(text.find("{"), 0) : text.rfind("}") + 1]
    try:
        msgspec.json.decode(found, type=_Answer)
    except (ValueError, RecursionError):
        raise ModelError(
            "the model's answer was malformed; choose a more capable one in model.name"
        ) from None
    return found


def check_answer(answer: str, request: Request, known: Known, confirmed: Set[str]) -> Outcome:
    """`known` is the list as it is now. The rules in `confirmed` are not doubted again."""
    lines, checker = msgspec.json.decode(answer, type=_Answer), _Checker(request, known, confirmed)
    checker.take_each(lines.memories, _Line, checker.add)
    checker.take_each(lines.ended, _Ending, checker.end)
    return checker.outcome


class _Checker:
    def __init__(self, request: Request, known: Known, confirmed: Set[str]) -> None:
        self.outcome = Outcome()
        self._passages = request.passages
        self._current = {memory.id: memory for memory in known.current}
        self._shown = {memory.id for memory in request.shown}
        self._withdrawn = known.withdrawn
        is_only_the_user = all(passage.speaker == "user" for passage in request.passages)
        self._confirmed = self._shown if is_only_the_user else confirmed

    def take_each(self, lines: list[Raw], shape: type[T], take: Callable[[T], None]) -> None:
        if len(lines) > _LINES:
            self.outcome.rejected["too many lines"] += len(lines) - _LINES
        for line in lines[:_LINES]:
            try:
                take(msgspec.json.decode(line, type=shape, strict=False))
            except _Rejected as reason:
                self.outcome.rejected[str(reason)] += 1
            except ValueError:
                self.outcome.rejected["malformed"] += 1

    def add(self, line: _Line) -> None:
        text = " ".join(scrub(line.text).split())
        key = memory_id(text, "model")
        _require(0 < len(text) <= _TEXT_CHARS and not repeats_itself(text), "empty or too long")
        _require(key not in self.outcome.added, "repeated")
        only_merges = set(line.merges) - {key} and not (line.evidence or line.replaces)
        evidence = [] if only_merges else self._find(line.evidence)
        replaced = [self._changeable(old) for old in dict.fromkeys(line.replaces) if old != key]
        merged = [self._changeable(old) for old in dict.fromkeys(line.merges) if old != key]
        same = [self._current[key]] if key in self._current else []
        _check_wording(line.kind, text, evidence, same + merged, replaced)
        _require(not any(_revives(text, evidence, old) for old in self._withdrawn), "forgotten")
        demoted = [old for old in same if old.kind == "rule" != line.kind]
        _require(not demoted, "would end a rule")
        for old in replaced:
            _check_ending(old, evidence)
        for old in merged:
            _require(old.kind != "rule" or line.kind == "rule", "would end a rule")
        sources = [Source(each.passage.session, each.passage.id, each.quote) for each in evidence]
        sources += (source for old in same + merged for source in old.sources)
        distinct = {(each.session, each.id): each for each in reversed(sources)}
        time = max([each.passage.time for each in evidence] + [old.time for old in same + merged])
        kept = list(distinct.values())[::-1][:_SOURCES]
        self.outcome.added[key] = Memory(key, text, line.kind, "model", time, kept)
        self.outcome.ended.pop(key, None)
        for old in replaced + merged:
            self._end(old, evidence, key)

    def end(self, ending: _Ending) -> None:
        old, evidence = self._changeable(ending.id), self._find(ending.evidence)
        _check_ending(old, evidence)
        if old.id not in self.outcome.ended:
            self._end(old, evidence, None)

    def _end(self, old: Memory, evidence: list[_Evidence], successor: str | None) -> None:
        own = _by_user(evidence)
        subject = stems(" ".join([old.text, *(source.quote or "" for source in old.sources)]))
        is_on_subject = any(subject & stems(each.quote) for each in own)
        if old.kind != "rule" or is_on_subject or old.id in self._confirmed:
            self.outcome.ended[old.id] = successor
        else:
            self.outcome.rejected["the user's words are not about the rule"] += 1
            self.outcome.doubted.append(old)
            self.outcome.doubts += (each.passage for each in own)

    def _find(self, citations: list[_Citation]) -> list[_Evidence]:
        """A citation that does not hold is dropped. The line must then stand on the others."""
        found = []
        for citation in citations[:_SOURCES]:
            if 1 <= citation.passage <= len(self._passages):
                passage = self._passages[citation.passage - 1]
                span = locate(citation.quote[:_QUOTE_CHARS], passage.text)
                quote = passage.text[slice(*span)] if span else ""
                if len(quote.encode(errors="replace")) >= _QUOTE_BYTES:
                    found.append(_Evidence(passage, quote))
        _require(bool(found), "its quotation is not in what it cites")
        _require(any(each.passage.speaker != "pasted" for each in found), "only pasted text")
        return found

    def _changeable(self, key: str) -> Memory:
        old = self._current.get(key)
        if old is None or key not in self._shown:
            raise _Rejected("names a line that is not in the list")
        _require(not is_pin(old), "would change a pin")
        return old


def _check_wording(
    kind: MemoryKind,
    text: str,
    evidence: list[_Evidence],
    merged: Sequence[Memory],
    replaced: Sequence[Memory],
) -> None:
    cited = [each.passage for each in evidence]
    if kind == "rule":
        merged = [old for old in merged if old.kind == "rule"]
        words = [each.passage.text for each in _by_user(evidence)]
        _require(bool(words), "a rule without the user's words")
        words += (old.text for old in merged)
        is_theirs = share_in(text, " ".join(words)) >= _OWN_WORDS or locate(text, " ".join(words))
        _require(bool(is_theirs), "a rule that is not what the user said")
        cited = [passage for passage in cited if passage.speaker in ("user", "question", "ran")]
    texts = [passage.text for passage in cited] + [old.text for old in (*merged, *replaced)]
    _require(bears_out("\n".join(texts), text), "a command, path or number is not in what it cites")


def _check_ending(old: Memory, evidence: list[_Evidence]) -> None:
    if old.kind == "rule":
        evidence = _by_user(evidence)
        _require(bool(evidence), "would end a rule")
    times = (each.passage.time for each in evidence if each.passage.speaker != "pasted")
    _require(max(times) >= old.time, "its evidence is older than the line that it would end")


def _revives(text: str, evidence: list[_Evidence], old: Memory) -> bool:
    """Tell whether a line says again what the user withdrew. With other numbers, it does not."""
    if memory_id(text) == memory_id(old.text):
        return True
    if numbers(text) and numbers(old.text) and numbers(text).isdisjoint(numbers(old.text)):
        return False
    said = [old.text, *filter(None, (source.quote for source in old.sources))]
    saying = [text, *(each.quote for each in evidence)]
    alike = (share_in(one, other) for one in said if len(stems(one)) > 1 for other in saying)
    return max(alike, default=0) >= _SAME_WORDS


def _by_user(evidence: list[_Evidence]) -> list[_Evidence]:
    return [each for each in evidence if each.passage.speaker == "user"]


def _require(holds: bool, reason: str) -> None:
    if not holds:
        raise _Rejected(reason)
