"""Going on in Copilot CLI, which opens a file that another program wrote."""

import uuid
from collections.abc import Iterator
from pathlib import Path

from sessionmemd.agents.copilot_cli.history import session_files, start_data
from sessionmemd.agents.copilot_cli.hooks import settings_folder
from sessionmemd.formats.fields import Fields
from sessionmemd.integration.resuming import UUID, AgentSession, FileTarget


class CopilotCliTarget(FileTarget):
    ids = UUID

    def find_file(self, conversation: AgentSession) -> Path | None:
        """It no longer opens its oldest form, so such a session is written anew."""
        return next(filter(Path.exists, session_files(settings_folder(), conversation.id)), None)

    def new_file(self, conversation: AgentSession) -> Path:
        return session_files(settings_folder(), conversation.id)[0]

    def begin(self, conversation: AgentSession, text: str, title: str) -> Iterator[Fields]:
        start = start_data(conversation.id, conversation.timestamp)
        events = {
            "session.start": {**start, "context": {"cwd": conversation.folder}},
            "session.title_changed": {"title": title},
            "user.message": {"content": text},
        }
        parent = None
        for kind, data in events.items():
            place = {"id": str(uuid.uuid4()), "timestamp": conversation.timestamp}
            yield {"type": kind, "data": data, **place, "parentId": parent}
            parent = place["id"]

    def command(self, conversation: AgentSession, file: Path) -> list[str]:
        return ["copilot", f"--resume={conversation.id}"]
