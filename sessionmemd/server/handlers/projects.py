"""Whole projects: listing, merging, parting and deleting them."""

from collections import defaultdict

from sessionmem.protocol import replies, requests
from sessionmem.protocol.errors import BadRequest, NotFound
from sessionmem.protocol.limits import MEMORIES_SECONDS
from sessionmemd.memory.removal import Holdings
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
    keys = pinned + [place.key for place in daemon.projects.places if request.all]
    names = dict.fromkeys([*filter(None, rows), *map(daemon.projects.name_of, keys)])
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


async def delete(call: Call, request: requests.DeleteProject) -> replies.ProjectContents:
    """The reply is what the project held before, or with `undo` what it holds now."""
    daemon = call.daemon
    if request.undo and (request.purge or request.dry_run):
        raise BadRequest("`undo` goes with neither `purge` nor `dry_run`")
    await daemon.catalog.refresh_all()
    holdings = await daemon.remover.survey((await _find_exactly(daemon, request.project)).keys[0])
    project = holdings.project
    if request.undo:
        if not holdings.removals:
            raise NotFound(f"the trash holds no removal of the project {project.name}")
        await daemon.remover.bring_back(holdings)
        return await _contents(daemon, await daemon.remover.survey(project.keys[0]))
    contents = await _contents(daemon, holdings)
    if request.dry_run:
        return contents
    if request.purge:
        await daemon.remover.purge(holdings, call.peer)
        # Only its places can tell that a worktree which is gone was an excluded repository's.
        if not await daemon.exclusions.covers(None, project.keys[0], None):
            await daemon.projects.remove(project)
    else:
        await daemon.remover.move_to_trash(holdings, call.peer)
    return contents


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


async def _find_exactly(daemon: Daemon, text: str) -> Project:
    """Whoever names a folder to delete, or misspells one, may not mean the project around it."""
    project = await _find(daemon, text)
    tops = (folder for place in daemon.projects.places_of(project) for folder in place.folders)
    if paths.is_folder(text) and paths.real_folder(text) not in {project.name, *tops}:
        raise BadRequest(
            f"{text} is only a folder in the project {project.name}; to remove that, name it"
        )
    return project


async def _contents(daemon: Daemon, holdings: Holdings) -> replies.ProjectContents:
    project = holdings.project
    listed = await daemon.briefing.memories(project.name, MEMORIES_SECONDS)
    return replies.ProjectContents(
        project=project.name,
        folders=_folders(daemon, project, list(daemon.catalog.rows(Filter(project.name)))),
        sessions=holdings.sessions,
        subagents=holdings.subagents,
        memories=sum(each.state == "current" and not each.everywhere for each in listed.memories),
        trashed_sessions=len(holdings.trashed),
        trashed_memories=holdings.trashed_memories,
    )


def _folders(daemon: Daemon, project: Project, rows: list[Row]) -> list[str]:
    places = (place for place in daemon.projects.places_of(project) if not place.is_named)
    roots = (place.root for place in places if not paths.is_shared_root(place.root))
    return list(dict.fromkeys([*roots, *(row.worktree for row in rows if row.worktree)]))


async def _summary(daemon: Daemon, project: Project, rows: list[Row]) -> replies.Project:
    places = daemon.projects.places_of(project)
    return replies.Project(
        project=project.name,
        folders=_folders(daemon, project, rows),
        remotes=list(dict.fromkeys(place.remote for place in places if place.remote)),
        sessions=sum(not row.parent for row in rows),
        updated=max((row.updated for row in rows), default=None),
        merged=daemon.projects.merged_into(project),
        excluded=await daemon.exclusions.covers(None, project.keys[0], None),
    )
