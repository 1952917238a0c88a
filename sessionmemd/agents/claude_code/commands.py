"""What a person ran in Claude Code by themselves: a slash command, or a shell command after `!`."""

import html
import re

from msgspec.structs import replace

from sessionmemd.formats.message import Message
from sessionmemd.formats.tools import read_result, read_user_command

_SLASH_COMMAND = re.compile(
    r"\s*(?:<command-message>[^<]*</command-message>\s*)?<command-name>/?([^<\s]+)"
)
_SHELL_PART = re.compile(r"<bash-(input|stdout|stderr)>(.*?)(?:</bash-\1>|\Z)", re.DOTALL)
# A command and its output are two records, and neither has an id for the call.
_CALL_ID = "user-shell"


def find_command(message: Message) -> Message:
    """Return a message that seemed to be the harness's, with the person's command if it has one."""
    if named := _SLASH_COMMAND.match(message.text):
        return replace(message, slash_command=f"/{named[1]}")
    if not message.text.startswith("<bash-") or not (found := _SHELL_PART.findall(message.text)):
        return message
    calls = [read_user_command(_CALL_ID, text.strip()) for part, text in found if part == "input"]
    printed = [html.unescape(text) for part, text in found if part != "input"]
    results = [read_result(_CALL_ID, "\n".join(filter(None, printed)), None)] if printed else []
    return replace(message, text="", calls=tuple(calls), results=tuple(results))
