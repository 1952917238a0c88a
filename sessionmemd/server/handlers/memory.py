"""Project memory: `brief`, `changes`, `memories`, `remember` and `forget`."""

from sessionmem.protocol import replies, requests
from sessionmem.protocol.errors import BadRequest, InvalidSession
from sessionmemd.memory.stored import EVERYWHERE
from sessionmemd.server.call import Call
from sessionmemd.server.channel import PeerGone
from sessionmemd.server.daemon import Daemon
from sessionmemd.sessions.catalog import Filter
from sessionmemd.sessions.erasures import Cause, Erasure
from sessionmemd.sessions.session import NoSession


async def brief(call: Call, request: requests.Brief) -> replies.Brief:
    await call.daemon.exclusions.check(request.project)
    try:
        with call.waiting():
            return await call.daemon.briefing.brief(request)
    except PeerGone:
        # The hook that started this daemon has left by now, and the first prompt is to come.
        call.daemon.briefing.note_missed(request.project)
        raise


async def changes(call: Call, request: requests.Changes) -> replies.Brief:
    await call.daemon.exclusions.check(request.project)
    with call.waiting():
        return await call.daemon.briefing.changes(request)


async def memories(call: Call, request: requests.Memories) -> replies.Memories:
    if request.project is not None:
        await call.daemon.exclusions.check(request.project)
    with call.waiting():
        project = await _resolve(call.daemon, request.project)
        listed = await call.daemon.briefing.memories(project, request.timeout)
    shown = [memory for memory in listed.memories if request.all or memory.state == "current"]
    return replies.Memories(shown, listed.complete)


async def remember(call: Call, request: requests.Remember) -> replies.Remembered:
    if request.project is None and not (request.everywhere or request.replaces):
        raise BadRequest("give either `project`, or `everywhere`")
    if request.project is not None:
        # With `everywhere`, a project only says where the line is that this one replaces.
        if request.everywhere and not request.replaces:
            raise BadRequest("give `project` or `everywhere`, not both")
        await call.daemon.exclusions.check(request.project)
    call.daemon.exclusions.require_settings()
    entered = await call.daemon.projects.enter(request.project) if request.project else None
    project = await _resolve(call.daemon, request.project)
    if project == EVERYWHERE and not (request.everywhere or request.replaces):
        raise BadRequest(
            f"{request.project} is no project; name a project or a folder inside one, "
            "or pin it everywhere"
        )
    key = entered.keys[0] if entered else None
    return replies.Remembered(await call.daemon.corrections.remember(project, key, request))


async def forget(call: Call, request: requests.Forget) -> replies.Done:
    daemon = call.daemon
    if request.session is not None and request.project is None:
        if request.by != "user":
            raise BadRequest("only the user can forget an entry")
        await _forget_entry(call, request.session, request.id, undo=request.undo)
    elif request.session is None and (
        request.project is not None or daemon.lists.of(EVERYWHERE).get(request.id)
    ):
        correct = daemon.corrections.bring_back if request.undo else daemon.corrections.forget
        await correct(await _resolve(daemon, request.project), request.id, request.by)
    else:
        raise BadRequest("give either `project`, for a memory, or `session`, for an entry")
    return replies.Done()


async def _resolve(daemon: Daemon, text: str | None) -> str:
    """Outside any project there is only what holds everywhere."""
    return (text and await daemon.briefing.resolve(text)) or EVERYWHERE


async def _forget_entry(call: Call, name: str, entry_id: str, *, undo: bool) -> None:
    daemon, view = call.daemon, await call.view(name)
    position = view.find(entry_id)
    await daemon.catalog.refresh_all()
    row = daemon.catalog.get(name)
    # A copy keeps its time and its project, so only these sessions can hold one.
    alike = daemon.catalog.rows(Filter(row.project, None, row.started, row.updated)) if row else ()
    names = dict.fromkeys([name, *(other.name for other in alike)])
    holders = [other for other in names if await _has_entry(daemon, other, entry_id)]
    async with daemon.registry.erasures.announcing(Erasure(Cause.FORGOTTEN, tuple(holders))):
        mark = view.session.forgotten.remove if undo else view.session.forgotten.add
        await mark(name, view.reader, position)


async def _has_entry(daemon: Daemon, name: str, entry_id: str) -> bool:
    try:
        with daemon.registry.visit(name) as session, await session.read() as view:
            return entry_id in view.tree.positions
    except (NoSession, InvalidSession):
        return False
