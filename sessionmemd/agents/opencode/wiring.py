"""OpenCode: one plugin, which also adds the MCP server. The user's settings are not touched."""

import os
from pathlib import Path

from sessionmemd.integration.plugin_files import add_plugin, plugin_text, remove_plugin
from sessionmemd.integration.wiring import PROGRAM, SERVER_NAME, SetupStep, Wiring


class OpenCodeWiring(Wiring):
    def __init__(self) -> None:
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")
        self._plugin = settings / "plugins/sessionmemd.js"

    def plan_setup(self) -> list[SetupStep]:
        facts = {"server": SERVER_NAME, "mcp": [*PROGRAM, "mcp"]}
        text = plugin_text("opencode", Path(__file__).with_name("plugin.js"), facts)
        return add_plugin(self._plugin, text)

    def plan_undo(self) -> list[SetupStep]:
        return remove_plugin(self._plugin)

    def find_obstacles(self) -> list[str]:
        if os.environ.get("OPENCODE_PURE", "").lower() in ("1", "true"):
            return ["OPENCODE_PURE keeps it from loading any plugin; unset that variable"]
        return []
