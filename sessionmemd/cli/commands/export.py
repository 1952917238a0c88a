"""`export`: a session as a file."""

import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import click

from sessionmem import BadRequest, Exists
from sessionmem.places import absolute_path
from sessionmemd.cli.invocation import Invocation, no_mask_option, session_argument, through_socket
from sessionmemd.cli.names import find_session
from sessionmemd.cli.quantities import counted
from sessionmemd.cli.terminal import Terminal, remark
from sessionmemd.cli.whole_file import write_whole

_FORMAT_BY_ENDING = {".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown"}


@click.command()
@through_socket
@session_argument
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["jsonl", "markdown", "html"]),
    help="html and markdown are for people.  [default: by the ending of --output, or jsonl]",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path),
    help="The file to write. It appears whole or not at all.  [default: stdout]",
)
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@click.option("--leaf", metavar="ID", help="The branch that ends at this entry.")
@click.option("--full", is_flag=True, help="Keep long tool output whole.")
@no_mask_option
def export(
    run: Invocation,
    session: str,
    file_format: str | None,
    output: Path | None,
    force: bool,
    leaf: str | None,
    full: bool,
    no_mask: bool,
) -> None:
    """Write a session as a web page, Markdown or a pi file.

    html and markdown hold the notes and the current branch, with secrets masked. jsonl holds every
    entry of every branch exactly as stored, secrets too.
    """
    from sessionmemd.cli.snapshot import Snapshot

    file = absolute_path(output) if output and output != Path("-") else None
    if file and not file_format:
        file_format = _FORMAT_BY_ENDING.get(file.suffix.lower())
    is_for_people = file_format in ("markdown", "html")
    if leaf and not is_for_people:
        raise click.UsageError("--leaf needs --format markdown or html; jsonl has every branch.")
    if run.wants_json and is_for_people and not file:
        raise click.UsageError(f"--json with --format {file_format} needs --output.")
    snapshot = Snapshot.take(run.client, find_session(run.client, session))
    report = {"file": str(file), "entry_count": snapshot.description.entry_count}
    if not is_for_people:
        if not file:
            _print_entries(run.out, snapshot.lines())
            return
        _write_file(file, snapshot.lines(), force)
        _report(run, report, f"{counted(snapshot.description.entry_count, 'entry')} to {file}")
        return

    from sessionmemd.cli.export import composing, markdown, page
    from sessionmemd.cli.export.source import fetch_source
    from sessionmemd.cli.hiding import CountingMasker, fetch_secrets
    from sessionmemd.masking import WITHOUT_PRIVATE

    masker = None if no_mask else CountingMasker(fetch_secrets(run.client, snapshot.session))
    source = fetch_source(snapshot, leaf, masker or WITHOUT_PRIVATE)
    document = composing.compose(source, None if full else composing.OUTPUT_CHARS)
    document = replace(document, masked=len(masker.masked) if masker else None)
    render = page.render_page if file_format == "html" else markdown.render_markdown
    text = render(document).rstrip("\n").encode(errors="replace")
    if file:
        _write_file(file, [text], force)
        done = f"{counted(len(source.messages), 'message')} to {file}"
        _report(run, report | {"masked": document.masked}, done)
    else:
        sys.stdout.buffer.write(text + b"\n")
    advice = "" if no_mask else " Masking goes by patterns, so look before you share."
    remark(document.masking_remark + advice)


def _print_entries(out: Terminal, lines: Iterable[bytes]) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.writelines(line + b"\n" for line in lines)
        return
    for line in lines:
        out.json_text(line)


def _write_file(file: Path, lines: Iterable[bytes], may_replace: bool) -> None:
    if file.exists() and not file.is_file():
        raise BadRequest(f"{file} is not a regular file; leave out --output and redirect stdout")
    try:
        write_whole(Path(os.path.realpath(file)), lines, os.replace if may_replace else os.link)
    except FileExistsError:
        raise Exists(f"{file} already exists; --force replaces it") from None


def _report(run: Invocation, fields: object, done: str) -> None:
    if run.wants_json:
        run.out.json(fields)
    else:
        run.out.line(f"Exported {done}.")
