"""Our own *extension*, for Gemini CLI and its forks: a folder with a manifest and the hooks."""

import contextlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from sessionmemd.integration.settings_files import edit, member, read_commented_json
from sessionmemd.integration.wiring import (
    PROGRAM,
    SERVER_NAME,
    SetupStep,
    WiringError,
    is_our_server,
)


class Extension:
    def __init__(self, manifest: Path) -> None:
        self._folder = manifest.parent
        self._manifest = manifest
        self._hooks = self._folder / "hooks/hooks.json"

    def exists(self) -> bool:
        return self._manifest.exists()

    def is_turned_off(self, home: Path) -> bool:
        """The agent's `extensions disable` leaves a rule against all folders in `home`."""
        file = self._folder.with_name("extension-enablement.json")
        own = member(file, read_commented_json(file), SERVER_NAME, dict)
        return f"!{home}/*" in member(file, own, "overrides", list)

    def plan_setup(
        self, events: Iterable[str], hook: Mapping[str, object], **server_options: object
    ) -> list[SetupStep]:
        """`hook` has the `command`, and the `timeout` in the agent's own unit."""
        if self.exists() and not self._is_ours():
            raise WiringError(f"{self._folder} is not the extension that `setup` writes; remove it")
        server = {"command": PROGRAM[0], "args": [*PROGRAM[1:], "mcp"], **server_options}
        manifest = {"name": SERVER_NAME, "version": "1.0.0", "mcpServers": {SERVER_NAME: server}}
        groups = [{"hooks": [{"type": "command", "name": SERVER_NAME, **hook}]}]
        return [
            *_write(self._manifest, "add our extension and MCP server", manifest),
            *_write(self._hooks, "add our hooks", {"hooks": dict.fromkeys(events, groups)}),
        ]

    def plan_undo(self) -> list[SetupStep]:
        if not self._is_ours():
            return []
        (last,) = edit(self._manifest, "remove our extension", lambda _: "")
        hooks = edit(self._hooks, "remove our hooks", lambda _: "")
        return [*hooks, last.followed_by(self._remove_folders)]

    def _is_ours(self) -> bool:
        servers = member(self._manifest, read_commented_json(self._manifest), "mcpServers", dict)
        return is_our_server(servers.get(SERVER_NAME))

    def _remove_folders(self) -> None:
        """The agent warns of an extension's folder that has no manifest."""
        for folder in self._hooks.parent, self._folder:
            with contextlib.suppress(OSError):
                folder.rmdir()


def _write(file: Path, what: str, value: object) -> list[SetupStep]:
    return edit(file, what, lambda _: json.dumps(value, indent=2) + "\n")
