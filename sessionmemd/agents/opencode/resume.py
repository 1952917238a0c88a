"""Going on in OpenCode. Its database is never written, so a hand-over is its first prompt."""

from pathlib import Path

from sessionmemd.agents.opencode.history import holds_session
from sessionmemd.agents.opencode.hooks import find_databases, find_older_file
from sessionmemd.integration.resuming import AgentSession, MessageTarget


class OpenCodeTarget(MessageTarget):
    def find_file(self, conversation: AgentSession) -> Path | None:
        if databases := find_databases():
            return next((each for each in databases if holds_session(each, conversation.id)), None)
        return find_older_file(conversation.id)

    def command(self, conversation: AgentSession, file: Path) -> list[str]:
        return ["opencode", "--session", conversation.id]

    def opening_command(self, text: str) -> list[str]:
        return ["opencode", "--prompt", text]
