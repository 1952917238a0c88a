"""The real Gemini CLI, as `programs` runs the others."""

import json

from tests.support.agents.offline import URL
from tests.support.agents.programs import Program, find_program
from tests.support.pi_cli import node

_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "model": {"name": "gemini-2.5-flash"},  # Otherwise it asks a model which one to ask.
}


class GeminiCli(Program):
    def __init__(self, home, project):
        script = find_program("@google/gemini-cli/bundle/gemini.js", "gemini-cli")
        super().__init__([node(), *script], home, project)
        self.env |= {
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": URL,
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "NODE_COMPILE_CACHE": str(home / "tmp/compiled"),
        }
        self.settings = home / ".gemini/settings.json"
        self.settings.parent.mkdir(exist_ok=True)
        self.settings.write_text(json.dumps(_SETTINGS))
        trust = json.dumps({str(home): "TRUST_FOLDER"})
        self.settings.with_name("trustedFolders.json").write_text(trust)

    def run(self, prompt, *options):
        """One turn, in a new session unless `options` say otherwise. Returns the session's id."""
        output = self.command("--output-format", "json", *options, "--prompt", prompt)
        return json.loads(output)["session_id"]

    def resume(self, session, prompt, *options):
        return self.run(prompt, "--resume", session, *options)

    def transcript(self, session):
        (file,) = self.home.glob(f".gemini/tmp/*/chats/session-*-{session[:8]}.jsonl")
        return file
