"""A project's list is the union of the parts that are stored under its keys. Nothing here does IO.

Each line stays in its own part, so that projects can be joined and parted again with no loss.
"""

from collections.abc import Mapping, Sequence

from msgspec import structs

from sessionmemd.memory.stored import StoredList, memory_id


def union(name: str, parts: Sequence[StoredList]) -> StoredList:
    whole, *others = (_renamed(part, ids) for part, ids in zip(parts, _clashes(parts), strict=True))
    for other in others:
        whole = whole.merged_with(other)
    return structs.replace(whole, project=name)


def distribute(parts: Sequence[StoredList], edited: StoredList, home: str) -> list[StoredList]:
    """Return the parts, changed as their union was. What is new goes to the one under `home`."""
    before = union(edited.project, parts)
    result = []
    for part, ids in zip(parts, _clashes(parts), strict=True):
        changed = _follow(_renamed(part, ids), before, edited, is_home=part.project == home)
        result.append(_renamed(changed, {new: old for old, new in ids.items()}))
    return result


def _follow(part: StoredList, before: StoredList, after: StoredList, is_home: bool) -> StoredList:
    was, now = ({memory.id: memory for memory in each.memories} for each in (before, after))
    memories = {
        memory.id: memory if now[memory.id] == was[memory.id] else now[memory.id]
        for memory in part.memories
        if memory.id in now
    }
    if is_home:
        memories |= {key: memory for key, memory in now.items() if key not in was}
    verdicts = {key: verdict for key, verdict in part.verdicts.items() if key in after.verdicts}
    for key, verdict in after.verdicts.items():
        # A quotation is stored nowhere, and may come from the sessions of any part.
        if verdict != before.verdicts.get(key) and (key in memories or key not in now):
            verdicts[key] = verdict
    read = {name: after.read[name] for name in part.read if name in after.read}
    if is_home:
        read |= {name: mark for name, mark in after.read.items() if name not in before.read}
    return structs.replace(part, memories=list(memories.values()), verdicts=verdicts, read=read)


def _clashes(parts: Sequence[StoredList]) -> list[dict[str, str]]:
    """For each part, give a new id to each line whose own an earlier part uses for another text."""
    texts: dict[str, str] = {}
    return [
        {
            memory.id: memory_id(memory.text, memory.id)
            for memory in part.memories
            if texts.setdefault(memory.id, memory.text) != memory.text
        }
        for part in parts
    ]


def _renamed(part: StoredList, ids: Mapping[str, str]) -> StoredList:
    if not ids:
        return part
    return structs.replace(
        part,
        memories=[structs.replace(each, id=ids.get(each.id, each.id)) for each in part.memories],
        verdicts={ids.get(key, key): verdict for key, verdict in part.verdicts.items()},
    )
