"""Sessions and projects, from the part of their names that a person types."""

import contextlib
import os
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from sessionmem import BadRequest, Client, InvalidSession, NotFound
from sessionmem.protocol.replies import Listed
from sessionmemd.cli.exits import Inexact
from sessionmemd.cli.invocation import all_sessions
from sessionmemd.cli.periods import format_day
from sessionmemd.cli.terminal import remark
from sessionmemd.integration.short_ids import id_of, sessions_meant
from sessionmemd.projects.paths import is_folder

_SHORTEST_PREFIX = 8
# A name of this length is probably one that a person chose, and is shown whole.
_READABLE_NAME = 20


def find_session(client: Client, typed: str) -> str:
    """Return the name that `typed` is, or that it alone starts, or whose id it alone starts.

    Raises NotFound if it names no session or several. Only commands that read may use this.
    """
    candidates = _candidates(client, typed)
    if len(candidates) > 1:
        message = f'"{typed}" could be {len(candidates):,} sessions; type more of one of them'
        raise Inexact(message, _described(candidates))
    if not candidates:
        return typed
    remark(f"Reading {candidates[0].session}")
    return candidates[0].session


def require_whole_name(client: Client, typed: str) -> None:
    """Raise NotFound if there is no such session, with the names that `typed` is short for."""
    if candidates := _candidates(client, typed):
        message = f'there is no session "{typed}"; to change one, give its whole name'
        raise Inexact(message, _described(candidates))


def find_project(client: Client, typed: str) -> str:
    """Return the project that has this name or holds this folder, else the one that ends in it.

    So `shop` is `/home/me/shop`, as `ls` shows it, unless an application has a project `shop`.
    """
    text = name_project(typed)
    if os.path.isabs(text) or client.list_sessions(project=text, limit=1).sessions:
        return text
    return find_listed_project(client, typed)


def find_listed_project(client: Client, typed: str, former: Iterable[str] = ()) -> str:
    """Return the project that is called so, or whose name ends so. Those in use come first."""
    text = name_project(typed)
    if os.path.isabs(text):
        return text
    for includes_unused in False, True:
        names = {each.project for each in client.projects(all=includes_unused)}.union(former)
        candidates = sorted(name for name in names if text and _ends_in(name, text))
        if text in names:
            break
        if len(candidates) > 1:
            message = f'"{typed}" could be {len(candidates):,} projects; give one of them whole'
            raise Inexact(message, dict.fromkeys(candidates, ""))
        if candidates:
            return candidates[0]
    return text


def name_project(typed: str) -> str:
    """The daemon has another working folder. A bare word is a name, even if a folder has it too."""
    text = os.path.expanduser(typed)
    is_path = text in (".", "..") or ("/" in text and os.path.isdir(text))
    return os.path.abspath(text) if is_path else text


class ShortNames:
    """For each session, a short text that `find_session` takes for it."""

    def __init__(self, sessions: Iterable[Listed]) -> None:
        self._starts = sorted(
            (start, listed.session, listed.parent or "")
            for listed in sessions
            for start in {listed.session, id_of(listed.session)}
        )

    def of(self, name: str) -> str:
        if len(name) <= _READABLE_NAME:
            return name
        own_id = id_of(name)
        for length in range(_SHORTEST_PREFIX, len(own_id) + 1):
            if not (own_id[length - 1] in "- " or self._is_shared(own_id[:length], name)):
                return own_id[:length]
        is_own = own_id and not self._is_shared(own_id, name)
        return own_id if is_own else name

    def _is_shared(self, prefix: str, name: str) -> bool:
        for index in range(bisect_left(self._starts, (prefix,)), len(self._starts)):
            start, other, parent = self._starts[index]
            if not start.startswith(prefix):
                break
            if name not in (other, parent):
                return True
        return False


def short_project(project: str | None) -> str:
    """A project that is a folder goes by the folder's own name."""
    return _slashed(project).rpartition("/")[2] if project and is_folder(project) else project or ""


def _ends_in(project: str, text: str) -> bool:
    return is_folder(project) and _slashed(project).endswith("/" + text.rstrip("/"))


def _slashed(folder: str) -> str:
    """A session may have been recorded on Windows."""
    return folder if folder.startswith("/") else folder.replace("\\", "/")


def _candidates(client: Client, typed: str) -> Sequence[Listed]:
    """Return the sessions that `typed` is short for, and none if it is a whole name."""
    try:
        with contextlib.suppress(InvalidSession):
            client.session(typed).describe()
        return []
    except (NotFound, BadRequest):
        sessions = all_sessions(client, order="updated") if typed else ()
        if matches := sessions_meant(sessions, typed):
            return matches
        raise


def _described(sessions: Iterable[Listed]) -> dict[str, str]:
    return {each.session: f"{format_day(each.updated)}  {each.title or ''}" for each in sessions}
