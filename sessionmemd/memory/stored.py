"""What is stored of a project's memories, and each way to change that. Nothing here does IO.

Pins and a model's lines are stored whole. A quotation is picked from its transcript again whenever
that is needed, so all that is stored of one is the verdict that ended it, with none of its words.
"""

import hashlib
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Self

from msgspec import Struct, structs

from sessionmem.protocol.errors import Conflict, TooLarge
from sessionmem.protocol.limits import PINS
from sessionmem.protocol.replies import Memory, MemoryAuthor, MemoryKind, MemoryState, Source

FORMAT_VERSION = 2
# The key of the list that holds in all repositories and folders. No project has an empty name.
EVERYWHERE = ""


def memory_id(text: str, by: str = "quote") -> str:
    """The same words have the same id, whichever session said them and however often."""
    words = " ".join(text.casefold().split()).rstrip(".!。")
    return hashlib.sha256(f"{by}\n{words}".encode(errors="replace")).hexdigest()[:8]


def is_pin(memory: Memory) -> bool:
    return memory.by in ("user", "agent")


def pin_kind(by: str) -> MemoryKind:
    """Return the kind of a pin that was given none."""
    return "rule" if by == "user" else "fact"


class Verdict(Struct, frozen=True, omit_defaults=True):
    """How and when the user or an agent ended a line."""

    state: MemoryState
    time: float
    replaced_by: str | None = None
    by: MemoryAuthor = "user"


def judged(memory: Memory, verdict: Verdict | None) -> Memory:
    if verdict is None:
        return structs.replace(memory, state="current", replaced_by=None)
    return structs.replace(memory, state=verdict.state, replaced_by=verdict.replaced_by)


class ReadMark(Struct, frozen=True):
    """A model has read a session up to the entry `id`, which is from `time`."""

    id: str
    time: float


class StoredList(Struct, frozen=True, omit_defaults=True):
    """`memories` are in the order of their arrival. `verdicts` go by id, and `read` by session."""

    version: int
    project: str
    memories: list[Memory] = []
    verdicts: dict[str, Verdict] = {}
    read: dict[str, ReadMark] = {}

    def get(self, memory_id: str) -> Memory | None:
        return next((memory for memory in self.memories if memory.id == memory_id), None)

    def sessions(self) -> set[str]:
        """Return the names of all that it mentions."""
        return {s.session for memory in self.memories for s in memory.sources} | self.read.keys()

    def with_pin(self, pin: Memory) -> Self:
        """A pin that is there stays as it is. An id is free again once its pin has ended."""
        known = self.get(pin.id)
        if known and known.state == "current":
            if (known.text, known.by) != (pin.text, pin.by):
                raise Conflict(f'another text is pinned as "{pin.id}"; forget it, or use a new id')
            return self
        ended = [each for each in self.memories if is_pin(each) and each.state != "current"]
        if sum(map(is_pin, self.memories)) - len(ended) >= PINS:
            raise TooLarge(f"a project has at most {PINS} pinned texts; `forget` one first")
        # A program may pin and forget for years, and the file is written whole.
        dropped = {each.id for each in ended[:-PINS]}
        kept = [each for each in self.memories if each.id not in dropped]
        verdicts = {key: each for key, each in self.verdicts.items() if key not in dropped}
        verdicts.pop(pin.id, None)
        return structs.replace(self, memories=kept, verdicts=verdicts)._with(pin)

    def with_verdict(self, memory_id: str, verdict: Verdict | None) -> Self:
        """With None the line holds again. An id that is not stored is taken for a quotation's."""
        others = {key: each for key, each in self.verdicts.items() if key != memory_id}
        result = structs.replace(self, verdicts=others | ({memory_id: verdict} if verdict else {}))
        known = self.get(memory_id)
        return result._with(judged(known, verdict)) if known else result

    def with_learned(
        self,
        added: Iterable[Memory],
        ended: Mapping[str, str | None],
        read: Mapping[str, ReadMark],
    ) -> Self:
        """Take in one answer of a model. `ended` maps an id to what replaces it, if anything does.

        A line with a known id takes that one's place. Whatever would touch a pin, or a line that
        the user has forgotten or corrected, is left undone.
        """
        result = structs.replace(self, read={**self.read, **read})
        for memory in added:
            if not self.is_users_decision(memory.id):
                result = result._with(memory)
        for old_id, new_id in ended.items():
            old = result.get(old_id)
            if old and old_id != new_id and not self.is_users_decision(old_id):
                result = result._with(structs.replace(old, state="replaced", replaced_by=new_id))
        return result

    def is_users_decision(self, memory_id: str) -> bool:
        """Tell whether the line is a pin, or was forgotten or corrected."""
        known = self.get(memory_id)
        return memory_id in self.verdicts or (known is not None and is_pin(known))

    def without_sources(self, is_gone: Callable[[Source], bool]) -> Self:
        """Take out these sources with their evidence, and each line that has no other."""
        kept = []
        for memory in self.memories:
            sources = [source for source in memory.sources if not is_gone(source)]
            if sources or not memory.sources:
                kept.append(structs.replace(memory, sources=sources))
        return self._with_only(kept)

    def without_session(self, name: str) -> Self:
        read = {session: mark for session, mark in self.read.items() if session != name}
        return structs.replace(self, read=read).without_sources(lambda s: s.session == name)

    def citing(self, session: str, entries: Container[str]) -> Self:
        """Of this session, keep only the sources that are among `entries`."""
        return self.without_sources(lambda s: s.session == session and s.id not in entries)

    def redacted(self, redact: Callable[[str], str]) -> Self:
        """Evidence with a redacted text goes, and so does a model's line that repeats one."""
        kept = [
            structs.replace(memory, text=redact(memory.text))
            for memory in self.memories
            if is_pin(memory) or redact(memory.text) == memory.text
        ]
        return self._with_only(kept).without_sources(
            lambda source: source.quote is not None and redact(source.quote) != source.quote
        )

    def merged_with(self, other: Self) -> Self:
        """Take in another project's list. It is safe to repeat, and no pin is lost to a clash."""
        result = structs.replace(
            self, verdicts=other.verdicts | self.verdicts, read=other.read | self.read
        )
        for memory in other.memories:
            known = result.get(memory.id)
            if known and known.text != memory.text:
                memory = structs.replace(memory, id=memory_id(memory.text, memory.id))
                known = result.get(memory.id)
            if known:
                sources = list(dict.fromkeys(known.sources + memory.sources))
                ended = known if memory.state == "current" else memory
                memory = structs.replace(ended, sources=sources)
            result = result._with(memory)
        return result

    def _with(self, memory: Memory) -> Self:
        by_id = {each.id: each for each in self.memories} | {memory.id: memory}
        return structs.replace(self, memories=list(by_id.values()))

    def _with_only(self, kept: list[Memory]) -> Self:
        """What a line had replaced stays replaced when that line goes."""
        gone = {each.id for each in self.memories} - {each.id for each in kept}
        memories = [
            structs.replace(each, replaced_by=None) if each.replaced_by in gone else each
            for each in kept
        ]
        return structs.replace(self, memories=memories)
