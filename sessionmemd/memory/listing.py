"""A project's whole list: what is stored, joined with its sessions' quotations. It does no IO."""

from collections.abc import Sequence

from msgspec import Struct, structs

from sessionmem.protocol.replies import Memory, Source
from sessionmemd.masking import scrub
from sessionmemd.memory.habits import habits, recurring_errors
from sessionmemd.memory.quotations import LaterWords, Line, distinct, in_turns, likely
from sessionmemd.memory.quote import Quote
from sessionmemd.memory.stored import StoredList, Verdict, is_pin, judged, memory_id
from sessionmemd.memory.takeaways import Takeaways
from sessionmemd.memory.workplaces import Workplace

# Of a sentence that many sessions repeat, the latest so many are cited.
_SOURCES = 8
# More lines of one sort than any brief has room for.
_TOLD = 500


class PastSession(Struct, frozen=True):
    """`place` says where its work stopped. It is None if that is not the asker's concern."""

    name: str
    agent: str | None
    title: str | None
    updated: float
    takeaways: Takeaways
    workplace: Workplace = Workplace()
    place: str | None = ""


class Listing(Struct, frozen=True):
    """`ended` has by id when each line was replaced or forgotten, also in sessions left out.

    `superseded` has the ids of the quotations that gave way to a model's reading. `told` has the
    lines that a brief may show, but for commands: the best of each sort first, with later words.
    """

    lines: list[Line]
    ended: dict[str, float]
    superseded: frozenset[str]
    told: list[Line] = []

    def current(self) -> list[Line]:
        return [line for line in self.lines if line.memory.state == "current"]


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
        for quote in session.takeaways.quotes:
            line = _quotation(session, quote)
            key = line.memory.id
            # A model is shown little of the tools, so it does not stand in for the commands.
            was_read = mark and (quote.time or 0) <= mark.time and not quote.is_from_tools
            if was_read and key not in stored.verdicts:
                superseded.add(key)
            else:
                quoted[key] = _joined(quoted[key], line) if key in quoted else line
    quotations = [_judged(line, stored.verdicts.get(key)) for key, line in quoted.items()]
    quotations.sort(key=lambda line: line.moment, reverse=True)
    weighed = [line for line in quotations if line.memory.kind not in ("rule", "howto")]
    best = recurring_errors([line for line in weighed if line.error])
    for is_users in (True, False):
        own = [line for line in weighed if line.is_users == is_users and not line.error]
        usual = habits(own)
        best += usual + distinct(likely(own), usual)
    told = _told(lines, quotations, best)
    # An unlikely quotation is in the list only if it bears on another line, or has a verdict.
    unlisted = {ln.memory.id for ln in weighed} - {ln.memory.id for ln in best + likely(weighed)}
    unlisted -= {memory.id for line in told for memory in line.later} | stored.verdicts.keys()
    lines += (line for line in quotations if line.memory.id not in unlisted)
    times = {memory.id: memory.time for memory in kept}
    # What a model ended has no verdict. It ended when its successor was said.
    ended = {m.id: times.get(m.replaced_by or "", m.time) for m in kept if m.state != "current"}
    ended |= {key: verdict.time for each in lists for key, verdict in each.verdicts.items()}
    for line in lines:
        if line.memory.state == "current":
            ended.pop(line.memory.id, None)
    return Listing(lines, ended, frozenset(superseded), told)


def _told(stored: list[Line], quotations: list[Line], best: list[Line]) -> list[Line]:
    """A model's line counts for more if more sessions bear it out."""
    holding = [line for line in stored if line.memory.state == "current"]
    said = [line for line in quotations if line.is_users and line.memory.state == "current"]
    sorts = (
        [line for line in holding if line.memory.by == "user"],
        in_turns(line for line in said if line.memory.kind == "rule"),
        [line for line in holding if line.memory.by == "agent"],
        sorted((ln for ln in holding if ln.memory.by == "model"), key=lambda ln: -len(ln.sessions)),
        best,
    )
    later = LaterWords(said)
    return [structs.replace(ln, later=later.on(ln)) for sort in sorts for ln in sort[:_TOLD]]


def _quotation(session: PastSession, quote: Quote) -> Line:
    sources = [Source(session.name, quote.source)]
    time = session.updated if quote.time is None else quote.time
    memory = Memory(memory_id(quote.text), quote.text, quote.kind, "quote", time, sources)
    return Line(memory, quote)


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
