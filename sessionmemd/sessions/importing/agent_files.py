"""Importing records that become entries. It goes in batches, so memory stays bounded."""

import contextlib
import os
from collections.abc import Callable, Container, Iterable
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import TypeAlias

import anyio.to_thread
import msgspec
from msgspec import Raw, Struct

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import BadRequest, Exists, InvalidSession
from sessionmem.protocol.limits import REQUEST_BYTES
from sessionmem.protocol.replies import Damage, Imported, ImportOutcome
from sessionmemd.formats.agent import AgentFormat, Converter, Identity, NoConversation
from sessionmemd.formats.fields import as_fields
from sessionmemd.formats.reading import formats
from sessionmemd.sessions import folders, removals, rewrite
from sessionmemd.sessions.importing.cursor import (
    MOST_SAVED_FAULTS,
    Cursor,
    load_cursor,
    save_cursor,
)
from sessionmemd.sessions.importing.guests import check_growth
from sessionmemd.sessions.importing.opening import TASK, Job
from sessionmemd.sessions.importing.outputs import may_lack_outputs, with_outputs
from sessionmemd.sessions.importing.source import Source
from sessionmemd.sessions.session import NoSession, Session
from sessionmemd.sessions.view import View
from sessionmemd.sessions.writer import Writer
from sessionmemd.sources.history import histories
from sessionmemd.transcript.conversion import Conversion, Sequence, make_id
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.header import iso_time, make_header
from sessionmemd.transcript.reader import FileChanged, Reader, in_memory
from sessionmemd.transcript.record_lines import RecordLines, SourceRecord
from sessionmemd.transcript.scanner import Scanned
from sessionmemd.transcript.stage import Batch
from sessionmemd.transcript.tree import Tree
from sessionmemd.workers import pool

# A batch is staged in one step of the event loop, and costs one sync.
_BATCH_BYTES = 4 * 1024 * 1024
_BATCH_ENTRIES = 2000


class _State(Struct):
    sequence: Sequence
    converter: Raw = Raw()
    lines: int = 0
    unknown: int = 0
    damage: list[Damage] = []


class _Pass(Struct):
    """One reading of a source. It goes to a worker with each batch, and comes back changed."""

    agent_format: AgentFormat
    lines: RecordLines
    state: _State
    converter: Converter
    inherited: Container[str]
    follows_source: bool
    has_original: bool
    conversion: Conversion | None = None
    # Read, but held back until the converter can be shown those that follow.
    waiting: list[SourceRecord] = []

    def feed(self, stored: Reader, chunks: list[bytes]) -> Conversion:
        if self.conversion is None:
            sequence = self.state.sequence
            self.conversion = Conversion(self.agent_format, self.converter, sequence, stored)
            self.conversion.leave_out_copies(self.inherited)
            self.inherited = ()
            if self.follows_source:
                self.conversion.follow_source()
            if self.has_original:
                self.conversion.set_copies_aside()
        self.conversion.rebase(stored)
        for chunk in chunks:
            for record in list(self.lines.feed(chunk)):  # Parsing in one go is faster.
                self.waiting.append(record)
                self.convert_waiting(self.conversion, leave=self.converter.foresight)
        return self.conversion

    def convert_waiting(self, conversion: Conversion, leave: int) -> None:
        while len(self.waiting) > leave:
            record = self.waiting.pop(0)
            self.converter.foresee([following.fields for following in self.waiting])
            conversion.add(record)


_Converted: TypeAlias = tuple[_Pass, list[bytes]]
_Step: TypeAlias = Callable[[Reader, _Pass, list[bytes]], _Converted]


def _go_on(stored: Reader, run: _Pass, chunks: list[bytes]) -> _Converted:
    return run, run.feed(stored, chunks).take()


def _finish(stored: Reader, run: _Pass, chunks: list[bytes]) -> _Converted:
    conversion = run.feed(stored, chunks)
    run.waiting += run.lines.finish()
    run.convert_waiting(conversion, leave=0)
    conversion.finish()
    run.state.unknown += conversion.unknown
    return run, conversion.take()


def _from_nothing(step: _Step, run: _Pass, chunks: list[bytes]) -> _Converted:
    return step(Reader(Tree(), in_memory(b"")), run, chunks)


