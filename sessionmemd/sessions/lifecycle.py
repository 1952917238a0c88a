"""Creating, forking and repairing a session. Each is safe to repeat."""

from collections.abc import Iterable
from itertools import chain

from sessionmem.protocol import jsontext
from sessionmem.protocol.errors import Conflict, Exists
from sessionmem.protocol.replies import Damage
from sessionmemd.sessions import folders, rewrite
from sessionmemd.sessions.lease import Peer
from sessionmemd.sessions.loading import checksum_of
from sessionmemd.sessions.session import NoSession, Session
from sessionmemd.sessions.view import View
from sessionmemd.storage.scratch import scratch_path, write_synced
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.fork import fork_entries
from sessionmemd.transcript.header import make_header, now

_INHERITED = ("metadata", "project", "agent")
_BAD_NAMEPLATE = Damage("name", 0, f"{folders.NAMEPLATE}, which holds the name, is damaged")


async def create(
    session: Session, peer: Peer, header_id: str | None, cwd: str | None, extras: dict[str, bytes]
) -> None:
    """`extras` are further members of the header, as JSON text."""
    header = make_header(
        header_id or rewrite.new_header_id(), now(), cwd or rewrite.default_cwd(), extras
    )
    await _create_once(session, peer, header, [])


async def fork(source: View, leaf: int, target: Session, peer: Peer, header_id: str | None) -> None:
    source.tree.ancestry(leaf)  # Damage is reported before anything is written.
    old_header = read_value(source.index.header or b"") or {}
    extras = {"parentSession": jsontext.encode(source.session.disk.absolute(source.session.path))}
    members = jsontext.split_object(source.index.header or b"{}")
    extras |= {name: members[name] for name in _INHERITED if name in members}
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
    return await _check_transcript(session) + _check_nameplate(session)


def _check_nameplate(session: Session) -> list[Damage]:
    is_whole = folders.written_name(session.disk, session.folder) == session.name
    return [] if is_whole else [_BAD_NAMEPLATE]


async def _check_transcript(session: Session) -> list[Damage]:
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
    await _check_transcript(session)
    async with session.exclusive() as writer:
        view = await writer.load()
        if view is None:
            raise NoSession(session.name)
        with view:
            session.lease.check_write(peer)
            if view.index.damage:
                await writer.repair(view)
            elif writer.is_tainted or view.index.needs_mend or view.tree.lacks_links():
                await writer.mend(view)
        if of_the_name := _check_nameplate(session):
            await _write_nameplate(session)
    return view.index.damage + of_the_name


async def _write_nameplate(session: Session) -> None:
    with scratch_path(session.disk) as scratch:
        await write_synced(session.disk, scratch, folders.encode_nameplate(session.name))
        session.disk.rename(scratch, f"{session.folder}/{folders.NAMEPLATE}")
    await session.disk.sync_folder(session.folder)


async def _create_once(
    session: Session, peer: Peer, header: bytes, entries: Iterable[bytes]
) -> None:
    async with session.exclusive() as writer:
        view = await writer.load()
        if view is None:
            session.lease.check_write(peer)
            await writer.install(chain([header], entries))
            return
        with view:
            _require_retry(view, header)
            if writer.is_tainted:
                await writer.mend(view)


def _require_retry(view: View, header: bytes) -> None:
    name = view.session.name
    if view.index.header is None or view.index.header_id != read_value(header)["id"]:
        raise Exists(f'session "{name}" already exists; choose another name, or delete it first')
    stored = jsontext.split_object(view.index.header)
    asked = jsontext.split_object(header) | {"timestamp": stored.get("timestamp", b"null")}
    if not jsontext.same_value(view.index.header, jsontext.join_object(asked)):
        raise Conflict(f'session "{name}" already has this id, with another header; use a new id')


def header_id_of(session: Session) -> object:
    return folders.peek_header(session.disk, session.folder).get("id")
