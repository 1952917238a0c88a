"""The system checkpoint of a compaction. Without it, pi loses its prompt and tools at the cut."""

from collections.abc import Iterator
from typing import Any

from sessionmem.protocol import jsontext
from sessionmem.protocol.replies import JsonObject
from sessionmemd.transcript.context import Selection, find_edits, message_at, summary_messages
from sessionmemd.transcript.envelope import Kind
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.tree import NO_ENTRY


def replay_system_messages(reader: Reader, selection: Selection) -> JsonObject | None:
    """Fold the context's system messages into one, still without its timestamp."""
    messages = list(_system_messages(reader, selection))
    if not messages:
        return None
    sections: JsonObject = {}
    tools: JsonObject = {}
    for message in messages:
        patch = message.get("sections")
        for name, text in patch.items() if isinstance(patch, dict) else ():
            if text is None:
                sections.pop(name, None)
            else:
                sections[name] = text
        for tool in _objects(message.get("toolsRemoved")):
            tools.pop(str(tool.get("name")), None)
        for tool in _objects(message.get("toolsAdded")):
            tools[str(tool.get("name"))] = tool
    texts = filter(None, (_text_of(message.get("content")) for message in messages))
    checkpoint: JsonObject = {"role": "system", "content": "\n\n".join(texts)}
    if sections:
        checkpoint["sections"] = sections
    if tools:
        checkpoint["toolsAdded"] = list(tools.values())
    return checkpoint


def _system_messages(reader: Reader, selection: Selection) -> Iterator[JsonObject]:
    edits = find_edits(reader.tree, selection.kept + selection.later)
    texts: list[bytes | None] = []
    if selection.compaction != NO_ENTRY:
        texts += summary_messages(reader, selection.compaction, edits)
    for position in reader.tree.find(Kind.SYSTEM, selection.later):
        texts.append(message_at(reader, position, edits))
    for message in map(jsontext.decode, filter(None, texts)):
        if message.get("role") == "system":
            yield message


def _text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    texts = (block.get("text") for block in _objects(content))
    return "\n".join(text for text in texts if isinstance(text, str))


def _objects(value: Any) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
