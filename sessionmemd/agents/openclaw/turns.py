"""Dividing a session's entries, which have pi's format, among the people who spoke in it."""

import re
from collections.abc import Iterable, Iterator

from sessionmemd.agents.openclaw.people import OWNER, UNKNOWN, name_person
from sessionmemd.formats.fields import Fields, as_fields, text_field
from sessionmemd.formats.model_apis import content_text

# Older versions name a sender only in the text, in ways that anyone could also type.
_MAY_NAME_A_SENDER = re.compile(r"\A\s*\[|\(untrusted|⟦openclaw:ctx⟧|\[message_id:")


def active_branch(entries: Iterable[Fields]) -> list[Fields]:
    """Return what no rewind has left behind, without the header."""
    by_id: dict[str, tuple[Fields, str]] = {}
    leaf = ""
    for entry in entries:
        kind, id_ = entry.get("type"), text_field(entry, "id")
        if kind == "session" or not id_:
            continue
        parent = text_field(entry, "targetId" if kind == "leaf" else "parentId")
        is_linked = "parentId" in entry and (not parent or parent in by_id)
        by_id.setdefault(id_, (entry, parent if is_linked else leaf))
        if kind == "leaf" or entry.get("appendMode") != "side":
            leaf = id_
    branch = []
    while leaf in by_id:
        entry, leaf = by_id.pop(leaf)
        branch.append(entry)
    return [entry for entry in reversed(branch) if entry.get("type") != "leaf"]


def assign(branch: Iterable[Fields], unmarked: str) -> Iterator[tuple[str, Fields]]:
    """Yield each entry with its person. A prompt that has no mark of a sender is `unmarked`'s.

    A summary, or a run that nobody prompted, may draw on all that was said before. So it belongs to
    a person only while nobody else has spoken.
    """
    spoken: set[str] = set()
    person, run = UNKNOWN, ""
    for entry in branch:
        message = as_fields(entry.get("message"))
        own_run = text_field(as_fields(message.get("__openclaw")), "runId")
        only_one = next(iter(spoken)) if len(spoken) == 1 else UNKNOWN
        if message.get("role") == "user":
            person, run = _find_sender(message, unmarked), ""
            if person:
                spoken.add(person)
            person = person or only_one
        elif own_run:
            person, run = (person if run in ("", own_run) else only_one), own_run
        is_summary = entry.get("type") in ("compaction", "branch_summary")
        yield (only_one if is_summary else person), entry


def is_from_harness(message: Fields) -> bool:
    return text_field(as_fields(message.get("provenance")), "kind") not in ("", "external_user")


def _find_sender(message: Fields, unmarked: str) -> str:
    """Return "" for the harness's own prompt, such as a heartbeat."""
    if is_from_harness(message):
        provenance = as_fields(message.get("provenance"))
        is_own = provenance.get("kind") == "internal_system"
        return "" if is_own or provenance.get("sourceTool") == "subagent_announce" else UNKNOWN
    facts = as_fields(message.get("__openclaw"))
    if not facts and "idempotencyKey" not in message:
        is_doubtful = _MAY_NAME_A_SENDER.search(content_text(message.get("content")))
        return OWNER if unmarked == OWNER and not is_doubtful else UNKNOWN
    channel = text_field(as_fields(facts.get("transport")), "channel")
    return name_person(channel, text_field(facts, "senderId"), facts.get("senderIsOwner") is True)
