"""Each of OpenClaw's assistants has a folder, `agents/NAME/`, with its sessions as pi's lines:

    agent/openclaw-agent.sqlite   `transcript_events` has the lines, and `session_windows` the keys
    sessions/ID.jsonl             before that, with the keys in `sessions.json`; and its archives

A *key* says which chat a session is. Each record that we make is `{"openclaw": LINE}`. The header's
also has the stored session's `id`, `project`, `parents` and `title`.
"""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Connection

from sessionmem.protocol.errors import InvalidSession
from sessionmemd.agents.openclaw import people
from sessionmemd.agents.openclaw.hooks import DATABASE, state_folder
from sessionmemd.agents.openclaw.turns import active_branch, assign
from sessionmemd.formats.agent import Identity
from sessionmemd.formats.fields import Fields, as_fields, decode_object, strings_in, text_field
from sessionmemd.sources.database import is_database, open_database
from sessionmemd.sources.history import DatabaseHistory, read_object

_FILES = ("sessions/*.jsonl", "sessions/*.jsonl.reset.*", "sessions/*.jsonl.deleted.*")
_NO_SESSIONS = (".trajectory.", ".checkpoint.")
_CHANNEL_FIELDS = ("channel", "lastChannel", "origin", "deliveryContext")


@dataclass(frozen=True)
class _Session:
    """`is_local` if it is known that no channel has used it."""

    id: str
    key: str
    entries: list[Fields]
    is_local: bool
    title: str = ""
    spawned_by: str = ""

    def divide(self) -> dict[str, list[Fields]]:
        """Return each person's entries. A session that is not shared has one part."""
        branch = active_branch(self.entries)
        if not people.is_shared(self.key):
            return {people.OWNER: branch}
        parts: dict[str, list[Fields]] = {}
        for person, entry in assign(branch, people.OWNER if self.is_local else people.UNKNOWN):
            if entry.get("type") != "custom" and not text_field(entry, "type").endswith("_change"):
                parts.setdefault(person, []).append(entry)
        return parts

    def identify(self, person: str) -> Identity:
        """`complete` puts the assistant's name into the project's, as only the path tells it."""
        project = people.name_project("", self.id, self.key, person)
        cwd = text_field(self.entries[0], "cwd")
        return Identity(people.name_part(self.id, self.key, person), cwd, project=project)


class OpenClawHistory(DatabaseHistory):
    patterns = (DATABASE, *_FILES)
    tables = frozenset({"transcript_events", "session_windows", "session_nodes"})

    def folders(self) -> list[Path]:
        """The folders beside these hold logins, and other agents' files."""
        return sorted(state_folder().glob("agents/*/sessions"))

    def databases(self) -> list[Path]:
        return sorted(state_folder().glob(f"agents/*/{DATABASE}"))

    def claims(self, file: Path) -> bool:
        """Read as pi's, all its people's words would go to the workspace's project."""
        return file.match("agents/*/sessions/*") or file.with_name("sessions.json").is_file()

    def is_rewritten(self, file: Path) -> bool:
        return True

    def complete(self, file: Path, identity: Identity) -> Identity:
        assistant = file.parent.parent.name
        project = identity.project.replace("openclaw::", f"openclaw:{assistant}:", 1)
        return Identity(identity.id, identity.cwd, identity.parents, project)

    def conversations(self, database: Connection) -> Iterable[str]:
        query = "SELECT session_id FROM session_windows ORDER BY created_at"
        for (id_,) in database.execute(query).fetchall():
            if _first_version(database, id_) == id_ and (session := _read_session(database, id_)):
                yield from (session.identify(person).id for person in session.divide())

    def records(self, database: Connection, conversation: str) -> Iterable[Fields]:
        session_id = people.session_of(conversation)
        if session := _read_session(database, session_id):
            parts = session.divide()
            for person, entries in parts.items():
                if people.name_part(session_id, session.key, person) == conversation:
                    identity = _place(database, session, person)
                    return _records(session, identity, entries, len(parts))
        return ()

    def unpack(self, file: Path, values: list[Fields]) -> Iterable[Fields]:
        """A file is one stored session. If several people spoke in it, it is nobody's."""
        session_id = text_field(values[0], "id")
        if any(mark in file.name for mark in _NO_SESSIONS):
            return ()
        if _holds_session(file.parent.parent / DATABASE, session_id):
            return ()
        key, facts = _look_up(file, session_id)
        channels = set(strings_in([facts.get(name) for name in _CHANNEL_FIELDS]))
        title = text_field(facts, "label", "displayName")
        session = _Session(session_id, key, values, bool(key) and not channels, title)
        speakers = list(session.divide())
        identity = session.identify(speakers[0] if len(speakers) == 1 else people.UNKNOWN)
        return _records(session, identity, active_branch(values), len(speakers))


