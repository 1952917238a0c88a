"""Copilot CLI keeps `session-state/ID/events.jsonl`, with a `workspace.yaml` beside it.

Before that it kept `session-state/ID.jsonl`, and at first one JSON document for each session, in
`history-session-state/`. It converts both to the newer form as it opens them.
"""

import re
import uuid
from collections.abc import Iterator
from pathlib import Path

from sessionmemd.agents.copilot_cli.hooks import settings_folder
from sessionmemd.formats.agent import Identity, NoConversation
from sessionmemd.formats.fields import Fields, as_fields, as_list, decode_object, text_field
from sessionmemd.sources.history import History, read_text

_SETTING = re.compile(r"^(\w+): (.*)$", re.MULTILINE)


class CopilotCliHistory(History):
    patterns = ("events.jsonl", "session-state/*.jsonl", "history-session-state/*.json")

    def folders(self) -> list[Path]:
        return [settings_folder() / "session-state", settings_folder() / "history-session-state"]

    def unpack(self, file: Path, values: list[Fields]) -> Iterator[Fields]:
        """Its `timeline` has the times, and the prompts as they were typed."""
        session_id, began = text_field(values[0], "sessionId"), values[0].get("startTime")
        steps = [(began, "session.start", start_data(session_id, began))]
        for entry in map(as_fields, as_list(values[0].get("timeline"))):
            if entry.get("isStreaming"):
                continue
            steps += [(entry.get("timestamp"), kind, data) for kind, data in _events_of(entry)]
        for number, (time, kind, data) in enumerate(steps):
            key = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{session_id} {number} {time}"))
            data = {**data, "messageId": key} if kind == "assistant.message" else data
            yield {"type": kind, "data": data, "id": key, "timestamp": time, "parentId": None}

    def complete(self, file: Path, identity: Identity) -> Identity:
        if file.name != "events.jsonl":
            for newer in session_files(file.parent.parent, identity.id):
                if newer == file:
                    break
                if newer.is_file():
                    raise NoConversation(f"Copilot CLI has converted it to {newer}")
        cwd = identity.cwd or _read_workspace(file).get("cwd", "")
        # With no folder known, it is to share nothing with any other session.
        return Identity(identity.id, cwd, project="" if cwd else f"copilot-cli-{identity.id[:8]}")

    def other_files(self, folder: Path) -> list[Path]:
        """Its list of typed prompts, and its own index of all sessions."""
        names = ("command-history-state.json", "session-store.db", "session-store.db-wal")
        return [folder.parent / name for name in names]

    def title_record(self, file: Path) -> Fields | None:
        """A name that the person has not given is, at first, only a copy of their prompt."""
        workspace = _read_workspace(file)
        if workspace.get("user_named") != "true" or not workspace.get("name"):
            return None
        return {"type": "session.title_changed", "data": {"title": workspace["name"]}}


def session_files(home: Path, session_id: str) -> list[Path]:
    """Return where the session is in the two forms of lines, the current one first."""
    folder = home / "session-state"
    return [folder / session_id / "events.jsonl", folder / f"{session_id}.jsonl"]


def start_data(session_id: str, time: object) -> Fields:
    """Return the least with which Copilot CLI opens a session."""
    versions = {"version": 1, "producer": "sessionmemd", "copilotVersion": "0.0.0"}
    return {"sessionId": session_id, "startTime": time, **versions}


def _events_of(entry: Fields) -> Iterator[tuple[str, Fields]]:
    match entry.get("type"):
        case "user":
            yield "user.message", {"content": text_field(entry, "text")}
        case "copilot":
            yield "assistant.message", {"content": text_field(entry, "text")}
        case "tool_call_completed":
            call, result = {"toolCallId": entry.get("callId")}, as_fields(entry.get("result"))
            request = call | {"name": entry.get("name"), "arguments": entry.get("arguments")}
            yield "assistant.message", {"content": "", "toolRequests": [request]}
            outcome = {"success": result.get("type") == "success"}
            output = {"result": {"content": text_field(result, "log")}}
            yield "tool.execution_complete", {**call, **outcome, **output}


def _read_workspace(file: Path) -> dict[str, str]:
    """It is flat YAML. A value of several lines is left out."""
    settings = _SETTING.findall(read_text(file.with_name("workspace.yaml")))
    return {name: _unquoted(value) for name, value in settings if not value.startswith(("|", ">"))}


def _unquoted(value: str) -> str:
    if value.startswith('"'):
        return text_field(as_fields(decode_object(f'{{"text":{value}}}')), "text")
    return value[1:-1].replace("''", "'") if value.startswith("'") else value
