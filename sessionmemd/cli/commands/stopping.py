"""`stop` and `restart`, for the daemon however it was started."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import click

from sessionmem import places
from sessionmemd.cli.invocation import socket_option


@click.command()
@socket_option
def stop(socket: Path | None) -> None:
    """Stop the daemon, once it has answered the requests in hand.

    Without systemd, an agent's next hook starts it again. `setup --undo` removes the hooks.
    """
    from sessionmemd.integration import daemon_setup

    with _as_command_error():
        was_running = daemon_setup.stop(places.absolute_path(socket or places.default_socket()))
    click.echo("Stopped the daemon." if was_running else "No daemon is running.")


@click.command()
@socket_option
def restart(socket: Path | None) -> None:
    """Replace the daemon with one of this version, which reads the settings afresh.

    Clients that connect meanwhile wait, and no request is lost. If none runs, one is started.
    """
    from sessionmemd.integration import daemon_setup

    with _as_command_error():
        status = daemon_setup.restart(places.absolute_path(socket or places.default_socket()))
    click.echo(f"sessionmemd {status.version} is running (pid {status.pid}).")


@contextlib.contextmanager
def _as_command_error() -> Iterator[None]:
    from sessionmemd.integration.wiring import WiringError
    from sessionmemd.settings import StartError

    try:
        yield
    except (StartError, WiringError) as error:
        raise click.ClickException(str(error)) from None
