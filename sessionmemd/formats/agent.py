"""What an agent's `format.py` provides. docs/architecture.md has a small example.

A *record* is one decoded line of the agent's file, or what its `History` makes of a document or of
rows. It is stored unchanged inside an *entry* of our transcript, whose `dialect` names the format.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, IntEnum, auto
from typing import ClassVar, Protocol

from msgspec import Struct

from sessionmemd.formats.fields import Fields, read_time
from sessionmemd.formats.message import Message


class StoredRecords(Protocol):
    def __call__(self, session_id: str, as_of: float | None = None, /) -> Iterable[Fields]:
        """Return the records of a session's branch, oldest first: today's, or that of a time."""


class Usage(Struct, frozen=True, omit_defaults=True):
    """What one API response spent. `input` leaves out the cached tokens.

    A response has one `key`, also where a fork has copied it. Of those with one key the last holds,
    in whichever session: so if the agent's ids are unique only within a file, add the time to them.
    """

    key: str
    model: str = ""
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    # In dollars, if the agent recorded it.
    cost: float | None = None
    time: float | None = None
    # If set, this is no response but a *running total* of all that was spent from then on.
    cost_since: float | None = None
    # Of a running total, each model's share. Of a response, what else it spent, as on an advisor.
    parts: tuple["Usage", ...] = ()
    # The part of `cache_write` that is kept for an hour, at a higher price.
    hour_cache_write: int = 0

    @property
    def total(self) -> int:
        if self.cost_since is not None:
            return 0
        own = self.input + self.output + self.cache_read + self.cache_write
        return own + sum(part.total for part in self.parts)


class Author(IntEnum):
    """Who gave a session its title. The higher wins."""

    NOBODY = 0
    BRIEF = 1  # It is the start of a subagent's brief.
    PROMPT = 2  # It is the start of the first request.
    AGENT = 3
    USER = 4


class Title(Struct, frozen=True):
    text: str
    author: Author


class GitState(Struct, frozen=True):
    """What an agent recorded of its repository. What it left out is empty."""

    remote: str = ""
    commit: str = ""
    branch: str = ""


class Identity(Struct, frozen=True):
    """Which session a file holds. `parents` has a subagent's ancestors' ids, the oldest first."""

    id: str
    cwd: str
    parents: tuple[str, ...] = ()
    # A project's name, which then shares nothing with the folder's or any other project.
    project: str = ""
    # The file of another agent's session that this one began as a copy of, and whether that is all.
    copy_of: str = ""
    is_only_copy: bool = False
    # The name that the program which began it gave to the agent.
    client: str = ""


class Output(Struct, omit_defaults=True):
    """A call's whole result, which the agent has put in the file that a record names as `path`."""

    call: str
    path: str
    text: str | None = None


class NoConversation(Exception):
    """The file is the agent's, but holds nothing worth a session. The text says why."""


class Keep(Enum):
    """How an imported record is stored."""

    MESSAGE = auto()
    # Its reading is the summary that replaces all before it.
    COMPACTION = auto()
    # It is no message, but is needed: a title, a count of tokens, a file's header.
    ASIDE = auto()
    UNKNOWN = auto()


class Kept(Struct, frozen=True):
    """A converter's decision to store a record."""

    how: Keep
    # What identifies the record within its session, if less than its whole content.
    key: str = ""
    # The record undoes earlier ones. Given the branch's records, newest first, this says how many.
    undoes: Callable[[Iterator[Fields]], int] | None = None
    # In an agent's own tree, the key of the record that it goes on from.
    follows: str = ""
    # What it spent, where only the records before it can tell.
    usage: Usage | None = None
    # It looks like a prompt, but another agent wrote it.
    from_agent: bool = False
    # It is a prompt that a script sent, where only the records before it can tell.
    by_script: bool = False
    # The key of the last record of a branch that was undone in error. It comes back, and all that
    # was said meanwhile follows it.
    rejoins: str = ""
    # It was copied from the session in `Identity.copy_of`, where it was said at this time.
    copied: float | None = None


class Converter(Struct):
    """Decides on a file's records, in order. It is saved between imports, so keep it small."""

    # How many of the next records `foresee` is shown.
    foresight: ClassVar[int] = 0

    def convert(self, record: Fields) -> Kept | None:
        """Return None for bookkeeping, which is left out."""
        raise NotImplementedError

    def foresee(self, following: Sequence[Fields]) -> None:
        """Look at the records after the one that `convert` gets next, as far as they exist yet."""


class AgentFormat(ABC):
    """One agent's records. No method raises for any JSON value."""

    # The name in `--agent` and in session names.
    agent: ClassVar[str]
    # The value of `dialect` in the entries that hold its records.
    dialect: ClassVar[str]
    converter: ClassVar[type[Converter]]

    @abstractmethod
    def recognizes(self, record: Fields) -> bool:
        """Tell whether this can only be one of the agent's records, or its whole document."""

    def accepts(self, record: Fields) -> bool:
        """The same for a file that is known to be the agent's, as by the folder that it is in."""
        return self.recognizes(record)

    @abstractmethod
    def identify(self, records: Iterator[Fields], file_name: str) -> Identity:
        """Read as few of a file's first records as need be. Raises NoConversation."""

    @abstractmethod
    def read(self, entry_id: str, record: Fields) -> Message | None:
        """Return what a record says, or None if it is no message."""

    def is_message(self, record: Fields) -> bool:
        """Tell cheaply whether `read` would give a message, if bookkeeping is stored as one too."""
        return True

    def outputs(self, record: Fields) -> list[Output]:
        """Return the results that the record only previews. `History.output_file` finds them."""
        return []

    def time(self, record: Fields) -> float | None:
        return read_time(record.get("timestamp"))

    def essence(self, record: Fields) -> Fields:
        """Return what identifies a record that has no key, even if its file is rewritten."""
        return record

    def git_state(self, record: Fields) -> GitState | None:
        """Return what one of a session's first records says of the repository."""
        return None

    def title(self, record: Fields) -> Title | None:
        return None

    def sent_part(self, record: Fields) -> Fields | None:
        """Return the message inside a record as its API is sent it, or None to go by `read`."""
        return None

    def can_rewind(self, record: Fields) -> bool:
        """For a format that clients append in a line: see `formats.stems`."""
        return False

    def imported_name(self, name: str) -> str | None:
        """Return the name that an import gives to what a client has stored under `name`."""
        return None

    def usage(self, record: Fields) -> Usage | None:
        return None

    def restore(self, session_id: str, stored: StoredRecords) -> Iterator[Fields]:
        """Yield the records of a file from which the agent resumes one of its sessions.

        Importing that file must add no message to the session.
        """
        yield from stored(session_id)
