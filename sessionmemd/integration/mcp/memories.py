"""The tools on a project's list of memories. The daemon lets an agent end only an agent's pins."""

import shlex

from sessionmem import Client, NotFound
from sessionmem.protocol.replies import Memory
from sessionmemd.integration import excerpts
from sessionmemd.integration.mcp import tools

_CATCH_UP_SECONDS = 3
_TEXT_BYTES = 2_500
_QUOTE_BYTES = 400
_CITED_SOURCES = 8
_LEGEND = (
    "by=user or agent pinned it, by=quote is picked from a conversation, "
    "and by=model is a model's wording."
)


def list_memories(client: Client, project: str, call: tools.ListMemories) -> str:
    listed = client.memories(project, all=bool(call.id), timeout=_CATCH_UP_SECONDS)
    if call.id:
        return _show_with_sources(listed.memories, _bare(call.id))
    words = call.query.casefold().split()
    found = [each for each in listed.memories if all(w in each.text.casefold() for w in words)]
    lines, room = [], tools.BODY_BYTES
    for line in map(_show, found[call.offset :]):
        if (room := room - excerpts.size(line) - 1) < 0:
            break
        lines.append(line)
    shown = call.offset + len(lines)
    lines = [f"This project's memories. {_LEGEND}", *lines] if lines else ["There is none."]
    if shown < len(found):
        lines.append(f"For the other {len(found) - shown}, call it again with offset={shown}.")
    if not listed.complete:
        lines.append("Some sessions are still being read, so a later call may give more.")
    return "\n".join(lines)


def remember(client: Client, project: str, call: tools.Remember) -> str:
    replaces = _bare(call.replaces) or None
    pin = client.remember(project, call.text, by="agent", replaces=replaces, kind=call.kind or None)
    undo = excerpts.clean(shlex.join(["sessionmemd", "forget", pin]))
    return f"Later sessions will be told. The user can undo this with: {undo}"


def forget(client: Client, project: str, call: tools.Forget) -> str:
    client.forget(project, _bare(call.id), by="agent")
    undo = excerpts.clean(shlex.join(["sessionmemd", "forget", "--undo", _bare(call.id)]))
    return f"Later sessions will not be told. The user can undo this with: {undo}"


def _bare(memory_id: str) -> str:
    """An id may be copied with what the brief puts around it."""
    return memory_id.strip("[] ")


def _show_with_sources(memories: list[Memory], memory_id: str) -> str:
    memory = next((each for each in memories if each.id == memory_id), None)
    # The words of a forgotten line are not given back: it may have been forgotten as harmful.
    if memory is None or memory.state == "forgotten":
        raise NotFound(f"this project has no memory {excerpts.quote(memory_id)}")
    if memory.state == "replaced":
        successor = memory.replaced_by and f" See id={excerpts.quote(memory.replaced_by)}."
        return f"That memory no longer holds.{successor or ''}"
    lines = [_show(memory)]
    for source in memory.sources[:_CITED_SOURCES]:
        place = f"session={excerpts.quote(source.session)} around={excerpts.quote(source.id)}"
        lines.append(f"Source for read_history: {place}")
        lines += [f"  {excerpts.one_line(source.quote, _QUOTE_BYTES)}"] if source.quote else []
    return "\n".join(lines)


def _show(memory: Memory) -> str:
    return (
        f"[{excerpts.when(memory.time)}] {memory.kind} by={memory.by} "
        f"id={excerpts.quote(memory.id)}\n  {excerpts.one_line(memory.text, _TEXT_BYTES)}"
    )
