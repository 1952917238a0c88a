"""Which sessions changed a file or made a commit, and at whose request."""

import ntpath
import posixpath
import re
from collections.abc import Callable, Iterator

from msgspec import Struct

from sessionmem.protocol import requests
from sessionmem.protocol.errors import BadRequest
from sessionmem.protocol.jsontext import without_surrogates
from sessionmem.protocol.replies import Blamed, Change
from sessionmemd.formats.agent import GitState
from sessionmemd.projects import git, paths
from sessionmemd.search.consulting import consult
from sessionmemd.search.deeds import SHORT_HASH_CHARS, Act, Deed
from sessionmemd.search.indexer import Indexer
from sessionmemd.search.reading import Reading
from sessionmemd.search.shard import Only
from sessionmemd.search.showing import Exchange, Snippets, read_excerpt
from sessionmemd.search.snippet import Sought
from sessionmemd.sessions.catalog import Catalog, Filter
from sessionmemd.sessions.catalog_row import Row
from sessionmemd.storage.pacing import Pacer

_HASH = re.compile(r"[0-9a-f]{7,64}")
# A command starts, or is approved, at most so long before git dates its commit.
_COMMITTING_SECONDS = 15 * 60
_CLOCK_SLACK_SECONDS = 5
# Quotes and escapes may spell the rest of a subject otherwise in the command.
_PLAIN_WORDS = re.compile(r"[^\"'`\\$]+")
_GO_AHEAD = re.compile(
    r"(?:\W|\b(?:y|yes|yeah|yep|ok|okay|sure|please|go|on|ahead|for|do|it|that|continue|proceed"
    r"|sounds|looks|good|great|lgtm|thanks|try|again)\b)*+",
    re.IGNORECASE,
)
_MOST_PROMPTS = 8


class _Target(Struct, frozen=True):
    """`path` is the file's own, and `inner` its path in any worktree of `project`.

    With no `project`, `inner` is looked for in every project.
    """

    path: str
    inner: str
    project: str | None


class _Found(Struct, frozen=True):
    session: str
    deed: Deed
    count: int
    request: Exchange | None


