"""Finding text, in one session or in all, and finding who changed a file."""

import math

from sessionmem.protocol import replies, requests
from sessionmemd.memory.stored import EVERYWHERE
from sessionmemd.server.call import Call
from sessionmemd.server.daemon import Daemon


async def search(call: Call, request: requests.Search) -> replies.Hits:
    if request.session is not None:
        view = await call.view(request.session)
        if not request.all_branches:
            view.tree.ancestry(view.leaf)  # Damage is reported, not searched around.
    with call.waiting():
        return await call.daemon.finder.find(
            request, await _memories_in_scope(call.daemon, request)
        )


async def blame(call: Call, request: requests.Blame) -> replies.Blamed:
    with call.waiting():
        return await call.daemon.blamer.blame(request)


async def _memories_in_scope(daemon: Daemon, request: requests.Search) -> list[replies.FoundMemory]:
    """Quotations are not stored, and are found as the entries that they are from."""
    if request.session or request.agent or request.role:
        return []
    projects, keys = daemon.projects, None
    if request.project is not None:
        name = await daemon.catalog.resolve_project(request.project)
        keys = {*projects.keys_of(name), *([] if projects.is_named(name) else [EVERYWHERE])}
    earliest, latest = request.from_time or -math.inf, request.to_time or math.inf
    found: list[replies.FoundMemory] = []
    for stored in daemon.lists.stored():
        key = stored.project
        if (keys is None or key in keys) and not await daemon.exclusions.covers(None, key, None):
            project = None if key == EVERYWHERE else projects.name_of(key)
            found += (
                replies.FoundMemory(each.id, each.text, each.kind, each.by, each.time, project)
                for each in stored.memories
                if each.state == "current" and earliest <= each.time <= latest
            )
    return found
