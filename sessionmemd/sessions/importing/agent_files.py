"""Importing records that become entries. It goes in batches, so memory stays bounded."""

import contextlib
from collections.abc import Container
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import Exists, InvalidSession
from sessionmem.protocol.replies import Damage, Imported, ImportOutcome
from sessionmemd.formats.agent import AgentFormat, Converter, Identity, NoConversation
from sessionmemd.formats.fields import as_fields
from sessionmemd.sessions import removals, rewrite
from sessionmemd.sessions.importing.cursor import (
    MOST_SAVED_FAULTS,
    Cursor,
    load_cursor,
    save_cursor,
)
from sessionmemd.sessions.importing.opening import Job
from sessionmemd.sessions.importing.source import Source
from sessionmemd.sessions.session import NoSession, Session
from sessionmemd.sessions.view import View
from sessionmemd.sessions.writer import Writer
from sessionmemd.sources.history import histories
from sessionmemd.storage.pacing import Pacer
from sessionmemd.transcript.conversion import Conversion, Sequence, make_id
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.header import iso_time, make_header
from sessionmemd.transcript.reader import FileChanged, Reader
from sessionmemd.transcript.record_lines import RecordLines
from sessionmemd.transcript.stage import Batch
from sessionmemd.transcript.tree import Tree


class _State(Struct):
    sequence: Sequence
    converter: Raw = Raw()
    lines: int = 0
    unknown: int = 0
    damage: list[Damage] = []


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
    others = histories()[job.agent].other_names(Path(job.source.path), job.opening.identity)
    if any(_exists(job, name) for name in others):
        return "DaemonStore holds it"
    return None


def _exists(job: Job[Source], name: str) -> bool:
    with job.registry.visit(name) as session:
        return session.exists()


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
            lines = RecordLines(start, state.lines)
            await self._convert(lines, state, converter, () if start else inherited)
            state.lines, state.converter = lines.lines, Raw(msgspec.json.encode(converter))
            state.damage = (state.damage + lines.damage)[:MOST_SAVED_FAULTS]
            if self._view:
                taken = source.size if source.is_compressed else lines.offset
                save_cursor(self._view, source, agent, taken, state)
        if self._view is None:
            raise NoConversation("it holds only a copy of its parent's messages")
        await self._store_title()
        name, count = self._session.name, self._view.count
        return Imported(name, count, state.damage, agent, self._outcome, state.unknown)

    async def _convert(
        self, lines: RecordLines, state: _State, converter: Converter, inherited: Container[str]
    ) -> None:
        stored = self._view.reader if self._view else Reader(Tree(), lambda offset, length: b"")
        conversion, pacer = Conversion(self._format, converter, state.sequence, stored), Pacer()
        conversion.leave_out_copies(inherited)
        if self._job.source.is_snapshot:
            conversion.follow_source()
        async for chunk in self._job.source.chunks(lines.offset):
            for record in lines.feed(chunk):
                conversion.add(record)
                if conversion.has_full_batch:
                    await self._store(conversion)
                await pacer.yield_if_due()
        for record in lines.finish():
            conversion.add(record)
        conversion.finish()
        await self._store(conversion)
        state.unknown += conversion.unknown

    async def _load(self) -> Cursor | None:
        self._view = await self._writer.load()
        if self._view is None:
            return None
        if self._view.index.header_id != self._job.opening.identity.id:
            raise Exists(
                f'session "{self._session.name}" already exists with other content; '
                "import under another name, or delete it first"
            )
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

    async def _store(self, conversion: Conversion) -> None:
        entries = conversion.take()
        if not entries:
            return
        if self._view is None:
            self._session.lease.check_write(self._job.peer)
            await self._writer.install([self._make_header(), *entries])
            self._outcome = "new"
        else:
            await self._append(entries)
        conversion.rebase((await self._reload()).reader)

    async def _store_title(self) -> None:
        line = self._job.opening.title_line
        title = self._format.title(as_fields(read_value(line))) if line else None
        if title and self._view and (entry_id := make_id(line)) not in self._view.tree.positions:
            entry = {"type": "session_info", "id": entry_id, "name": title.text}
            await self._append([jsontext.encode(entry)])
            await self._reload()

    async def _append(self, entries: list[bytes]) -> None:
        await self._writer.append(self._job.peer, Batch(entries))
        self._outcome = "new" if self._outcome == "new" else "grown"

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