class Blamer:
    def __init__(self, catalog: Catalog, indexer: Indexer, snippets: Snippets) -> None:
        self._catalog = catalog
        self._indexer = indexer
        self._index = indexer.index
        self._snippets = snippets

    async def blame(self, request: requests.Blame) -> Blamed:
        """A file that exists is preferred to a commit of that name."""
        if not paths.is_folder(request.cwd) or "\0" in request.target:
            raise BadRequest("`cwd` must be an absolute path, and `target` a path or a commit")
        if without_surrogates(request.target + request.cwd) != request.target + request.cwd:
            raise BadRequest("`target` and `cwd` must be valid Unicode")
        await self._catalog.refresh_all()
        names = None
        if request.project is not None:
            project = await self._catalog.resolve_project(request.project)
            names = {row.name for row in self._catalog.rows(Filter(project))}
        cwd = paths.real_folder(request.cwd)
        path = _real_file(cwd, request.target)
        if paths.exists(path):
            raise BadRequest(f"{path} is a folder; name a file or a commit")
        commit = None if paths.is_file(path) else await _find_commit(cwd, request.target)
        target = await self._locate(cwd, request.target, path)

        async def look_up() -> list[_Found]:
            deeds = await (self._commit_deeds(commit) if commit else self._file_deeds(target))
            allowed = [each for each in deeds if names is None or self._name_of(each) in names]
            return await self._with_requests(allowed, request)

        found, is_complete = await consult(self._indexer, names, look_up)
        changes = await self._describe(found, request.mask)
        return Blamed(changes, is_complete, None if commit else path, commit.id if commit else None)

    async def _locate(self, cwd: str, typed: str, path: str) -> _Target:
        projects = self._catalog.projects
        folder = posixpath.dirname(path)
        found = await projects.locator.locate(folder, GitState())
        project = await projects.find(folder)
        is_known = project and next(self._catalog.rows(Filter(project.name)), None)
        if found and project and (is_known or git.checkout_at(found.worktree)):
            return _Target(path, path.removeprefix(f"{found.worktree}/"), project.name)
        # Outside any project, the path is one from the top of some project.
        is_loose = not (paths.is_folder(typed) or paths.is_file(path))
        return _Target(path, posixpath.normpath(typed) if is_loose else path, None)

    async def _file_deeds(self, target: _Target) -> list[Deed]:
        rows = self._catalog.rows(Filter(target.project)) if target.project else ()
        worktrees = {_slashed(row.worktree) for row in rows if row.worktree}
        verdicts: dict[tuple[int, str], bool] = {}
        deeds, pacer = [], Pacer()
        for deed in await self._deeds((Act.EDIT, Act.SHELL_EDIT), ntpath.basename(target.path)):
            asked = deed.key, deed.detail
            if asked not in verdicts:
                row = self._catalog.get(self._name_of(deed))
                verdicts[asked] = row is not None and _is_target(deed, row, target, worktrees)
                await pacer.yield_if_due()
            if verdicts[asked]:
                deeds.append(deed)
        return deeds

    async def _commit_deeds(self, commit: git.Commit) -> list[Deed]:
        """Git may have printed no hash, or a rebase changed it. Subject and date outlast that."""
        commands = await self._deeds((Act.COMMIT_COMMAND,), "")
        reported = [
            report
            for report in await self._deeds((Act.COMMIT_REPORT,), commit.id[:SHORT_HASH_CHARS])
            if commit.id.startswith(report.detail) or report.detail.startswith(commit.id)
            # Otherwise the session has only read of it.
            if any(each.key == report.key and each.position <= report.position for each in commands)
        ]
        if reported or commit.time is None:
            return _earliest(reported, lambda deed: deed.time or 0)
        words, made = _PLAIN_WORDS.findall(commit.subject), commit.time
        fitting = [
            command
            for command in commands
            if -_CLOCK_SLACK_SECONDS <= made - (command.time or 0) <= _COMMITTING_SECONDS
            and words
            and all(part in command.detail for part in words)
        ]
        return _earliest(fitting, lambda deed: made - (deed.time or 0))

    async def _deeds(self, acts: tuple[Act, ...], subject: str) -> list[Deed]:
        deeds: list[Deed] = []
        pacer = Pacer()
        for shard, sessions in zip(self._index.shards, self._index.sessions, strict=True):
            deeds += shard.deeds(acts, subject) if sessions else ()
            await pacer.yield_if_due()
        return deeds

    async def _with_requests(self, deeds: list[Deed], request: requests.Blame) -> list[_Found]:
        """Return each session's last deed, newest first. A fork's copy of one is its source's."""

        def age(deed: Deed) -> tuple[float, int]:
            row = self._catalog.get(self._name_of(deed))
            return row.created if row else 0, deed.position

        originals: dict[tuple[str, float | None], Deed] = {}
        for deed in sorted(deeds, key=age):
            originals.setdefault((deed.entry_id, deed.time), deed)
        by_session: dict[int, list[Deed]] = {}
        for deed in originals.values():
            by_session.setdefault(deed.key, []).append(deed)
        newest = sorted(by_session.values(), key=lambda own: -(own[-1].time or 0))
        reading, found, pacer = Reading(self._index, Only(), all_branches=True), [], Pacer()
        for own in newest[: request.limit]:
            prompt = self._request_for(own[-1], reading, request.mask)
            found.append(_Found(self._name_of(own[-1]), own[-1], len(own), prompt))
            await pacer.yield_if_due()
        return found

    def _request_for(self, deed: Deed, reading: Reading, mask: bool) -> Exchange | None:
        """Return the last prompt that is more than a go-ahead. A subagent's is in its parent."""
        prompts = reading.prompts(deed.key, _MOST_PROMPTS, before=deed.position)
        for ancestor in self._ancestors(self._name_of(deed)):
            if not prompts and deed.time and (indexed := self._index.get(ancestor)):
                prompts = reading.prompts(indexed.key, _MOST_PROMPTS, until=deed.time)
        telling = (each for each in prompts if not _GO_AHEAD.fullmatch(reading.passage(each).text))
        prompt = next(telling, prompts[0] if prompts else None)
        return Exchange(read_excerpt(reading, prompt, mask)) if prompt else None

    def _ancestors(self, name: str) -> Iterator[str]:
        seen = {name}
        while (row := self._catalog.get(name)) and row.parent and row.parent not in seen:
            seen.add(name := row.parent)
            yield name

    async def _describe(self, found: list[_Found], mask: bool) -> list[Change]:
        requests = [each.request for each in found if each.request]
        shown = await self._snippets.cut(requests, mask, Sought())
        return [
            Change(
                session=each.session,
                id=each.deed.entry_id,
                time=each.deed.time,
                request=shown[each.request].hit if each.request in shown else None,
                count=each.count,
                title=row.title if mask else row.exact_title,
                project=row.project,
                agent=row.agent,
            )
            for each in found
            if (row := self._catalog.get(each.session))
        ]

    def _name_of(self, deed: Deed) -> str:
        return self._index.by_key[deed.key].name


async def _find_commit(cwd: str, typed: str) -> git.Commit | None:
    """A hash counts even if the repository lacks it: its commit may be gone, or elsewhere."""
    checkout = next(filter(None, map(git.checkout_at, paths.upwards(cwd))), None)
    commit = await git.read_commit(checkout, typed) if checkout else None
    return commit or (git.Commit(typed.lower()) if _HASH.fullmatch(typed.lower()) else None)


def _is_target(deed: Deed, row: Row, target: _Target, worktrees: set[str]) -> bool:
    """`worktrees` are the top folders that the target's project is known to have had."""
    path = _slashed(_real_file(row.cwd or "/", deed.detail))
    if path == target.path:
        return True
    top = path.removesuffix(f"/{target.inner}")
    if top == path:
        return False
    layout = paths.read_layout(top)
    is_own = top == _slashed(row.worktree or "") or (layout is not None and layout.worktree == top)
    if is_own and target.project in (None, row.project):
        return True
    return top in worktrees and top != row.worktree


def _real_file(folder: str, path: str) -> str:
    """Links among its folders are followed. The file may be gone, or on another machine."""
    flavour = posixpath if folder.startswith("/") else ntpath
    parent, name = flavour.split(flavour.normpath(flavour.join(folder, path.replace("\0", ""))))
    return str(flavour.join(paths.real_folder(parent), name))


def _slashed(path: str) -> str:
    return path if path.startswith("/") else path.replace("\\", "/")


def _earliest(deeds: list[Deed], moment: Callable[[Deed], float]) -> list[Deed]:
    """Return the first, and its copies in forks."""
    first = min(map(moment, deeds), default=None)
    return [deed for deed in deeds if moment(deed) == first]
