"""Deleting sessions. A session's subagents go wherever it goes. Each step is safe to repeat."""

import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping

from sessionmemd.formats.fields import text_field
from sessionmemd.sessions import folders, removals, trash
from sessionmemd.sessions.catalog import Catalog, Filter
from sessionmemd.sessions.catalog_row import Row
from sessionmemd.sessions.erasures import Cause, Erasure
from sessionmemd.sessions.lease import Peer
from sessionmemd.sessions.registry import Registry
from sessionmemd.storage.disk import Disk


async def delete(
    registry: Registry,
    names: list[str],
    peer: Peer,
    *,
    purge: bool,
    header_id: str | None = None,
) -> None:
    """Move the sessions to the trash. `purge` then empties it of all under their names.

    If another client holds a lease on one of them, none goes. Nor does any if the first is not the
    one with `header_id`: then this is a late retry, and a newer session has taken its name.
    """

    def is_late() -> bool:
        if not header_id:
            return False
        header = folders.peek_header(registry.disk, folders.folder_of(names[0]))
        return header.get("id") not in (None, header_id)

    if is_late():
        return
    async with deleting(registry, names, peer):
        # Subagents go first, so that a retry still finds those that are left by their parent.
        for name in reversed(names):
            with registry.visit(name) as session:
                async with session.exclusive() as writer:
                    if is_late():
                        return
                    session.lease.check_write(peer)
                    await writer.discard()
                    if purge:
                        copies = trash.trashed_copies(registry.disk, session.folder)
                        await trash.destroy(registry.disk, copies)


@contextlib.asynccontextmanager
async def deleting(registry: Registry, names: list[str], peer: Peer) -> AsyncIterator[None]:
    """Announce the erasure that the block carries out, unless another client holds a lease."""
    for name in names:
        with registry.visit(name) as session:
            if session.lease.is_held_by(peer):
                async with session.exclusive() as writer:
                    await writer.notice_changes()
            session.lease.check_write(peer)
    async with registry.erasures.announcing(Erasure(Cause.REMOVED, tuple(names))):
        yield


def parent_of(row: Row) -> str | None:
    return row.parent or removals.parent_by_name(row.name)


async def with_subagents(disk: Disk, catalog: Catalog, names: Iterable[str]) -> list[str]:
    """Return the names, and after them those of all their subagents, also in the trash."""
    await catalog.refresh_all()
    parents = {row.name: row.parent for row in catalog.rows(Filter())}
    headers = {name: folders.peek_header(disk, folders.folder_of(name)) for name in names}
    for folder in trash.list_trash(disk):
        if name := folders.read_nameplate(disk, folder):
            header = folders.peek_header(disk, folder)
            parents.setdefault(name, text_field(header, "parent") or None)
            if name in headers and not headers[name]:
                headers[name] = header
    children = _children_by_parent(parents)
    family = dict.fromkeys(headers)
    # A subagent knows its parent by the default name, whatever name that was imported under.
    unasked = [*family, *filter(None, (removals.key_of(*each) for each in headers.items()))]
    while unasked:
        for child in children.pop(unasked.pop(), []):
            family[child] = None
            unasked.append(child)
    return list(family)


def _children_by_parent(parents: Mapping[str, str | None]) -> dict[str, list[str]]:
    children = defaultdict(list)
    for name, parent in parents.items():
        if parent := parent or removals.parent_by_name(name):
            children[parent].append(name)
    return children
