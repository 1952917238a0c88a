"""A project's whole list: what is stored, joined with its sessions' quotations. It does no IO."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from sessionmem.protocol.replies import Memory, MemoryKind, Source
from sessionmemd.masking import scrub
from sessionmemd.memory.quote import Quote
from sessionmemd.memory.stored import StoredList, Verdict, is_pin, judged, memory_id
from sessionmemd.memory.takeaways import Takeaways
from sessionmemd.memory.workplaces import Workplace

# Of a sentence that many sessions repeat, the latest so many are cited.
_SOURCES = 8


class PastSession(Struct, frozen=True):
    """`place` says where its work stopped. It is None if that is not the asker's concern."""

    name: str
    agent: str | None
    title: str | None
    updated: float
    takeaways: Takeaways
    workplace: Workplace = Workplace()
    place: str | None = ""


class Line(Struct, frozen=True):
    """`quote` is the latest saying of a quotation. A pin or a model's line has none."""

    memory: Memory
    quote: Quote | None = None


class Listing(Struct, frozen=True):
    """`ended` has by id when each line was replaced or forgotten, also in sessions left out.

    `superseded` has the ids of the quotations that gave way to a model's reading.
    """

    lines: list[Line]
    ended: dict[str, float]
    superseded: frozenset[str]

    def current(self) -> list[Line]:
        return [line for line in self.lines if line.memory.state == "current"]

    def withdrawn(self) -> list[str]:
        """Return the texts that no longer hold."""
        holding = {line.memory.text for line in self.current()}
        return [line.memory.text for line in self.lines if line.memory.text not in holding]


def assemble(
    stored: StoredList, everywhere: StoredList | None, sessions: Sequence[PastSession]
) -> Listing:
    """`sessions` are given newest first. Pins lead, then a model's lines, then quotations."""
    lists = [stored, everywhere] if everywhere else [stored]
    kept = [memory for each in lists for memory in reversed(each.memories)]
    kept.sort(key=lambda memory: (not is_pin(memory), -memory.time))
    lines = [Line(_masked(memory)) for memory in kept]
    quoted: dict[str, Line] = {}
    superseded = set()
    for session in sessions:
        mark = stored.read.get(session.name)
        for kind, quote in _quotes_of(session.takeaways):
            line = _quotation(session, kind, quote)
            key = line.memory.id
            if mark and (quote.time or 0) <= mark.time and key not in stored.verdicts:
                superseded.add(key)
            else:
                quoted[key] = _joined(quoted[key], line) if key in quoted else line
    lines += (_judged(line, stored.verdicts.get(key)) for key, line in quoted.items())
    times = {memory.id: memory.time for memory in kept}
    # What a model ended has no verdict. It ended when its successor was said.
    ended = {m.id: times.get(m.replaced_by or "", m.time) for m in kept if m.state != "current"}
    ended |= {key: verdict.time for each in lists for key, verdict in each.verdicts.items()}
    for line in lines:
        if line.memory.state == "current":
            ended.pop(line.memory.id, None)
    return Listing(lines, ended, frozenset(superseded))


def _quotes_of(takeaways: Takeaways) -> Iterator[tuple[MemoryKind, Quote]]:
    yield from (("rule", quote) for quote in takeaways.rules)
    yield from (("fact", quote) for quote in takeaways.facts)
    yield from (("howto", quote) for quote in takeaways.commands)


def _quotation(session: PastSession, kind: MemoryKind, quote: Quote) -> Line:
    sources = [Source(session.name, entry_id) for entry_id in quote.sources]
    time = session.updated if quote.time is None else quote.time
    return Line(Memory(memory_id(quote.text), quote.text, kind, "quote", time, sources), quote)


def _joined(one: Line, other: Line) -> Line:
    later, earlier = (other, one) if other.memory.time > one.memory.time else (one, other)
    sources = list(dict.fromkeys(later.memory.sources + earlier.memory.sources))
    return Line(structs.replace(later.memory, sources=sources[:_SOURCES]), later.quote)


def _judged(line: Line, verdict: Verdict | None) -> Line:
    """A rule that the user lays down again after ending it holds again: the latest word counts."""
    memory = line.memory
    if verdict is None or (memory.kind == "rule" and memory.time > verdict.time):
        return line
    return Line(judged(memory, verdict), line.quote)


def _masked(memory: Memory) -> Memory:
    return structs.replace(memory, text=" ".join(scrub(memory.text).split()))
