"""The size of a context in tokens, at a cost that follows what is new."""

from itertools import islice

from msgspec import Struct

from sessionmemd.formats.fields import Fields, as_fields, count_field
from sessionmemd.notes.tokens import TokenCounter
from sessionmemd.notes.weighing import holds_media, sent_part, weigh
from sessionmemd.transcript.context import Selection, build_context, select
from sessionmemd.transcript.cursor import CursorKind, find_delta, make_cursor
from sessionmemd.transcript.envelope import Kind, read_envelope, read_value
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.tree import NO_ENTRY, Tree

_ENTRIES_SEARCHED_FOR_A_REPORT = 64
_ANTHROPIC_USAGE = ("input", "cache_read_input", "cache_creation_input", "output")
_SIGNS_OF_MEDIA = (b"image", b"audio", b"base64")
# More than this, about a quarter of a million tokens, is extrapolated and not counted.
_COUNTED_BYTES = 1024 * 1024
_LITTLE_ENTRIES, _LITTLE_BYTES = 32, 8192


class Tally(Struct, frozen=True):
    """A size, and the context that it is the size of."""

    tokens: int = 0
    cursor: str | None = None


def is_little_to_measure(tree: Tree, leaf: int, earlier: Tally) -> bool:
    """Tell whether measuring is only a count of a few short messages, as after most turns."""
    added = find_delta(CursorKind.CONTEXT, tree, leaf, earlier.cursor)
    if added is None or sum(map(len, added)) > _LITTLE_ENTRIES:
        return False
    size = sum(sum(tree.lengths[run.start : run.stop]) for run in added)
    # An agent's own records would need its format's parser.
    return size <= _LITTLE_BYTES and not tree.holds(Kind.OTHER_MESSAGE, added)


def measure_context(reader: Reader, leaf: int, counter: TokenCounter, earlier: Tally) -> Tally:
    """Start from the last reported usage or the earlier tally, and count only what follows."""
    tree = reader.tree
    added = find_delta(CursorKind.CONTEXT, tree, leaf, earlier.cursor)
    if added is not None and not tree.holds(Kind.METERED, added):
        base, rest = earlier.tokens, Selection(added)
    else:
        last = tree.last(leaf, Kind.METERED, Kind.COMPACTION)
        if last != NO_ENTRY and tree.kinds[last] == Kind.METERED:
            base, rest = _metered_tokens(reader, last), Selection(tree.since(last, leaf) or [])
        else:
            base, rest = 0, select(tree, leaf)
    # The index marks only pi's reports, so the newest entries are searched for the others.
    newest = (position for run in reversed(rest.later) for position in reversed(run))
    for position in islice(newest, _ENTRIES_SEARCHED_FOR_A_REPORT):
        entry = reader.entry(position)
        tokens, is_stale = read_report(entry)
        if b'"input_tokens"' in entry:
            tokens = tokens or read_usage(sent_part(as_fields(read_value(entry)).get("message")))
        if tokens and not is_stale:
            base, rest = tokens, Selection(tree.since(position, leaf) or [])
            break
    tokens = base + _count(reader, rest, counter)
    return Tally(tokens, make_cursor(CursorKind.CONTEXT, tree, leaf))


def read_usage(message: Fields) -> int:
    """Return the size that an assistant message of pi's or Anthropic's reports, or 0."""
    usage = as_fields(message.get("usage"))
    if message.get("role") != "assistant" or message.get("stopReason") in ("error", "aborted"):
        return 0
    return (
        count_field(usage, "totalTokens")
        or sum(count_field(usage, name) for name in ("input", "cacheRead", "cacheWrite", "output"))
        or sum(count_field(usage, f"{name}_tokens") for name in _ANTHROPIC_USAGE)
    )


def read_report(entry: bytes) -> tuple[int, bool]:
    """Return the size that a client noted on an entry, or 0, and whether that is stale.

    It is for the dialects whose messages have no place for their usage.
    """
    if b'"reported"' not in entry:
        return 0, False
    reported = as_fields(as_fields(read_value(entry)).get("reported"))
    return count_field(reported, "contextTokens"), bool(reported.get("stale"))


def _metered_tokens(reader: Reader, position: int) -> int:
    envelope = read_envelope(reader.entry(position))
    usage = envelope.classify()[1] if envelope else None
    return usage.context_tokens if usage else 0


def _count(reader: Reader, selection: Selection, counter: TokenCounter) -> int:
    """The bytes of an image or a file say little of its tokens, so they are not extrapolated."""
    illustrated = sampled = sampled_bytes = other_bytes = 0
    for _, text in build_context(reader, selection):
        has_room = sampled_bytes < _COUNTED_BYTES
        is_suspect = any(sign in text for sign in _SIGNS_OF_MEDIA)
        message = read_value(text) if has_room or is_suspect else None
        if is_suspect and holds_media(message):
            illustrated += weigh(message, counter)
        elif has_room:
            sampled += weigh(message, counter)
            sampled_bytes += len(text)
        else:
            other_bytes += len(text)
    return illustrated + sampled + sampled * other_bytes // max(sampled_bytes, 1)
