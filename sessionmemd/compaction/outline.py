"""A context, read once into the few facts about each message that a compaction needs."""

from msgspec import Struct

from sessionmemd.compaction.ties import Speaker, Ties, read_ties
from sessionmemd.formats import read_message
from sessionmemd.formats.fields import Fields, as_fields, text_field
from sessionmemd.formats.reading import format_of
from sessionmemd.notes.sizing import read_report, read_usage
from sessionmemd.notes.weighing import sent_part
from sessionmemd.transcript import context
from sessionmemd.transcript.envelope import Kind, read_value
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.tree import NO_ENTRY

_NATIVE_ROLES = frozenset({"custom", "bashExecution", "branchSummary", "compactionSummary"})


class ReportedSize(Struct, frozen=True, gc=False):
    """The provider's count of the context, up to and including one message.

    Two reports can be compared if they have the same `epoch`: the position of the last compaction
    or edit before them.
    """

    tokens: int
    epoch: int


class ContextPart(Struct, frozen=True, gc=False):
    """One message of a context."""

    position: int
    ties: Ties
    length: int
    # Its `role` and `type`, as the API gets them.
    role: str
    kind: str
    # It has none of the shapes that the notes are made from.
    is_unreadable: bool
    # It sets something for later turns, or may: `carrying` looks closer.
    may_bind: bool
    report: ReportedSize | None


class Outline:
    """Only the messages that lie within the compaction entry are held; the others are read again.

    The first `fixed` parts come from that entry or from before its cut, so no new cut keeps them.
    """

    def __init__(self, reader: Reader, selection: context.Selection, leaf: int) -> None:
        self.parts: list[ContextPart] = []
        self.fixed = 0
        self.epoch = reader.tree.last(leaf, Kind.COMPACTION, Kind.CONTEXT_EDIT)
        self._reader = reader
        self._selection = selection
        self._edits = context.find_edits(reader.tree, selection.kept + selection.later)
        self._held: list[bytes] = []
        self._last_report: ReportedSize | None = None
        self._last_response = ""
        self._read_parts()

    def _read_parts(self) -> None:
        compaction = self._selection.compaction
        first_kept = self._reader.tree.links.get(compaction, compaction)
        for position, text in context.build_context(self._reader, self._selection):
            if position == compaction:
                self._held.append(text)
            if position == compaction or position < first_kept:
                self.fixed += 1
            self.parts.append(self._describe(position, text))

    def text(self, index: int) -> bytes:
        """Return a message as JSON."""
        if index < len(self._held):
            return self._held[index]
        return context.message_at(self._reader, self.parts[index].position, self._edits) or b"{}"

    def id_of(self, part: ContextPart) -> str:
        return self._reader.tree.ids[part.position]

    def _describe(self, position: int, text: bytes) -> ContextPart:
        record = as_fields(read_value(text))
        sent = sent_part(record)
        ties, role, kind = read_ties(sent), text_field(sent, "role"), text_field(sent, "type")
        may_bind = ties.voice in (Speaker.ASIDE, Speaker.INSTRUCTION) or b'"compaction"' in text
        is_copy = position == self._selection.compaction
        report = None if is_copy else self._find_report(position, sent, ties)
        is_unreadable = _is_unreadable(record, ties)
        return ContextPart(position, ties, len(text), role, kind, is_unreadable, may_bind, report)

    def _find_report(self, position: int, sent: Fields, ties: Ties) -> ReportedSize | None:
        # Each record of one message repeats its usage, with the results of earlier ones between.
        if ties.voice is not Speaker.MODEL or (
            ties.response and ties.response == self._last_response
        ):
            return None
        self._last_response = ties.response
        tokens, is_stale = read_usage(sent), False
        if not tokens:
            tokens, is_stale = read_report(self._reader.entry(position))
        if not tokens:
            return None
        if is_stale:
            epoch = self._last_report.epoch if self._last_report else NO_ENTRY
        else:
            epoch = self._reader.tree.last(position, Kind.COMPACTION, Kind.CONTEXT_EDIT)
        self._last_report = ReportedSize(tokens, epoch)
        return self._last_report


def _is_unreadable(record: Fields, ties: Ties) -> bool:
    """A guess at a message's text is good enough to search, but not to drop the message on."""
    role, kind = text_field(record, "role"), text_field(record, "type")
    is_known = (
        ties.voice in (Speaker.ASIDE, Speaker.INSTRUCTION)
        or role in _NATIVE_ROLES
        or kind.startswith("mcp_")
        or (role in ("user", "assistant", "tool", "toolResult") and record.get("content"))
    )
    if is_known or format_of(record):
        return False
    # A context gives a message with no `content` an empty one, as pi does.
    message = read_message("", {key: value for key, value in record.items() if value})
    if message.role == "injected":
        return True
    return message.unknown_shape and not (message.is_silent or message.thinking)
