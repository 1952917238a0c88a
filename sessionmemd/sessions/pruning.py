"""Freeing space: old sessions that nobody is using go for good, and so does the trash."""

import time

from msgspec import Struct

from sessionmem.protocol.replies import Pruned
from sessionmem.protocol.requests import Clock
from sessionmemd.sessions import folders, trash
from sessionmemd.sessions.catalog import Catalog, Filter
from sessionmemd.sessions.deleting import with_subagents
from sessionmemd.sessions.erasures import Cause, Erasure
from sessionmemd.sessions.registry import Registry
from sessionmemd.storage.fingerprint import Fingerprint
from sessionmemd.storage.folder_size import measure_folder
from sessionmemd.storage.pacing import Pacer


class _Target(Struct, frozen=True):
    """A session's folder, and its transcript as it was found: None if someone removed that."""

    fingerprint: Fingerprint | None
    bytes: int


class PrunePlan(Struct):
    """What a prune would remove. Each folder in the trash comes with its name and its size."""

    sessions: dict[str, _Target] = {}
    in_use: list[str] = []
    trashed: dict[str, tuple[str, int]] = {}

    def report(self) -> Pruned:
        """What is left of a session whose transcript was removed by hand counts as trash."""
        remains = [name for name, target in self.sessions.items() if target.fingerprint is None]
        sizes = [target.bytes for target in self.sessions.values()]
        return Pruned(
            sessions=[name for name, target in self.sessions.items() if target.fingerprint],
            in_use=self.in_use,
            trashed=[name for name, _ in self.trashed.values()] + remains,
            bytes=sum(sizes) + sum(size for _, size in self.trashed.values()),
        )


async def plan_prune(
    registry: Registry, catalog: Catalog, older_than: float, clock: Clock
) -> PrunePlan:
    disk, pacer, plan = registry.disk, Pacer(), PrunePlan()
    cutoff = time.time() - older_than
    present = {found.folder for found in await catalog.scan()}
    await catalog.refresh_all()
    rows = {row.name: row for row in catalog.rows(Filter(), clock)}
    old = [name for name, row in rows.items() if getattr(row, clock) < cutoff]
    plan.in_use = list(filter(registry.is_in_use, old))
    unused = [name for name in old if name not in plan.in_use]
    for row in filter(None, map(rows.get, await with_subagents(disk, catalog, unused))):
        if registry.is_in_use(row.name):
            plan.in_use += [] if row.name in plan.in_use else [row.name]
        else:
            size = await measure_folder(disk, row.folder, pacer)
            plan.sessions[row.name] = _Target(row.fingerprint, size)
    listed = {f"{folders.SESSIONS}/{name}" for name in disk.list_folder(folders.SESSIONS)}
    for folder in sorted(listed - present):
        name = folders.read_name(disk, folder)
        if name and disk.stat(f"{folder}/{folders.TRANSCRIPT}") is None:
            plan.sessions[name] = _Target(None, await measure_folder(disk, folder, pacer))
    for folder in trash.list_trash(disk):
        name = folders.read_nameplate(disk, folder) or folder
        plan.trashed[folder] = (name, await measure_folder(disk, folder, pacer))
    return plan


async def carry_out(registry: Registry, plan: PrunePlan) -> None:
    """A session that has come into use or changed since it was found moves to `in_use`."""
    async with registry.erasures.announcing(Erasure(Cause.REMOVED, tuple(plan.sessions))):
        await _remove(registry, plan)


async def _remove(registry: Registry, plan: PrunePlan) -> None:
    discarded = []
    for name, target in list(plan.sessions.items()):
        with registry.visit(name) as session:
            async with session.exclusive() as writer:
                unchanged = registry.disk.stat(session.path) == target.fingerprint
                if unchanged and not registry.is_in_use(name):
                    discarded.append(await writer.discard())
                else:
                    del plan.sessions[name]
                    plan.in_use.append(name)
    # Only what was found may go: a session that a client deleted meanwhile stays in the trash.
    await trash.destroy(registry.disk, [*plan.trashed, *filter(None, discarded)])
