"""Erasing: sessions, and single texts."""

from sessionmem.protocol import replies, requests
from sessionmemd.server.call import Call
from sessionmemd.sessions import deleting, redacting


async def delete(call: Call, request: requests.Delete) -> replies.Done:
    registry = call.daemon.registry
    names = await deleting.with_subagents(registry.disk, call.daemon.catalog, [request.session])
    await deleting.delete(registry, names, call.peer, purge=request.purge, header_id=request.id)
    return replies.Done()


async def redact(call: Call, request: requests.Redact) -> replies.Redacted:
    act = redacting.preview if request.dry_run else redacting.redact
    return await act(call.daemon.registry, request.text)
