"""`qwen --resume` opens a file of the folder that it is started in."""

import re
import uuid
from collections.abc import Iterator
from pathlib import Path

from sessionmemd.agents.qwen_code.history import projects_folder
from sessionmemd.formats.fields import Fields
from sessionmemd.integration.resuming import UUID, AgentSession, FileTarget


class QwenCodeTarget(FileTarget):
    ids = UUID

    def find_file(self, conversation: AgentSession) -> Path | None:
        file = self.new_file(conversation)
        return file if file.exists() else None

    def command(self, conversation: AgentSession, file: Path) -> list[str]:
        return ["qwen", "--resume", conversation.id]

    def new_file(self, conversation: AgentSession) -> Path:
        # JavaScript counts a character beyond U+FFFF as two.
        folder = re.sub(r"[\U00010000-\U0010ffff]", "--", conversation.folder)
        project = re.sub(r"[^A-Za-z0-9]", "-", folder)
        return projects_folder() / project / "chats" / f"{conversation.id}.jsonl"

    def begin(self, conversation: AgentSession, text: str, title: str) -> Iterator[Fields]:
        first = str(uuid.uuid4())
        common = {
            "sessionId": conversation.id,
            "timestamp": conversation.timestamp,
            "cwd": conversation.folder,
            "version": "unknown",
        }
        message = {"role": "user", "parts": [{"text": text}]}
        yield {"uuid": first, "parentUuid": None, **common, "type": "user", "message": message}
        yield {
            "uuid": str(uuid.uuid4()),
            "parentUuid": first,
            **common,
            "type": "system",
            "subtype": "custom_title",
            "systemPayload": {"customTitle": title, "titleSource": "auto"},
        }
