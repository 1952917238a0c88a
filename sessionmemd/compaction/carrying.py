"""What a compaction copies past its cut, because notes cannot stand in for it.

- Instructions and settings that still hold. Of several that set the same thing, only the last.
- A call whose answer is yet to come, or is kept, with the rest of its group.
- A message that the notes can't read, with the rest of its group.

`system` messages are not carried here: the entry folds them into its `systemMessage`.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import msgspec
from msgspec import Struct

from sessionmem.protocol import jsontext
from sessionmemd.compaction.outline import ContextPart
from sessionmemd.compaction.ties import Structure
from sessionmemd.formats.fields import Fields, as_fields, as_list, text_field
from sessionmemd.notes.weighing import sent_part
from sessionmemd.transcript.envelope import read_value

# An async call is carried with its whole group if that is no larger than this.
_SMALL_GROUP_TOKENS = 1000
_UPDATE = "configuration_update"
# OpenAI refuses two updates in a row.
SPACER = b'{"role":"user","content":"(Earlier turns are left out here.)"}'


class Duty(Struct, frozen=True):
    """Messages, by their indexes, that are carried by any cut after them and up to `until`.

    `rewritten` holds those that are not carried as they are.
    """

    indexes: Sequence[int]
    until: int
    rewritten: dict[int, bytes] = {}

    def falls_to(self, cut: int) -> bool:
        return self.indexes[0] < cut <= self.until


def find_duties(
    parts: Sequence[ContextPart],
    structure: Structure,
    text: Callable[[int], bytes],
    size: Callable[[int], int],
) -> list[Duty]:
    end = len(parts)
    duties = list(_find_settings(parts, text))
    for group in structure.groups:
        calls = {i: structure.outstanding[i] for i in group if i in structure.outstanding}
        is_unreadable = any(parts[index].is_unreadable for index in group)
        if not (calls or is_unreadable):
            continue
        can_go_alone = not is_unreadable and all(parts[index].ties.is_async for index in calls)
        if not can_go_alone or sum(map(size, group)) <= _SMALL_GROUP_TOKENS:
            until = end if is_unreadable else max(calls.values())
            # A call that is carried for its neighbour's sake must not seem unanswered again.
            answers = [[answer] for answer in calls.values() if answer < until]
            duties += [Duty(indexes, until) for indexes in (group, *answers)]
        else:
            duties += [Duty([i], answer, {i: _by_value(text(i))}) for i, answer in calls.items()]
    return duties


def gather(duties: Sequence[Duty], parts: Sequence[ContextPart], cut: int) -> list[int | bytes]:
    """Return what a cut carries, in order: a message's index, or its JSON if that is new."""
    found = {
        index: duty.rewritten.get(index, index)
        for duty in duties
        if duty.falls_to(cut)
        for index in duty.indexes
    }
    carried: list[int | bytes] = []
    follows_update = False
    for index in sorted(found):
        is_update = parts[index].kind == _UPDATE
        carried += [SPACER, found[index]] if is_update and follows_update else [found[index]]
        follows_update = is_update
    return carried


def first_keepable(parts: Sequence[ContextPart]) -> int:
    """A context leaves out the `system` messages that are kept, which must not join two updates."""
    shown = [index for index, part in enumerate(parts) if part.role != "system"]
    pairs = (pair for pair in pairwise(shown) if all(parts[i].kind == _UPDATE for i in pair))
    return max((later for _, later in pairs), default=0)


def _by_value(call: bytes) -> bytes:
    """Without its item id, the API does not ask for the reasoning that a call came with."""
    members = jsontext.split_object(call)
    members.pop("id", None)
    return jsontext.join_object(members)


def _find_settings(parts: Sequence[ContextPart], text: Callable[[int], bytes]) -> Iterator[Duty]:
    last: dict[object, int] = {}
    # Changes to the tools build on each other, so all are replayed, back to the last `replace`.
    tool_changes: list[tuple[int, object]] = []
    rewritten: dict[int, bytes] = {}
    for index, part in enumerate(parts):
        if not part.may_bind or part.role == "system":
            continue
        item = sent_part(read_value(text(index)))
        last |= dict.fromkeys(_settings_in(item), index)
        if change := part.kind == _UPDATE and item.get("tools"):
            if "replace" in as_fields(change):
                tool_changes.clear()
            if not tool_changes or tool_changes[-1][1] != change:
                tool_changes.append((index, change))
        if blocks := _compaction_blocks(item):
            last["compaction"] = index
            rewritten[index] = jsontext.encode({"role": "assistant", "content": blocks})
    for index in {*last.values(), *(index for index, _ in tool_changes)}:
        yield Duty([index], len(parts), {index: rewritten[index]} if index in rewritten else {})


def _settings_in(item: Fields) -> list[object]:
    """Return a key for each thing that the item sets until another with that key follows."""
    kind = text_field(item, "type")
    if item.get("role") == "developer":
        return [msgspec.json.encode([item.get("content"), item.get("tools")], order="sorted")]
    if kind == _UPDATE:
        sections = {name: as_fields(item.get(name)) for name in ("reasoning", "text")}
        return [(name, field) for name, fields in sections.items() for field in fields]
    # A provider's compaction holds all that came before it, an earlier one included.
    if kind in ("compaction", "reasoning_deadline"):
        return [kind]
    if kind == "mcp_list_tools":
        return [(kind, text_field(item, "server_label"))]
    if kind == "item_reference":
        return [(kind, text_field(item, "id"))]
    return []


def _compaction_blocks(message: Fields) -> list[Fields]:
    """Anthropic's compaction is a block of an assistant message. One that failed has no content."""
    blocks = map(as_fields, as_list(message.get("content")))
    return [block for block in blocks if block.get("type") == "compaction" and block.get("content")]
