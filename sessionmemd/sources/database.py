"""An agent's live SQLite database. It may hold credentials too, so it is never copied, and SQLite
itself is told to refuse any write, and any read of a table that the agent's folder does not list.
"""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from sessionmem.protocol.errors import Busy, InvalidSession
from sessionmemd.sources.history import DatabaseHistory, histories

MAGIC = b"SQLite format 3\0"
_WAIT_SECONDS = 5
_HARMLESS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_SCHEMA = "sqlite_master"


def is_database(file: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):
        if file.is_file():
            with file.open("rb") as stream:
                return stream.read(len(MAGIC)) == MAGIC
    return False


@contextlib.contextmanager
def open_database(file: Path) -> Iterator[tuple[str, DatabaseHistory, sqlite3.Connection]]:
    """Yield whose it is, and a connection that sees it as it was at one moment."""
    with _connect(file) as database:
        agent, history = _find_owner(file, database)
        _confine(database, history.tables | {_SCHEMA})
        yield agent, history, database


@contextlib.contextmanager
def open_tables(file: Path, *tables: str) -> Iterator[sqlite3.Connection]:
    """The same, for what an agent keeps besides its sessions."""
    with _connect(file) as database:
        _confine(database, frozenset({*tables, _SCHEMA}))
        yield database


@contextlib.contextmanager
def _connect(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        uri = f"{file.as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, _WAIT_SECONDS, uri=True)) as database:
            database.text_factory = lambda text: text.decode(errors="replace")
            database.execute("BEGIN")
            yield database
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            raise Busy(f"{file} is locked by its agent; try again") from None
        raise InvalidSession(f"{file}: the database cannot be read: {error}") from None


def _find_owner(file: Path, database: sqlite3.Connection) -> tuple[str, DatabaseHistory]:
    tables = {name for (name,) in database.execute(f"SELECT name FROM {_SCHEMA}")}
    for agent, history in histories().items():
        if isinstance(history, DatabaseHistory) and history.recognizes(tables):
            return agent, history
    raise InvalidSession(f"{file}: this database holds the sessions of no known agent")


def _confine(database: sqlite3.Connection, tables: frozenset[str]) -> None:
    def authorize(action: int, table: str | None, *_: str | None) -> int:
        is_allowed = table in tables if action == sqlite3.SQLITE_READ else action in _HARMLESS
        return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY

    database.set_authorizer(authorize)
