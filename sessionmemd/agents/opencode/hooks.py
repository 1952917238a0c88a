"""The events of our plugin for OpenCode, which tells it of a session only its id and folder."""

from __future__ import annotations

import os
from pathlib import Path

from sessionmemd.integration.dialect import Event
from sessionmemd.integration.plugin_hooks import PluginDialect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "opencode")


def find_databases() -> list[Path]:
    """Each channel of releases has its own. The one that was written last comes first."""
    if chosen := os.environ.get("OPENCODE_DB"):
        return [file for file in [data_folder() / chosen] if file.is_file()]
    return sorted(data_folder().glob("opencode*.db"), key=_last_written, reverse=True)


def find_older_file(session_id: str) -> Path | None:
    return next(data_folder().glob(f"storage/session/*/{session_id}.json"), None)


def _last_written(database: Path) -> float:
    files = (database, Path(f"{database}-wal"))
    return max((file.stat().st_mtime for file in files if file.exists()), default=0)


class OpenCodeHooks(PluginDialect):
    def locate(self, name: str, fields: dict[str, Any]) -> Event | None:
        session_id, databases = fields["session"], find_databases()
        source = databases[0] if databases else find_older_file(session_id)
        # A database in memory was chosen to leave no trace.
        if source is None or os.environ.get("OPENCODE_DB") == ":memory:":
            return None
        event = Event(name, self.events[name], session_id, fields["directory"], source)
        event.conversation = session_id if databases else None
        event.in_subagent = bool(fields.get("subagent"))
        return event
