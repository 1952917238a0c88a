"""The context: the messages that a model is sent, as pi 1.10's buildSessionContext gives them.

Three additions: `leaf` entries count, a `retainedTail` stands in for the kept messages, and what a
compaction of ours carries stands before its summary.
"""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import chain

from msgspec import Struct

from sessionmem.protocol import jsontext
from sessionmemd.transcript.envelope import MESSAGE_KINDS, Kind, read_value
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.tree import NO_ENTRY, Quirk, Tree

SPEAKING_KINDS = MESSAGE_KINDS | {Kind.CUSTOM_MESSAGE, Kind.BRANCH_SUMMARY}
_EDITABLE_KINDS = frozenset(
    {Kind.USER, Kind.ASSISTANT, Kind.METERED, Kind.TOOL_RESULT, Kind.CUSTOM_MESSAGE}
)
_BLOCKS_ONLY = frozenset({Kind.ASSISTANT, Kind.METERED, Kind.TOOL_RESULT})
_EPOCH = datetime.fromtimestamp(0, UTC)


class Selection(Struct, frozen=True):
    """The entries behind a context: a compaction, the runs that it kept, and the later runs."""

    later: list[range]
    compaction: int = NO_ENTRY
    kept: list[range] = []


def select(tree: Tree, leaf: int) -> Selection:
    ancestry = tree.ancestry(leaf)
    compaction = tree.last(leaf, Kind.COMPACTION)
    if compaction == NO_ENTRY:
        return Selection(ancestry)
    first_kept = tree.links.get(compaction, compaction)
    if not any(first_kept in run for run in ancestry):
        first_kept = compaction
    later = _clip(ancestry, compaction + 1, leaf + 1)
    return Selection(later, compaction, _clip(ancestry, first_kept, compaction))


def speakers(tree: Tree, selection: Selection) -> Iterator[int]:
    """Yield the entries after the compaction's summary that give a message, unless edited out."""
    for position in chain.from_iterable(selection.kept):
        # The compaction's checkpoint has replaced the system messages before it.
        if tree.kinds[position] in SPEAKING_KINDS and tree.kinds[position] != Kind.SYSTEM:
            yield position
    for position in chain.from_iterable(selection.later):
        if tree.kinds[position] in SPEAKING_KINDS:
            yield position


def speakers_backwards(tree: Tree, selection: Selection) -> Iterator[int]:
    """As `speakers`, newest first and without any system message."""
    for run in reversed(selection.kept + selection.later):
        for position in reversed(run):
            if tree.kinds[position] in SPEAKING_KINDS and tree.kinds[position] != Kind.SYSTEM:
                yield position


def find_edits(tree: Tree, runs: Iterable[range]) -> dict[int, int]:
    """Return the latest `context_edit` in `runs` for each entry that has one."""
    edits = tree.find(Kind.CONTEXT_EDIT, runs)
    return {tree.links[edit]: edit for edit in edits if edit in tree.links}


def build_context(reader: Reader, selection: Selection) -> Iterator[tuple[int, bytes]]:
    """Yield each message as JSON text, with the position of its entry."""
    edits = find_edits(reader.tree, selection.kept + selection.later)
    if selection.compaction != NO_ENTRY:
        for message in summary_messages(reader, selection.compaction, edits):
            yield selection.compaction, message
    for position in speakers(reader.tree, selection):
        if spoken := message_at(reader, position, edits):
            yield position, spoken


def message_at(reader: Reader, position: int, edits: Mapping[int, int]) -> bytes | None:
    """Return the message that one entry gives, if any. Compactions have `summary_messages`."""
    kind = reader.tree.kinds[position]
    if kind not in SPEAKING_KINDS:
        return None
    entry = jsontext.split_object(reader.entry(position))
    if kind == Kind.CUSTOM_MESSAGE:
        if entry.get("content", b"null") == b"null":
            entry["content"] = b"[]"
        message = _made_from(entry, "custom", "customType", "content", "display", "details")
    elif kind == Kind.BRANCH_SUMMARY:
        if not read_value(entry.get("summary", b"")):
            return None
        message = _made_from(entry, "branchSummary", "summary", "fromId")
    else:
        message = entry["message"]
        if reader.tree.quirks[position] & Quirk.HOLLOW and kind != Kind.OTHER_MESSAGE:
            message = _with_content(message, b'""' if kind == Kind.SYSTEM else b"[]")
    if position in edits:
        return _edited(message, kind, _replacement(reader, edits[position]))
    return message


