"""Freeing space: old sessions that nobody is using go for good, and so does the trash."""

import time

from msgspec import Struct

from sessionmem.protocol.replies import Pruned
from sessionmemd.sessions import folders, lifecycle, trash
from sessionmemd.sessions.catalog import Catalog, Found
from sessionmemd.sessions.commit import exclusive
from sessionmemd.sessions.registry import Registry
from sessionmemd.storage.folder_size import measure_folder
from sessionmemd.storage.pacing import Pacer


class Doomed(Struct):
    """What a prune would remove. Each folder comes with its size, and in the trash its name."""

    sessions: dict[Found, int] = {}
    in_use: list[str] = []
    trashed: dict[str, tuple[str, int]] = {}

    def report(self) -> Pruned:
        return Pruned(
            sessions=[found.name for found in self.sessions],
            in_use=self.in_use,
            trashed=[name for name, _ in self.trashed.values()],
            bytes=sum(self.sessions.values()) + sum(size for _, size in self.trashed.values()),
        )


async def find_doomed(registry: Registry, catalog: Catalog, older_than: float) -> Doomed:
    disk, pacer, doomed = registry.disk, Pacer(), Doomed()
    cutoff = time.time() - older_than
    for found in sorted(await catalog.scan(), key=Found.order):
        if found.fingerprint.mtime_ns / 1e9 >= cutoff:
            continue
        if registry.is_in_use(found.name):
            doomed.in_use.append(found.name)
        else:
            doomed.sessions[found] = await measure_folder(disk, found.folder, pacer)
    for folder in trash.list_trash(disk):
        name = folders.read_nameplate(disk, folder) or folder
        doomed.trashed[folder] = (name, await measure_folder(disk, folder, pacer))
    return doomed


async def remove_doomed(registry: Registry, doomed: Doomed) -> None:
    """A session that has come into use or changed since it was found moves to `in_use`."""
    discarded = []
    for found in list(doomed.sessions):
        with registry.visit(found.name) as session:
            async with exclusive(session):
                unchanged = registry.disk.stat(session.path) == found.fingerprint
                if unchanged and not registry.is_in_use(found.name):
                    discarded.append(await lifecycle.discard(session))
                else:
                    del doomed.sessions[found]
                    doomed.in_use.append(found.name)
    # Only what was found may go: a session that a client deleted meanwhile stays in the trash.
    await trash.destroy(registry.disk, [*doomed.trashed, *filter(None, discarded)])
