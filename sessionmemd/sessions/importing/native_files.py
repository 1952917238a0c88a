"""Importing a native file, which is a transcript already.

The first time, it is scanned whole and streamed clean into a session. After that, clean new lines
are simply appended. Anything in doubt takes the whole scan again.
"""

import contextlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

import msgspec
from msgspec import UNSET, Struct

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import (
    BadRequest,
    Conflict,
    Exists,
    InvalidEntry,
    InvalidSession,
    TooLarge,
)
from sessionmem.protocol.replies import Damage, Imported, ImportOutcome
from sessionmemd.formats.agent import NoConversation
from sessionmemd.formats.fields import Fields, as_fields, text_field
from sessionmemd.formats.reading import dialects, native_format
from sessionmemd.sessions import removals, rewrite
from sessionmemd.sessions.importing.cursor import (
    MOST_SAVED_FAULTS,
    Cursor,
    load_cursor,
    save_cursor,
)
from sessionmemd.sessions.importing.guests import check_growth, with_project
from sessionmemd.sessions.importing.opening import TASK, Job
from sessionmemd.sessions.importing.source import FileSource
from sessionmemd.sessions.loading import feed_paced
from sessionmemd.sessions.session import NoSession, Session
from sessionmemd.sessions.view import View
from sessionmemd.sessions.writer import Writer
from sessionmemd.storage.pacing import Pacer
from sessionmemd.transcript.envelope import Kind, read_envelope, read_value
from sessionmemd.transcript.index import VERSION, Index
from sessionmemd.transcript.reader import ReadAt, Reader, in_memory
from sessionmemd.transcript.record_lines import RecordLines
from sessionmemd.transcript.scanner import Scanned, Scanner
from sessionmemd.transcript.stage import Batch
from sessionmemd.workers import pool

_READ_BYTES = 1024 * 1024
# A file of this size goes to a worker whole, so that many can be scanned at once.
_MOST_SENT_BYTES = 4 * 1024 * 1024
_MOST_APPENDED_BYTES = 8 * 1024 * 1024
_TORN = "torn_tail"
# A copy may add these, as the pi extension adds `leaf` entries, and still follow its source.
_OWN_KINDS = frozenset({Kind.LEAF, Kind.LABEL, Kind.SESSION_INFO, Kind.CUSTOM, Kind.CONTEXT_EDIT})
# What the pi extension stores in the place of an entry that is too big to send.
_STAND_IN = "sessionmemd.omitted"


class _State(Struct, frozen=True):
    # What the last whole scan found, in a file of `scanned` bytes.
    damage: list[Damage]
    scanned: int
    # The session has the source's entries under the source's ids, and no turns of its own.
    can_append: bool


async def import_file(job: Job[FileSource]) -> Imported:
    if job.source.is_compressed:
        raise InvalidSession(f"{job.source.path}: this session file must be decompressed first")
    header = job.opening.first_record
    names = [native_format().qualified_name(header), text_field(header, "id")]
    for name in names if job.name is None else [job.name]:
        with contextlib.suppress(BadRequest), job.registry.use(name) as session:
            if session.exists() and (imported := await _append_new_lines(job, session)):
                return imported
    return await _import_whole(job)


async def _append_new_lines(job: Job[FileSource], session: Session) -> Imported | None:
    """Return None if the whole file must be scanned."""
    async with session.exclusive() as writer:
        view = await writer.load()
        if view is None:
            return None
        with view:
            cursor = None if writer.is_tainted else load_cursor(view, job.source, job.agent)
            state = _read_state(cursor)
            if cursor is None or state is None:
                return None
            check_growth(job.opening, view)
            lines = RecordLines(cursor.size)
            entries = await _read_new_entries(job.source, lines) if state.can_append else []
            is_whole = state.can_append or cursor.size == job.source.size
            if entries is None or not is_whole or _has_turns_after(view, cursor, entries):
                return None
        has_grown = job.source.size != state.scanned
        damage = [fault for fault in state.damage if not (has_grown and fault.kind == _TORN)]
        if not entries:
            return Imported(session.name, view.count, damage, job.agent, "unchanged")
        try:
            await writer.append(job.peer, Batch(entries))
        except (Conflict, InvalidEntry, TooLarge) as refusal:
            if "lease" in refusal.details:
                raise
            return None
        count = await _save_progress(job, writer, lines.offset, state)
        outcome: ImportOutcome = "grown" if count > view.count else "unchanged"
        return Imported(session.name, count, damage, job.agent, outcome)


