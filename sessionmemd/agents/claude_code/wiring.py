"""Claude Code: hooks and permissions in its settings, and the MCP server by its own command."""

import os
from pathlib import Path
from typing import Any

from sessionmemd.agents.claude_code.hooks import settings_folder
from sessionmemd.integration.hook_settings import (
    USUAL_TIMEOUTS,
    add_hooks,
    hook_command,
    remove_hooks,
)
from sessionmemd.integration.permissions import Permissions
from sessionmemd.integration.settings_files import add_to_json, member, read_json, remove_from_json
from sessionmemd.integration.wiring import (
    PROGRAM,
    SERVER_NAME,
    SetupStep,
    Wiring,
    command,
    is_our_server,
)


class ClaudeCodeWiring(Wiring):
    def __init__(self) -> None:
        is_moved = os.environ.get("CLAUDE_CONFIG_DIR")
        self._settings = settings_folder() / "settings.json"
        self._permissions = Permissions(self._settings)
        self._servers = (settings_folder() if is_moved else Path.home()) / ".claude.json"

    def plan_setup(self) -> list[SetupStep]:
        server = self._read_server()
        is_new = server is None

        def add(settings: dict[str, Any]) -> None:
            add_hooks(self._settings, settings, hook_command(), USUAL_TIMEOUTS)
            if is_new:  # Later, a tool that is not allowed is the user's choice.
                self._permissions.grant(settings)

        what = "add our hooks" + (", and allow the tools that only read" if is_new else "")
        changes = add_to_json(self._settings, what, add)
        if is_new:
            changes = [change.preceded_by(self._permissions.note_granted) for change in changes]
        has_moved = is_our_server(server) and server.get("command") != PROGRAM[0]
        if has_moved:
            changes.append(self._mcp("remove"))
        if is_new or has_moved:
            changes.append(self._mcp("add", "--", *PROGRAM, "mcp"))
        return changes

    def plan_undo(self) -> list[SetupStep]:
        def drop(settings: dict[str, Any]) -> None:
            remove_hooks(self._settings, settings, USUAL_TIMEOUTS)
            self._permissions.revoke(settings)

        changes = [
            change.followed_by(self._permissions.note_revoked)
            for change in remove_from_json(self._settings, "remove our hooks and permissions", drop)
        ]
        return [*changes, self._mcp("remove")] if is_our_server(self._read_server()) else changes

    def find_obstacles(self) -> list[str]:
        if read_json(self._settings).get("disableAllHooks"):
            return [f'all hooks are turned off; remove "disableAllHooks" from {self._settings}']
        return []

    def _read_server(self) -> Any:
        return member(self._servers, read_json(self._servers), "mcpServers", dict).get(SERVER_NAME)

    def _mcp(self, verb: str, *rest: str) -> SetupStep:
        return command("claude", "mcp", verb, "--scope", "user", SERVER_NAME, *rest)
