"""Codex's hooks. They run `hook` with no name, since any edit would need a new approval."""

from __future__ import annotations

from pathlib import Path

from sessionmemd.integration.dialect import USUAL_EVENTS, Event, HookDialect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class CodexHooks(HookDialect):
    events = USUAL_EVENTS

    def claims(self, fields: dict[str, Any]) -> bool:
        return Path(fields["transcript_path"]).name.startswith("rollout-")

    def read(self, name: str, fields: dict[str, Any]) -> Event | None:
        event = super().read(name, fields)
        # The path is sessions/YEAR/MONTH/DAY/FILE.
        if event and event.source.match("sessions/*/*/*/*"):
            event.history = event.source.parents[3]
        return event
