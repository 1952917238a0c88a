"""A path of entries as the items that the OpenAI Agents SDK sends to a model.

The path is used, and not the context, because only the path gives every item back as it was stored.
"""

from collections.abc import Sequence

from sessionmem.protocol.replies import JsonObject

_DIALECT = "openai"


def entry_for(item: object) -> JsonObject:
    return {"type": "message", "dialect": _DIALECT, "message": item}


def holds_item(entry: JsonObject) -> bool:
    return entry["type"] == "message" and entry.get("dialect") == _DIALECT


def items_on(path: Sequence[JsonObject]) -> list[JsonObject]:
    """Return the items, which share their objects with `path`, after any compaction's summary."""
    compactions = [place for place, entry in enumerate(path) if entry["type"] == "compaction"]
    if not compactions:
        return _items(path)
    end = compactions[-1]
    compaction = path[end]
    # The path reaches further back if an earlier compaction lies among the kept entries.
    first_kept = compaction.get("firstKeptEntryId")
    start = next((place for place in range(end) if path[place]["id"] == first_kept), end)
    kept = _items(path[start:end])
    # Notes quote tool output, which must not gain the authority of a system message.
    summary = {"role": "user", "content": compaction.get("summary", "")}
    return [*_dropped_system_items(compaction, kept), summary, *kept, *_items(path[end:])]


def _items(entries: Sequence[JsonObject]) -> list[JsonObject]:
    return [entry["message"] for entry in entries if holds_item(entry)]


def _dropped_system_items(compaction: JsonObject, kept: Sequence[JsonObject]) -> list[JsonObject]:
    """A compaction joins the text of all system items, so the kept ones are taken off its end."""
    text = _text_of(compaction.get("systemMessage") or {})
    for item in reversed(kept):
        if item.get("role") == "system" and (own := _text_of(item)):
            text = text.removesuffix(own).removesuffix("\n\n")
    return [{"role": "system", "content": text}] if text else []


def _text_of(item: JsonObject) -> str:
    content = item.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if "text" in part)
