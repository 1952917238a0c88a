"""Copilot CLI: a file of hooks of our own, and the MCP server among the user's."""

import json
from typing import Any

from sessionmemd.agents.copilot_cli.hooks import CopilotCliHooks, settings_folder
from sessionmemd.integration.hook_settings import TIMEOUT_SECONDS, hook_command
from sessionmemd.integration.settings_files import (
    add_to_json,
    edit,
    member,
    read_commented_json,
    read_text,
    remove_from_json,
)
from sessionmemd.integration.wiring import (
    PROGRAM,
    SERVER_NAME,
    SetupStep,
    Wiring,
    WiringError,
    is_our_server,
)


class CopilotCliWiring(Wiring):
    def __init__(self) -> None:
        self._hooks = settings_folder() / f"hooks/{SERVER_NAME}.json"
        self._servers = settings_folder() / "mcp-config.json"

    def plan_setup(self) -> list[SetupStep]:
        if read_text(self._hooks) and not self._has_our_hooks():
            raise WiringError(f"{self._hooks} is not the file that `setup` writes; rename it first")

        def add(settings: dict[str, Any]) -> None:
            servers = settings["mcpServers"] = member(self._servers, settings, "mcpServers", dict)
            new = {"type": "local", "args": [*PROGRAM[1:], "mcp"], "tools": ["*"]}
            if is_our_server(server := servers.setdefault(SERVER_NAME, new)):
                server["command"] = PROGRAM[0]

        hook = {"type": "command", "timeoutSec": TIMEOUT_SECONDS}
        hooks = {
            event: [hook | {"bash": hook_command("copilot-cli", event)}]
            for event in CopilotCliHooks.events
        }
        text = json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n"
        return [
            *edit(self._hooks, "add our hooks", lambda _: text),
            *add_to_json(self._servers, "add our MCP server", add),
        ]

    def plan_undo(self) -> list[SetupStep]:
        def drop(settings: dict[str, Any]) -> None:
            servers = member(self._servers, settings, "mcpServers", dict)
            if is_our_server(servers.get(SERVER_NAME)):
                del servers[SERVER_NAME]

        steps = edit(self._hooks, "remove our hooks", lambda _: "") if self._has_our_hooks() else []
        return steps + remove_from_json(self._servers, "remove our MCP server", drop)

    def find_obstacles(self) -> list[str]:
        files = (settings_folder() / name for name in ("settings.json", "config.json"))
        return [
            f'all hooks are turned off; remove "disableAllHooks" from {file}'
            for file in files
            if read_commented_json(file).get("disableAllHooks")
        ]

    def _has_our_hooks(self) -> bool:
        return " hook copilot-cli " in read_text(self._hooks)
