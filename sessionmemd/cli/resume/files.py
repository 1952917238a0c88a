"""Getting the file that an agent goes on from: the one it has, a restored one, or a handover.

A file is only ever created, whole or not at all. None of the agent's is changed or replaced.
"""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Literal

from msgspec import Struct

from sessionmem import BadRequest, Client, Excluded, Exists, NotFound
from sessionmem.protocol import jsontext
from sessionmem.protocol.limits import MEMORIES_SECONDS
from sessionmem.protocol.replies import Listed
from sessionmemd.agents import AGENTS, find_agent
from sessionmemd.cli.extraction import update_notes
from sessionmemd.cli.resume.handover import STANDING_BYTES, Standing, write_handover
from sessionmemd.cli.snapshot import Snapshot
from sessionmemd.cli.whole_file import write_whole
from sessionmemd.formats.agent import NoConversation
from sessionmemd.formats.fields import Fields, as_fields, as_list, read_time, text_field
from sessionmemd.formats.reading import formats, native_format, record_in
from sessionmemd.integration import excerpts
from sessionmemd.integration.records import Reader
from sessionmemd.integration.resuming import AgentSession, FileTarget, MessageTarget, Target
from sessionmemd.sources.history import histories
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.header import now

Outcome = Literal["found", "restored", "handed-over"]

_TITLE_BYTES = 400


class Resumption(Struct, frozen=True):
    """`command` is to be run in the folder `cwd`. What follows is stored as `session`.

    If the command itself holds the opening `message`, there is no file or session yet.
    """

    command: list[str]
    file: str | None
    cwd: str
    agent: str
    session: str | None
    outcome: Outcome
    message: str | None = None