def _read_state(cursor: Cursor | None) -> _State | None:
    with contextlib.suppress(ValueError):
        return msgspec.json.decode(cursor.state, type=_State) if cursor else None
    return None


async def _read_new_entries(source: FileSource, lines: RecordLines) -> list[bytes] | None:
    """Return None unless the new lines are few, and each is an entry that lacks nothing."""
    if source.size - lines.offset > _MOST_APPENDED_BYTES:
        return None
    texts, pacer = [], Pacer()
    async for chunk in source.chunks(lines.offset):
        for record in lines.feed(chunk):
            texts.append(record.text)
            await pacer.yield_if_due()
    texts += [record.text for record in lines.finish()]
    for envelope in map(read_envelope, texts):
        if not (envelope and envelope.id and envelope.timestamp) or envelope.parent_id is UNSET:
            return None
        await pacer.yield_if_due()
    return None if lines.damage else texts


def _has_turns_after(view: View, cursor: Cursor, entries: list[bytes]) -> bool:
    """Tell whether the session has gone on in a way that the source's new entries have not."""
    tree, added = view.tree, range(cursor.last.position + 1, view.count)
    turns = {tree.ids[position] for position in added if tree.kinds[position] not in _OWN_KINDS}
    return bool(entries and turns and turns - {read_value(entry)["id"] for entry in entries})


async def _import_whole(job: Job[FileSource]) -> Imported:
    index, clean = await _scan(job)
    source = Reader(index.tree, job.source.file.read_at)
    header = read_value(rewrite.clean_header(index, source))
    name = await _choose_name(job, header, index) if job.name is None else job.name
    with job.registry.use(name) as session:
        async with session.exclusive() as writer:
            is_unwanted = job.is_automatic and not session.exists()
            if is_unwanted and removals.is_removed(session.disk, removals.native_key(header)):
                return Imported(name, 0, [], job.agent, "skipped", reason="it was removed")
            outcome, follows = await _store(job, session, writer, header["id"], clean, source)
            is_plain = index.version == VERSION and index.header and not index.reused_ids
            state = _State(index.damage[:MOST_SAVED_FAULTS], index.size, bool(is_plain and follows))
            # A half-written last line is read again the next time.
            is_torn = any(fault.kind == _TORN for fault in index.damage)
            taken = _start_of_last_line(job.source) if is_torn else index.size
            count = await _save_progress(job, writer, taken, state)
    return Imported(name, count, index.damage, job.agent, outcome)


async def _scan(job: Job[FileSource]) -> tuple[Index, Iterable[bytes]]:
    """Return the file's index, and its lines made clean."""
    source = job.source
    if source.size <= _MOST_SENT_BYTES:
        text = source.file.read_at(0, source.size)
        work = partial(_scan_text, source.path, text)
        return await job.bundler.run(pool.Job(TASK, None), len(text), work)
    index, pacer = Index(), Pacer()
    with _scanning(source.path, index, source.file.read_at) as scanner:
        async for chunk in source.chunks(0):
            await feed_paced(scanner, chunk, pacer)
            await pacer.yield_if_due()
    return index, rewrite.clean_lines(index, Reader(index.tree, source.file.read_at))


def _scan_text(path: str, text: bytes) -> tuple[Index, Scanned]:
    index, read_at = Index(), in_memory(text)
    with _scanning(path, index, read_at) as scanner:
        scanner.feed(text)
    return index, Scanned.of(rewrite.clean_lines(index, Reader(index.tree, read_at)))


