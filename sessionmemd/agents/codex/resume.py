"""Going on in Codex, which opens a rollout that another program wrote."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from sessionmemd.agents.codex.history import CodexHistory, database_folder, read_settings
from sessionmemd.agents.codex.paging import Turns, paginate
from sessionmemd.formats.agent import NoConversation
from sessionmemd.formats.fields import Fields, as_fields, read_time, text_field
from sessionmemd.integration.resuming import UUID, AgentSession, FileTarget
from sessionmemd.integration.wiring import WiringError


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
        return CodexHistory().folders()[0] / name

    def make_room(self, conversation: AgentSession) -> Path:
        """Codex may still list the thread, with an index of the byte offsets in its lost file.

        So do as it does for a rewind: point the thread to a file with a new rollout id.
        """
        file = self.new_file(conversation)
        renewed = file.with_stem(f"{file.stem}_{self.new_id()}")
        databases = database_folder(Path(conversation.folder)).glob("state_*.sqlite")
        database = max(databases, key=lambda each: (len(each.name), each.name), default=None)
        if database is None:
            return file
        try:
            with contextlib.closing(sqlite3.connect(database)) as db, db:
                change = "UPDATE threads SET rollout_path = ? WHERE id = ?"
                is_listed = db.execute(change, (os.fspath(renewed), conversation.id)).rowcount
        except sqlite3.Error as error:
            raise WiringError(
                f"Codex's list of threads, {database}, can't be updated: {error}. "
                "Close Codex and retry, or go on with --from-notes"
            ) from None
        return renewed if is_listed else file

    def adapt(self, conversation: AgentSession, records: Iterator[Fields]) -> Iterator[Fields]:
        header = next(records, {})
        if header.get("type") != "session_meta":
            raise NoConversation("Codex no longer opens a rollout of this form")
        meta = as_fields(header.get("payload"))
        provider = text_field(meta, "model_provider") or _configured_provider()
        header = {**header, "payload": {**meta, "model_provider": provider}}
        return paginate(header, Turns(conversation.id).around(records))

    def begin(self, conversation: AgentSession, text: str, title: str) -> Iterator[Fields]:
        """The turn is only for the screen and the list of threads. A rewind keeps `text`."""
        now, turns = conversation.timestamp, Turns(conversation.id)

        def line(kind: str, **payload: object) -> Fields:
            return {"timestamp": now, "type": kind, "payload": payload}

        header = line(
            "session_meta",
            id=conversation.id,
            timestamp=now,
            cwd=conversation.folder,
            originator="sessionmemd",
            cli_version="0.0.0",
            source="cli",
            model_provider=_configured_provider(),
        )
        content = [{"type": "input_text", "text": text}]
        records = [
            line("response_item", type="message", role="user", content=content),
            turns.start(now),
            turns.prompt(now, f"Handed over: {title}"),
            turns.answer(now, "sessionmemd has given the model its notes and its latest turns."),
            *turns.end(now),
        ]
        return paginate(header, records)

    def command(self, conversation: AgentSession, file: Path) -> list[str]:
        return ["codex", "resume", conversation.id]


def _configured_provider() -> str:
    """Codex's screen refuses a thread that names no provider."""
    return text_field(read_settings(), "model_provider") or "openai"
