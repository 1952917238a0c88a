"""An agent's dialect of hooks: what its events mean, and how it is answered.

This module and each folder's `hooks.py` are imported at every turn, so they import nothing slow:
not `typing`, `dataclasses` or `msgspec`, and none of the folder's other parts.
"""

from __future__ import annotations

from enum import Enum, auto
from pathlib import Path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, ClassVar


class Moment(Enum):
    """What an event means to us."""

    START = auto()  # A session begins, is resumed, or has just been compacted.
    PROMPT = auto()  # The model is about to get a prompt.
    TURN_END = auto()
    BEFORE_COMPACTION = auto()
    END = auto()  # Of a session, or of a subagent.


class Event:
    """One call of the hook. A dialect sets the attributes whose defaults don't fit its agent."""

    def __init__(self, name: str, moment: Moment, session_id: str, cwd: str, source: Path) -> None:
        self.name = name
        self.moment = moment
        self.session_id = session_id
        # The folder, or the name of the project, whose brief the session gets.
        self.cwd = cwd
        # The file or the database that holds the session. It need not exist yet.
        self.source = source
        # In a database, which conversation it is.
        self.conversation: str | None = None
        # The source may be another program's, so the daemon is to store it only if it is not.
        self.is_doubtful = False
        # What is due from now on, "brief" or "notes", to be given as soon as the agent takes it.
        self.owed: str | None = None
        self.takes_context = moment in (Moment.START, Moment.PROMPT)
        # The session may hold more than the model still sees, so it counts for its own brief.
        self.outlives_context = False
        # A subagent is stored, and is given nothing.
        self.in_subagent = False
        # The folder with all the agent's sessions, in which to look for any that hooks have missed.
        self.history: Path | None = None


class HookDialect:
    """The defaults are the dialect that most agents have copied from Claude Code."""

    # The agent's names for the events that `setup` subscribes to.
    events: ClassVar[Mapping[str, Moment]]
    # The most context that the agent passes on whole, less 300 bytes for our tags.
    text_bytes: ClassVar[int] = 9_700

    def claims(self, fields: dict[str, Any]) -> bool:
        """Tell whether the agent sent an event that came to `hook` with no agent's name."""
        return False

    def read(self, name: str, fields: dict[str, Any]) -> Event | None:
        """Return None for an event that is to be left alone. What it raises goes to `doctor`."""
        # An agent that saves no transcript was told to leave no trace.
        if not fields.get("transcript_path"):
            return None
        source, moment = Path(fields["transcript_path"]), self.events[name]
        event = Event(name, moment, fields.get("session_id", ""), fields.get("cwd", ""), source)
        if moment is Moment.START:
            # A resumed or forked session still has the brief that it was given.
            owed = {"startup": "brief", "clear": "brief", "compact": "notes"}
            event.owed = owed.get(fields.get("source", "startup"))
        event.in_subagent = bool(fields.get("agent_id"))
        if own := fields.get("agent_transcript_path"):
            event.source = Path(own)
        return event

    def answer(self, event: Event, context: str, notice: str) -> dict[str, object]:
        """Return what to print. `context` is for the model, and any `notice` for the person."""
        output = {"hookEventName": event.name, "additionalContext": context}
        return {"hookSpecificOutput": output} | ({"systemMessage": notice} if notice else {})


# The events of that dialect, for the agents that have all of them.
USUAL_EVENTS: Mapping[str, Moment] = {
    "SessionStart": Moment.START,
    "UserPromptSubmit": Moment.PROMPT,
    "SubagentStart": Moment.START,
    "SubagentStop": Moment.END,
    "Stop": Moment.TURN_END,
    "PreCompact": Moment.BEFORE_COMPACTION,
    "SessionEnd": Moment.END,
}
