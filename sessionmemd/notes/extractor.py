"""The built-in extractor as pure steps: a state and new messages in, a state and notes out."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from sessionmemd.extract.state import ExtractorState, UnreadableState
from sessionmemd.formats import Message
from sessionmemd.masking import scrub
from sessionmemd.notes.layout import Limits, leading_lines, quote, render
from sessionmemd.notes.sections import draft
from sessionmemd.notes.template import Template
from sessionmemd.notes.tokens import TokenCounter

# A summary that starts so is ours, whoever wrote it to the transcript.
PREAMBLE = (
    "These notes stand in for the earlier conversation. "
    "Ids in brackets name entries that can still be fetched.\n\n"
)
_CARRIED = "\n## Summary from an earlier compaction\n\n"
_BYTES = TokenCounter("bytes", lambda text: len(text.encode(errors="replace")))
_BYTES_PER_TOKEN = 4


class Inputs(Struct, frozen=True):
    """What notes are drawn from: a dumped state, the model's sections, and entries to leave out."""

    state: bytes | None
    added: Mapping[str, Sequence[str]]
    withdrawn: Sequence[str] = ()

    def load(self) -> ExtractorState:
        state = ExtractorState() if self.state is None else ExtractorState.load(self.state)
        if self.withdrawn:
            state.forget(self.withdrawn)
        return state

    def shown_additions(self) -> dict[str, list[str]]:
        """Return the model's sections, without the items that cite a withdrawn entry."""
        cited = tuple(f"[{entry_id}]" for entry_id in self.withdrawn)
        return {
            name: [text for text in texts if not text.endswith(cited)]
            for name, texts in self.added.items()
        }


class Extractor:
    """Its methods block, touch nothing shared, and may be abandoned in their thread."""

    def __init__(self, template: Template, limits: Limits, counter: TokenCounter) -> None:
        self._template = template
        self._counter = counter
        self._limits = limits
        self._preamble_tokens = counter.count(PREAMBLE) + 1
        # Notes leave room for the preamble, so that they can be a summary just as they are.
        self._room = Limits(limits.section_tokens, limits.max_tokens - self._preamble_tokens)

    def extract(self, inputs: Inputs, messages: Sequence[Message], cwd: str) -> tuple[bytes, str]:
        """Return the state after `messages`, and its notes. Raises UnreadableState."""
        state = inputs.load()
        state.set_folder(cwd)
        for message in messages:
            state.absorb(message)
        return state.dump(), self._render(state, inputs, self._room, self._counter)

    def redraw(self, inputs: Inputs, notes: str, max_bytes: int | None) -> str:
        """Return `notes` without what is withdrawn, and in at most `max_bytes`.

        With no state to draw from, as after an upgrade, whole lines of `notes` go.
        """
        limits, counter = self._room, self._counter
        if max_bytes is not None and _BYTES.count(notes) > max_bytes:
            limits, counter = Limits(limits.section_tokens * _BYTES_PER_TOKEN, max_bytes), _BYTES
        try:
            redrawn = self._render(inputs.load(), inputs, limits, counter)
        except UnreadableState:
            cited = [f"[{entry_id}]" for entry_id in inputs.withdrawn]
            lines = [n for n in scrub(notes).splitlines() if not any(c in n for c in cited)]
            redrawn = leading_lines(lines, limits.max_tokens, counter)
        if max_bytes is not None and _BYTES.count(redrawn) > max_bytes:
            return self.redraw(inputs, redrawn, max_bytes)
        return redrawn

    def summarize(self, inputs: Inputs, notes: str, earlier: str, max_tokens: int | None) -> str:
        """Return `notes` as a summary. It quotes an `earlier` one in at most half of its room."""
        size = min(max_tokens or self._limits.max_tokens, self._limits.max_tokens)
        room = size - self._preamble_tokens
        if not earlier and (room == self._room.max_tokens or self._counter.count(notes) <= room):
            return PREAMBLE + notes
        carried = _CARRIED + quote(earlier, room // 2, self._counter) if earlier else ""
        limits = Limits(self._room.section_tokens, room - self._counter.count(carried) - 1)
        return PREAMBLE + self._render(inputs.load(), inputs, limits, self._counter) + carried

    def _render(
        self, state: ExtractorState, inputs: Inputs, limits: Limits, counter: TokenCounter
    ) -> str:
        drafted = draft(state, self._limits.section_tokens * _BYTES_PER_TOKEN)
        return render(drafted.adding(inputs.shown_additions()), self._template, limits, counter)
