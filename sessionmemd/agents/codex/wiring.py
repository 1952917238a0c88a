"""Codex: hooks in hooks.json, and the MCP server in config.toml.

`codex mcp add` can't set `env_vars`, without which the server may look for another socket than the
hooks do. So config.toml is edited here. Approving the hooks is left to the user, always.
"""

import tomllib
from typing import Any

from sessionmemd.agents.codex.history import home_folder
from sessionmemd.integration import toml_edit
from sessionmemd.integration.hook_settings import (
    USUAL_TIMEOUTS,
    add_hooks,
    calls_us,
    hook_command,
    remove_hooks,
)
from sessionmemd.integration.rpc import call_program
from sessionmemd.integration.settings_files import add_to_json, edit, member, remove_from_json
from sessionmemd.integration.wiring import (
    PROGRAM,
    SERVER_NAME,
    SetupStep,
    Wiring,
    WiringError,
    is_our_server,
)

_SERVERS = "mcp_servers"
_PASSED_VARIABLES = (
    "SESSIONMEMD_SOCKET",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
)


class CodexWiring(Wiring):
    def __init__(self) -> None:
        folder = home_folder()
        self._hooks = folder / "hooks.json"
        self._settings = folder / "config.toml"

    def plan_setup(self) -> list[SetupStep]:
        def add(settings: dict[str, Any]) -> None:
            add_hooks(self._hooks, settings, hook_command(), USUAL_TIMEOUTS)

        return [
            *add_to_json(self._hooks, "add our hooks", add),
            *edit(self._settings, f"add the MCP server {SERVER_NAME}", self._add_server),
        ]

    def plan_undo(self) -> list[SetupStep]:
        def drop(settings: dict[str, Any]) -> None:
            remove_hooks(self._hooks, settings, USUAL_TIMEOUTS)

        return [
            *remove_from_json(self._hooks, "remove our hooks", drop),
            *edit(self._settings, f"remove the MCP server {SERVER_NAME}", self._remove_server),
        ]

    def find_obstacles(self) -> list[str]:
        """Only Codex knows whether an approval still fits its hook, so it is asked."""
        reply = call_program(["codex", "app-server"], "hooks/list")
        hooks = [hook for folder in reply["data"] for hook in folder["hooks"]]
        ours = list(filter(calls_us, hooks))
        if not ours:
            return [f"Codex loads none of our hooks; see that {self._settings} has `hooks` on"]
        if any(hook["trustStatus"] in ("untrusted", "modified") for hook in ours):
            return ["its hooks do nothing until you approve them: start codex, and enter /hooks"]
        if not all(hook["enabled"] for hook in ours):
            return ["some of our hooks are turned off: start codex, and enter /hooks"]
        return []

    def _add_server(self, text: str) -> str:
        server = self._read_server(text)
        try:
            if server is None:
                values = {"command": PROGRAM[0], "args": [*PROGRAM[1:], "mcp"]}
                values["env_vars"] = list(_PASSED_VARIABLES)
                values["omit_tools_from"] = ["deferred"]  # Or they hide behind its tool search.
                return toml_edit.add_table(text, _SERVERS, SERVER_NAME, values)
            if is_our_server(server) and server.get("command") != PROGRAM[0]:
                return toml_edit.set_value(text, _SERVERS, SERVER_NAME, "command", PROGRAM[0])
        except ValueError:
            raise self._unusual_layout() from None
        return text

    def _remove_server(self, text: str) -> str:
        if not is_our_server(self._read_server(text)):
            return text
        try:
            return toml_edit.remove_table(text, _SERVERS, SERVER_NAME)
        except ValueError:
            raise self._unusual_layout() from None

    def _read_server(self, text: str) -> Any:
        try:
            settings = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            cause = f"{self._settings} is not valid TOML: {error}"
            raise WiringError(f"{cause}; mend it first") from None
        return member(self._settings, settings, _SERVERS, dict).get(SERVER_NAME)

    def _unusual_layout(self) -> WiringError:
        return WiringError(
            f"{self._settings} can't be edited safely; "
            f"write each of its servers under a [{_SERVERS}.NAME] line of its own"
        )