@contextlib.contextmanager
def _scanning(path: str, index: Index, read_at: ReadAt) -> Iterator[Scanner]:
    """Feed it the whole file in the block."""
    scanner = Scanner(index, read_at)
    try:
        yield scanner
        scanner.finish()
    except (InvalidSession, TooLarge) as error:
        others = " or ".join(each.agent for each in dialects().values())
        is_foreign = index.header is None and not index.tree.ids
        message = f"{path}: {error}" + (f"; nor is it of {others}" if is_foreign else "")
        raise type(error)(message, error.details) from None
    if index.header is None and not index.tree.ids:
        raise NoConversation("it is empty")


def _start_of_last_line(source: FileSource) -> int:
    stop = source.size
    while stop:
        start = max(0, stop - _READ_BYTES)
        if (found := source.file.read_at(start, stop - start).rfind(b"\n")) >= 0:
            return start + found + 1
        stop = start
    return 0


async def _choose_name(job: Job[FileSource], header: Fields, index: Index) -> str:
    """Take the header's id, unless another folder's session has it. The pi extension agrees."""
    plain, qualified = text_field(header, "id"), native_format().qualified_name(header)
    with contextlib.suppress(BadRequest), job.registry.visit(qualified) as session:
        if session.exists():
            return qualified
    with job.registry.visit(plain) as session:
        try:
            view = await session.read()
        except NoSession:
            return plain
        with view:
            held = as_fields(read_value(view.index.header or b""))
            is_here = held.get("cwd") == header["cwd"]
            if view.count and index.tree.ids:
                starts_alike = view.tree.ids[0] == index.tree.ids[0]
                is_here = starts_alike and (is_here or "parentSession" not in header)
    return plain if is_here and held.get("id") == plain else qualified


async def _store(
    job: Job[FileSource],
    session: Session,
    writer: Writer,
    header_id: str,
    clean: Iterable[bytes],
    source: Reader,
) -> tuple[ImportOutcome, bool]:
    """Return the outcome, and whether the session has no turns but the source's."""
    view = await writer.load()
    if view is None:
        session.lease.check_write(job.peer)
        await writer.install(with_project(job.opening, clean))
        return "new", True
    with view:
        check_growth(job.opening, view)
        gained = await _find_gained(view, source) if view.index.header_id == header_id else None
        own = map(view.find, view.tree.positions.keys() - source.tree.positions.keys())
        follows = all(view.tree.kinds[position] in _OWN_KINDS for position in own)
        if gained is None or (gained and not follows):
            raise Exists(
                f'session "{session.name}" already exists with other content; '
                "import under another name, or delete it first"
            )
        if gained:
            session.lease.check_write(job.peer)
            stored = rewrite.clean_lines(view.index, view.reader)
            await writer.replace(view, chain(stored, map(source.repaired_entry, gained)))
        elif writer.is_tainted:
            await writer.mend(view)
        return "grown" if gained else "unchanged", follows


async def _find_gained(view: View, source: Reader) -> list[int] | None:
    """Return the entries that only the source has, or None if the two differ in one."""
    gained, pacer, redact = [], Pacer(), view.session.redactions.redactor.in_line
    for position, entry_id in enumerate(source.tree.ids):
        known = view.tree.positions.get(entry_id)
        if known is None:
            gained.append(position)
        elif not _is_copy(
            view.reader.repaired_entry(known), redact(source.repaired_entry(position))
        ):
            return None
        await pacer.yield_if_due()
    return gained


def _is_copy(stored: bytes, original: bytes) -> bool:
    if jsontext.same_value(stored, original):
        return True
    return as_fields(read_value(stored)).get("customType") == _STAND_IN


async def _save_progress(job: Job[FileSource], writer: Writer, taken: int, state: _State) -> int:
    """Return the number of the session's entries."""
    view = await writer.load()
    if view is None:
        return 0
    with view:
        save_cursor(view, job.source, job.agent, taken, state)
        return view.count
