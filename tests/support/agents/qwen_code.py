"""The real Qwen Code, as `programs` runs the others."""

import json

from tests.support.agents.offline import URL
from tests.support.agents.programs import Program, find_program
from tests.support.pi_cli import node

_SETTINGS = {
    "security": {"auth": {"selectedType": "anthropic"}},
    "general": {"enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
    # Each of these would ask the model in the background, and take a reply of the script.
    "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
    "ui": {"enableFollowupSuggestions": False},
}


class QwenCode(Program):
    READY = "Type your message"

    def __init__(self, home, project):
        script = find_program("@qwen-code/qwen-code/cli.js", "qwen-code")
        super().__init__([node(), *script], home, project)
        self.env |= {
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_MODEL": "scripted",
            "QWEN_CODE_NO_RELAUNCH": "true",
            "NODE_COMPILE_CACHE": str(home / "tmp/compiled"),
        }
        self.settings = home / ".qwen/settings.json"
        self.settings.parent.mkdir(exist_ok=True)
        self.settings.write_text(json.dumps(_SETTINGS))

    def run(self, prompt, *options):
        """One turn, in a new session unless `options` say otherwise."""
        self.command(*options, "--prompt", prompt)

    def transcript(self, session):
        (file,) = self.home.glob(f".qwen/projects/*/chats/{session}.jsonl")
        return file
