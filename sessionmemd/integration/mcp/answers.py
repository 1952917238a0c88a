"""What each tool asks the daemon, and how it answers. Nothing here reaches past the scope."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import UnsetType

from sessionmem import (
    BadRequest,
    Client,
    DaemonUnavailable,
    InvalidSession,
    NotFound,
    SessionMemError,
    places,
)
from sessionmem.protocol.replies import Blamed, Change, FoundMemory, Hit, Listed
from sessionmem.protocol.tagging import enclose
from sessionmemd.integration import autostart, excerpts
from sessionmemd.integration.mcp import history, memories, tools
from sessionmemd.integration.short_ids import sessions_meant
from sessionmemd.projects import paths
from sessionmemd.settings import StartError

# A search or a brief may wait so long for the daemon to catch up, and a new daemon has to load.
_CATCH_UP_SECONDS = 3
_ANSWER_SECONDS = 6
_RETRY_SECONDS = 1
_CANDIDATES = 8
_TITLE_BYTES = 100
_SNIPPET_BYTES = 600
_ERROR_BYTES = 1_000
_BRIEF_BYTES = 9_000
_RESULT_BYTES = 9_900

_FoundT = TypeVar("_FoundT", Hit, Change, Listed)


class Scope(NamedTuple):
    project: str
    is_confined: bool

    def choose(self, all_projects: bool = False) -> str | None:
        """Return the `project` of a request, which is None for all."""
        if all_projects and self.is_confined:
            raise BadRequest("this server is confined to one project; leave out `all_projects`")
        return None if all_projects else self.own()

    def own(self) -> str:
        if paths.is_folder(self.project) and paths.is_everything(paths.real_folder(self.project)):
            raise BadRequest(
                f"the working folder {self.project} is no project. Only search_history and "
                "read_history work here, with all_projects=true"
            )
        return self.project


def call_tool(tool: type[tools.Tool], arguments: dict[str, Any], scope: Scope) -> tuple[str, bool]:
    """Return the result, and whether it is a failure."""
    try:
        call = tools.parse_arguments(tool, arguments)
    except ValueError as error:
        return _failure(str(error))
    try:
        autostart.ensure_daemon()
        with Client(timeout=_ANSWER_SECONDS, retry_seconds=_RETRY_SECONDS) as client:
            client.call("exclusions", project=scope.project)
            subject, text = _answer(client, scope, call)
        # Only absurdly long names and ids can get a text this far.
        return enclose(subject, excerpts.cut(text, _RESULT_BYTES)), False
    except (DaemonUnavailable, StartError) as error:
        is_hung = autostart.is_listening(places.default_socket())
        return _failure(
            f"The history is not available: {(not is_hung and autostart.last_words()) or error}. "
            "Go on without it. The user can run `sessionmemd doctor`."
        )
    except SessionMemError as error:
        return _failure(error.message)


def _failure(cause: str) -> tuple[str, bool]:
    return enclose("error", excerpts.one_line(cause, _ERROR_BYTES)), True


def _answer(client: Client, scope: Scope, call: tools.Tool) -> tuple[str, str]:
    match call:
        case tools.SearchHistory() if call.query.strip():
            return "history", _search(client, scope, call)
        case tools.SearchHistory():
            return "history", _list_latest(client, scope, call)
        case tools.ReadHistory():
            return "history", _read(client, scope, call)
        case tools.Blame():
            return "history", _blame(client, scope, call)
        case tools.ListMemories():
            return "memories", memories.list_memories(client, scope.own(), call)
        case tools.Remember():
            return "remembered", memories.remember(client, scope.own(), call)
        case tools.Forget():
            return "forgotten", memories.forget(client, scope.own(), call)
        case _:
            return "brief", _brief(client, scope)


def _search(client: Client, scope: Scope, call: tools.SearchHistory) -> str:
    hits = client.search(
        call.query,
        limit=call.limit,
        project=scope.choose(call.all_projects),
        agent=call.agent or None,
        from_time=_moment(call.since, time.min),
        to_time=_moment(call.until, time.max),
        role=call.role or None,
        mask=True,
    )
    allowed = _allowed(client, hits)
    remembered = (_show_memory(memory, call.all_projects) for memory in hits.memories)
    blocks = _fitting([*remembered, *_show_hits(allowed, call.all_projects)])
    if blocks:
        advice = _how_to_read(call, "its id as around")
        lines = [f"Matches in {_where(call)}, best first:", *blocks, advice]
    else:
        lines = [f"Nothing matches in {_where(call)}. Try other or fewer words."]
    shown = "\n".join(blocks).casefold()
    lines[:0] = (
        f"{excerpts.quote(typed)} occurs nowhere, so {excerpts.quote(word)} was searched for."
        for typed, word in hits.corrections.items()
        if len(allowed) == len(hits) or word.casefold() in shown
    )
    if not hits.complete:
        lines.append("Some sessions are still being indexed, so a later search may find more.")
    return "\n".join(lines)


def _blame(client: Client, scope: Scope, call: tools.Blame) -> str:
    project = scope.own()
    cwd = project if paths.is_folder(project) else os.getcwd()
    fields = {"target": call.target, "cwd": cwd, "project": project, "limit": call.limit}
    found = msgspec.convert(client.call("blame", **fields, mask=True), Blamed)
    deed = "made that commit" if found.commit else "changed that file"
    if blocks := _fitting(map(_show_change, _allowed(client, found.changes))):
        advice = "To read one, call read_history with its session, and its id as around."
        lines = [
            f"Conversations that {deed}, newest first, each with its request:",
            *blocks,
            advice,
        ]
    else:
        lines = [f"No stored conversation of this project {deed}."]
    if not found.complete:
        lines.append("Some sessions are still being indexed, so a later call may find more.")
    return "\n".join(lines)


def _list_latest(client: Client, scope: Scope, call: tools.SearchHistory) -> str:
    page = client.list_sessions(
        limit=call.limit,
        project=scope.choose(call.all_projects),
        agent=call.agent or None,
        from_time=_moment(call.since, time.min),
        to_time=_moment(call.until, time.max),
        order="updated",
        mask=True,
    )
    rows = _allowed(client, page.sessions)
    blocks = _fitting(_show_session(row, call.all_projects) for row in rows)
    if not blocks:
        return f"There is no such session in {_where(call)}."
    advice = _how_to_read(call, 'cursor="end" to see how it ended')
    return "\n".join([f"Sessions in {_where(call)}, latest first:", *blocks, advice])


def _read(client: Client, scope: Scope, call: tools.ReadHistory) -> str:
    row = _find_session(client, call.session, scope.choose(call.all_projects))
    if row is None:
        raise NotFound(
            f"there is no session {excerpts.quote(call.session)} in {_where(call)}; "
            "give its name, and the same all_projects as in the search"
        )
    page = history.read_page(client.session(row.session), call.around, call.cursor)
    return f"{_show_session(row, call.all_projects)}\n{page}"


def _brief(client: Client, scope: Scope) -> str:
    limits = {"max_bytes": _BRIEF_BYTES, "timeout": _CATCH_UP_SECONDS}
    reply = client.call("brief", project=scope.choose(), **limits)
    lines = [excerpts.clean(reply["brief"]).strip() or "Nothing is known of this project yet."]
    if not reply.get("complete", True):
        lines.append("Some sessions are still being read, so a later call may give more.")
    return "\n".join(lines)


def _find_session(client: Client, typed: str, project: str | None) -> Listed | None:
    """Only the sessions in reach count, so a refusal tells nothing of any other."""
    rows = [row for row in _sessions(client, project, typed) if row.session == typed]
    rows = _allowed(client, rows or sessions_meant(_sessions(client, project), typed)[:_CANDIDATES])
    if len(rows) > 1:
        names = ", ".join(excerpts.quote(row.session) for row in rows)
        raise BadRequest(f"several sessions start with that; give more of one, such as {names}")
    return rows[0] if rows else None


def _sessions(client: Client, project: str | None, prefix: str | None = None) -> Iterator[Listed]:
    cursor = None
    while True:
        page = client.list_sessions(prefix=prefix, project=project, cursor=cursor, mask=True)
        yield from page.sessions
        if (cursor := page.next) is None:
            return


def _allowed(client: Client, found: Sequence[_FoundT]) -> list[_FoundT]:
    """Leave out the sessions that were stored before their project was excluded."""
    allowed = set()
    for name in {each.session for each in found}:
        with contextlib.suppress(NotFound, InvalidSession):
            if not client.session(name).describe().excluded:
                allowed.add(name)
    return [each for each in found if each.session in allowed]


def _show_hits(hits: Sequence[Hit], with_project: bool) -> Iterator[str]:
    """What is shown already is not repeated as an answer."""
    shown = {(hit.session, hit.snippet) for hit in hits}
    for hit in hits:
        lines = [
            f"[{excerpts.when(hit.time)}] {hit.role} {_place(hit)}{_about(hit, with_project)}",
            f"  {excerpts.one_line(hit.snippet, _SNIPPET_BYTES)}",
        ]
        if hit.answer and (hit.session, hit.answer.snippet) not in shown:
            shown.add((hit.session, hit.answer.snippet))
            reply = excerpts.one_line(hit.answer.snippet, _SNIPPET_BYTES)
            lines.append(f"  answer={excerpts.quote(hit.answer.id)}: {reply}")
        yield "\n".join(lines)


def _show_change(change: Change) -> str:
    request = excerpts.one_line(change.request or "(none is stored)", _SNIPPET_BYTES)
    return f"[{excerpts.when(change.time)}] {_place(change)}{_about(change, False)}\n  {request}"


def _show_memory(memory: FoundMemory, with_project: bool) -> str:
    project = excerpts.one_line(memory.project or "", _TITLE_BYTES) if with_project else ""
    return (
        f"[{excerpts.when(memory.time)}] memory={excerpts.quote(memory.id)} by={memory.by}"
        f"{project and f' project={excerpts.quote(project)}'}\n"
        f"  {excerpts.one_line(memory.text, _SNIPPET_BYTES)}"
    )


def _place(found: Hit | Change) -> str:
    return f"session={excerpts.quote(found.session)} id={excerpts.quote(found.id)}"


def _show_session(row: Listed, with_project: bool) -> str:
    times = f"{excerpts.when(row.started)} to {excerpts.when(row.updated)}"
    name = excerpts.quote(row.session)
    return f"[{times}] session={name} messages={row.message_count}{_about(row, with_project)}"


def _about(found: Hit | Change | Listed, with_project: bool) -> str:
    facts = {"project": found.project if with_project else None, "title": found.title}
    shown = {name: excerpts.one_line(fact, _TITLE_BYTES) for name, fact in facts.items() if fact}
    return "".join(f" {name}={excerpts.quote(fact)}" for name, fact in shown.items())


def _where(call: tools.SearchHistory | tools.ReadHistory) -> str:
    return "any project" if call.all_projects else "this project"


def _how_to_read(call: tools.SearchHistory, place: str) -> str:
    reach = "all_projects=true, " if call.all_projects else ""
    return f"To read one, call read_history with {reach}its session, and {place}."


def _fitting(blocks: Iterable[str]) -> list[str]:
    kept, room = [], tools.BODY_BYTES
    for block in blocks:
        if (room := room - excerpts.size(block) - 1) < 0:
            break
        kept.append(block)
    return kept


def _moment(day: date | UnsetType, edge: time) -> float | None:
    try:
        return datetime.combine(day, edge).timestamp() if day else None
    except (ValueError, OverflowError):  # The year 1 or 9999, which is no bound at all.
        return None
