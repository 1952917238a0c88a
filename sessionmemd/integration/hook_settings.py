"""Our entries in the `hooks` setting, whose schema Claude Code and Codex share.

It maps an event to a list of groups, each with its own list of `hooks`. Codex keeps approvals by
their place in those lists, so ours are added at the end and updated where they stand.
"""

import re
import shlex
from pathlib import Path
from typing import Any

from sessionmemd.integration.hook import EVENTS
from sessionmemd.integration.settings_files import member
from sessionmemd.integration.wiring import PROGRAM, PROGRAM_ARGUMENTS

# The agent must not see a failure even once the program is uninstalled.
_ENDING = f" {shlex.join(PROGRAM_ARGUMENTS)} hook || true"
COMMAND = shlex.quote(PROGRAM[0]) + _ENDING
_ANY_OF_OURS = re.compile(r"""sessionmemd["']? hook\b""")
_TIMEOUT_SECONDS = 10  # The hook keeps its own time. This is for a Python that hangs as it starts.
_END_SECONDS = 3  # By default it is about one, and Claude Code reports a hook that it cuts short.


def add_hooks(file: Path, settings: dict[str, Any]) -> None:
    events = settings["hooks"] = member(file, settings, "hooks", dict)
    for event in EVENTS:
        groups = events[event] = member(file, events, event, list)
        hooks = [hook for group in groups for hook in _hooks_of(group)]
        for hook in filter(_is_from_setup, hooks):
            hook["command"] = COMMAND
        if not any(map(calls_us, hooks)):  # One that the user wrote by hand will do.
            limit = _END_SECONDS if event == "SessionEnd" else _TIMEOUT_SECONDS
            groups.append({"hooks": [{"type": "command", "command": COMMAND, "timeout": limit}]})


def remove_hooks(file: Path, settings: dict[str, Any]) -> None:
    events = member(file, settings, "hooks", dict)
    for event in EVENTS:
        groups = member(file, events, event, list)
        for group in [group for group in groups if any(map(_is_from_setup, _hooks_of(group)))]:
            group["hooks"] = [hook for hook in group["hooks"] if not _is_from_setup(hook)]
            if not group["hooks"]:
                groups.remove(group)


def calls_us(hook: Any) -> bool:
    return bool(_ANY_OF_OURS.search(_command_of(hook)))


def _hooks_of(group: Any) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _command_of(hook: Any) -> str:
    return str(hook.get("command")) if isinstance(hook, dict) else ""


def _is_from_setup(hook: Any) -> bool:
    return _command_of(hook).endswith(_ENDING)
