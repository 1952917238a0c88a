"""Opening a source: telling whose it is, which kind, and which session it holds."""

import codecs
import contextlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import Struct

from sessionmem.protocol import jsontext, requests
from sessionmem.protocol.errors import BadRequest, InvalidSession, NotFound
from sessionmemd.formats.agent import AgentFormat, GitState, Identity
from sessionmemd.formats.fields import Fields, as_fields
from sessionmemd.formats.reading import dialects, formats, native_format
from sessionmemd.sessions.importing.source import (
    FileSource,
    Snapshot,
    Source,
    file_size,
    modification_time,
    open_file,
    require_bounded,
)
from sessionmemd.sessions.lease import Peer
from sessionmemd.sessions.registry import Registry
from sessionmemd.sources import database
from sessionmemd.sources.history import histories
from sessionmemd.sources.hosts import list_if_guest
from sessionmemd.storage.fingerprint import Fingerprint
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.reader import FileChanged
from sessionmemd.workers import pool
from sessionmemd.workers.bundling import Bundler

TASK = "importing"
_TITLES_BYTES = 4 * 1024 * 1024
# A file may start with this many records of types that no format knows.
_TELLING_RECORDS = 100

SourceT = TypeVar("SourceT", bound=Source, covariant=True)


class Opening(Struct, frozen=True):
    """What a source's first records tell. A file of nobody's is taken for a native one."""

    agent_format: AgentFormat
    identity: Identity
    time: float
    # Only its texts, since the rest may be huge.
    first_record: Fields
    # The session's line in the agent's file of titles.
    title_line: bytes = b""
    git: GitState | None = None
    # The agent that ran this one for someone, if any.
    host: str = ""


class Job(Struct, Generic[SourceT], frozen=True):
    """One import. `name` is the session that was asked for, if any."""

    registry: Registry
    bundler: Bundler
    peer: Peer
    source: SourceT
    opening: Opening
    name: str | None
    is_automatic: bool

    @property
    def agent(self) -> str:
        return self.opening.agent_format.agent


async def open_bounded(
    bundler: Bundler, request: requests.Import, files: contextlib.ExitStack
) -> tuple[Source, Opening]:
    """As `open_source`, with the reading done in a worker, which opens the source for itself."""
    job, work = pool.Job(TASK, None), partial(_open_and_close, request)
    found, opening = await bundler.run(job, file_size(request.file), work)
    if isinstance(found, Source):
        return found, opening
    return _open_again(request.file, found, files), opening


def _open_and_close(request: requests.Import) -> tuple[Source | Fingerprint, Opening]:
    with contextlib.ExitStack() as files:
        source, opening = open_source(request, files)
        return source.file.fingerprint() if isinstance(source, FileSource) else source, opening


def _open_again(path: str, seen: Fingerprint, files: contextlib.ExitStack) -> FileSource:
    file = files.enter_context(open_file(path))
    if not file.fingerprint().is_same_file(seen):
        raise FileChanged
    return FileSource(path, file)


def open_source(request: requests.Import, files: contextlib.ExitStack) -> tuple[Source, Opening]:
    """This blocks. A file stays open until `files` is closed. Raises NoConversation."""
    if request.agent is not None and request.agent not in formats():
        raise BadRequest(f"`agent` must be one of {', '.join(formats())}")
    modified = modification_time(request.file)
    source: Source
    if request.conversation is None:
        file = FileSource(request.file, files.enter_context(open_file(request.file)))
        agent_format, source = _read_file(file, request.agent)
    else:
        # Only SQLite opens it: closing any other descriptor of a file drops the process's locks.
        agent_format, source = _read_rows(request.file, request.conversation, request.agent)
    return source, _identify(agent_format, source, modified)


def _read_file(source: FileSource, agent: str | None) -> tuple[AgentFormat, Source]:
    path = Path(source.path)
    if source.file.read_at(0, len(database.MAGIC)) == database.MAGIC:
        raise BadRequest(f"{path} is a database; name one of its sessions in `conversation`")
    agent = agent or next((name for name, each in histories().items() if each.claims(path)), None)
    document = _read_document(source) if path.suffix == ".json" else {}
    agent_format = _recognize([document] if document else source.records(), agent)
    if agent_format is None and agent not in (None, native_format().agent):
        raise InvalidSession(f"{path}: this is no session file of {agent}")
    if agent_format is None or agent_format is native_format():
        return native_format(), source
    history = histories()[agent_format.agent]
    if not history.is_rewritten(path):
        return agent_format, source
    require_bounded(source.path, source.size)
    values = [document] if document else list(source.records())
    return agent_format, Snapshot(source.path, history.unpack(path, values))


def _read_document(source: FileSource) -> Fields:
    """It is empty unless the whole file is one JSON object."""
    require_bounded(source.path, source.size)
    text = source.file.read_at(0, source.size).removeprefix(codecs.BOM_UTF8)
    return as_fields(read_value(text))


def _recognize(records: Iterable[Fields], agent: str | None) -> AgentFormat | None:
    candidates = (*dialects().values(), native_format())
    for record in islice(records, _TELLING_RECORDS):
        if agent and formats()[agent].accepts(record):
            return formats()[agent]
        if found := next((each for each in candidates if each.recognizes(record)), None):
            return None if agent else found
    return None


def _read_rows(path: str, conversation: str, agent: str | None) -> tuple[AgentFormat, Source]:
    with database.open_database(Path(path)) as (owner, history, connection):
        if agent not in (None, owner):
            raise InvalidSession(f"{path}: this is no database of {agent}")
        return formats()[owner], Snapshot(path, history.records(connection, conversation))


def _identify(agent_format: AgentFormat, source: Source, modified: float) -> Opening:
    path, history = Path(source.path), histories()[agent_format.agent]
    first: list[Fields] = []
    times: list[float] = []
    states: list[GitState] = []

    def read_records() -> Iterator[Fields]:
        for record in source.records():
            if not first:
                first.append({key: each for key, each in record.items() if isinstance(each, str)})
            if not times and (time := agent_format.time(record)):
                times.append(time)
            if not states and (state := agent_format.git_state(record)):
                states.append(state)
            yield record

    identity = history.complete(path, agent_format.identify(read_records(), path.name))
    list_if_guest(agent_format, path, identity, source.records())
    titles = history.titles_file(path)
    title_line = _last_line_with(str(titles), identity.id) if titles else b""
    if title := history.title_record(path):
        title_line = jsontext.encode(title)
    began = times[0] if times else modified
    git = next(iter(states), None)
    return Opening(agent_format, identity, began, first[0] if first else {}, title_line, git)


def _last_line_with(path: str, session_id: str) -> bytes:
    try:
        with open_file(path) as file:
            size = file.fingerprint().size
            text = file.read_at(max(0, size - _TITLES_BYTES), min(size, _TITLES_BYTES))
    except (BadRequest, NotFound):
        return b""
    found = text.rfind(jsontext.encode(session_id))
    return text[text.rfind(b"\n", 0, found) + 1 :].partition(b"\n")[0] if found >= 0 else b""
