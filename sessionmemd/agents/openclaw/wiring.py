"""OpenClaw: a plugin in `extensions/`, and its permission to see conversations in the settings."""

import contextlib
import json
import os
import subprocess
from pathlib import Path
from typing import Any

from sessionmemd.agents.openclaw.hooks import settings_file, state_folder
from sessionmemd.formats.fields import Fields, as_fields, as_list, decode_object
from sessionmemd.integration.mcp.tools import TOOLS, describe
from sessionmemd.integration.plugin_files import (
    add_plugin,
    is_from_setup,
    plugin_text,
    remove_plugin,
)
from sessionmemd.integration.settings_files import (
    add_to_json,
    edit,
    member,
    parse_json,
    read_json,
    read_text,
    remove_from_json,
)
from sessionmemd.integration.wiring import (
    COMMAND_SECONDS,
    SERVER_NAME,
    SetupStep,
    Wiring,
    WiringError,
)

_TOOLS = {f"{SERVER_NAME}_{name}": describe(tool) for name, tool in TOOLS.items()}
_ACCESS, _INJECTION = "allowConversationAccess", "allowPromptInjection"
_MANIFESTS = {
    "package.json": {
        "name": SERVER_NAME,
        "version": "1.0.0",
        "type": "module",
        "openclaw": {"extensions": ["./index.js"]},
    },
    "openclaw.plugin.json": {
        "id": SERVER_NAME,
        "activation": {"onStartup": True},
        "contracts": {"tools": list(_TOOLS)},
        "toolMetadata": {name: {"profiles": ["coding", "messaging", "full"]} for name in _TOOLS},
        "configSchema": {"type": "object", "additionalProperties": False},
    },
}


class OpenClawWiring(Wiring):
    def __init__(self) -> None:
        self._settings = settings_file()
        self._plugin = state_folder() / "extensions" / SERVER_NAME / "index.js"

    def plan_setup(self) -> list[SetupStep]:
        server = ["-EP", "-m", f"{__package__}.tools"]
        facts = {"tools": _TOOLS, "server": server, "toolSeconds": COMMAND_SECONDS}
        text = plugin_text("openclaw", Path(__file__).with_name("plugin.js"), facts)
        steps = add_plugin(self._plugin, text)
        for name, manifest in _MANIFESTS.items():
            steps += self._write(name, "describe our plugin", json.dumps(manifest, indent=2) + "\n")
        if self._is_editable():
            what = "let our plugin see conversations (restart the gateway afterwards)"
            steps += add_to_json(self._settings, what, self._allow)
        return steps

    def plan_undo(self) -> list[SetupStep]:
        if read_text(self._plugin) and not is_from_setup(self._plugin):
            return []
        steps = []
        if self._is_editable():
            steps += remove_from_json(self._settings, "forget our plugin", self._forget)
        for name in _MANIFESTS:
            steps += self._write(name, "remove our plugin's description", "")
        return steps + [step.followed_by(self._tidy) for step in remove_plugin(self._plugin)]

    def find_obstacles(self) -> list[str]:
        plugins = read_json(self._settings).get("plugins", {}) if self._is_editable() else _ask()
        entry = as_fields(as_fields(plugins.get("entries")).get(SERVER_NAME))
        hooks, allowed = as_fields(entry.get("hooks")), as_list(plugins.get("allow"))
        own = f"plugins.entries.{SERVER_NAME}"
        is_unmet = {
            "set plugins.enabled to true": plugins.get("enabled") is False,
            f'add "{SERVER_NAME}" to plugins.allow': allowed and SERVER_NAME not in allowed,
            f'take "{SERVER_NAME}" out of plugins.deny': SERVER_NAME
            in as_list(plugins.get("deny")),
            f"set {own}.enabled to true": entry.get("enabled") is False,
            f"set {own}.hooks.{_ACCESS} to true": not hooks.get(_ACCESS),
            f"set {own}.hooks.{_INJECTION} to true": hooks.get(_INJECTION) is False,
        }
        remedies = (remedy for remedy, is_needed in is_unmet.items() if is_needed)
        return [f"our plugin can't work until you {each} in {self._settings}" for each in remedies]

    def _is_editable(self) -> bool:
        """We can't keep JSON5 as it was written, nor follow `$include`. Nix owns its settings."""
        text = read_text(self._settings)
        try:
            settings = parse_json(self._settings, text)
        except WiringError:
            return False
        is_split = "$include" in settings or "$include" in json.dumps(settings.get("plugins"))
        return not is_split and os.environ.get("OPENCLAW_NIX_MODE") != "1"

    def _allow(self, settings: dict[str, Any]) -> None:
        holder = settings
        for key in "plugins", "entries", SERVER_NAME, "hooks":
            holder = holder.setdefault(key, member(self._settings, holder, key, dict))
        holder.setdefault(_ACCESS, True)
        # An empty list allows all plugins, so to begin one would shut out the others.
        allowed = member(self._settings, settings["plugins"], "allow", list)
        if allowed and SERVER_NAME not in allowed:
            allowed.append(SERVER_NAME)

    def _forget(self, settings: dict[str, Any]) -> None:
        plugins = member(self._settings, settings, "plugins", dict)
        member(self._settings, plugins, "entries", dict).pop(SERVER_NAME, None)
        allowed = member(self._settings, plugins, "allow", list)
        if SERVER_NAME in allowed and len(allowed) > 1:
            allowed.remove(SERVER_NAME)

    def _write(self, name: str, what: str, text: str) -> list[SetupStep]:
        return edit(self._plugin.with_name(name), what, lambda _: text)

    def _tidy(self) -> None:
        with contextlib.suppress(OSError):
            self._plugin.parent.rmdir()


def _ask() -> Fields:
    """Return the settings for plugins as OpenClaw reads them. It fails if there are none."""
    words = ["openclaw", "config", "get", "plugins", "--json"]
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        printed = subprocess.check_output(
            words, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=COMMAND_SECONDS
        )
        return as_fields(decode_object(printed.decode(errors="replace")))
    return {}