def summary_messages(reader: Reader, compaction: int, edits: Mapping[int, int]) -> list[bytes]:
    if compaction in edits and _replacement(reader, edits[compaction]) is None:
        return []
    entry = jsontext.split_object(reader.entry(compaction))
    messages = [*_carried(entry), _made_from(entry, "compactionSummary", "summary", "tokensBefore")]
    if entry.get("systemMessage", b"").startswith(b"{"):
        messages.insert(0, entry["systemMessage"])
    return messages + retained_tail(entry)


def retained_tail(compaction: Mapping[str, bytes]) -> list[bytes]:
    """Return the copies of kept messages that some compactions carry in place of a link."""
    return _objects_in(compaction.get("retainedTail", b""))


def find_model(reader: Reader, leaf: int) -> bytes:
    """Return the model in use at `leaf` as JSON text."""
    position = reader.tree.last(leaf, Kind.MODEL_CHANGE, Kind.ASSISTANT, Kind.METERED)
    if position == NO_ENTRY:
        return b"null"
    source, id_field = jsontext.split_object(reader.entry(position)), "modelId"
    if reader.tree.kinds[position] != Kind.MODEL_CHANGE:
        source, id_field = jsontext.split_object(source["message"]), "model"
    model = {"provider": source.get("provider"), "modelId": source.get(id_field)}
    return jsontext.join_object({name: text for name, text in model.items() if text})


def find_thinking_level(reader: Reader, leaf: int) -> str | None:
    position = reader.tree.last(leaf, Kind.THINKING_LEVEL_CHANGE)
    if position == NO_ENTRY:
        return "off"
    level = read_value(jsontext.split_object(reader.entry(position)).get("thinkingLevel", b""))
    return level if isinstance(level, str) else None


def epoch_milliseconds(timestamp: object) -> int | None:
    try:
        if isinstance(timestamp, int | float):
            return int(timestamp)
        moment = datetime.fromisoformat(str(timestamp)).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
    return (moment - _EPOCH) // timedelta(milliseconds=1)


def our_details(compaction: Mapping[str, bytes]) -> bytes:
    """Return what we noted in a compaction, as JSON. Someone else's has nothing."""
    return _member(compaction.get("details", b""), "sessionmemd")


def _carried(compaction: Mapping[str, bytes]) -> list[bytes]:
    return _objects_in(_member(our_details(compaction), "carried"))


def _member(value: bytes, name: str) -> bytes:
    return jsontext.split_object(value).get(name, b"") if value.startswith(b"{") else b""


def _objects_in(array: bytes) -> list[bytes]:
    elements = jsontext.split_array(array) if array.startswith(b"[") else []
    return [element for element in elements if element.startswith(b"{")]


def _clip(runs: list[range], start: int, stop: int) -> list[range]:
    clipped = (range(max(run.start, start), min(run.stop, stop)) for run in runs)
    return [run for run in clipped if run]


def _made_from(entry: dict[str, bytes], role: str, *names: str) -> bytes:
    members = {"role": jsontext.encode(role)}
    members |= {name: entry[name] for name in names if name in entry}
    moment = epoch_milliseconds(read_value(entry.get("timestamp", b"")))
    return jsontext.join_object(members | {"timestamp": jsontext.encode(moment)})


def _replacement(reader: Reader, edit: int) -> bytes | None:
    """Return the content that an edit puts in place, or None if it removes its target."""
    replacement = jsontext.split_object(reader.entry(edit)).get("replacement", b"null")
    if not replacement.startswith(b"{"):
        return None
    return jsontext.split_object(replacement).get("content", b"[]")


def _edited(message: bytes, kind: int, content: bytes | None) -> bytes | None:
    if content is None:
        return None
    if kind in _BLOCKS_ONLY and content.startswith(b'"'):
        content = b'[{"type":"text","text":%s}]' % content
    if kind in _EDITABLE_KINDS or jsontext.split_object(message).get("role") == b'"custom"':
        return _with_content(message, content)
    return message


def _with_content(message: bytes, content: bytes) -> bytes:
    return jsontext.join_object(jsontext.split_object(message) | {"content": content})
