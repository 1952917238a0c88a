"""Our rules in the `permissions.allow` setting, whose schema some agents have from Claude Code."""

from pathlib import Path
from typing import Any

from sessionmemd.integration import records
from sessionmemd.integration.settings_files import member, read_json
from sessionmemd.integration.wiring import SERVER_NAME

# `remember` and `forget` write, so the agent goes on asking about those.
_READING_TOOLS = tuple(
    f"mcp__{SERVER_NAME}__{tool}"
    for tool in ("search_history", "read_history", "blame", "project_brief", "list_memories")
)


class Permissions:
    """A rule that the user wrote looks like one of ours, so those that `setup` adds go on record.

    Call `note_granted` before the file is edited with `grant`, and `note_revoked` after `revoke`.
    """

    def __init__(self, file: Path) -> None:
        self._file = file
        self._record = f"permissions in {file}"

    def grant(self, settings: dict[str, Any]) -> None:
        allowed = self._allowed(settings) + self._missing(settings)
        settings["permissions"] = settings.get("permissions", {}) | {"allow": allowed}

    def revoke(self, settings: dict[str, Any]) -> None:
        allowed = self._allowed(settings)
        for rule in filter(allowed.__contains__, set(self._granted())):
            allowed.remove(rule)

    def note_granted(self) -> None:
        records.note_setup(self._record, self._granted() + self._missing(read_json(self._file)))

    def note_revoked(self) -> None:
        records.note_setup(self._record, [])

    def _granted(self) -> list[Any]:
        return list(records.read_setup().get(self._record, []))

    def _allowed(self, settings: dict[str, Any]) -> list[Any]:
        permissions = member(self._file, settings, "permissions", dict)
        allowed: list[Any] = member(self._file, permissions, "allow", list)
        return allowed

    def _missing(self, settings: dict[str, Any]) -> list[str]:
        return [tool for tool in _READING_TOOLS if tool not in self._allowed(settings)]
