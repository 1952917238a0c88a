"""How a session goes on in an agent. Its `resume.py` subclasses `FileTarget` or `MessageTarget`."""

import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from sessionmemd.formats.fields import Fields

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(frozen=True)
class AgentSession:
    """A session as its agent knows it. `folder` is where it is to go on."""

    id: str
    timestamp: str
    folder: str


class Target(ABC):
    # The ids that the agent can open. An id is stored text, and becomes a word of a command.
    ids: ClassVar[re.Pattern[str]] = re.compile(r"\w[\w.-]{0,99}", re.ASCII)

    @abstractmethod
    def find_file(self, conversation: AgentSession) -> Path | None:
        """Return the file or the database in which the agent still has the session."""

    @abstractmethod
    def command(self, conversation: AgentSession, file: Path) -> list[str]:
        """Return the words that open a session which the agent has."""


class FileTarget(Target):
    """The agent opens files that we write: its own sessions restored, and others' handed over."""

    def new_id(self) -> str:
        return str(uuid.uuid4())

    @abstractmethod
    def new_file(self, conversation: AgentSession) -> Path:
        """Return the name that the agent itself would give the file."""

    def make_room(self, conversation: AgentSession) -> Path:
        """Return where a session that the agent has lost must be written, for it to be found."""
        return self.new_file(conversation)

    def adapt(self, conversation: AgentSession, records: Iterator[Fields]) -> Iterator[Fields]:
        """Add what the agent needs today to restored records, or raise NoConversation."""
        return records

    @abstractmethod
    def begin(self, conversation: AgentSession, text: str, title: str) -> Iterator[Fields]:
        """Yield the records of a new session, whose one message is `text`."""


class MessageTarget(Target):
    """We can't write the agent's sessions, so it is started with the notes as its first message."""

    @abstractmethod
    def opening_command(self, text: str) -> list[str]:
        """Return the words that start it. `text` must be one of them, whole."""
