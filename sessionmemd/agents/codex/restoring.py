"""Writing a stored session back as a rollout that Codex resumes."""

import math
from collections.abc import Iterator

from sessionmemd.agents.codex.records import parts_of, without_paging
from sessionmemd.formats.agent import StoredRecords
from sessionmemd.formats.fields import (
    Fields,
    as_fields,
    as_list,
    count_field,
    read_time,
    text_field,
)


def restore_rollout(session_id: str, stored: StoredRecords) -> Iterator[Fields]:
    """Yield one rollout, where a fork or a rewind had left several."""
    has_header = False
    for record in stored(session_id):
        group, kind, _ = parts_of(record)
        if group == "session_meta" and not has_header:
            has_header = True
            yield record
            # As messages, a fork's inherited items would be stored a second time.
            if items := _inherited(record, stored, {session_id}, math.inf):
                start = {"message": "", "replacement_history": items}
                yield {**without_paging(record), "type": "compacted", "payload": start}
        elif group != "session_meta" and kind != "thread_rolled_back":
            yield record


def _inherited(header: Fields, stored: StoredRecords, forks: set[str], end: float) -> list[object]:
    """Return the context with which a fork began, below the ordinal `end`.

    Its own file only points to it. `history_base` names a file, whose id is the thread's only
    until the thread is rewound.
    """
    meta = parts_of(header)[2]
    base = as_fields(meta.get("history_base"))
    thread = text_field(meta, "forked_from_id") or text_field(base, "thread_id")
    if not base or not thread or thread in forks:
        return []
    end = min(end, count_field(base, "end_ordinal_exclusive"))
    items: list[object] = []
    for number, record in enumerate(stored(thread, read_time(header.get("timestamp")))):
        group, _, payload = parts_of(record)
        if group == "session_meta" and not number:
            items = _inherited(record, stored, forks | {thread}, end)
        elif count_field(record, "ordinal") >= end:
            break
        elif group == "compacted":
            items = list(as_list(payload.get("replacement_history")))
        elif group == "response_item":
            items.append(payload)
    return items
