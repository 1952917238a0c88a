"""The list of *guests*: the sessions that a *host*, such as a chat gateway, ran in other agents.

Anyone may have spoken in one, and its own transcript seldom says so. Each is an empty file,
`~/.local/state/sessionmemd/guests-1/HOST/ID`, with the end of its id in hex. pi's extension agrees.

The hook imports this module at every turn, so it imports nothing slow.
"""

from __future__ import annotations

import os
from pathlib import Path

from sessionmemd.agents import HOSTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

_ID_BYTES = 100


def running_host(environment: Mapping[str, str] = os.environ) -> str:
    """Return the name of the host that has started this process, however indirectly, or ""."""
    return next((host.name for host in HOSTS if environment.get(host.host_variable)), "")


def add(host: str, session_id: str) -> None:
    file = Path(_file(host, session_id))
    if not file.exists():
        file.parents[2].mkdir(0o700, parents=True, exist_ok=True)
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        file.touch(0o600)


def host_of(*session_ids: str) -> str:
    """Return the name of the host that ran any of these sessions, or ""."""
    listed = (host.name for host in HOSTS for id_ in session_ids if _is_listed(host.name, id_))
    return next(listed, "")


def _is_listed(host: str, session_id: str) -> bool:
    return os.path.exists(_file(host, session_id))


def _file(host: str, session_id: str) -> str:
    # Not by XDG_STATE_HOME: a host's service, a shell and the daemon may each have another.
    folder = os.path.expanduser("~/.local/state/sessionmemd/guests-1")
    return f"{folder}/{host}/{session_id.encode(errors='replace')[-_ID_BYTES:].hex() or '-'}"
