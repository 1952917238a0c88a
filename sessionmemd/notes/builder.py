"""Moves a branch's notes forward by one piece of its transcript, and commits the checkpoint."""

import contextlib
from collections.abc import AsyncIterator, Awaitable
from functools import partial
from itertools import chain
from typing import TypeVar

import anyio
from msgspec import Raw, Struct, structs

from sessionmemd.extract.state import UnreadableState
from sessionmemd.formats import Message
from sessionmemd.formats.fields import text_field
from sessionmemd.masking import EXACT, Masker
from sessionmemd.notes.checkpoints import (
    Checkpoint,
    ModelNotes,
    commit_checkpoint,
    forgotten_ids,
    load_checkpoint,
)
from sessionmemd.notes.extractor import PREAMBLE, Extractor, Inputs
from sessionmemd.notes.revision.reviser import ModelReviser
from sessionmemd.notes.status import NotesStatus
from sessionmemd.sessions.view import View
from sessionmemd.transcript.context import find_edits
from sessionmemd.transcript.conversation import interpret, messages_at, said_only_in_tail
from sessionmemd.transcript.envelope import MESSAGE_KINDS, Kind, read_value
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.secrets import filtered
from sessionmemd.transcript.tree import NO_ENTRY, Mark
from sessionmemd.workers.pool import Job, Workers

T = TypeVar("T")

_PIECE_BYTES = 4 * 1024 * 1024
_SHORT_BACKLOG_BYTES = 512 * 1024
_MODEL_PIECE_BYTES = 1024 * 1024


class Stale(Exception):
    """A piece took longer than `stale_seconds`. Its worker has been killed."""


class Span(Struct, frozen=True):
    """All that `read_span` needs to read a piece."""

    end: int
    positions: list[int]
    edits: dict[int, int]
    forgotten: tuple[str, ...]
    masker: Masker
    # The session's working folder.
    cwd: str


class Piece(Struct):
    """The masked messages after one entry, up to and including the one at `end`."""

    end: int
    messages: list[Message] = []
    foreign_summary: str | None = None
    # The entries up to `end` that had been forgotten when it was read.
    forgotten: tuple[str, ...] = ()


class Summarizer(Struct, frozen=True):
    """Makes a compaction's summary, in a worker. `earlier` is another program's compaction."""

    extractor: Extractor
    checkpoint: Checkpoint
    earlier: int
    masker: Masker

    def summarize(self, reader: Reader, max_tokens: int | None) -> str:
        quoted = "" if self.earlier == NO_ENTRY else _summary_at(reader, self.earlier)
        inputs, notes = _inputs(self.checkpoint), self.checkpoint.notes
        return self.extractor.summarize(inputs, notes, self.masker.text(quoted), max_tokens)


