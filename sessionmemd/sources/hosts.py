"""Telling that a session is a host's guest, where no hook has put it on the `guest_list`."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path

from sessionmemd.agents import HOSTS
from sessionmemd.formats.agent import AgentFormat, Identity
from sessionmemd.formats.fields import Fields
from sessionmemd.formats.native import NativeFormat
from sessionmemd.sources import guest_list

# So many records may stand before a session's first prompt.
_OPENING_RECORDS = 30


class Host(ABC):
    """The traces that an agent leaves when it runs other agents for people besides you."""

    @abstractmethod
    def recorded_guests(self) -> Iterable[str]:
        """Return the sessions' ids that its own files still name. It is asked at every import."""

    @abstractmethod
    def started(self, file: Path, identity: Identity) -> bool:
        """Tell by where another agent's session lies, or by its `client`."""

    @abstractmethod
    def wrote(self, prompt: str) -> bool:
        """Tell by what it wraps around a person's words."""


@functools.cache
def hosts() -> Mapping[str, Host]:
    return {agent.name: agent.load("host", Host)() for agent in HOSTS}


def list_recorded_guests() -> None:
    """A host forgets them in time, and the daemon's environment may not lead to its files."""
    for name, host in hosts().items():
        for session_id in host.recorded_guests():
            guest_list.add(name, session_id)


def list_if_guest(
    agent_format: AgentFormat, file: Path, identity: Identity, records: Iterable[Fields]
) -> None:
    ids = (*identity.parents, identity.id)
    if agent_format.agent in hosts() or guest_list.host_of(*ids):
        return
    opening, prompt = _read_to_first_prompt(agent_format, records)
    for name, host in hosts().items():
        if (
            host.started(file, identity)
            or (host.wrote(prompt) and _ends_in_a_script_prompt(agent_format, opening))
            or any(guest in ids for guest in host.recorded_guests())
        ):
            guest_list.add(name, identity.id)


def _read_to_first_prompt(
    agent_format: AgentFormat, records: Iterable[Fields]
) -> tuple[list[Fields], str]:
    opening = []
    for record in islice(records, _OPENING_RECORDS):
        opening.append(record)
        if (message := agent_format.read("", record)) and message.role == "user":
            return opening, message.full_text()
    return opening, ""


def _ends_in_a_script_prompt(agent_format: AgentFormat, opening: list[Fields]) -> bool:
    """A person who pastes a host's prompt into an agent is still in their own project."""
    if (message := agent_format.read("", opening[-1])) and message.by_script:
        return True
    if isinstance(agent_format, NativeFormat):
        return False
    *_, kept = map(agent_format.converter().convert, opening)
    return bool(kept and kept.by_script)
