"""The tool `exec`, whose JavaScript calls Codex's other tools.

Some versions record no event for the commands that it runs. Most scripts make one call with
literal arguments and print its result, and those are read as that call. Nothing is evaluated.
"""

import re
from dataclasses import replace

from sessionmemd.formats.fields import as_fields, decode_object, text_field
from sessionmemd.formats.tools import ToolCall, ToolResult, decode_report, is_own_tool, read_call

_SCRIPT_CHARS = 20_000
_STRING = r'"(?:[^"\\]|\\.)*+"'
_TOOL = re.compile(r"\btools\.(\w+)")
# A call that the script's first statement waits for, and so surely makes.
_PLAIN_CALL = re.compile(
    r"\s*+(?://.*+\s*+)?(?:(?:const|let) \w+ ?= ?|text\()?await "
    r"tools\.(exec_command|write_stdin|update_plan)"
    rf"\((\{{(?:{_STRING}|[^\"()])*+)\)"
)
_BARE_KEY = re.compile(rf"{_STRING}|\b(\w++)(?=:)")
_FINISHED = re.compile(r"Script completed\nWall time .*\nOutput:\n+")
# The start of a command's report, which can be read even if the rest of it was cut.
_STATUS = re.compile(r'\{"chunk_id":[^{]{0,200}?"(?:exit_code":(-?\d+)|session_id":(\d+))')
_PRINTED_SESSION = re.compile(r"^session(?:[_ ]id)?[=: ]+(\d+)\s*\Z", re.IGNORECASE | re.MULTILINE)


def read_script(call_id: str, script: str) -> ToolCall:
    tools = _TOOL.findall(script)
    plain = _PLAIN_CALL.match(script, 0, _SCRIPT_CHARS) if len(tools) == 1 else None
    if plain:
        quoted = _BARE_KEY.sub(lambda key: f'"{key[1]}"' if key[1] else key[0], plain[2])
        if arguments := as_fields(decode_object(quoted)):
            return replace(read_call(call_id, plain[1], arguments), name="exec", arguments=script)
    return ToolCall(call_id, "exec", script, is_own=any(map(is_own_tool, tools)))


def unwrap(result: ToolResult) -> ToolResult:
    """A script completes even if its command has failed, or is still running."""
    if not (header := _FINISHED.match(result.text)):
        return result
    if not (status := _STATUS.match(result.text, header.end())):
        printed = _PRINTED_SESSION.search(result.text[-40:])
        return replace(result, running=printed[1]) if printed else result
    fields = decode_report(result.text[header.end() :])
    failed = status[1] not in (None, "0")
    text = text_field(fields, "output") if fields else result.text
    text = f"Exit code {status[1]}\n{text}" if failed else text
    return replace(result, text=text, is_error=failed, running=status[2] or "")
