"""The agents that a session can go on in. All of this is tested against the real programs."""

import contextlib
import glob
import os
import re
import secrets
import sqlite3
import string
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from types import MappingProxyType
from typing import ClassVar

from sessionmem.places import absolute_path
from sessionmemd.agents.claude_code import format as claude_code
from sessionmemd.agents.codex import format as codex
from sessionmemd.formats import native
from sessionmemd.formats.fields import Fields, as_fields, read_time, text_field
from sessionmemd.integration.settings_files import read_json
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.index import VERSION

_LONGEST_CLAUDE_FOLDER = 200
_HEADER_BYTES = 1024 * 1024


@dataclass(frozen=True)
class AgentSession:
    """A session as its agent knows it. `folder` is where it is to go on."""

    id: str
    timestamp: str
    folder: str


class Target(ABC):
    name: ClassVar[str]

    @abstractmethod
    def find_file(self, conversation: AgentSession) -> Path | None:
        """Return the file that the agent still has."""

    @abstractmethod
    def new_file(self, conversation: AgentSession) -> Path:
        """Return the name that the agent itself would give the file."""

    @abstractmethod
    def begin(self, conversation: AgentSession, text: str, title: str) -> Iterator[Fields]:
        """Yield the records of a new session, whose one message is `text`."""

    @abstractmethod
    def command(self, conversation: AgentSession, file: Path) -> list[str]: ...


class ClaudeCode(Target):
    name = claude_code.ClaudeCode.agent

    def find_file(self, conversation: AgentSession) -> Path | None:
        """Claude Code looks in its other projects too, as after a folder has moved."""
        own = self.new_file(conversation)
        return own if own.exists() else next(own.parents[1].glob(f"*/{own.name}"), None)

    def new_file(self, conversation: AgentSession) -> Path:
        (projects,) = claude_code.ClaudeCode().folders(os.environ, str(Path.home()))
        folder = absolute_path(projects) / _claude_folder_name(conversation.folder)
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


class Codex(Target):
    name = codex.Codex.agent

    def find_file(self, conversation: AgentSession) -> Path | None:
        """A thread may have several files, and old ones may be compressed or archived."""
        pattern = f"rollout-*{conversation.id}*.jsonl*"
        found = (max(folder.rglob(pattern), default=None) for folder in self._folders())
        return next(filter(None, found), None)

    def new_file(self, conversation: AgentSession) -> Path:
        began = datetime.fromtimestamp(read_time(conversation.timestamp) or 0)
        name = f"{began:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{conversation.id}.jsonl"
        return self._remembered_file(conversation.id) or self._folders()[0] / name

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
        folders = self._folders()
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

    def _folders(self) -> list[Path]:
        return [*map(absolute_path, codex.Codex().folders(os.environ, str(Path.home())))]


class Pi(Target):
    name = native.AGENT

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
        """pi's variable outranks the project's settings, and those the user's."""
        default, *named = native.folders(os.environ, str(Path.home()))
        sessions = absolute_path(default)
        settings = (Path(work, ".pi/settings.json"), sessions.with_name("settings.json"))
        named = named or [text_field(read_json(file), "sessionDir") for file in settings]
        if chosen := next(filter(None, named), None):
            return Path(work, os.path.expanduser(chosen))
        return sessions / "--{}--".format(re.sub(r"[/\\:]", "-", work.removeprefix("/")))


TARGETS = MappingProxyType({target.name: target for target in (ClaudeCode(), Codex(), Pi())})


def _file_safe(session_id: str) -> str:
    return re.sub(r"[^\w.-]", "-", session_id[:100], flags=re.ASCII)


def _claude_folder_name(folder: str) -> str:
    """It is made in JavaScript, so of UTF-16 units. A long one is cut and ends in a hash."""
    path = unicodedata.normalize("NFC", os.path.realpath(folder))
    units = memoryview(path.encode("utf-16", "replace")[2:]).cast("H")
    name = re.sub("[^a-zA-Z0-9]", "-", "".join(map(chr, units)))
    if len(name) <= _LONGEST_CLAUDE_FOLDER:
        return name
    number, suffix = 0, ""
    for unit in units:
        number = (31 * number + unit) % 2**32
    number = min(number, 2**32 - number)  # The magnitude, if read as a signed number.
    while number:
        number, digit = divmod(number, 36)
        suffix = (string.digits + string.ascii_lowercase)[digit] + suffix
    return f"{name[:_LONGEST_CLAUDE_FOLDER]}-{suffix or 0}"