class CheckpointBuilder:
    def __init__(
        self, workers: Workers, extractor: Extractor, stale_seconds: float, slots: int
    ) -> None:
        self.running = 0
        self._slots = anyio.CapacityLimiter(slots)
        self._extractor = extractor
        self._stale_seconds = stale_seconds
        self._workers = workers

    async def read(self, view: View, leaf: int, max_bytes: int | None = None) -> Checkpoint:
        """Return the leaf's checkpoint, with its notes as they may be shown."""
        _, stored = await load_checkpoint(view, leaf)
        if not stored.withdrawn and (max_bytes is None or len(stored.notes.encode()) <= max_bytes):
            return stored
        inputs = _inputs(stored)
        if stored.rebuilt_through is not None:
            inputs = structs.replace(inputs, state=b"")  # It covers less than the notes do.
        work = partial(self._extractor.redraw, inputs, stored.notes, max_bytes)
        notes = await self._workers.run(Job("rendering", view.session.name), work)
        return structs.replace(stored, notes=notes)

    async def advance(self, view: View, status: NotesStatus, leaf: int) -> tuple[int, Checkpoint]:
        """Commit the next piece of the leaf's notes, and return how far their state reaches."""
        async with status.committing:
            through, old = await load_checkpoint(view, leaf)
            reached = through
            if old.rebuilt_through is not None:
                reached = view.tree.positions.get(old.rebuilt_through, NO_ENTRY)
            # Notes that this daemon drew have its template and limits, and need no second look.
            if reached == leaf and not old.withdrawn and status.drawn == hash(old.notes):
                return reached, old
            try:
                reached, new = await self._advance(view, leaf, through, reached, old)
            except UnreadableState:
                reached, new = await self._advance(view, leaf, through, NO_ENTRY, old)
            status.drawn = hash(new.notes)
            return reached, new

    async def revise(self, view: View, status: NotesStatus, reviser: ModelReviser) -> bool:
        """Show the model its next piece of what the notes cover. Return whether there was one."""
        through, checkpoint = await load_checkpoint(view, view.leaf)
        old = checkpoint.model
        seen = view.tree.positions.get(old.through or "", NO_ENTRY)
        if checkpoint.rebuilt_through is not None:
            return False
        piece = await read_piece(view, seen, through, view.leaf, _MODEL_PIECE_BYTES)
        if piece.end == seen:
            return False
        new = ModelNotes(old.sections, view.tree.ids[piece.end])
        if piece.messages:
            notes = (await self.read(view, view.leaf)).notes
            in_worker = partial(view.session.workers.run, Job("model", view.session.name))
            answer = reviser.revise(notes, old.sections, piece.messages, in_worker)
            revision = await self._in_time("model", answer)
            saw_all = revision.seen == len(piece.messages)
            last_seen = new.through if saw_all else piece.messages[revision.seen - 1].id
            new = ModelNotes(revision.sections, last_seen)
        async with status.committing:
            await self._commit_revision(view, old, new)
        return True

    async def summarizer(self, view: View, checkpoint: Checkpoint) -> Summarizer:
        foreign = checkpoint.foreign_summary
        earlier = view.find(foreign) if foreign else NO_ENTRY
        return Summarizer(self._extractor, checkpoint, earlier, await view.masker())

    async def _advance(
        self, view: View, leaf: int, through: int, reached: int, old: Checkpoint
    ) -> tuple[int, Checkpoint]:
        """The notes reach `through`. The state has `reached` as far, unless it is being rebuilt."""
        if leaf == NO_ENTRY:
            return through, old
        start = structs.replace(old, through=None, withdrawn=()) if reached == NO_ENTRY else old
        async with self._turn(view, reached):
            piece = await choose_piece(view, reached, leaf, leaf, _PIECE_BYTES)
            new = await self._extract(view, start, piece)
        if piece.end < through:
            # The old notes stay on show until the new ones reach as far.
            rebuilt = structs.replace(old, state=new.state, rebuilt_through=new.through)
            await commit_checkpoint(view, leaf, through, rebuilt)
        # With nothing new, notes still change if the template or the limits have.
        elif piece.end != reached or new.notes != old.notes or old.withdrawn:
            await commit_checkpoint(view, leaf, piece.end, new)
        return piece.end, new

    @contextlib.asynccontextmanager
    async def _turn(self, view: View, reached: int) -> AsyncIterator[None]:
        """Only a long backlog waits for a slot, so a compaction after a few turns never does."""
        read = 0 if reached == NO_ENTRY else view.tree.offsets[reached] + view.tree.lengths[reached]
        is_long = view.index.size - read > _SHORT_BACKLOG_BYTES
        async with self._slots if is_long else contextlib.nullcontext():
            self.running += 1
            try:
                yield
            finally:
                self.running -= 1

    async def _commit_revision(self, view: View, old: ModelNotes, new: ModelNotes) -> None:
        """Put the model's sections into the newest notes that build on what it saw."""
        with await view.session.read() as now:
            added = Mark.at(view.tree, view.leaf).runs_to(now.tree, now.leaf)
            if added is not None and not now.tree.holds(Kind.CONTEXT_EDIT, added):
                view = now
            through, checkpoint = await load_checkpoint(view, view.leaf)
            if through != NO_ENTRY and checkpoint.model == old:
                revised = structs.replace(checkpoint, model=new)
                piece = await choose_piece(view, through, through, view.leaf, 0)
                revised = await self._extract(view, revised, piece)
                await commit_checkpoint(view, view.leaf, through, revised)

    async def _extract(self, view: View, old: Checkpoint, span: Span) -> Checkpoint:
        work = view.work("notes", _extract, self._extractor, old, span)
        return await self._in_time("extractor", work)

    async def _in_time(self, who: str, work: Awaitable[T]) -> T:
        with anyio.move_on_after(self._stale_seconds):
            return await work
        raise Stale(f"the {who} gave no result in {self._stale_seconds:g} s (stale_seconds)")


