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


async def import_file(
    registry: Registry,
    arrivals: Arrivals,
    peer: Peer,
    request: requests.Import,
    check_folder: Callable[[str, GitState | None], Awaitable[None]],
    on_new: Callable[[str], None],
) -> Imported:
    """`check_folder` and `on_new` are given the session's `cwd`. The first may raise Excluded."""
    try:
        with arrivals.arrive() as arrival, contextlib.ExitStack() as files:
            source, opening = await open_bounded(registry.workers, request, files)
            await arrival.wait_for_turn(opening.identity)
            opening = guests.set_apart(opening)
            await check_folder(opening.identity.cwd, opening.git)
            name, is_automatic = request.session, request.automatic
            is_native = isinstance(opening.agent_format, NativeFormat)
            if is_native and isinstance(source, FileSource):
                native = Job(registry, peer, source, opening, name, is_automatic)
                imported = await native_files.import_file(native)
            else:
                job = Job(registry, peer, source, opening, name, is_automatic)
                imported = await agent_files.import_file(job)
    except Excluded:
        if request.automatic:
            return Imported("", 0, [], outcome="skipped", reason="the settings exclude its project")
        raise
    except NoConversation as reason:
        if request.automatic:
            return Imported("", 0, [], outcome="skipped", reason=str(reason))
        raise InvalidSession(f"{request.file}: {reason}", {"empty": True}) from None
    if imported.outcome == "new":
        on_new(opening.identity.cwd)
    if imported.outcome != "grown":
        registry.note_passing(imported.session)
    # An import that is sent again gets the same reply, unless the outcome was asked for.
    return imported if request.automatic else structs.replace(imported, outcome=None)
