"""The real OpenCode, as `programs` runs the others."""

import json

from tests.support.agents.offline import URL
from tests.support.agents.programs import Program, find_program

_TURNED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE")
_SETTINGS = {
    "$schema": "https://opencode.ai/config.json",
    "model": "scripted/m",
    "agent": {"title": {"disable": True}},  # That request would take a scripted reply.
    "provider": {
        "scripted": {
            "npm": "@ai-sdk/anthropic",
            "options": {"baseURL": f"{URL}/v1", "apiKey": "dummy"},
            "models": {"m": {"limit": {"context": 200_000, "output": 8_000}}},
        }
    },
}


class OpenCode(Program):
    def __init__(self, home, project):
        super().__init__(find_program("opencode-linux-*/bin/opencode", "opencode"), home, project)
        self.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in _TURNED_OFF}
        self.env["npm_config_offline"] = "true"  # It tries to install its own package for plugins.
        settings = home / ".config/opencode/opencode.json"
        settings.parent.mkdir(parents=True, exist_ok=True)
        settings.write_text(json.dumps(_SETTINGS))

    def run(self, prompt, *options):
        """One turn, in a new session unless `options` say otherwise. Returns the session's id."""
        output = self.command("run", "--format", "json", *options, "--", prompt)
        return json.loads(output.partition("\n")[0])["sessionID"]

    def resume(self, session, prompt, *options):
        return self.run(prompt, "--session", session, *options)
