"""Whole projects: listing, merging and parting them."""

from collections import defaultdict

from sessionmem.protocol import replies, requests
from sessionmem.protocol.errors import BadRequest, NotFound
from sessionmemd.memory.stored import EVERYWHERE
from sessionmemd.projects import paths
from sessionmemd.projects.grouping import Project
from sessionmemd.server.call import Call
from sessionmemd.server.daemon import Daemon
from sessionmemd.sessions.catalog import Filter
from sessionmemd.sessions.catalog_row import Row


async def list_projects(call: Call, request: requests.Projects) -> replies.Projects:
    daemon = call.daemon
    await daemon.catalog.refresh_all()
    rows: defaultdict[str | None, list[Row]] = defaultdict(list)
    for row in daemon.catalog.rows(Filter()):
        rows[row.project].append(row)
    pinned = [each.project for each in daemon.lists.stored() if each.project != EVERYWHERE]
    names = dict.fromkeys([*filter(None, rows), *map(daemon.projects.name_of, pinned)])
    projects = [daemon.projects.named(name) for name in names]
    return replies.Projects([await _summary(daemon, each, rows[each.name]) for each in projects])


async def merge(call: Call, request: requests.MergeProjects) -> replies.Merged:
    daemon = call.daemon
    if request.undo:
        source = await _find(daemon, request.project)
        changed = await daemon.projects.unmerge(source.keys[0])
        return replies.Merged(daemon.projects.name_of(source.keys[0]), changed)
    if request.into is None:
        raise BadRequest("give `into`, the project that takes this one in, or `undo`")
    source = await _find(daemon, request.project)
    await daemon.catalog.refresh_project(request.project)
    name = daemon.projects.name_of(source.keys[0])
    if not (daemon.catalog.revision(name) or any(daemon.lists.fingerprint(name))):
        raise NotFound(f"{request.project} has no sessions and no memories; see `projects`")
    target = await _find(daemon, request.into)
    await daemon.catalog.refresh_project(request.into)
    is_used = daemon.catalog.revision(target.name) or any(daemon.lists.fingerprint(target.name))
    if not (is_used or paths.exists(target.name)):
        raise NotFound(f"{request.into} is no project and no folder; see `projects`")
    target = await daemon.projects.enter(request.into) or target
    changed = await daemon.projects.merge(source, target)
    return replies.Merged(daemon.projects.name_of(target.keys[0]), changed)


async def check_exclusions(call: Call, request: requests.Exclusions) -> replies.Exclusions:
    exclusions = call.daemon.exclusions
    if request.project is None:
        return replies.Exclusions(await exclusions.problems())
    await exclusions.check(request.project)
    return replies.Exclusions([])


async def _find(daemon: Daemon, text: str) -> Project:
    project = await daemon.projects.find(text)
    if project is None:
        raise BadRequest(f"{text} is no project; name a project, or a folder inside one")
    return project


async def _summary(daemon: Daemon, project: Project, rows: list[Row]) -> replies.Project:
    places = daemon.projects.places_of(project)
    roots = (
        place.root for place in places if not (place.is_named or paths.is_shared_root(place.root))
    )
    worktrees = (row.worktree for row in rows if row.worktree)
    return replies.Project(
        project=project.name,
        folders=list(dict.fromkeys([*roots, *worktrees])),
        remotes=list(dict.fromkeys(place.remote for place in places if place.remote)),
        sessions=sum(not row.parent for row in rows),
        updated=max((row.updated for row in rows), default=None),
        merged=daemon.projects.merged_into(project),
        excluded=await daemon.exclusions.covers(None, project.keys[0], None),
    )
