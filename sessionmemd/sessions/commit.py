"""Durable appends. Writes that arrive during a sync share the next one.

The first write in the queue takes the write lock and commits them all. That is shielded from
cancellation, so a client that leaves cannot split a commit. Readers see only synced entries.
"""

import contextlib
from collections.abc import AsyncIterator
from functools import partial

import anyio
import structlog

from sessionmem.protocol.errors import SessionMemError
from sessionmem.protocol.replies import Appended
from sessionmemd.sessions import rewrite
from sessionmemd.sessions.loading import feed_paced
from sessionmemd.sessions.peer import Peer
from sessionmemd.sessions.saved_index import WORTH_SAVING_BYTES
from sessionmemd.sessions.session import Session, View
from sessionmemd.sessions.wakeup import Wakeup
from sessionmemd.storage.pacing import Pacer
from sessionmemd.storage.tail import Tail
from sessionmemd.transcript.header import make_header, now
from sessionmemd.transcript.reader import FileChanged, Reader
from sessionmemd.transcript.scanner import Scanner
from sessionmemd.transcript.stage import Batch, Stage
from sessionmemd.transcript.tree import Tree, unreadable

log = structlog.get_logger()

_ATTEMPTS = 4


class Write:
    def __init__(self, peer: Peer, batch: Batch) -> None:
        self.peer = peer
        self.batch = batch
        self.outcome: Appended | Exception | None = None
        self.settled = Wakeup()

    def result(self) -> Appended:
        if isinstance(self.outcome, Appended):
            return self.outcome
        raise self.outcome or RuntimeError("the commit was abandoned")


async def append(session: Session, peer: Peer, batch: Batch) -> Appended:
    """Store the batch, creating the session if need be, and return once it is on disk.

    Call it from the peer's own task, outside any cancel scope but the peer's.
    """
    write = Write(peer, batch)
    session.writes.append(write)
    if len(session.writes) > 1:
        await write.settled.wait()
        return write.result()
    peer.scope.shield = True
    try:
        async with session.lock:
            writes, session.writes = session.writes, []
            try:
                await _commit(session, writes)
            finally:
                for follower in writes[1:]:
                    follower.settled.fire()
    finally:
        peer.scope.shield = False
    return write.result()


async def append_exclusively(session: Session, peer: Peer, batch: Batch) -> Appended:
    """As `append`, for a caller that is inside `exclusive`."""
    write = Write(peer, batch)
    await _commit(session, [write])
    return write.result()


@contextlib.asynccontextmanager
async def exclusive(session: Session) -> AsyncIterator[None]:
    """Hold the write lock, and finish the block even if the task is cancelled."""
    with anyio.CancelScope(shield=True):
        async with session.lock:
            yield


async def _commit(session: Session, writes: list[Write]) -> None:
    """Give every write an outcome."""
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            await _try_commit(session, writes)
        except Exception as error:
            # A refusal stands, but an acceptance has come to nothing.
            writes = [write for write in writes if not isinstance(write.outcome, Exception)]
            if isinstance(error, _StartOver) and attempts_left:
                continue
            for write in writes:
                write.outcome = error
        return


class _StartOver(FileChanged):
    """The file is no longer the one that was checked, and nothing has been added to it."""


async def _try_commit(session: Session, writes: list[Write]) -> None:
    view = await session.load(session.disk.open_to_append)
    if view is None:
        await _begin_session(session, writes)
        return
    with view:
        if view.tree.lost_header:
            raise unreadable(view.tree.lost_header)
        text = _stage(session, view.reader, writes)
        accepted = any(isinstance(write.outcome, Appended) for write in writes)
        if accepted and (session.tainted or (text and view.index.needs_mend)):
            await rewrite.mend(view)
            log.info("transcript mended", session=session.name, faults=len(view.index.damage))
        elif not text:
            return
        elif view.file.fingerprint() == view.loaded.fingerprint:
            await _extend(view, text)
            return
    raise _StartOver


async def _begin_session(session: Session, writes: list[Write]) -> None:
    text = _stage(session, Reader(Tree(), lambda offset, length: b""), writes)
    if any(isinstance(write.outcome, Appended) for write in writes):
        header = make_header(rewrite.new_header_id(), now(), rewrite.default_cwd())
        await rewrite.install(session, [header, *text.splitlines()])


def _stage(session: Session, reader: Reader, writes: list[Write]) -> bytes:
    stage = Stage(reader, now())
    for write in writes:
        try:
            write.outcome = stage.add(write.batch, partial(session.lease.check_write, write.peer))
        except FileChanged:
            raise
        except SessionMemError as refusal:
            write.outcome = refusal
    return stage.text()


async def _extend(view: View, text: bytes) -> None:
    session, index = view.session, view.index
    data = text if index.terminated else b"\n" + text
    size_before = index.size
    # If another program wrote too, the next request finds out by checksum what stands.
    if await _write_and_sync(view, data):
        await feed_paced(Scanner(index, view.file.read_at), data, Pacer())
    session.changed.fire()
    in_place = session.disk.stat(session.path)
    if in_place is None or not in_place.is_same_file(view.loaded.fingerprint):
        raise FileChanged  # It was replaced meanwhile, and the entries went to the old one.
    # Saving each time the file has grown by an eighth or so keeps the cost for each byte constant.
    step = max(WORTH_SAVING_BYTES, 2 ** index.size.bit_length() // 8)
    if index.size // step > size_before // step:
        session.save_index(view.loaded)


async def _write_and_sync(view: View, data: bytes) -> bool:
    """Return whether the file is just what the index and `data` add up to."""
    session, file, loaded = view.session, view.file, view.loaded
    tail = Tail(file, view.index.size)
    try:
        tail.write(data)
        fingerprint = file.fingerprint()
    except OSError:
        _take_back(view, tail)
        raise
    alone = tail.is_all_ours(fingerprint.size)
    if alone:
        # From here readers find the file as expected, and are served without the new entries.
        loaded.fingerprint = fingerprint
    try:
        await file.sync()
    except OSError as error:
        session.taint(error)
        _take_back(view, tail)
        raise
    return alone


def _take_back(view: View, tail: Tail) -> None:
    if not tail.cut_back():
        view.session.tainted = True
    with contextlib.suppress(OSError):
        fingerprint = view.file.fingerprint()
        if tail.is_all_ours(fingerprint.size):
            view.loaded.fingerprint = fingerprint
