"""One call of the hook: its event, the time that it has, and the imports that it can ask for."""

from __future__ import annotations

import signal
import time

from sessionmemd.integration import records
from sessionmemd.integration.connection import Refused, ask
from sessionmemd.integration.dialect import Event, HookDialect
from sessionmemd.integration.records import OpenSession

# The trouble is the source's own, so that asking again would be of no use.
_FINAL_REFUSALS = ("invalid_session", "not_found", "exists", "too_large")


class HookCall:
    """An event, with who sent it and the time that there is for it."""

    def __init__(self, agent: str, dialect: HookDialect, event: Event, seconds: float) -> None:
        self.agent, self.dialect, self.event = agent, dialect, event
        self.name = f"{agent}/{event.session_id}"
        # A database is told by its tables, but a file may look like another agent's.
        expected = agent if event.is_doubtful else None
        self.session = OpenSession(event.source, event.conversation, expected)
        self._started = time.monotonic()
        self._seconds = seconds

    def by(self, share: float) -> float:
        """The moment at which this share of the hook's time is used up."""
        return self._started + share * self._seconds

    def seconds_until(self, share: float) -> float:
        return max(self.by(share) - time.monotonic(), 0)

    def put_off_alarm(self, seconds: float) -> None:
        """Be able to `extend` the time by so much. Until then the deadlines stay as they are."""
        signal.setitimer(signal.ITIMER_REAL, self.seconds_until(1) + seconds)

    def extend(self, seconds: float) -> None:
        """Begin again with this much time."""
        self._started, self._seconds = time.monotonic(), seconds

    def catch_up(self, deadline: float) -> bool:
        """Import what killed agents and failed hooks have left. Return whether there was time."""
        from sessionmemd.integration.backlog import find_missed

        unrecorded = find_missed(self.agent, self.event)
        for session in [*records.sessions_behind(), *unrecorded]:
            try:
                import_session(session, deadline)
            except TimeoutError:
                return False
            except Refused as refusal:
                # Another session's trouble must not cost this one its brief.
                if refusal.code in _FINAL_REFUSALS:
                    session.note_end()
        return True


def import_session(session: OpenSession, deadline: float) -> str | None:
    """Return the session's name in the daemon, unless there is nothing to keep."""
    if (size := session.size()) is None:
        return None
    reply = ask(deadline, "import", **session.request(), automatic=True)
    session.note_import(size)
    return None if reply["outcome"] == "skipped" else str(reply["session"])
