"""Going on in Gemini CLI, which opens a file that another program wrote."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sessionmemd.agents.gemini_cli.history import GeminiCliHistory, hash_of, short_names
from sessionmemd.formats.fields import Fields, text_field
from sessionmemd.integration.resuming import UUID, AgentSession, FileTarget


class GeminiCliTarget(FileTarget):
    ids = UUID

    def find_file(self, conversation: AgentSession) -> Path | None:
        """It looks only among the sessions of the folder in which it is started."""
        files = _chats(conversation.folder).glob(f"session-*-{conversation.id[:8]}.json*")
        return max((file for file in files if file.suffix in (".json", ".jsonl")), default=None)

    def new_file(self, conversation: AgentSession) -> Path:
        minute = re.sub(r"[^\dT]", "-", conversation.timestamp[:16])
        return _chats(conversation.folder) / f"session-{minute}-{conversation.id[:8]}.jsonl"

    def begin(self, conversation: AgentSession, text: str, title: str) -> Iterator[Fields]:
        yield {
            "sessionId": conversation.id,
            "projectHash": hash_of(os.path.realpath(conversation.folder)),
            "startTime": conversation.timestamp,
            "lastUpdated": conversation.timestamp,
            "kind": "main",
            "summary": title,
            "directories": [os.path.realpath(conversation.folder)],
        }
        yield {
            "id": conversation.id,
            "timestamp": conversation.timestamp,
            "type": "user",
            "content": [{"text": text}],
        }

    def command(self, conversation: AgentSession, file: Path) -> list[str]:
        return ["gemini", "--resume", conversation.id]


def _chats(folder: str) -> Path:
    """For a folder that is new to it, it takes over what it finds under the older name."""
    projects, folder = GeminiCliHistory().folders()[0], os.path.realpath(folder)
    return projects / (text_field(short_names(projects), folder) or hash_of(folder)) / "chats"
