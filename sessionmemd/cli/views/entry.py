"""An entry of any type and dialect, reduced to what a person is shown. No JSON value raises."""

from dataclasses import dataclass, replace
from types import MappingProxyType

from sessionmem.protocol import jsontext
from sessionmemd import formats
from sessionmemd.formats import Message
from sessionmemd.formats.fields import Fields, as_fields, text_field
from sessionmemd.formats.tools import ToolCall
from sessionmemd.masking import Filter
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.header import iso_time
from sessionmemd.transcript.secrets import filtered

# The kind of an agent's record that says nothing, such as a title or a count of tokens.
BOOKKEEPING = "record"
_GIST_CHARACTERS = 160
_KIND_CHARACTERS = 24
_STYLES = MappingProxyType(
    {
        "user": "bold green",
        "assistant": "bold blue",
        "tool": "cyan",
        "shell": "green",
        "command": "bold green",
        "compaction": "bold magenta",
        "summary": "magenta",
    }
)
# For each type that is no message: the word that it goes by, and the fields that say the rest.
_EVENTS = MappingProxyType(
    {
        "compaction": ("compaction", ("summary",)),
        "branch_summary": ("summary", ("summary",)),
        "model_change": ("model", ("provider", "modelId")),
        "thinking_level_change": ("thinking", ("thinkingLevel",)),
        "session_info": ("name", ("name",)),
        "context_edit": ("edit", ("targetId",)),
        "label": ("label", ("targetId", "label")),
        "leaf": ("leaf", ("targetId",)),
        "custom": ("custom", ("customType",)),
    }
)


@dataclass(frozen=True, slots=True)
class Entry:
    """`kind` is a message's role, or else a word for the entry's type."""

    id: str
    parent: str | None
    timestamp: str
    kind: str
    said: Message
    target: str | None = None
    label: str = ""
    first_kept: str = ""
    tokens_before: int | None = None

    @property
    def style(self) -> str:
        return _STYLES.get(self.kind, "dim")

    def gist(self) -> str:
        """Return the entry in one short line."""
        said = self.said
        if self.kind == "compaction":
            size = f"{self.tokens_before:,} tokens" if self.tokens_before else "the context"
            keeps_some = self.first_kept not in ("", self.id)
            return f"of {size}" + (f", keeping from {self.first_kept}" if keeps_some else "")
        calls = "; ".join(f"{call_name(call)} {call_gist(call)}" for call in said.calls)
        results = " ".join(result.text for result in said.results)
        images = "[image]" * bool(said.images)
        stop = said.error or "(interrupted)" * said.is_interrupted
        words = said.slash_command or said.text
        return one_line(words or calls or results or said.thinking or images or stop)


def read_entry(text: bytes, hide: Filter) -> Entry:
    fields = as_fields(read_value(text))
    entry_id, entry_type = text_field(fields, "id"), text_field(fields, "type")
    said = formats.read_entry(fields)
    if said and entry_type == "message":
        kind = _kind_of(said)
    elif said and entry_type == "custom_message":
        kind = "custom"
    else:
        kind, names = _EVENTS.get(entry_type, (entry_type[:_KIND_CHARACTERS], ()))
        words = " ".join(text_field(fields, name) for name in names)
        said = Message(entry_id, "injected", words.strip())
    is_aside = "record" in fields and entry_type == "custom"
    if is_aside or (kind == "injected" and said.is_silent and not said.broke_off):
        kind, said = BOOKKEEPING, Message(entry_id, "injected", _name_record(fields))
    said = filtered(said, hide)
    timestamp = iso_time(said.time) if said.time else text_field(fields, "timestamp")
    entry = Entry(entry_id, text_field(fields, "parentId") or None, timestamp, kind, said)
    if entry_type == "compaction":
        tokens = fields.get("tokensBefore")
        return replace(
            entry,
            first_kept=text_field(fields, "firstKeptEntryId"),
            tokens_before=tokens if isinstance(tokens, int) else None,
        )
    if entry_type in ("label", "leaf", "context_edit"):
        target = text_field(fields, "targetId") or None
        return replace(entry, target=target, label=hide.text(text_field(fields, "label").strip()))
    return entry


def _kind_of(said: Message) -> str:
    """What a person runs has no role of its own: a slash command, or a shell command after `!`."""
    if said.slash_command:
        return "command"
    return "shell" if said.role == "injected" and (said.calls or said.results) else said.role


def _name_record(entry: Fields) -> str:
    record = as_fields(entry.get("record") or entry.get("message"))
    return text_field(as_fields(record.get("payload")), "type") or text_field(
        record, "type", "role"
    )


def call_name(call: ToolCall) -> str:
    return "the user ran !" if call.by_user else call.name


def call_gist(call: ToolCall) -> str:
    paths = " ".join(use.path for use in call.files)
    steps = "; ".join(step.text for step in call.plan or ())
    return one_line(call.command or paths or steps or call_arguments(call))


def call_arguments(call: ToolCall) -> str:
    if isinstance(call.arguments, str):
        return call.arguments
    return jsontext.encode(call.arguments).decode() if call.arguments else ""


def one_line(text: str) -> str:
    return shortened(" ".join(text.lstrip()[: 8 * _GIST_CHARACTERS].split()))


def shortened(line: str) -> str:
    return line if len(line) <= _GIST_CHARACTERS else line[: _GIST_CHARACTERS - 1] + "…"
