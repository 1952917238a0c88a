"""The real Copilot CLI, as `programs` runs the others."""

import json

from tests.support.agents.offline import URL
from tests.support.agents.programs import Program, find_program


class CopilotCli(Program):
    def __init__(self, home, project):
        words = find_program("@github/copilot-linux-*/copilot", "copilot-cli")
        super().__init__(words, home, project)
        self.env |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": URL,
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": "claude-sonnet-4.5",
        }

    def run(self, prompt, *options):
        """One turn, in a new session unless `options` say otherwise. Returns the session's id."""
        output = self.command("--output-format", "json", *options, "--prompt", prompt)
        return json.loads(output.splitlines()[-1])["sessionId"]

    def resume(self, session, prompt, *options):
        return self.run(prompt, f"--resume={session}", *options)

    def transcript(self, session):
        return self.home / f".copilot/session-state/{session}/events.jsonl"
