"""Whose memory a turn belongs to. An assistant talks with several people, and by default all their
direct messages share one session. The import, the hook and the tools all decide it here.

    the owner, at this machine or its gateway    the workspace's project, as for any other agent
    anyone else in such a session                a project for that sender on that channel
    a session of one chat, group, job or hook    a project for that session's key

A turn whose sender can't be told is kept apart from everyone's, and is given nothing.
"""

from __future__ import annotations

import hashlib
import re

OWNER = "owner"
UNKNOWN = "unknown"

_OWN_CHANNELS = ("", "webchat", "tui", "cli")
_OWN_PROFILES = ("", "gateway-owner")
# The main session, and those that an operator has opened. No channel's chat has such a key.
_SHARED_KEY = re.compile(r"global|agent:[^:]+:(?:[^:]+|(?:explicit|dashboard|main:thread):.*)")


def name_person(channel: str, sender: str, is_owner: bool) -> str:
    """An owner on a channel is a sender like any other, since several people may be owners."""
    if channel not in _OWN_CHANNELS:
        return f"{channel}:{sender or OWNER}" if sender or is_owner else UNKNOWN
    if sender not in _OWN_PROFILES:
        return f"gateway:{sender}"
    return OWNER if is_owner else UNKNOWN


def is_shared(key: str) -> bool:
    """Tell whether the session is stored as one *part* for each person."""
    return not key or _SHARED_KEY.fullmatch(key) is not None


def is_subagent(key: str) -> bool:
    return key.split(":")[2:3] == ["subagent"]


def name_part(session_id: str, key: str, person: str) -> str:
    if person == OWNER or not is_shared(key):
        return session_id
    digest = hashlib.sha256(person.encode(errors="replace")).hexdigest()[:12]
    return f"{session_id}@{UNKNOWN if person == UNKNOWN else digest}"


def session_of(part: str) -> str:
    return re.sub(rf"@(?:{UNKNOWN}|[0-9a-f]{{12}})\Z", "", part)


def name_project(assistant: str, session_id: str, key: str, person: str) -> str:
    """Return "" for the workspace's project."""
    if not is_shared(key):
        return f"openclaw:{assistant}:{re.sub('^agent:[^:]*:', '', key)}"
    if person == UNKNOWN:
        return f"openclaw:{assistant}:{UNKNOWN}:{session_id}"
    return "" if person == OWNER else f"openclaw:{assistant}:{person}"
