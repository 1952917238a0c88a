"""Going on in pi, which opens any file that it is given."""

import glob
import re
import secrets
from collections.abc import Iterator
from pathlib import Path

from sessionmemd.agents.pi.history import PiHistory, agent_folder
from sessionmemd.formats.fields import Fields, as_fields, text_field
from sessionmemd.integration.resuming import AgentSession, FileTarget
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.index import VERSION

_HEADER_BYTES = 1024 * 1024


class PiTarget(FileTarget):
    ids = re.compile(".+", re.DOTALL)  # It is opened by its file.

    def find_file(self, conversation: AgentSession) -> Path | None:
        """An id is unique only within a working folder, and several may share one for files."""
        pattern = f"*_{glob.escape(_file_safe(conversation.id))}.jsonl"
        for file in sorted(self._folder(conversation.folder).glob(pattern)):
            with file.open("rb") as lines:
                header = as_fields(read_value(lines.readline(_HEADER_BYTES)))
            named = (text_field(header, field) for field in ("id", "timestamp", "cwd"))
            if AgentSession(*named) == conversation:
                return file
        return None

    def new_file(self, conversation: AgentSession) -> Path:
        began = re.sub("[^0-9TZ]", "-", conversation.timestamp[:40])
        return self._folder(conversation.folder) / f"{began}_{_file_safe(conversation.id)}.jsonl"

    def begin(self, conversation: AgentSession, text: str, title: str) -> Iterator[Fields]:
        def entry(kind: str, entry_id: str, **fields: object) -> Fields:
            return {"type": kind, "id": entry_id, "timestamp": conversation.timestamp, **fields}

        first, second = secrets.token_hex(4), secrets.token_hex(4)
        yield entry("session", conversation.id, version=VERSION, cwd=conversation.folder)
        message = {"customType": "sessionmemd.handover", "content": text, "display": True}
        yield entry("custom_message", first, parentId=None, **message)
        yield entry("session_info", second, parentId=first, name=title)

    def command(self, conversation: AgentSession, file: Path) -> list[str]:
        return ["pi", "--session", str(file)]

    def _folder(self, work: str) -> Path:
        if chosen := PiHistory().project_folders(Path(work)):
            return chosen[0]
        sessions = agent_folder() / "sessions"
        return sessions / "--{}--".format(re.sub(r"[/\\:]", "-", work.removeprefix("/")))


def _file_safe(session_id: str) -> str:
    return re.sub(r"[^\w.-]", "-", session_id[:100], flags=re.ASCII)
