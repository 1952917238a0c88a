"""The built-in extractor as one pure step: earlier memory and new messages in, notes out."""

import contextlib
from collections.abc import Mapping, Sequence

from msgspec import Struct

from sessionmemd.notes.builtin import Memory
from sessionmemd.notes.layout import Limits, quote, render
from sessionmemd.notes.template import Template
from sessionmemd.notes.tokens import TokenCounter
from sessionmemd.transcript.conversation import interpret

# A summary that starts so is ours, whoever wrote it to the transcript.
PREAMBLE = (
    "These notes stand in for the earlier conversation. "
    "Ids in brackets name entries that can still be fetched.\n\n"
)
_CARRIED = "\n## Summary from an earlier compaction\n\n"


class Spoken(Struct, frozen=True, gc=False):
    """A context message as JSON text, with its entry's id."""

    id: str
    message: bytes


class Extracted(Struct, frozen=True):
    memory: bytes
    notes: str


class UnreadableMemory(Exception):
    """The memory is of another version or damaged, and must be made again from the transcript."""


class Extractor:
    """Its methods block, touch nothing shared, and may be abandoned in their thread."""

    def __init__(self, template: Template, limits: Limits, counter: TokenCounter) -> None:
        self._template = template
        self._counter = counter
        self._section_tokens = limits.section_tokens
        # Notes leave room for the preamble, so that they can be a summary just as they are.
        self._room = limits.max_tokens - counter.count(PREAMBLE) - 1

    def extract(
        self, memory: bytes | None, spoken: Sequence[Spoken], added: Mapping[str, Sequence[str]]
    ) -> Extracted:
        """`added` holds the model's sections."""
        state = _load(memory)
        for item in spoken:
            state.absorb(interpret(item.id, item.message))
        return Extracted(state.dump(), self._render(state, added, self._room))

    def summarize(self, memory: bytes, added: Mapping[str, Sequence[str]], earlier: str) -> str:
        """Return a summary that carries someone else's forward, in at most half of the room."""
        carried = _CARRIED + quote(earlier, self._room // 2, self._counter)
        room = self._room - self._counter.count(carried) - 1
        return PREAMBLE + self._render(_load(memory), added, room) + carried

    def _render(self, state: Memory, added: Mapping[str, Sequence[str]], room: int) -> str:
        limits = Limits(section_tokens=self._section_tokens, max_tokens=room)
        return render(state.draft().adding(added), self._template, limits, self._counter)


def _load(memory: bytes | None) -> Memory:
    if memory is None:
        return Memory()
    with contextlib.suppress(ValueError):
        return Memory.load(memory)
    raise UnreadableMemory
