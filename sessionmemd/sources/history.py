"""Where one agent's sessions are. A *source* holds a session's records, in one of three ways:

    a file of lines    It only grows, so an import reads what is new.
    a rewritten file   One JSON document, or lines that revise earlier ones. It is read whole.
    a database         It holds many conversations, and the rows of one are read whole.

The stored session follows a source that is read whole: a new record goes after the message that
stands before it there, so a rewind becomes a branch. A record with a `key` is stored once, as it
is first seen. So stop before a record that the agent has yet to finish.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from sqlite3 import Connection
from typing import ClassVar

from sessionmemd.agents import AGENTS
from sessionmemd.formats.agent import Identity
from sessionmemd.formats.fields import Fields, as_fields, decode_object


class History(ABC):
    """The command line asks for folders. The daemon asks the rest, in another environment."""

    # What its sources are called, for `PurePath.match`. Its folders are searched to any depth.
    patterns: ClassVar[tuple[str, ...]] = ("*.jsonl",)
    # Where it makes git worktrees, if it does: REPOSITORY/THIS/NAME, or …/THIS/ID/REPOSITORY.
    worktrees_inside: ClassVar[str] = ""
    worktrees_apart: ClassVar[str] = ""

    @abstractmethod
    def folders(self) -> list[Path]:
        """Return where the agent keeps its sessions, by this process's environment."""

    def project_folders(self, work: Path) -> list[Path]:
        """Return any folders in which it keeps only the sessions of the working folder `work`."""
        return []

    def databases(self) -> list[Path]:
        """Return any sources that are not in `folders`, as they lie among its other files."""
        return []

    def claims(self, file: Path) -> bool:
        """Tell by its path that a file is the agent's, where its records look like another's."""
        return False

    def is_rewritten(self, file: Path) -> bool:
        return file.suffix == ".json"

    def unpack(self, file: Path, values: list[Fields]) -> Iterable[Fields]:
        """Return the records of a rewritten file. `values` is its one document, or its lines."""
        return values

    def complete(self, file: Path, identity: Identity) -> Identity:
        """Fill in what only the source's path or its neighbours tell, such as the `cwd`."""
        return identity

    def titles_file(self, file: Path) -> Path | None:
        """Return the file of lines, if any, in which the agent keeps its sessions' titles.

        The last record there that holds the session's id is given to `AgentFormat.title`.
        """
        return None

    def output_file(self, file: Path, named: str) -> Path | None:
        """Return where an `Output` belongs, for the session in `file`.

        `named` is from the conversation, so never trust it to lead outside the agent's folder.
        """
        return None

    def other_files(self, folder: Path) -> Iterable[Path]:
        """Return what else holds conversations' words, beside one of its `folders`."""
        return folder.parent.glob("*.jsonl")  # Most keep a list of all typed prompts there.

    def title_record(self, file: Path) -> Fields | None:
        """Return a record for `AgentFormat.title`, if the title is kept apart in any other way."""
        return None

    def other_names(self, file: Path, identity: Identity) -> Iterable[str]:
        """Return the names under which `DaemonStore` may have stored the session already."""
        return ()


class DatabaseHistory(History):
    """For an agent with a SQLite database, which `patterns` must match too. It may have files."""

    # All that can be read. A query that touches any other table fails.
    tables: ClassVar[frozenset[str]]

    def recognizes(self, tables: Set[str]) -> bool:
        """Tell by the names of all a database's tables whether it is the agent's."""
        return self.tables <= tables

    @abstractmethod
    def conversations(self, database: Connection) -> Iterable[str]:
        """Return their ids, each parent before its subagents."""

    @abstractmethod
    def records(self, database: Connection, conversation: str) -> Iterable[Fields]:
        """Return its rows as records, in order. There are none for an unknown id."""


@functools.cache
def histories() -> Mapping[str, History]:
    return {agent.name: agent.load("history", History)() for agent in AGENTS}


def read_text(file: Path) -> str:
    """Read a small file beside a source. One that is absent or unreadable is empty."""
    try:
        return file.read_text("utf-8-sig", "replace") if file.is_file() else ""
    except (OSError, ValueError):
        return ""


def read_object(file: Path) -> Fields:
    return as_fields(decode_object(read_text(file)))
