"""Importing an agent's session, or what it has gained since the last time. The source is only read.

    arrivals.py       which imports wait for which
    opening.py        telling whose a source is, of which kind, and which session it holds
    guests.py         keeping apart what one agent ran in another for someone else
    source.py         its records as lines: a file, maybe compressed, or a snapshot
    cursor.py         how far it has been imported, saved beside the session and checked
    native_files.py   the files that are transcripts already
    agent_files.py    all other sources, whose records become entries
    outputs.py        tools' outputs that the agent keeps in files of their own

An import holds the session's write lock throughout, so two at once double nothing.
"""

import contextlib
from collections.abc import Awaitable, Callable

from msgspec import structs

from sessionmem.protocol import requests
from sessionmem.protocol.errors import Excluded, InvalidSession
from sessionmem.protocol.replies import Imported
from sessionmemd.formats.agent import GitState, NoConversation
from sessionmemd.formats.native import NativeFormat
from sessionmemd.sessions.importing import agent_files, guests, native_files
from sessionmemd.sessions.importing.arrivals import Arrivals
from sessionmemd.sessions.importing.opening import Job, open_bounded
from sessionmemd.sessions.importing.source import FileSource
from sessionmemd.sessions.lease import Peer
from sessionmemd.sessions.registry import Registry
from sessionmemd.workers.bundling import Bundler


class Importer:
    """`check_folder` is given a session's `cwd`, and may raise Excluded.

    `on_new` is given that of each session which an automatic import has made.
    """

    def __init__(
        self,
        registry: Registry,
        check_folder: Callable[[str, GitState | None], Awaitable[None]],
        on_new: Callable[[str], None],
    ) -> None:
        self._registry = registry
        self._check_folder = check_folder
        self._on_new = on_new
        self._arrivals = Arrivals()
        self._bundler = Bundler(registry.workers)

    async def import_file(self, peer: Peer, request: requests.Import) -> Imported:
        try:
            imported = await self._import(peer, request)
        except Excluded:
            if request.automatic:
                reason = "the settings exclude its project"
                return Imported("", 0, [], outcome="skipped", reason=reason)
            raise
        except NoConversation as cause:
            if request.automatic:
                return Imported("", 0, [], outcome="skipped", reason=str(cause))
            raise InvalidSession(f"{request.file}: {cause}", {"empty": True}) from None
        if imported.outcome != "grown":
            self._registry.note_passing(imported.session)
        # An import that is sent again gets the same reply, unless the outcome was asked for.
        return imported if request.automatic else structs.replace(imported, outcome=None)

    async def _import(self, peer: Peer, request: requests.Import) -> Imported:
        registry, bundler = self._registry, self._bundler
        with self._arrivals.arrive() as arrival, contextlib.ExitStack() as files:
            source, opening = await open_bounded(bundler, request, files)
            await arrival.wait_for_turn(opening.identity)
            opening = guests.set_apart(opening)
            await self._check_folder(opening.identity.cwd, opening.git)
            name, is_automatic = request.session, request.automatic
            if isinstance(opening.agent_format, NativeFormat) and isinstance(source, FileSource):
                native = Job(registry, bundler, peer, source, opening, name, is_automatic)
                imported = await native_files.import_file(native)
            else:
                job = Job(registry, bundler, peer, source, opening, name, is_automatic)
                imported = await agent_files.import_file(job)
        if imported.outcome == "new" and request.automatic:
            self._on_new(opening.identity.cwd)
        return imported
