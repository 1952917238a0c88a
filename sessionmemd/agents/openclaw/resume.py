"""Going on in OpenClaw, on the screen of its gateway. Its database is never written."""

import secrets
from pathlib import Path

from sessionmemd.agents.openclaw.history import OpenClawHistory, find_current_key
from sessionmemd.agents.openclaw.hooks import state_folder
from sessionmemd.integration.resuming import AgentSession, MessageTarget


class OpenClawTarget(MessageTarget):
    def find_file(self, conversation: AgentSession) -> Path | None:
        older = sorted(state_folder().glob(f"agents/*/sessions/{conversation.id}.jsonl"))
        files = [*OpenClawHistory().databases(), *older]
        return next((file for file in files if find_current_key(file, conversation.id)), None)

    def command(self, conversation: AgentSession, file: Path) -> list[str]:
        return ["openclaw", "tui", "--session", find_current_key(file, conversation.id)]

    def opening_command(self, text: str) -> list[str]:
        """It gets a session of its own, since other people may speak in the main one."""
        key = f"handover-{secrets.token_hex(4)}"
        return ["openclaw", "tui", "--session", key, "--message", text]