def _make_whole(
    run: _Pass, chunks: list[bytes], header: bytes
) -> tuple[_Pass, Scanned | list[bytes]]:
    """Return a new session's whole transcript, or just its entries if those lack something."""
    run, entries = _from_nothing(_finish, run, chunks)
    is_whole = entries and not any(map(may_lack_outputs, entries))
    return run, Scanned.of([header, *entries]) if is_whole else entries


async def import_file(job: Job[Source]) -> Imported:
    agent_format, identity = job.opening.agent_format, job.opening.identity
    lineage = _lineage(agent_format, identity)
    inherited = await _ids_in(job, lineage[-2]) if identity.parents else ()
    with job.registry.use(lineage[-1] if job.name is None else job.name) as session:
        async with session.exclusive() as writer:
            if job.is_automatic and not session.exists() and (reason := _why_not(job, lineage)):
                return Imported(session.name, 0, [], agent_format.agent, "skipped", reason=reason)
            with contextlib.closing(_Import(job, agent_format, session, writer)) as run:
                return await run.carry_out(inherited)


def _lineage(agent_format: AgentFormat, identity: Identity) -> list[str]:
    """Return the default names of a session's ancestors, and last its own."""
    ids = [*identity.parents, identity.id]
    return ["/".join([agent_format.agent, *ids[: depth + 1]]) for depth in range(len(ids))]


async def _ids_in(job: Job[Source], name: str) -> Container[str]:
    absent = contextlib.suppress(NoSession, InvalidSession)
    with absent, job.registry.visit(name) as parent, await parent.read() as view:
        return view.tree.positions
    return ()


def _why_not(job: Job[Source], lineage: list[str]) -> str | None:
    """Return the reason not to make this session unasked, if there is one."""
    if any(removals.is_removed(job.registry.disk, n) and not _exists(job, n) for n in lineage):
        return "it was removed"
    if job.opening.identity.is_only_copy and _has_original(job):
        return "it only copies another agent's session"
    others = histories()[job.agent].other_names(Path(job.source.path), job.opening.identity)
    if any(_exists(job, name) for name in others):
        return "DaemonStore holds it"
    return None


def _has_original(job: Job[Source]) -> bool:
    """Tell whether what the source was copied from is stored, can still be, or is unwanted."""
    if not (original := job.opening.identity.copy_of):
        return False
    names = [f"{agent}/{PureWindowsPath(original).stem}" for agent in formats()]
    with contextlib.suppress(BadRequest):
        if any(_exists(job, n) or removals.is_removed(job.registry.disk, n) for n in names):
            return True
    return os.path.isfile(original)


def _exists(job: Job[Source], name: str) -> bool:
    return job.registry.disk.stat(f"{folders.folder_of(name)}/{folders.TRANSCRIPT}") is not None


