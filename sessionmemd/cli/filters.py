"""The options that narrow a command to a project, an agent or a period."""

import functools
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypedDict

import click

from sessionmemd.agents import AGENTS, find_agent
from sessionmemd.cli.invocation import Invocation
from sessionmemd.cli.names import find_project
from sessionmemd.cli.periods import Period, parse_period

_AGENT_NAMES = ", ".join(agent.name for agent in AGENTS)


class Filters(TypedDict):
    """The options, as the fields of a request."""

    project: str | None
    agent: str | None
    from_time: float | None
    to_time: float | None


def with_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Add the four options to a command, and pass them to it as `filters`."""

    @click.option("--project", metavar="NAME", help="Only this project: its name, or a folder.")
    @click.option("--agent", metavar="NAME", help=f"Only this agent: {_AGENT_NAMES}.")
    @click.option(
        "--since", type=_period, metavar="WHEN", help="From then on: 3d, monday, 2026-03-09."
    )
    @click.option(
        "--until", type=_period, metavar="WHEN", help="Up to then. A date includes its whole day."
    )
    @functools.wraps(command)
    def run(
        invocation: Invocation,
        project: str | None,
        agent: str | None,
        since: Period | None,
        until: Period | None,
        **arguments: Any,
    ) -> None:
        if since and until and since.start > until.end:
            raise click.UsageError("--since is later than --until, so nothing lies between them.")
        filters = Filters(
            project=None if project is None else find_project(invocation.client, project),
            agent=known.name if (known := find_agent(agent)) else agent,
            from_time=since.start if since else None,
            to_time=until.end if until else None,
        )
        command(invocation, filters=filters, **arguments)

    return run


def is_filtered(filters: Filters) -> bool:
    return any(value is not None for value in filters.values())


def short_agent(agent: str | None) -> str:
    """Return the shortest name that --agent takes."""
    known = find_agent(agent)
    return min(known.name, known.program, key=len) if known else agent or ""


def _period(text: str) -> Period:
    return parse_period(text, datetime.now())
