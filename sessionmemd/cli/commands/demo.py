"""`demo`: the main job from end to end, on a daemon of its own."""

import sys
from pathlib import Path

import click

from sessionmem import Client
from sessionmemd.cli.demo import SAMPLE
from sessionmemd.cli.terminal import Terminal


@click.command()
@click.argument(
    "transcript", type=click.Path(exists=True, dir_okay=False, path_type=Path), required=False
)
def demo(transcript: Path | None) -> None:
    """Watch a session get notes, be compacted and searched.

    It replays TRANSCRIPT, a pi session file, or else a sample. It does so on a private daemon in a
    temp folder, which it removes: your own sessions and settings are not touched.
    """
    from sessionmemd.cli.demo.private_daemon import private_daemon
    from sessionmemd.cli.demo.tour import give_tour

    if transcript and not transcript.is_file():
        raise click.UsageError(f"{transcript} is a pipe or a device; save it as a file first.")
    with private_daemon() as socket, Client(socket) as client:
        give_tour(client, transcript or SAMPLE, Terminal(sys.stdout))
