"""The records that we make of an OpenCode session, in whichever form it was kept.

    {"opencode": "session", "id", "directory", "title", "parents", "time"}
    {"opencode": "message", "parts", …}   and the fields of its `info`. Its tools have no output.
    {"opencode": "result", "id", "callID", "tool", "status", "output", "metadata", "time"}

Copies of whole files, which it keeps for its screen's diffs, are left out.
"""

import re
from collections.abc import Iterable, Iterator

from sessionmemd.formats.fields import Fields, as_fields, as_list, text_field

# `opencode run` creates a session in which nobody can be asked.
_RULE_OF_A_RUN = {"permission": "question", "action": "deny", "pattern": "*"}
# It also puts quotation marks around each argument that has a space.
_QUOTED_BY_A_RUN = re.compile(r'"((?:\\"|[^"])*+)"(?=\n|\Z)')


def make_records(
    session: Fields, parents: list[str], messages: Iterable[Fields]
) -> Iterator[Fields]:
    header = {name: session.get(name) for name in ("id", "directory", "title")}
    header |= {"parents": parents, "time": {"created": _time_of(session).get("created")}}
    began_as_run = _RULE_OF_A_RUN in as_list(session.get("permission"))
    for number, message in enumerate(_finished(_not_undone(messages, session))):
        if number == 0:
            yield {"opencode": "session", **header}
        info = as_fields(message.get("info"))
        parts = list(map(as_fields, as_list(message.get("parts"))))
        record = {**info, "opencode": "message", "summary": info.get("summary") is True}
        record["parts"] = list(map(_without_output, parts))
        if began_as_run and info.get("role") == "user":
            # A person may have gone on with it at the screen.
            unquoted = list(map(_unquote, parts))
            record |= {"parts": unquoted, "run": number == 0 or unquoted != parts}
        yield record
        yield from (_result(info, part) for part in parts if part.get("type") == "tool")


def _not_undone(messages: Iterable[Fields], session: Fields) -> Iterator[Fields]:
    """What /undo takes back is only deleted at the next prompt."""
    revert = as_fields(session.get("revert"))
    for message in messages:
        if revert and as_fields(message.get("info")).get("id") == revert.get("messageID"):
            if revert.get("partID"):
                yield message
            return
        yield message


def _finished(messages: Iterable[Fields]) -> Iterator[Fields]:
    """A message is written part by part. It is whole if it says so, or a later answer has begun."""
    waiting: list[Fields] = []
    for message in messages:
        info = as_fields(message.get("info"))
        if info.get("role") == "assistant":
            yield from waiting
            waiting = []
        if _time_of(info).get("completed"):
            yield message
        else:
            waiting.append(message)


def _time_of(fields: Fields) -> Fields:
    return as_fields(fields.get("time"))


def _unquote(part: Fields) -> Fields:
    text = text_field(part, "text")
    if (quoted := _QUOTED_BY_A_RUN.match(text)) and " " in quoted[1]:
        return {**part, "text": quoted[1].replace('\\"', '"') + text[quoted.end() :]}
    return part


def _without_output(part: Fields) -> Fields:
    if part.get("type") != "tool":
        return part
    call = {name: part.get(name) for name in ("type", "tool", "callID")}
    return call | {"input": as_fields(part.get("state")).get("input")}


def _result(info: Fields, part: Fields) -> Fields:
    state = as_fields(part.get("state"))
    details = as_fields(state.get("metadata"))
    metadata = {name: details[name] for name in ("exit", "answers") if name in details}
    if "answers" in metadata:
        metadata["questions"] = as_fields(state.get("input")).get("questions")
    return {
        "opencode": "result",
        "id": f"{text_field(info, 'id')} {text_field(part, 'callID')}",
        "callID": part.get("callID"),
        "tool": part.get("tool"),
        "status": state.get("status"),
        "output": text_field(state, "output", "error"),
        "metadata": metadata,
        "time": {"created": _time_of(state).get("end") or _time_of(info).get("created")},
    }
