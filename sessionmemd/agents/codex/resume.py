"""Going on in Codex, which opens a rollout that another program wrote."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from sessionmemd.agents.codex.history import CodexHistory
from sessionmemd.formats.fields import Fields, read_time
from sessionmemd.integration.resuming import UUID, AgentSession, FileTarget


class CodexTarget(FileTarget):
    ids = UUID

    def find_file(self, conversation: AgentSession) -> Path | None:
        """A thread may have several files, and old ones may be compressed or archived."""
        pattern = f"rollout-*{conversation.id}*.jsonl*"
        found = (max(folder.rglob(pattern), default=None) for folder in CodexHistory().folders())
        return next(filter(None, found), None)

    def new_file(self, conversation: AgentSession) -> Path:
        began = datetime.fromtimestamp(read_time(conversation.timestamp) or 0)
        name = f"{began:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{conversation.id}.jsonl"
        return self._remembered_file(conversation.id) or CodexHistory().folders()[0] / name

    def begin(self, conversation: AgentSession, text: str, title: str) -> Iterator[Fields]:
        def line(kind: str, **payload: object) -> Fields:
            return {"timestamp": conversation.timestamp, "type": kind, "payload": payload}

        yield line(
            "session_meta",
            id=conversation.id,
            timestamp=conversation.timestamp,
            cwd=conversation.folder,
            originator="sessionmemd",
            cli_version="0.0.0",
            source="cli",
        )
        content = [{"type": "input_text", "text": text}]
        yield line("response_item", type="message", role="user", content=content)

    def command(self, conversation: AgentSession, file: Path) -> list[str]:
        return ["codex", "resume", conversation.id]

    def _remembered_file(self, thread: str) -> Path | None:
        """Codex keeps each thread's path in a database, and for newer threads looks only there."""
        folders = CodexHistory().folders()
        for database in sorted(folders[0].parent.glob("state_*.sqlite"), reverse=True):
            with (
                contextlib.suppress(sqlite3.Error),
                contextlib.closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as db,
            ):
                query = "SELECT rollout_path FROM threads WHERE id = ?"
                for (path,) in db.execute(query, (thread,)):
                    file = Path(os.path.normpath(str(path).removesuffix(".zst")))
                    if any(file.resolve().is_relative_to(each.resolve()) for each in folders):
                        return file
        return None
