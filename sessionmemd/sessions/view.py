"""A session as one commit left it, with its file open."""

import shlex
import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any, Concatenate, ParamSpec, Protocol, Self, TypeAlias, TypeVar

from msgspec import UNSET

from sessionmem.protocol.errors import BadRequest, InvalidSession, NotFound
from sessionmem.protocol.requests import LeafChoice
from sessionmemd.formats.overview import origin_of
from sessionmemd.masking import Masker
from sessionmemd.sessions.forgotten import Forgotten
from sessionmemd.sessions.loading import Loaded
from sessionmemd.sessions.redactions import Redactions
from sessionmemd.sessions.secrets import find_revealing, secrets_of
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.open_files import SharedFile
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.reader import FileChanged, ReadAt, Reader
from sessionmemd.transcript.tree import NO_ENTRY, NeedsRepair, Tree
from sessionmemd.workers.pool import Job, Workers

P = ParamSpec("P")
T = TypeVar("T")


Visit: TypeAlias = Callable[[str], AbstractContextManager["Readable"]]
"""Holds another session, by its name."""

# A subagent may have subagents. The limit also ends a circle of parents.
_ANCESTORS = 4


class Readable(Protocol):
    """The side of a Session that a reader needs: where it lives, and how to read it again."""

    disk: Disk
    workers: Workers
    forgotten: Forgotten
    redactions: Redactions
    visit: Visit
    name: str
    folder: str
    path: str

    async def read(self) -> "View": ...

    def distrust(self, loaded: Loaded) -> None: ...


class View:
    """Use it in a `with` block.

    `count` and `leaf` stay as they were. Later commits add rows to `tree`, but what it held stays
    readable, even if the file is replaced.
    """

    def __init__(self, session: Readable, shared: SharedFile, loaded: Loaded) -> None:
        self.session = session
        self.file = shared.file
        self.loaded = loaded
        self.index = loaded.index
        self.tree = tree = loaded.index.tree
        self.count = len(tree.ids)
        self.leaf = tree.leaf
        self.reader = Reader(tree, shared.file.read_at)
        self._shared: SharedFile | None = shared

    def find(self, entry_id: str) -> int:
        position = self.tree.positions.get(entry_id, self.count)
        if position >= self.count:
            raise NotFound(f'session "{self.session.name}" has no entry "{entry_id:.80}"')
        return position

    def find_forgotten(self) -> frozenset[int]:
        """Return the positions of the entries that notes, briefs and search must leave out."""
        return self.session.forgotten.find(self.session.name, self.reader)

    async def work(
        self,
        task: str,
        work: Callable[Concatenate[Reader, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Return `work(reader, *args, **kwargs)` from a worker process. See `Workers.run`."""
        job = Job(task, self.session.name)
        call = partial(_with_reader, self.tree, work, args, kwargs)
        return await self.session.workers.run_reading(job, self.file.read_at, self.index.size, call)

    async def masker(self) -> Masker:
        """Return what masks this conversation: it knows the secrets of all its entries.

        A subagent's also knows those of its parent, which gave it its task.
        """
        masker, parent = await self._own_masker(), self._parent()
        with suppress(NotFound, InvalidSession, BadRequest):
            for _ in range(_ANCESTORS):
                if parent is None:
                    break
                with self.session.visit(parent) as session, await session.read() as view:
                    masker = Masker(masker.known | (await view._own_masker()).known)
                    parent = view._parent()
        return masker

    def _parent(self) -> str | None:
        return origin_of(read_value(self.index.header or b"") or {}).parent

    async def _own_masker(self) -> Masker:
        async def survey(positions: Sequence[int]) -> dict[int, set[str]]:
            return await self.work("masking", find_revealing, positions)

        disk, folder = self.session.disk, self.session.folder
        return await secrets_of(self.tree).masker(self.reader, survey, self.count, disk, folder)

    def choose_leaf(self, choice: LeafChoice) -> int:
        if choice is UNSET:
            return self.leaf
        return NO_ENTRY if choice is None else self.find(choice)

    def digest_of_first(self, count: int) -> int:
        """Return a checksum of the first so many entries, on whatever branch they are."""
        return zlib.crc32(self.tree.digests[:count])

    def close(self) -> None:
        shared, self._shared = self._shared, None
        if shared is not None:
            shared.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        if error is not None:
            self.handle_read_error(error)

    def handle_read_error(self, error: BaseException) -> None:
        """Drop the cached index if the file no longer matches it. Name the remedy for damage."""
        if isinstance(error, FileChanged):
            self.session.distrust(self.loaded)
        elif isinstance(error, NeedsRepair):
            command = f"sessionmemd repair {shlex.quote(self.session.name)}"
            raise InvalidSession(f'{error}; run "{command}"', error.details) from None


def _with_reader(tree: Tree, work: Callable[..., T], args: Any, kwargs: Any, read_at: ReadAt) -> T:
    return work(Reader(tree, read_at), *args, **kwargs)
