"""Gemini CLI: an extension of our own, and a policy. The user's settings are only read."""

from sessionmemd.agents.gemini_cli.hooks import GeminiCliHooks, settings_folder
from sessionmemd.integration.extension import Extension
from sessionmemd.integration.hook_settings import TIMEOUT_SECONDS, hook_command
from sessionmemd.integration.settings_files import edit, member, read_commented_json, read_text
from sessionmemd.integration.wiring import SERVER_NAME, SetupStep, Wiring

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
        folder = settings_folder() / "extensions" / SERVER_NAME
        self._extension = Extension(folder / "gemini-extension.json")
        self._policy = settings_folder() / f"policies/{SERVER_NAME}.toml"

    def plan_setup(self) -> list[SetupStep]:
        is_new = not self._extension.exists()
        hook = {"command": hook_command("gemini-cli"), "timeout": TIMEOUT_SECONDS * 1000}
        steps = self._extension.plan_setup(GeminiCliHooks.events, hook)
        if is_new:  # Later, a policy that is changed or gone is the user's choice.
            steps += edit(
                self._policy, "allow the tools that only read", lambda own: own or _POLICY
            )
        return steps

    def plan_undo(self) -> list[SetupStep]:
        steps = []
        if read_text(self._policy) == _POLICY:
            steps += edit(self._policy, "remove our policy", lambda _: "")
        return steps + self._extension.plan_undo()

    def find_obstacles(self) -> list[str]:
        obstacles = []
        file = settings_folder() / "settings.json"
        hooks = member(file, read_commented_json(file), "hooksConfig", dict)
        if hooks.get("enabled") is False:
            obstacles.append(f'all hooks are turned off; set "hooksConfig.enabled" in {file}')
        if SERVER_NAME in member(file, hooks, "disabled", list):
            obstacles.append(f"our hooks are turned off; type /hooks enable {SERVER_NAME} in it")
        if self._extension.is_turned_off(settings_folder().parent):
            obstacles.append(f"it has us turned off; run `gemini extensions enable {SERVER_NAME}`")
        return obstacles
