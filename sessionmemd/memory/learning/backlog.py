"""What a model has yet to read of a project, and the recent history that goes before it."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from itertools import chain

import structlog
from msgspec import Struct

from sessionmem.protocol.errors import InvalidSession
from sessionmemd.memory.learning.passages import Event, choose_passages, events_in
from sessionmemd.memory.learning.request import Reading
from sessionmemd.memory.stored import ReadMark
from sessionmemd.notes.builder import Span, choose_piece, read_span
from sessionmemd.sessions.catalog_row import Row
from sessionmemd.sessions.registry import Registry
from sessionmemd.sessions.session import NoSession
from sessionmemd.sessions.view import View
from sessionmemd.storage.fingerprint import Fingerprint
from sessionmemd.transcript.reader import FileChanged, Reader
from sessionmemd.transcript.tree import NO_ENTRY
from sessionmemd.workers.pool import Job, Overrun

log = structlog.get_logger()

TASK = "learning"
# A project's recent history: its newest sessions, up to so many bytes of passages.
_RECENT_BYTES = 230_000
_RECENT_SESSIONS = 400
_PIECE_BYTES = 2 * 1024 * 1024
# Of what a model has read of a session, only the end is looked at again.
_EARLIER_BYTES = 8 * 1024 * 1024
_KEPT_IN_MEMORY = 500


class _Kept(Struct, frozen=True):
    fingerprint: Fingerprint
    mark: ReadMark | None
    reading: Reading


class Backlog:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._kept: OrderedDict[str, _Kept] = OrderedDict()

    def clear(self) -> None:
        """A reading that is under way is not kept either."""
        self._kept = OrderedDict()

    async def read(self, rows: Sequence[Row], marks: Mapping[str, ReadMark]) -> list[Reading]:
        """`rows` are given newest first, and their readings are returned oldest first.

        History from before the model's first reading is left out, but nothing since is skipped.
        """
        readings: list[Reading] = []
        size, unread = 0, {row.name for row in behind(rows, marks)} if marks else set()
        for number, row in enumerate(rows):
            is_recent = size <= _RECENT_BYTES and number < _RECENT_SESSIONS
            if not (is_recent or row.name in unread):
                continue
            if reading := await self._reading(row, marks.get(row.name)):
                size += sum(len(p.text.encode(errors="replace")) for p in reading.earlier)
                size += sum(len(p.text.encode(errors="replace")) for p in reading.new)
                if size <= _RECENT_BYTES or row.name in unread or not readings:
                    readings.append(reading)
        return readings[::-1]

    async def _reading(self, row: Row, mark: ReadMark | None) -> Reading | None:
        kept = self._kept
        old = kept.get(row.name)
        if old and (old.fingerprint, old.mark) == (row.fingerprint, mark):
            kept.move_to_end(row.name)
            return old.reading
        try:
            with self._registry.visit(row.name) as session, await session.read() as view:
                reading = await self._read_session(view, row, mark)
        except (NoSession, InvalidSession, FileChanged, Overrun) as fault:
            log.info("session left unread", session=row.name, cause=type(fault).__name__)
            return None
        kept[row.name] = _Kept(row.fingerprint, mark, reading)
        if len(kept) > _KEPT_IN_MEMORY:
            kept.popitem(last=False)
        return reading

    async def _read_session(self, view: View, row: Row, mark: ReadMark | None) -> Reading:
        start, reached = _find_places(view, mark)
        earlier = await _events(view, start, reached, row.started)
        events = earlier + await _events(
            view, reached, view.leaf, mark.time if mark else row.started
        )
        end = None
        if reached != view.leaf:
            time = max(row.updated, events[-1].time if events else 0)
            end = ReadMark(view.tree.ids[view.leaf], time)
        job = Job(TASK, row.name)
        return await self._registry.workers.run(job, _choose, row.name, events, len(earlier), end)


def behind(rows: Sequence[Row], marks: Mapping[str, ReadMark]) -> list[Row]:
    """Return the sessions that went on after a model began to read the project, by their times."""
    first = min((mark.time for mark in marks.values()), default=0)
    return [
        row
        for row in rows
        if (row.updated > marks[row.name].time if row.name in marks else row.updated >= first)
    ]


def _find_places(view: View, mark: ReadMark | None) -> tuple[int, int]:
    """Return where to start reading the current branch, and its last entry that a model has read.

    Positions are in file order, so after a rewind the entries beyond the mark's are still new.
    """
    tree = view.tree
    marked = tree.positions.get(mark.id, NO_ENTRY) if mark else NO_ENTRY
    read = [at for at in chain.from_iterable(tree.ancestry(view.leaf)) if at <= marked]
    reached, room = read[-1] if read else NO_ENTRY, _EARLIER_BYTES
    while read and room > 0:
        room -= tree.lengths[read.pop()]
    return read[-1] if read else NO_ENTRY, reached


async def _events(view: View, after: int, end: int, time: float) -> list[Event]:
    events: list[Event] = []
    while after != end:
        span = await choose_piece(view, after, end, view.leaf, _PIECE_BYTES)
        events += await view.work(TASK, _events_in_span, span, events[-1].time if events else time)
        after = span.end
    return events


def _events_in_span(reader: Reader, span: Span, time: float) -> list[Event]:
    return events_in(read_span(reader, span).messages, time)


def _choose(session: str, events: list[Event], first_new: int, end: ReadMark | None) -> Reading:
    earlier = choose_passages(session, events[:first_new])
    return Reading(session, earlier, choose_passages(session, events, first_new), end)