def find_current_key(file: Path, session_id: str) -> str:
    """Return the key that opens the session, or "" if its chat has gone on to another."""
    if not is_database(file):
        return _look_up(file, session_id)[0]
    with contextlib.suppress(InvalidSession), open_database(file) as (_, _, database):
        query = """
            SELECT session_key, current_session_id FROM session_windows
            JOIN session_nodes USING (session_key) WHERE session_id = ?
        """
        for key, current in database.execute(query, [session_id]).fetchall():
            if _first_version(database, current) == session_id:
                return str(key)
    return ""


def _holds_session(file: Path, session_id: str) -> bool:
    with contextlib.suppress(InvalidSession), open_database(file) as (_, _, database):
        query = "SELECT 1 FROM transcript_events WHERE session_id = ?"
        return database.execute(query, [session_id]).fetchone() is not None
    return False


def _look_up(file: Path, session_id: str) -> tuple[str, Fields]:
    """Return the key of a session that is a file, and what the index beside it says."""
    index = read_object(file.with_name("sessions.json"))
    key = next((k for k in index if as_fields(index[k]).get("sessionId") == session_id), "")
    return key, as_fields(index.get(key))


def _records(
    session: _Session, identity: Identity, entries: list[Fields], parts: int
) -> Iterator[Fields]:
    if not any(entry.get("type") == "message" for entry in entries):
        return
    header = {"type": "session", "cwd": identity.cwd, "timestamp": entries[0].get("timestamp")}
    yield {
        "openclaw": header,
        "id": identity.id,
        "key": session.key,
        "project": identity.project,
        "parents": identity.parents,
        "title": session.title if parts == 1 else "",
    }
    yield from ({"openclaw": entry} for entry in entries)


def _read_session(database: Connection, session_id: str) -> _Session | None:
    """A rewind copies a session under a new id. It keeps the first id, and has the last lines."""
    first_id = last_id = _first_version(database, session_id)
    later = "SELECT session_id FROM session_windows WHERE previous_session_id = ?"
    seen = set()
    while last_id not in seen:
        seen.add(last_id)
        successors = (id_ for (id_,) in database.execute(later, [last_id]).fetchall())
        last_id = next((id_ for id_ in successors if _is_copy(database, id_, last_id)), last_id)
    query = """
        SELECT own.session_key, channel, coalesce(node.label, node.display_name), own.spawned_by
        FROM session_windows AS own LEFT JOIN session_nodes AS node
        ON node.current_session_id = own.session_id WHERE session_id = ?
    """
    row = database.execute(query, [last_id]).fetchone()
    query = "SELECT event_json FROM transcript_events WHERE session_id = ? ORDER BY seq"
    entries = [
        as_fields(decode_object(str(line))) for (line,) in database.execute(query, [last_id])
    ]
    if row is None or not entries:
        return None
    key, channel, title, spawned_by = (str(value or "") for value in row)
    return _Session(first_id, key, entries, not channel, title, spawned_by)


def _first_version(database: Connection, session_id: str) -> str:
    query = "SELECT previous_session_id FROM session_windows WHERE session_id = ?"
    seen = set()
    while session_id not in seen:
        seen.add(session_id)
        for (previous,) in database.execute(query, [session_id]).fetchall():
            if previous and _is_copy(database, session_id, previous):
                session_id = previous
    return session_id


def _is_copy(database: Connection, one: str, other: str) -> bool:
    query = "SELECT event_json FROM transcript_events WHERE session_id = ? ORDER BY seq LIMIT 1, 1"
    first, second = (database.execute(query, [id_]).fetchone() for id_ in (one, other))
    return first is not None and first == second


def _place(database: Connection, session: _Session, person: str, depth: int = 8) -> Identity:
    """A subagent belongs with the part in which it was spawned."""
    own = session.identify(person)
    if not people.is_subagent(session.key) or depth == 0:
        return own
    # For a direct message in the main session, `spawned_by` has a key that no session has.
    main = ":".join([*session.spawned_by.split(":")[:2], "main"])
    query = """
        SELECT session_id FROM session_windows JOIN transcript_events USING (session_id)
        WHERE session_key IN (?, ?) AND instr(event_json, ?) LIMIT 1
    """
    row = database.execute(query, [session.spawned_by, main, session.key]).fetchone()
    if row and (parent := _read_session(database, row[0])):
        spawners = (
            speaker
            for speaker, entries in parent.divide().items()
            if any(_spawns(entry, session.key) for entry in entries)
        )
        if speaker := next(spawners, None):
            above = _place(database, parent, speaker, depth - 1)
            return Identity(own.id, own.cwd, (*above.parents, above.id), above.project)
    return own


def _spawns(entry: Fields, key: str) -> bool:
    message = as_fields(entry.get("message"))
    is_result = message.get("toolName") == "sessions_spawn"
    return is_result and any(key in text for text in strings_in(message))