async def choose_piece(view: View, after: int, end: int, leaf: int, size: int) -> Span:
    """Go on from `after` towards `end` for about `size` bytes, with the edits of `leaf`."""
    tree = view.tree
    positions = []
    for position in chain.from_iterable(tree.since(after, end) or []):
        positions.append(position)
        if (size := size - tree.lengths[position]) <= 0:
            break
    last = positions[-1] if positions else after
    edits = find_edits(tree, tree.ancestry(leaf))
    masker = await view.masker()
    cwd = text_field(read_value(view.index.header or b"") or {}, "cwd")
    return Span(last, positions, edits, forgotten_ids(view, last), masker, cwd)


async def read_piece(view: View, after: int, end: int, leaf: int, size: int) -> Piece:
    """Bring the messages into the daemon. To work on them, call `read_span` in the worker."""
    return await view.work("reading", read_span, await choose_piece(view, after, end, leaf, size))


def read_span(reader: Reader, span: Span) -> Piece:
    piece = Piece(span.end, forgotten=span.forgotten)
    for position, message in messages_at(reader, span.positions, span.edits, EXACT):
        if message.id in span.forgotten:
            continue
        if reader.tree.kinds[position] != Kind.COMPACTION:
            piece.messages.append(filtered(message, span.masker))
        elif position not in span.edits:
            tail = said_only_in_tail(reader, position)
            piece.messages += [interpret(message.id, text, span.masker) for text in tail]
            if _is_foreign(reader, position):
                piece.foreign_summary = message.id
    return piece


def _extract(reader: Reader, extractor: Extractor, old: Checkpoint, span: Span) -> Checkpoint:
    piece = read_span(reader, span)
    # Some may have been forgotten since `old` was loaded.
    since = (each for each in piece.forgotten if each not in old.forgotten)
    old = structs.replace(old, withdrawn=(*old.withdrawn, *since))
    foreign = None if old.foreign_summary in piece.forgotten else old.foreign_summary
    state, notes = extractor.extract(_inputs(old), piece.messages, span.cwd)
    return Checkpoint(
        through=reader.tree.ids[piece.end],
        notes=notes,
        model=ModelNotes(_inputs(old).shown_additions(), old.model.through),
        foreign_summary=piece.foreign_summary or foreign,
        state=Raw(state),
        forgotten=piece.forgotten,
        secret_count=len(span.masker.known),
    )


def _inputs(checkpoint: Checkpoint) -> Inputs:
    state = bytes(checkpoint.state) if checkpoint.through else None
    return Inputs(state, checkpoint.model.sections, checkpoint.withdrawn)


def _summary_at(reader: Reader, compaction: int) -> str:
    summary = (read_value(reader.entry(compaction)) or {}).get("summary")
    return summary if isinstance(summary, str) else ""


def _is_foreign(reader: Reader, compaction: int) -> bool:
    """A summary of ours says nothing new, unless it came without the conversation behind it."""
    summary = _summary_at(reader, compaction)
    has_past = reader.tree.last(compaction, *MESSAGE_KINDS) != NO_ENTRY
    return bool(summary.strip()) and not (has_past and summary.startswith(PREAMBLE))
