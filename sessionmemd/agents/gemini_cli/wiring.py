"""Gemini CLI: an extension of our own, and a policy. The user's settings are only read."""

import contextlib
import json
from pathlib import Path

from sessionmemd.agents.gemini_cli.hooks import GeminiCliHooks, settings_folder
from sessionmemd.integration.hook_settings import TIMEOUT_SECONDS, hook_command
from sessionmemd.integration.settings_files import edit, member, read_commented_json, read_text
from sessionmemd.integration.wiring import (
    PROGRAM,
    SERVER_NAME,
    SetupStep,
    Wiring,
    WiringError,
    is_our_server,
)

# An extension's own policy may not allow anything.
_POLICY = f"""\
# Written by `sessionmemd setup`. Gemini CLI still asks before `remember` and `forget`.
[[rule]]
mcpName = "{SERVER_NAME}"
toolName = "*"
toolAnnotations = {{ readOnlyHint = true }}
decision = "allow"
priority = 100
"""


class GeminiCliWiring(Wiring):
    def __init__(self) -> None:
        self._folder = settings_folder() / "extensions" / SERVER_NAME
        self._manifest = self._folder / "gemini-extension.json"
        self._hooks = self._folder / "hooks/hooks.json"
        self._policy = settings_folder() / f"policies/{SERVER_NAME}.toml"

    def plan_setup(self) -> list[SetupStep]:
        is_new = not self._manifest.exists()
        if not is_new and not self._is_ours():
            raise WiringError(f"{self._folder} is not the extension that `setup` writes; remove it")
        server = {"command": PROGRAM[0], "args": [*PROGRAM[1:], "mcp"]}
        manifest = {"name": SERVER_NAME, "version": "1.0.0", "mcpServers": {SERVER_NAME: server}}
        hook = {"type": "command", "name": SERVER_NAME, "command": hook_command("gemini-cli")}
        groups = [{"hooks": [hook | {"timeout": TIMEOUT_SECONDS * 1000}]}]
        hooks = {"hooks": dict.fromkeys(GeminiCliHooks.events, groups)}
        steps = [
            *_write(self._manifest, "add our extension and MCP server", manifest),
            *_write(self._hooks, "add our hooks", hooks),
        ]
        if is_new:  # Later, a policy that is changed or gone is the user's choice.
            steps += edit(
                self._policy, "allow the tools that only read", lambda own: own or _POLICY
            )
        return steps

    def plan_undo(self) -> list[SetupStep]:
        steps = []
        if read_text(self._policy) == _POLICY:
            steps += edit(self._policy, "remove our policy", lambda _: "")
        if self._is_ours():
            steps += edit(self._hooks, "remove our hooks", lambda _: "")
            (last,) = edit(self._manifest, "remove our extension", lambda _: "")
            steps.append(last.followed_by(self._remove_folders))
        return steps

    def find_obstacles(self) -> list[str]:
        obstacles = []
        file = settings_folder() / "settings.json"
        hooks = member(file, read_commented_json(file), "hooksConfig", dict)
        if hooks.get("enabled") is False:
            obstacles.append(f'all hooks are turned off; set "hooksConfig.enabled" in {file}')
        if SERVER_NAME in member(file, hooks, "disabled", list):
            obstacles.append(f"our hooks are turned off; type /hooks enable {SERVER_NAME} in it")
        file = self._folder.with_name("extension-enablement.json")
        rules = member(
            file, member(file, read_commented_json(file), SERVER_NAME, dict), "overrides", list
        )
        if f"!{settings_folder().parent}/*" in rules:
            obstacles.append(f"it has us turned off; run `gemini extensions enable {SERVER_NAME}`")
        return obstacles

    def _is_ours(self) -> bool:
        servers = member(self._manifest, read_commented_json(self._manifest), "mcpServers", dict)
        return is_our_server(servers.get(SERVER_NAME))

    def _remove_folders(self) -> None:
        """Gemini CLI warns of an extension's folder that has no manifest."""
        for folder in self._hooks.parent, self._folder:
            with contextlib.suppress(OSError):
                folder.rmdir()


def _write(file: Path, what: str, value: object) -> list[SetupStep]:
    return edit(file, what, lambda _: json.dumps(value, indent=2) + "\n")
