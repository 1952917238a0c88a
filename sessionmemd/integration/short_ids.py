"""The short ids that the command and the MCP server both accept.

A session's *id* is the last part of its name: `4f2a…` in `claude-code/4f2a…`.
"""

from collections.abc import Iterable

from sessionmem import Session
from sessionmem.protocol.replies import Listed


def id_of(name: str) -> str:
    return name.rpartition("/")[2]


def is_named_by(name: str, prefix: str) -> bool:
    return name.startswith(prefix) or id_of(name).startswith(prefix)


def sessions_meant(sessions: Iterable[Listed], typed: str) -> list[Listed]:
    """A subagent's name starts with its parent's, which is the one that is meant."""
    matches = [listed for listed in sessions if is_named_by(listed.session, typed)]
    matches = [listed for listed in matches if id_of(listed.session) == typed] or matches
    names = {listed.session for listed in matches}
    return [listed for listed in matches if listed.parent not in names]


def entries_meant(session: Session, typed: str) -> list[str]:
    """Return the ids that start with `typed`, on any branch."""
    ids: list[str] = []
    after = 0
    while (page := session.list_entries(after=after)).entries:
        ids += (str(entry.get("id")) for entry in page.entries)
        after = page.next
    return [each for each in ids if each.startswith(typed)]
