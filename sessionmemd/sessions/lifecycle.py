"""Creating, forking, repairing and deleting a session. Each is safe to repeat."""

from collections.abc import Iterable
from itertools import chain

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import Conflict, Exists
from sessionmem.protocol.replies import Damage
from sessionmemd.sessions import folders, rewrite, trash
from sessionmemd.sessions.commit import exclusive
from sessionmemd.sessions.loading import checksum_of
from sessionmemd.sessions.peer import Peer
from sessionmemd.sessions.session import NoSession, Session, View
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.fork import fork_entries
from sessionmemd.transcript.header import make_header, now


async def create(
    session: Session, peer: Peer, header_id: str | None, cwd: str | None, metadata: bytes | None
) -> None:
    extras = {"metadata": metadata} if metadata else {}
    header = make_header(
        header_id or rewrite.new_header_id(), now(), cwd or rewrite.default_cwd(), extras
    )
    await _create_once(session, peer, header, [])


async def fork(source: View, leaf: int, target: Session, peer: Peer, header_id: str | None) -> None:
    source.tree.ancestry(leaf)  # Damage is reported before anything is written.
    old_header = read_value(source.index.header or b"") or {}
    extras = {"parentSession": jsontext.encode(source.session.disk.absolute(source.session.path))}
    if "metadata" in old_header:
        extras["metadata"] = jsontext.split_object(source.index.header or b"")["metadata"]
    cwd = old_header.get("cwd")
    header = make_header(
        header_id or rewrite.new_header_id(),
        now(),
        cwd if isinstance(cwd, str) and cwd else rewrite.default_cwd(),
        extras,
    )
    labels = dict(source.index.totals.labels)
    await _create_once(target, peer, header, fork_entries(source.reader, leaf, labels, now()))


async def check(session: Session) -> list[Damage]:
    """Read the whole file: a disk can spoil bytes and leave the fingerprint as it was."""
    with await session.read() as view:
        size, checksum = view.index.size, view.index.checksum
        if await checksum_of(view.file, size) == checksum:
            return view.index.damage
        session.distrust(view.loaded)
    with await session.read() as view:
        return view.index.damage


async def repair(session: Session, peer: Peer) -> list[Damage]:
    """Return the damage that there was."""
    await check(session)
    async with exclusive(session):
        view = await session.load(session.disk.open)
        if view is None:
            raise NoSession(session.name)
        with view:
            session.lease.check_write(peer)
            if view.index.damage:
                await rewrite.repair(view)
            elif session.tainted or view.index.needs_mend or view.tree.lacks_links():
                await rewrite.mend(view)
    return view.index.damage


async def delete(session: Session, peer: Peer, header_id: str | None) -> None:
    async with exclusive(session):
        if await _may_delete(session, peer, header_id):
            await discard(session)


async def purge(session: Session, peer: Peer, header_id: str | None) -> None:
    """Remove the session for good, with all that the trash holds under its name."""
    async with exclusive(session):
        if await _may_delete(session, peer, header_id):
            await discard(session)
            await trash.destroy(session.disk, trash.trashed_copies(session.disk, session.folder))


async def discard(session: Session) -> str | None:
    """With the write lock held, move the session's folder to the trash. Return where it went."""
    trashed = trash.move_to_trash(session.disk, session.folder)
    session.loaded, session.tainted = None, False
    session.changed.fire()
    # Also with nothing to move: an earlier attempt may have moved it and failed to sync that.
    await trash.sync_moves(session.disk)
    return trashed


async def _create_once(
    session: Session, peer: Peer, header: bytes, entries: Iterable[bytes]
) -> None:
    async with exclusive(session):
        view = await session.load(session.disk.open)
        if view is None:
            session.lease.check_write(peer)
            await rewrite.install(session, chain([header], entries))
            return
        with view:
            _require_retry(view, header)
            if session.tainted:
                await rewrite.mend(view)


def _require_retry(view: View, header: bytes) -> None:
    name = view.session.name
    if view.index.header is None or view.index.header_id != read_value(header)["id"]:
        raise Exists(f'session "{name}" already exists; choose another name, or delete it first')
    stored = jsontext.split_object(view.index.header)
    asked = jsontext.split_object(header) | {"timestamp": stored.get("timestamp", b"null")}
    if not jsontext.same_value(view.index.header, jsontext.join_object(asked)):
        raise Conflict(f'session "{name}" already has this id, with another header; use a new id')


async def _may_delete(session: Session, peer: Peer, header_id: str | None) -> bool:
    if header_id and header_id_of(session) not in (None, header_id):
        return False  # A late retry: the session that it meant is gone, and this is a newer one.
    if session.lease.is_held_by(peer):
        await session.notice_changes()
    session.lease.check_write(peer)
    return True


def header_id_of(session: Session) -> object:
    return folders.peek_header(session.disk, session.folder).get("id")
