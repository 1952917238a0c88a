"""The events of our plugin for OpenClaw. Each says who speaks, and in which session."""

from __future__ import annotations

import os
from pathlib import Path

from sessionmem.places import absolute_path
from sessionmemd.agents.openclaw import people
from sessionmemd.integration.dialect import Event
from sessionmemd.integration.plugin_hooks import PluginDialect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

DATABASE = "agent/openclaw-agent.sqlite"


def state_folder() -> Path:
    home = absolute_path(os.environ.get("OPENCLAW_HOME") or "~")
    return absolute_path(os.environ.get("OPENCLAW_STATE_DIR") or str(home / ".openclaw"))


def settings_file() -> Path:
    chosen = os.environ.get("OPENCLAW_CONFIG_PATH")
    return absolute_path(chosen) if chosen else state_folder() / "openclaw.json"


class Turn:
    def __init__(self, fields: dict[str, Any]) -> None:
        assistant, session_id, key = fields["assistant"], fields["session"], fields["key"]
        speaker = fields["speaker"]
        person = people.name_person(speaker["channel"], speaker["sender"], speaker["isOwner"])
        named = people.name_project(assistant, session_id, key, person)
        self.database = state_folder() / "agents" / assistant / DATABASE
        self.part = people.name_part(session_id, key, person)
        self.project: str = named or fields["workspace"]
        self.has_memory = not people.is_subagent(key) and (
            person != people.UNKNOWN or not people.is_shared(key)
        )
        self.is_incognito = ":incognito-" in key


class OpenClawHooks(PluginDialect):
    def locate(self, name: str, fields: dict[str, Any]) -> Event | None:
        turn = Turn(fields)
        if turn.is_incognito or not (turn.has_memory or name == "store"):
            return None
        event = Event(name, self.events[name], turn.part, turn.project, turn.database)
        event.conversation = turn.part
        event.outlives_context = True  # /new goes on in the same session.
        return event
