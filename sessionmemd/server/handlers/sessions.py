"""Whole sessions: making, describing, leasing, repairing and deleting them."""

import contextlib
from typing import cast

from msgspec import Raw, structs

from sessionmem.protocol import jsontext, replies, requests
from sessionmem.protocol.errors import BadRequest, SessionMemError
from sessionmemd.formats.fields import as_fields
from sessionmemd.formats.overview import origin_of
from sessionmemd.formats.reading import dialects
from sessionmemd.notes.checkpoints import inherit_notes
from sessionmemd.server.call import Call
from sessionmemd.sessions import lifecycle, spending
from sessionmemd.sessions.view import View
from sessionmemd.transcript.envelope import read_value

_REPORTED_FAULTS = 1000


async def create(call: Call, request: requests.Create) -> replies.Description:
    await call.daemon.exclusions.check(request.cwd)
    await call.daemon.exclusions.check(request.project)
    metadata = bytes(request.metadata).removeprefix(b"null")
    if metadata and not metadata.startswith(b"{"):
        raise BadRequest("`metadata` must be an object")
    extras = {"metadata": metadata} if metadata else {}
    if request.project:
        extras["project"] = jsontext.encode(request.project)
    session = call.session(request.session)
    await lifecycle.create(session, call.peer, request.id, request.cwd, extras)
    return _describe(await call.view(request.session))


async def describe(call: Call, request: requests.Describe) -> replies.Description:
    view = await call.view(request.session)
    cwd = jsontext.decode(view.index.header).get("cwd") if view.index.header else None
    record = await call.daemon.recorder.record_of(view.session.folder)
    place, worktree = (record.place, record.worktree) if record else (None, None)
    folder = cwd if isinstance(cwd, str) else None
    is_excluded = await call.daemon.exclusions.covers(folder, place, worktree)
    description = structs.replace(_describe(view), excluded=is_excluded)
    if description.stats.total_tokens or not _holds_agents_records(view):
        return description
    registry, catalog = call.daemon.registry, call.daemon.catalog
    stats = await spending.stats_of(registry, catalog, request.session, description.stats)
    return structs.replace(description, stats=stats)


def _holds_agents_records(view: View) -> bool:
    is_imported = origin_of(as_fields(read_value(view.index.header or b""))).agent is not None
    return is_imported or any(each.imported_name(view.session.name) for each in dialects().values())


async def fork(call: Call, request: requests.Fork) -> replies.Description:
    call.daemon.exclusions.require_settings()
    target = call.session(request.to)
    is_retry = request.id is not None and lifecycle.header_id_of(target) == request.id
    if is_retry and not call.session(request.session).exists():
        return _describe(await call.view(request.to))
    source = await call.view(request.session)
    leaf = source.choose_leaf(request.leaf)
    await lifecycle.fork(source, leaf, target, call.peer, request.id)
    view = await call.view(request.to)
    if not is_retry:  # By now the source's notes may reach further than the fork.
        # The fork stands either way, and its first extraction would make notes of its own.
        with contextlib.suppress(OSError, SessionMemError):
            await inherit_notes(source, leaf, view)
        await call.daemon.worker.show(target)
    return _describe(view)


async def lock(call: Call, request: requests.Lock) -> replies.Done:
    with call.waiting():
        await call.leases.lock(request.session, request.timeout, request.ttl)
    return replies.Done()


async def unlock(call: Call, request: requests.Unlock) -> replies.Done:
    call.leases.unlock(request.session)
    return replies.Done()


async def import_(call: Call, request: requests.Import) -> replies.Imported:
    imported = await call.daemon.importer.import_file(call.peer, request)
    return structs.replace(imported, damage=_report(imported.damage))


async def check(call: Call, request: requests.Check) -> replies.Checked:
    session = call.session(request.session)
    return replies.Checked(_report(await lifecycle.check(session)))


async def repair(call: Call, request: requests.Repair) -> replies.Checked:
    session = call.session(request.session)
    return replies.Checked(_report(await lifecycle.repair(session, call.peer)))


def _describe(view: View) -> replies.Description:
    index = view.index
    # It goes out as it is stored: decoding it could respell a number.
    header = cast(replies.JsonObject, Raw(index.header)) if index.header else None
    return replies.Description(
        header=header,
        file=view.session.disk.absolute(view.session.path),
        name=index.totals.name,
        leaf=view.tree.id_at(view.tree.leaf),
        entry_count=len(view.tree),
        stats=index.totals.stats,
        damage=_report(index.damage),
    )


def _report(damage: list[replies.Damage]) -> list[replies.Damage]:
    if len(damage) <= _REPORTED_FAULTS:
        return damage
    rest = damage[_REPORTED_FAULTS:]
    takes_guess = any(fault.guess for fault in rest)
    more = replies.Damage("more", rest[0].line, f"{len(rest)} more faults follow", takes_guess)
    return [*damage[:_REPORTED_FAULTS], more]
