"""Project memory: `brief`, `remember` and `forget`."""

from sessionmem.protocol import replies, requests
from sessionmem.protocol.errors import BadRequest, InvalidSession
from sessionmemd.memory.page import Room
from sessionmemd.server.call import Call
from sessionmemd.server.daemon import Daemon
from sessionmemd.sessions.catalog import Filter
from sessionmemd.sessions.erasures import Cause, Erasure
from sessionmemd.sessions.session import NoSession

_BYTES_PER_TOKEN = 5


async def brief(call: Call, request: requests.Brief) -> replies.Brief:
    call.daemon.exclusions.check(request.project)
    room = Room(request.max_tokens, request.max_bytes or _BYTES_PER_TOKEN * request.max_tokens)
    with call.waiting():
        return await call.daemon.briefing.brief(
            request.project, request.exclude, room, request.timeout
        )


async def remember(call: Call, request: requests.Remember) -> replies.Remembered:
    call.daemon.exclusions.check(request.project)
    project = await _resolve(call.daemon, request.project)
    return replies.Remembered(
        await call.daemon.pins.add(project, request.text, request.id, request.by)
    )


async def forget(call: Call, request: requests.Forget) -> replies.Done:
    if request.project is not None and request.session is None:
        await call.daemon.pins.remove(await _resolve(call.daemon, request.project), request.id)
    elif request.session is not None and request.project is None:
        await _forget_entry(call, request.session, request.id)
    else:
        raise BadRequest("give either `project`, for a pinned text, or `session`, for an entry")
    return replies.Done()


async def _resolve(daemon: Daemon, text: str) -> str:
    project = await daemon.briefing.resolve(text)
    if project is None:
        raise BadRequest(f"{text} is no project; name a project, or a folder inside one")
    return project


async def _forget_entry(call: Call, name: str, entry_id: str) -> None:
    daemon, view = call.daemon, await call.view(name)
    position = view.find(entry_id)
    await daemon.catalog.refresh_all()
    row = daemon.catalog.get(name)
    # A copy keeps its time and its project, so only these sessions can hold one.
    alike = daemon.catalog.rows(Filter(row.project, None, row.started, row.updated)) if row else ()
    names = dict.fromkeys([name, *(other.name for other in alike)])
    holders = [other for other in names if await _has_entry(daemon, other, entry_id)]
    async with daemon.registry.erasures.announcing(Erasure(Cause.FORGOTTEN, tuple(holders))):
        await view.session.forgotten.add(name, view.reader, position)


async def _has_entry(daemon: Daemon, name: str, entry_id: str) -> bool:
    try:
        with daemon.registry.visit(name) as session, await session.read() as view:
            return entry_id in view.tree.positions
    except (NoSession, InvalidSession):
        return False
