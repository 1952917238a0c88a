"""Importing an agent's file, or what it has gained since the last time. The file is only read.

    source.py        the file: opening it, decompressing it, telling whose it is
    cursor.py        how far it has been imported, saved beside the session and checked
    pi_files.py      pi's files, which are transcripts already
    agent_files.py   the other agents' files, whose records become entries

An import holds the session's write lock throughout, so two at once double nothing.
"""

from collections.abc import Awaitable, Callable

import anyio.to_thread
from msgspec import structs

from sessionmem.protocol import requests
from sessionmem.protocol.errors import Excluded, InvalidSession
from sessionmem.protocol.replies import Imported
from sessionmemd.formats.agent import GitState, NoConversation
from sessionmemd.sessions.importing import agent_files, pi_files
from sessionmemd.sessions.importing.source import Job, open_source
from sessionmemd.sessions.lease import Peer
from sessionmemd.sessions.registry import Registry


async def import_file(
    registry: Registry,
    peer: Peer,
    request: requests.Import,
    check_folder: Callable[[str, GitState | None], Awaitable[None]],
) -> Imported:
    """`check_folder` is given the session's `cwd`, and may raise Excluded."""
    try:
        with open_source(request.file) as source:
            opening = await anyio.to_thread.run_sync(source.read_opening)
            await check_folder(opening.identity.cwd, opening.git)
            job = Job(registry, peer, source, opening, request.session, request.automatic)
            if opening.agent_format is None:
                imported = await pi_files.import_file(job)
            else:
                imported = await agent_files.import_file(job, opening.agent_format)
    except Excluded:
        if request.automatic:
            return Imported("", 0, [], outcome="skipped", reason="the settings exclude its project")
        raise
    except NoConversation as reason:
        if request.automatic:
            return Imported("", 0, [], outcome="skipped", reason=str(reason))
        raise InvalidSession(f"{request.file}: {reason}", {"empty": True}) from None
    # An import that is sent again gets the same reply, unless the outcome was asked for.
    return imported if request.automatic else structs.replace(imported, outcome=None)
