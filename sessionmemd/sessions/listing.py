"""`list`: a page of the catalog. Its cost follows the page's size, not the store's."""

import os
import re
from itertools import islice

from sessionmem.protocol import requests
from sessionmem.protocol.errors import BadRequest
from sessionmem.protocol.replies import Listed, SessionPage
from sessionmemd.sessions.catalog import Catalog, Filter, Place, place_of
from sessionmemd.sessions.catalog_row import Row
from sessionmemd.sessions.registry import Registry
from sessionmemd.sessions.spending import without_inherited_costs
from sessionmemd.storage.pacing import Pacer

PAGE_SESSIONS = 10_000
_CURSOR = re.compile(r"(-?\d{1,30}):(.+)", re.DOTALL)


async def list_page(registry: Registry, catalog: Catalog, request: requests.List) -> SessionPage:
    limit = min(request.limit or PAGE_SESSIONS, PAGE_SESSIONS)
    after = _read_cursor(request.cursor) if request.cursor else None
    await catalog.refresh_all(request.prefix or "")
    project = request.project and await catalog.resolve_project(request.project)
    rows = _select(catalog, request, project, after, limit + 1)
    if not await _are_current(catalog, rows):
        await catalog.refresh_all(request.prefix or "")
        project = request.project and await catalog.resolve_project(request.project)
        rows = _select(catalog, request, project, after, limit + 1)
    following = None
    if len(rows) > limit:
        following = "{}:{}".format(*place_of(rows[limit - 1], request.order))
    rows = await without_inherited_costs(registry, catalog, rows[:limit])
    return SessionPage([_listed(row, request) for row in rows], following)


def _select(
    catalog: Catalog, request: requests.List, project: str | None, after: Place | None, count: int
) -> list[Row]:
    wanted = Filter(project, request.agent, request.from_time, request.to_time)
    rows = catalog.rows(wanted, request.order, after)
    if prefix := request.prefix:
        rows = (row for row in rows if row.name.startswith(prefix))
    if request.cwd is not None:
        cwd = os.path.normpath(request.cwd)
        rows = (row for row in rows if row.cwd and os.path.normpath(row.cwd) == cwd)
    return list(islice(rows, count))


async def _are_current(catalog: Catalog, rows: list[Row]) -> bool:
    are_current, pacer = True, Pacer()
    for row in rows:
        are_current &= catalog.is_current(row)
        await pacer.yield_if_due()
    return are_current


def _read_cursor(cursor: str) -> Place:
    match = _CURSOR.fullmatch(cursor)
    if match is None:
        raise BadRequest("`cursor` must be the `next` of an earlier list")
    return int(match[1]), match[2]


def _listed(row: Row, request: requests.List) -> Listed:
    return Listed(
        session=row.name,
        modified=row.modified,
        bytes=row.fingerprint.size,
        title=row.title if request.mask else row.exact_title,
        agent=row.agent,
        project=row.project,
        parent=row.parent,
        started=row.started,
        updated=row.updated,
        message_count=row.message_count,
        total_tokens=row.total_tokens,
        cost_total=row.cost_total,
    )