class _Import:
    def __init__(
        self, job: Job[Source], agent_format: AgentFormat, session: Session, writer: Writer
    ) -> None:
        self._job, self._format, self._session, self._writer = job, agent_format, session, writer
        self._view: View | None = None
        self._outcome: ImportOutcome = "unchanged"

    def close(self) -> None:
        if self._view:
            self._view.close()

    async def carry_out(self, inherited: Container[str]) -> Imported:
        source, agent = self._job.source, self._format.agent
        start, state, converter = self._resume(await self._load())
        if start < source.size:
            lines, inherited = RecordLines(start, state.lines), () if start else inherited
            manner = source.is_snapshot, _has_original(self._job)
            run = _Pass(self._format, lines, state, converter, inherited, *manner)
            run = await self._convert(run)
            lines, state = run.lines, run.state
            state.lines, state.converter = lines.lines, Raw(msgspec.json.encode(run.converter))
            state.damage = (state.damage + lines.damage)[:MOST_SAVED_FAULTS]
            if self._view:
                taken = source.size if source.is_compressed else lines.offset
                save_cursor(self._view, source, agent, taken, state)
        if self._view is None:
            raise NoConversation("it holds only a copy of its parent's messages")
        await self._store_title()
        name, count = self._session.name, self._view.count
        return Imported(name, count, state.damage, agent, self._outcome, state.unknown)

    async def _convert(self, run: _Pass) -> _Pass:
        chunks: list[bytes] = []
        async for chunk in self._job.source.chunks(run.lines.offset):
            chunks.append(chunk)
            # Waiting for a line's end spares a long line many trips to the worker and back.
            if sum(map(len, chunks)) >= (_BATCH_BYTES if b"\n" in chunk else REQUEST_BYTES):
                run, chunks = await self._convert_batch(_go_on, run, chunks), []
        if self._view:
            return await self._convert_batch(_finish, run, chunks)
        job, size = pool.Job(TASK, self._session.name), sum(map(len, chunks))
        work = partial(_make_whole, run, chunks, self._make_header())
        run, made = await self._job.bundler.run(job, size, work)
        await (self._install(made) if isinstance(made, Scanned) else self._store_all(made))
        return run

    async def _convert_batch(self, step: _Step, run: _Pass, chunks: list[bytes]) -> _Pass:
        if self._view:
            run, entries = await self._view.work(TASK, step, run, chunks)
        else:
            job = pool.Job(TASK, self._session.name)
            run, entries = await self._session.workers.run(job, _from_nothing, step, run, chunks)
        await self._store_all(entries)
        return run

    async def _store_all(self, entries: list[bytes]) -> None:
        for start in range(0, len(entries), _BATCH_ENTRIES):
            await self._store_with_outputs(entries[start : start + _BATCH_ENTRIES])

    async def _store_with_outputs(self, entries: list[bytes]) -> None:
        if not any(map(may_lack_outputs, entries)):
            await self._store(entries)
            return
        batches = with_outputs(entries, histories()[self._job.agent], Path(self._job.source.path))
        while batch := await anyio.to_thread.run_sync(next, batches, None):
            await self._store(batch)

    async def _load(self) -> Cursor | None:
        self._view = await self._writer.load()
        if self._view is None:
            return None
        if self._view.index.header_id != self._job.opening.identity.id:
            raise Exists(
                f'session "{self._session.name}" already exists with other content; '
                "import under another name, or delete it first"
            )
        check_growth(self._job.opening, self._view)
        if self._writer.is_tainted:
            await self._writer.mend(self._view)
            await self._reload()
        return load_cursor(self._view, self._job.source, self._format.agent)

    def _resume(self, cursor: Cursor | None) -> tuple[int, _State, Converter]:
        """Return where in the source to go on, and in what state."""
        if cursor:
            with contextlib.suppress(ValueError):
                state = msgspec.json.decode(cursor.state, type=_State)
                converter = msgspec.json.decode(state.converter, type=self._format.converter)
                return cursor.size, state, converter
        return 0, _State(Sequence(self._job.opening.time)), self._format.converter()

    async def _store(self, entries: list[bytes]) -> None:
        if self._view is None:
            await self._install([self._make_header(), *entries])
        else:
            await self._append(entries)

    async def _install(self, lines: Iterable[bytes]) -> None:
        self._session.lease.check_write(self._job.peer)
        await self._writer.install(lines)
        self._outcome = "new"
        await self._reload()

    async def _store_title(self) -> None:
        line = self._job.opening.title_line
        title = self._format.title(as_fields(read_value(line))) if line else None
        if title and self._view and (entry_id := make_id(line)) not in self._view.tree.positions:
            entry = {"type": "session_info", "id": entry_id, "name": title.text}
            await self._append([jsontext.encode(entry)])

    async def _append(self, entries: list[bytes]) -> None:
        await self._writer.append(self._job.peer, Batch(entries))
        self._outcome = "new" if self._outcome == "new" else "grown"
        await self._reload()

    async def _reload(self) -> View:
        self.close()
        self._view = await self._writer.load()
        if self._view is None:
            raise FileChanged
        return self._view

    def _make_header(self) -> bytes:
        identity = self._job.opening.identity
        extras = {"agent": jsontext.encode(self._format.agent)}
        if identity.parents:
            extras["parent"] = jsontext.encode(_lineage(self._format, identity)[-2])
        if identity.project:
            extras["project"] = jsontext.encode(identity.project)
        cwd = identity.cwd or rewrite.default_cwd()
        return make_header(identity.id, iso_time(self._job.opening.time), cwd, extras)
