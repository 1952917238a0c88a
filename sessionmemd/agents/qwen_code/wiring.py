"""Qwen Code: an extension of our own, and permissions, which only its settings can give."""

import contextlib
from pathlib import Path

from sessionmemd.agents.qwen_code.hooks import QwenCodeHooks, settings_folder
from sessionmemd.formats.fields import as_fields, as_list
from sessionmemd.integration.extension import Extension
from sessionmemd.integration.hook_settings import TIMEOUT_SECONDS, hook_command
from sessionmemd.integration.permissions import Permissions
from sessionmemd.integration.settings_files import (
    add_to_json,
    read_commented_json,
    remove_from_json,
)
from sessionmemd.integration.wiring import SERVER_NAME, SetupStep, Wiring, WiringError


class QwenCodeWiring(Wiring):
    def __init__(self) -> None:
        folder = settings_folder()
        self._extension = Extension(folder / "extensions" / SERVER_NAME / "qwen-extension.json")
        self._settings = folder / "settings.json"
        self._permissions = Permissions(self._settings)

    def plan_setup(self) -> list[SetupStep]:
        hook = {"command": hook_command("qwen-code"), "timeout": TIMEOUT_SECONDS}
        # Without this option the model has only the tools' names, until it searches for them.
        steps = self._extension.plan_setup(QwenCodeHooks.events, hook, alwaysLoadTools=True)
        if self._extension.exists():  # A tool that is not allowed by now is the user's choice.
            return steps
        # Settings with comments can't be edited. Qwen Code then asks before it calls a tool.
        with contextlib.suppress(WiringError):
            what = "allow the tools that only read"
            for step in add_to_json(self._settings, what, self._permissions.grant):
                steps.append(step.preceded_by(self._permissions.note_granted))
        return steps

    def plan_undo(self) -> list[SetupStep]:
        steps = self._extension.plan_undo()
        with contextlib.suppress(WiringError):
            what = "remove our permissions"
            for step in remove_from_json(self._settings, what, self._permissions.revoke):
                steps.append(step.followed_by(self._permissions.note_revoked))
        return steps

    def find_obstacles(self) -> list[str]:
        obstacles = []
        file, settings = self._settings, read_commented_json(self._settings)
        if settings.get("disableAllHooks"):
            obstacles.append(f'all hooks are turned off; remove "disableAllHooks" from {file}')
        if as_fields(settings.get("general")).get("chatRecording") is False:
            obstacles.append(f'it saves no sessions; remove "general.chatRecording" from {file}')
        if SERVER_NAME in as_list(as_fields(settings.get("mcp")).get("excluded")):
            obstacles.append(f'our MCP server is turned off; see "mcp.excluded" in {file}')
        if self._extension.is_turned_off(Path.home()):
            obstacles.append(f"it has us turned off; run `qwen extensions enable {SERVER_NAME}`")
        return obstacles
