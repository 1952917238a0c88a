"""The registry of agents. Each has one line here and one folder, and no other code names it.

A folder holds these *parts*, each a module with one subclass of the base that is named here:

    format     how a record reads                       formats.agent.AgentFormat
    history    where its sessions are, and in what      sources.history.History
    hooks      its dialect of hooks, if it runs ours    integration.dialect.HookDialect
    wiring     what `setup` changes                     integration.wiring.Wiring
    resume     how a session goes on in it              integration.resuming.Target
    headless   how to ask it as a model, if we can      see `sessionmemd.model`
    host       its traces in the agents that it runs    sources.hosts.Host

A part is imported only when it is asked for. The hook imports this module at every turn, so it
imports nothing slow, and neither does a folder's `__init__.py`.

`pi_package/` is no agent's folder, but pi's extension. Users' settings hold that path.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    Part = TypeVar("Part")


class Agent:
    """`name` is in `--agent` and in session names, and `program` is the command on PATH.

    `folder_variable` is where it tells an MCP server the session's folder, if it does.
    `host_variable` is set in all that it starts, if it runs other agents for people besides you.
    Then it has the part `host`.
    """

    def __init__(
        self,
        name: str,
        title: str,
        program: str,
        folder_variable: str = "",
        host_variable: str = "",
    ) -> None:
        self.name = name
        self.title = title
        self.program = program
        self.folder_variable = folder_variable
        self.host_variable = host_variable
        self._folder = name.replace("-", "_")

    def has(self, part: str) -> bool:
        return os.path.exists(f"{__path__[0]}/{self._folder}/{part}.py")

    def load(self, part: str, base: type[Part]) -> type[Part]:
        """Return the one subclass of `base` that the folder's module `part` defines."""
        module = f"{__name__}.{self._folder}.{part}"
        __import__(module)
        classes = (each for each in vars(sys.modules[module]).values() if isinstance(each, type))
        own = (each for each in classes if each.__module__ == module)
        (found,) = (each for each in own if issubclass(each, base))
        return found


AGENTS = (
    Agent("claude-code", "Claude Code", program="claude", folder_variable="CLAUDE_PROJECT_DIR"),
    Agent("codex", "Codex", program="codex"),
    Agent("pi", "pi", program="pi"),
    Agent("opencode", "OpenCode", program="opencode"),
    Agent("gemini-cli", "Gemini CLI", program="gemini"),
    Agent("copilot-cli", "Copilot CLI", program="copilot"),
    Agent("openclaw", "OpenClaw", program="openclaw", host_variable="OPENCLAW_CLI"),
    Agent("qwen-code", "Qwen Code", program="qwen"),
)
HOSTS = tuple(agent for agent in AGENTS if agent.host_variable)


def find_agent(name: str | None) -> Agent | None:
    """People also know an agent by the name of its command."""
    return next((agent for agent in AGENTS if name in (agent.name, agent.program)), None)
