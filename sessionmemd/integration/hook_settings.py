"""Our entries in the `hooks` setting, whose schema several agents have from Claude Code.

It maps an event to a list of groups, each with its own list of `hooks`. Codex keeps approvals by
their place in those lists, so ours are added at the end and updated where they stand.
"""

import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sessionmemd.integration.dialect import USUAL_EVENTS
from sessionmemd.integration.settings_files import member
from sessionmemd.integration.wiring import PROGRAM, PROGRAM_ARGUMENTS

_FROM_SETUP = re.compile(rf" {shlex.join(PROGRAM_ARGUMENTS)} hook( [\w.-]+)* \|\| true\Z")
_ANY_OF_OURS = re.compile(r"""sessionmemd["']? hook\b""")
# The hook keeps its own time. This is for a Python that hangs as it starts.
TIMEOUT_SECONDS = 10
# An end has about one second by default, and Claude Code reports a hook that it cuts short.
USUAL_TIMEOUTS = dict.fromkeys(USUAL_EVENTS, TIMEOUT_SECONDS) | {"SessionEnd": 3}


def hook_command(*arguments: str) -> str:
    """A shell's line for `hook`. The agent sees no failure even once we are uninstalled."""
    return f"{shlex.join([*PROGRAM, 'hook', *arguments])} || true"


def add_hooks(
    file: Path, settings: dict[str, Any], command: str, timeouts: Mapping[str, int]
) -> None:
    """`timeouts` has the events to subscribe to, each with its limit in the agent's own unit."""
    events = settings["hooks"] = member(file, settings, "hooks", dict)
    for event, timeout in timeouts.items():
        groups = events[event] = member(file, events, event, list)
        hooks = [hook for group in groups for hook in _hooks_of(group)]
        for hook in filter(_is_from_setup, hooks):
            hook["command"] = command
        if not any(map(calls_us, hooks)):  # One that the user wrote by hand will do.
            groups.append({"hooks": [{"type": "command", "command": command, "timeout": timeout}]})


def remove_hooks(file: Path, settings: dict[str, Any], subscribed: Iterable[str]) -> None:
    events = member(file, settings, "hooks", dict)
    for event in subscribed:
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
    return bool(_FROM_SETUP.search(_command_of(hook)))
