"""Going on in Claude Code, which opens a file that another program wrote."""

import os
import re
import string
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from sessionmemd.agents.claude_code.history import ClaudeCodeHistory
from sessionmemd.formats.fields import Fields
from sessionmemd.integration.resuming import UUID, AgentSession, FileTarget

_LONGEST_FOLDER = 200


class ClaudeCodeTarget(FileTarget):
    ids = UUID

    def find_file(self, conversation: AgentSession) -> Path | None:
        """Claude Code looks in its other projects too, as after a folder has moved."""
        own = self.new_file(conversation)
        return own if own.exists() else next(own.parents[1].glob(f"*/{own.name}"), None)

    def new_file(self, conversation: AgentSession) -> Path:
        (projects,) = ClaudeCodeHistory().folders()
        folder = projects / _folder_name(conversation.folder)
        return folder / f"{conversation.id}.jsonl"

    def begin(self, conversation: AgentSession, text: str, title: str) -> Iterator[Fields]:
        yield {
            "type": "user",
            "uuid": conversation.id,
            "parentUuid": None,
            "isSidechain": False,
            "sessionId": conversation.id,
            "timestamp": conversation.timestamp,
            "cwd": conversation.folder,
            "message": {"role": "user", "content": text},
        }
        yield {"type": "ai-title", "aiTitle": title, "sessionId": conversation.id}

    def command(self, conversation: AgentSession, file: Path) -> list[str]:
        return ["claude", "--resume", conversation.id]


def _folder_name(folder: str) -> str:
    """It is made in JavaScript, so of UTF-16 units. A long one is cut and ends in a hash."""
    path = unicodedata.normalize("NFC", os.path.realpath(folder))
    units = memoryview(path.encode("utf-16", "replace")[2:]).cast("H")
    name = re.sub("[^a-zA-Z0-9]", "-", "".join(map(chr, units)))
    if len(name) <= _LONGEST_FOLDER:
        return name
    number, suffix = 0, ""
    for unit in units:
        number = (31 * number + unit) % 2**32
    number = min(number, 2**32 - number)  # The magnitude, if read as a signed number.
    while number:
        number, digit = divmod(number, 36)
        suffix = (string.digits + string.ascii_lowercase)[digit] + suffix
    return f"{name[:_LONGEST_FOLDER]}-{suffix or 0}"
