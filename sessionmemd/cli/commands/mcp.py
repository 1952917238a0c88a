"""`mcp`: the server that gives an agent tools to look into its history."""

import os
from pathlib import Path

import click

from sessionmem.places import absolute_path
from sessionmemd.cli.invocation import socket_option
from sessionmemd.cli.names import name_project


@click.command()
@socket_option
@click.option(
    "--project", metavar="NAME", help="Its name, or a folder.  [default: the current folder's]"
)
@click.option("--confine", is_flag=True, help="Refuse calls that ask for all projects.")
def mcp(socket: Path | None, project: str | None, confine: bool) -> None:
    """Serve the history to an MCP client, on standard input and output.

    The tools are search_history, read_history, project_brief, list_memories, remember and forget.
    An agent starts this itself, once `setup` has told it to.
    """
    from sessionmemd.integration.mcp import server

    if project == "":
        raise click.BadParameter("it is empty; give a name or a folder", param_hint="--project")
    if socket:
        os.environ["SESSIONMEMD_SOCKET"] = str(absolute_path(socket))
    server.main(project and name_project(project), confine)