class Resumable:
    """A stored session that is to go on in an agent, by default its own, and in a folder."""

    def __init__(self, client: Client, row: Listed, agent: str | None, folder: str | None) -> None:
        chosen = find_agent(agent or row.agent)
        if chosen is None:
            choices = " or --in ".join(each.name for each in AGENTS)
            raise BadRequest(f'no known agent wrote "{row.session}"; give --in {choices}')
        self._row, self._agent = row, chosen.name
        self._target, self._format = chosen.load("resume", Target)(), formats()[chosen.name]
        self._is_native = self._format is native_format()
        self._snapshot = Snapshot.take(client, row.session)
        header = self._snapshot.description.header or {}
        self._own = AgentSession(
            text_field(header, "id"),
            text_field(header, "timestamp"),
            folder or _require_folder(text_field(header, "cwd")),
        )

    def is_agents_own(self) -> bool:
        """No agent opens a subagent's session, nor a fork of ours, whose records name another."""
        if self._row.agent != self._agent or self._row.parent:
            return False
        if not self._target.ids.fullmatch(self._own.id):
            return False
        if self._is_native:
            return True
        if self._row.session == self._name_of(self._own.id):
            return True
        with contextlib.suppress(NoConversation):
            return self._format.identify(self._records(self._own.id), "").id == self._own.id
        return False

    def reopen(self) -> Resumption:
        """What the agent has lost, and can't be given back, is handed over."""
        if file := self._target.find_file(self._own):
            return self._resumption(self._own, file, "found")
        if not isinstance(self._target, FileTarget):
            return self.hand_over()
        try:
            lines = self._restored_lines(self._target)
        except NoConversation:
            return self.hand_over()
        file = self._target.make_room(self._own)
        moved = self._restore_outputs(file)
        _write(file, (_renamed(line, moved) for line in lines))
        return self._resumption(self._own, file, "restored")

    def write_message(self, reader: str | None = None) -> str:
        """`reader` is the name that the new session will have, if that is known."""
        chat = self._snapshot.client.session(self._row.session)
        if not chat.read_messages(limit=1).messages:
            raise BadRequest(f'"{chat.name}" has no message to go on from')
        update_notes(chat)
        standing = self._standing(reader)
        return write_handover(self._row, standing, chat.notes(), chat.messages(mask=True))

    def hand_over(self) -> Resumption:
        if isinstance(self._target, MessageTarget):
            text = self.write_message()
            command = self._target.opening_command(text)
            return Resumption(
                command, None, self._own.folder, self._agent, None, "handed-over", text
            )
        assert isinstance(self._target, FileTarget)
        title = excerpts.one_line(self._row.title or self._row.session, _TITLE_BYTES)
        new = AgentSession(self._target.new_id(), now(), self._own.folder)
        text = self.write_message(self._name_of(new.id))
        lines = map(jsontext.encode, self._target.begin(new, text, title))
        return self._resumption(new, _write(self._target.new_file(new), lines), "handed-over")

    def _standing(self, reader: str | None) -> Standing:
        """Return the pins and rules, and note for the new session's hooks that it has them."""
        project = self._row.project or self._own.folder
        try:
            reply = self._snapshot.client.brief(
                project,
                standing=True,
                reader=reader,
                max_tokens=STANDING_BYTES,
                max_bytes=STANDING_BYTES,
                timeout=MEMORIES_SECONDS,
            )
            listed = self._snapshot.client.memories(project, all=True).memories
        except Excluded:
            return Standing()
        if reader:
            Reader(reader).note(project, reply.cursor)
        own = (m for m in listed if any(each.session == self._row.session for each in m.sources))
        return Standing(reply.brief, [memory.text for memory in own if memory.state != "current"])

    def _restored_lines(self, target: FileTarget) -> Iterator[bytes]:
        if not self._is_native:
            records = self._format.restore(self._own.id, self._records)
            return map(jsontext.encode, target.adapt(self._own, records))
        lines = self._snapshot.lines()  # A transcript is the agent's file already.
        header = jsontext.split_object(next(lines)) | {"cwd": jsontext.encode(self._own.folder)}
        return chain([jsontext.join_object(header)], lines)

    def _restore_outputs(self, file: Path) -> dict[str, str]:
        """Write the outputs that belong beside `file`. Return the new paths of those that moved."""
        history, moved = histories()[self._agent], {}
        entries = (read_value(line) for line in self._snapshot.branch() if b'"outputs":' in line)
        for entry in map(as_fields, entries):
            for output in map(as_fields, as_list(entry.get("outputs"))):
                named, text = text_field(output, "path"), text_field(output, "text")
                if text and (path := history.output_file(file, named)):
                    with contextlib.suppress(Exists):
                        _write(path, [text.removesuffix("\n").encode()])
                    moved[named] = str(path)
        return {named: path for named, path in moved.items() if named != path}

    def _records(self, session_id: str, as_of: float | None = None) -> Iterator[Fields]:
        snapshot = self._snapshot
        if session_id != self._own.id:
            snapshot = _take_base(snapshot, self._name_of(session_id))
        branch = snapshot.branch(None if as_of is None else _leaf_at(snapshot, as_of))
        held = (record_in(as_fields(read_value(entry))) for entry in branch)
        return (record for each, record in held if each is self._format)

    def _name_of(self, session_id: str) -> str:
        """The name under which the agent's file is imported."""
        if not self._is_native:
            return f"{self._agent}/{session_id}"
        is_qualified = self._row.session.startswith(f"{session_id}@")
        return self._row.session if is_qualified else session_id

    def _resumption(self, conversation: AgentSession, file: Path, outcome: Outcome) -> Resumption:
        command, name = self._target.command(conversation, file), self._name_of(conversation.id)
        return Resumption(command, str(file), conversation.folder, self._agent, name, outcome)


def _require_folder(folder: str) -> str:
    if os.path.isabs(folder) and os.path.isdir(folder):
        return folder
    raise NotFound(
        f"the session's folder {folder} is gone. Bring it back, for example by cloning the "
        "project there, or add --cwd FOLDER to go on in another"
    )


def _take_base(fork: Snapshot, name: str) -> Snapshot:
    try:
        return Snapshot.take(fork.client, name)
    except NotFound:
        raise NotFound(
            f'"{fork.session}" is a fork of "{name}", which is not stored. Import that first, '
            "or go on from the fork's own turns, with --from-notes"
        ) from None


def _leaf_at(snapshot: Snapshot, time: float) -> str | None:
    """Return the last entry that was written by then."""
    leaf = None
    for entry in map(as_fields, map(read_value, snapshot.entries())):
        if (read_time(entry.get("timestamp")) or 0) <= time:
            leaf = text_field(entry, "targetId" if entry.get("type") == "leaf" else "id")
    return leaf


def _renamed(line: bytes, paths: Mapping[str, str]) -> bytes:
    for old, new in paths.items():
        line = line.replace(jsontext.encode(old)[1:-1], jsontext.encode(new)[1:-1])
    return line


def _write(file: Path, lines: Iterable[bytes]) -> Path:
    for folder in reversed(file.parents):
        folder.mkdir(0o700, exist_ok=True)
    try:
        write_whole(file, lines)
    except FileExistsError:
        raise Exists(f"{file} is in the way, and was left as it is; move it, and retry") from None
    return file
