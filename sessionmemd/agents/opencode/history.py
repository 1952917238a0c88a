"""OpenCode keeps a session, its messages and their parts in one of three forms:

opencode.db    the tables `session`, `message` and `part`
storage/       before that, a file for each: session/PROJECT/ID.json, message/SESSION/ID.json
               and part/MESSAGE/ID.json. They stay when it moves them into the database.
an export      one document, {info, messages}
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from sqlite3 import Connection

from sessionmem.protocol.errors import InvalidSession
from sessionmemd.agents.opencode.hooks import data_folder, find_databases
from sessionmemd.agents.opencode.records import make_records
from sessionmemd.formats.fields import Fields, as_fields, as_list, decode_object, text_field
from sessionmemd.sources.database import open_database
from sessionmemd.sources.history import DatabaseHistory, read_object

_DATABASES = "opencode*.db"


class OpenCodeHistory(DatabaseHistory):
    patterns = (_DATABASES, "session/*/ses_*.json")
    tables = frozenset({"session", "message", "part"})

    def folders(self) -> list[Path]:
        """The folder above also holds its login, and whole repositories."""
        return [data_folder() / "storage/session"]

    def databases(self) -> list[Path]:
        return find_databases()

    def other_files(self, folder: Path) -> Iterable[Path]:
        return [*folder.parent.glob("part/*/*"), *folder.parent.parent.glob("tool-output/*")]

    def conversations(self, database: Connection) -> Iterable[str]:
        return [id_ for (id_,) in database.execute("SELECT id FROM session ORDER BY time_created")]

    def records(self, database: Connection, conversation: str) -> Iterable[Fields]:
        if not (session := _read_session(database, conversation)):
            return ()
        parents = _find_parents(session, lambda parent: _read_session(database, parent))
        return make_records(session, parents, _read_messages(database, conversation))

    def unpack(self, file: Path, values: list[Fields]) -> Iterable[Fields]:
        document = values[0]
        if "messages" in document:
            session = as_fields(document.get("info"))
            messages = map(as_fields, as_list(document["messages"]))
            return make_records(session, _find_parents(session, lambda _: {}), messages)
        storage, session_id = file.parent.parent.parent, text_field(document, "id")
        if any(holds_session(each, session_id) for each in storage.parent.glob(_DATABASES)):
            return ()
        parents = _find_parents(document, lambda id_: read_object(file.parent / f"{id_}.json"))
        return make_records(document, parents, _read_files(storage, file.stem))


def holds_session(file: Path, session_id: str) -> bool:
    with contextlib.suppress(InvalidSession), open_database(file) as (_, _, database):
        return bool(_read_session(database, session_id))
    return False


def _find_parents(session: Fields, read: Callable[[str], Fields]) -> list[str]:
    parents: list[str] = []
    while (parent := text_field(session, "parentID")) and parent not in parents:
        parents.insert(0, parent)
        session = read(parent)
    return parents


def _read_session(database: Connection, session_id: str) -> Fields:
    columns = "parent_id, directory, title, time_created, revert, permission"
    query = f"SELECT {columns} FROM session WHERE id = ?"
    if (row := database.execute(query, [session_id]).fetchone()) is None:
        return {}
    parent, directory, title, created, revert, permission = row
    return {
        "id": session_id,
        "parentID": parent,
        "directory": directory,
        "title": title,
        "time": {"created": created},
        "revert": _decode(revert),
        "permission": _decode(f'{{"rules": {permission}}}').get("rules"),
    }


def _read_messages(database: Connection, session_id: str) -> Iterator[Fields]:
    query = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    for id_, data in database.execute(query, [session_id]):
        parts = database.execute("SELECT data FROM part WHERE message_id = ? ORDER BY id", [id_])
        yield {"info": {**_decode(data), "id": id_}, "parts": [_decode(part) for (part,) in parts]}


def _read_files(storage: Path, session_id: str) -> Iterator[Fields]:
    """The names of its files sort by their time."""
    for file in sorted((storage / "message" / session_id).glob("*.json")):
        parts = sorted((storage / "part" / file.stem).glob("*.json"))
        yield {"info": read_object(file), "parts": list(map(read_object, parts))}


def _decode(column: object) -> Fields:
    return as_fields(decode_object(str(column)))
