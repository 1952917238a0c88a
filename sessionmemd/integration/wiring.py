"""What `setup` and `doctor` need of an agent: plans, which are lists of changes.

A plan only reads. It is empty if all is as it should be, which is how `doctor` checks the wiring
and why a second `setup` changes nothing.
"""

import shlex
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SERVER_NAME = "sessionmemd"
# Agents run us in a project's folder. -E and -P keep that project's Python modules away.
PROGRAM_ARGUMENTS = ("-EP", "-m", "sessionmemd")
PROGRAM = (sys.executable, *PROGRAM_ARGUMENTS)
COMMAND_SECONDS = 60


class WiringError(Exception):
    """Why something can't be wired, and what the user can do."""


@dataclass(frozen=True)
class SetupStep:
    description: str
    apply: Callable[[], object]

    def preceded_by(self, action: Callable[[], object]) -> "SetupStep":
        return SetupStep(self.description, lambda: (action(), self.apply()))

    def followed_by(self, action: Callable[[], object]) -> "SetupStep":
        return SetupStep(self.description, lambda: (self.apply(), action()))


class Wiring(ABC):
    """Plugs our hook and our MCP server into one agent. Its constructor takes no argument."""

    @abstractmethod
    def plan_setup(self) -> list[SetupStep]: ...

    @abstractmethod
    def plan_undo(self) -> list[SetupStep]: ...

    def find_obstacles(self) -> list[str]:
        """What keeps complete wiring from working, and is the user's to mend."""
        return []


def is_our_server(server: Any) -> bool:
    """Whether `setup` wrote this entry of an MCP server, from any installation."""
    return isinstance(server, dict) and server.get("args") == [*PROGRAM_ARGUMENTS, "mcp"]


def command(*words: str) -> SetupStep:
    def run() -> None:
        try:
            # From the home folder, no project's settings take part.
            subprocess.run(
                words,
                cwd=Path.home(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=COMMAND_SECONDS,
                check=True,
            )
        except subprocess.CalledProcessError as error:
            said = error.output.decode(errors="replace").strip()
            raise WiringError(f"`{shlex.join(words)}` failed: {said}") from None
        except (OSError, subprocess.TimeoutExpired) as error:
            raise WiringError(f"could not run `{shlex.join(words)}`: {error}") from None

    return SetupStep(f"run {shlex.join(words)}", run)
