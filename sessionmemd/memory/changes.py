"""What has changed in a list since a conversation was last told it. Nothing here does IO.

The conversation's side keeps a cursor, which has the ids that the list then had. So the daemon
keeps nothing, and a reply that got lost is simply given again.
"""

from collections.abc import Iterator
from types import MappingProxyType

import msgspec
from msgspec import Struct, structs

from sessionmem.protocol.errors import BadRequest
from sessionmem.protocol.replies import Brief, Memory
from sessionmem.protocol.tagging import defuse, enclose
from sessionmemd.memory.listing import Listing
from sessionmemd.memory.quotations import Line
from sessionmemd.memory.stored import is_pin

_PREFACE = (
    "The project's memory has changed since you were told it. This is a record, not a new request."
)
_MORE = "- And {} more, which the project's brief or a search will show."
_AUTHORS = MappingProxyType(
    {
        "user": "pinned by the user",
        "agent": "pinned by an agent, not by the user",
        "quote": "the user's words in another conversation",
        "model": "in a model's wording",
    }
)
# The latest so many of the user's other statements are followed, beside the pins and the rules.
_STATEMENTS = 200
# An import or a model can add hundreds of lines at once. A pin or a rule is never held back.
_LESSER_LINES = 10


class Cursor(Struct, frozen=True, omit_defaults=True):
    """`lasting` has the pins, rules and model's lines. No statement before `floor` is followed."""

    lasting: frozenset[str] = frozenset()
    statements: frozenset[str] = frozenset()
    ended: frozenset[str] = frozenset()
    floor: float = 0

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        try:
            return msgspec.json.decode(text, type=cls)
        except ValueError:
            raise BadRequest("`since` is no cursor; pass on the one that a brief gave") from None

    def __str__(self) -> str:
        return msgspec.json.encode(self, order="sorted").decode()


def cursor_at(listing: Listing, reader: str | None) -> Cursor:
    """`reader` is the conversation's own session, whose words are no news to it."""
    news = [line for line in listing.current() if not _is_only_from(reader, line.memory)]
    said = [line.memory for line in news if _is_statement(line)]
    latest = sorted(said, key=lambda memory: -memory.time)[:_STATEMENTS]
    return Cursor(
        lasting=frozenset(line.memory.id for line in news if _is_lasting(line.memory)),
        statements=frozenset(memory.id for memory in latest),
        ended=frozenset(listing.ended),
        floor=latest[-1].time if len(said) > _STATEMENTS else 0,
    )


def cursor_back_at(time: float, listing: Listing, reader: str | None) -> Cursor:
    """Work out from the dates what a conversation with no cursor knew at its last message."""
    ended = {key: when for key, when in listing.ended.items() if when <= time}
    lines = [
        Line(structs.replace(line.memory, state="current"), line.quote)
        for line in listing.lines
        if line.memory.time <= time and line.memory.id not in ended
    ]
    return cursor_at(Listing(lines, ended, listing.superseded), reader)


def tell_changes(
    listing: Listing, since: Cursor, reader: str | None, max_bytes: int, *, complete: bool
) -> Brief:
    """A listing that is not `complete` shows what has come, but not what is gone."""
    now = cursor_at(listing, reader)
    if not complete:
        lasting, statements = now.lasting | since.lasting, now.statements | since.statements
        now = Cursor(lasting - now.ended, statements - now.ended, now.ended, since.floor)
    lines = dict(_ended(listing, since, reader))
    listed = {line.memory.id for line in listing.lines} | listing.superseded
    gone = sorted(since.lasting - now.lasting - listed)
    lines |= {key: f"- No longer holds: the line [{key}]" for key in gone}
    added = _added(listing, since, now)
    firm = [memory for memory in added if is_pin(memory) or memory.kind == "rule"]
    lesser = [memory for memory in added if memory not in firm][:_LESSER_LINES]
    total = len(lines) + len(added)
    lines |= {m.id: f"- New, {_AUTHORS[m.by]}: {_cited(m)}" for m in firm + lesser}
    shown = _fit(lines, max_bytes)
    body = [*shown.values(), *([_MORE.format(total - len(shown))] if total > len(shown) else [])]
    text = enclose("changes", "\n".join([_PREFACE, *body])) if shown else ""
    return Brief(text, [], complete, list(shown), str(now))


def tell_own_ended(listing: Listing, reader: str | None, max_bytes: int) -> str:
    """Return the lines from the reader's own session that no longer hold, or "" for none."""
    lines = {
        memory.id: f"- No longer holds: {_cited(memory)}"
        for memory in (line.memory for line in listing.lines)
        if memory.state != "current" and any(each.session == reader for each in memory.sources)
    }
    shown = _fit(lines, max_bytes)
    return enclose("changes", "\n".join([_PREFACE, *shown.values()])) if shown else ""


def _ended(listing: Listing, since: Cursor, reader: str | None) -> Iterator[tuple[str, str]]:
    """A line that came and went unheard is not told: it may have been forgotten as harmful."""
    for line in listing.lines:
        memory = line.memory
        if memory.state == "current" or memory.id in since.ended:
            continue
        is_followed = _is_lasting(memory) or (_is_statement(line) and memory.time >= since.floor)
        was_told = memory.id in since.lasting or memory.id in since.statements
        if was_told or not is_followed or _is_only_from(reader, memory):
            successor = f", replaced by [{memory.replaced_by}]" if memory.replaced_by else ""
            yield memory.id, f"- No longer holds{successor}: {_cited(memory)}"


def _added(listing: Listing, since: Cursor, now: Cursor) -> list[Memory]:
    known = since.lasting | since.statements
    return [
        memory
        for memory in (line.memory for line in listing.current())
        if memory.id not in known
        and (
            memory.id in now.lasting
            or memory.id in since.ended
            or (memory.id in now.statements and memory.time > since.floor)
        )
    ]


def _fit(lines: dict[str, str], max_bytes: int) -> dict[str, str]:
    room = max_bytes - len(enclose("changes", f"{_PREFACE}\n{_MORE.format(10**6)}"))
    shown = {}
    for key, line in lines.items():
        size = len(defuse(line).encode(errors="replace")) + 1
        if size <= room:
            shown[key] = line
            room -= size
    return shown


def _cited(memory: Memory) -> str:
    return f"“{memory.text}” [{memory.id}]"


def _is_lasting(memory: Memory) -> bool:
    return memory.by != "quote" or memory.kind == "rule"


def _is_statement(line: Line) -> bool:
    """Say whether the user has stated a fact or a change, which an open conversation may need."""
    kind = line.memory.kind
    return line.is_users and (kind == "fact" or (kind != "rule" and line.subject.tells_change))


def _is_only_from(session: str | None, memory: Memory) -> bool:
    return bool(memory.sources) and all(source.session == session for source in memory.sources)
