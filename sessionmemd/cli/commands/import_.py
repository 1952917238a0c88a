"""`import`: the agents' history, from their folders or from given paths."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Container, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import Struct, structs

from sessionmem import Client, DaemonUnavailable, SessionMemError
from sessionmem.places import absolute_path
from sessionmem.protocol import replies
from sessionmemd.cli.exits import Exit, complain, end
from sessionmemd.cli.invocation import RETRY_SECONDS, Invocation, all_sessions, through_socket
from sessionmemd.cli.quantities import counted
from sessionmemd.cli.terminal import Terminal, remark

if TYPE_CHECKING:
    from sessionmem import AsyncClient
    from sessionmemd.sources.finding import Found

# So many imports keep the daemon's workers busy, and share their trips and their syncs.
_AT_ONCE = 16


class _Source(Struct, frozen=True):
    found: "Found"
    session: str | None
    automatic: bool


class _Imported(replies.Imported, frozen=True, kw_only=True):
    file: str


class _Skipped(Struct, frozen=True):
    file: str
    reason: str


class _Failed(Struct, frozen=True):
    file: str
    code: str
    message: str


class ImportReport(Struct):
    imported: list[_Imported] = []
    skipped: list[_Skipped] = []
    failed: list[_Failed] = []

    def fail(self, file: Path, error: SessionMemError) -> None:
        self.failed.append(_Failed(str(file), error.code, error.message))

    def add(self, outcome: _Imported | _Skipped | _Failed) -> None:
        if isinstance(outcome, _Imported):
            self.imported.append(outcome)
        elif isinstance(outcome, _Skipped):
            self.skipped.append(outcome)
        else:
            self.failed.append(outcome)


@click.command("import")
@through_socket
@click.argument(
    "paths", metavar="[PATH]...", nargs=-1, type=click.Path(readable=False, path_type=Path)
)
@click.option("--session", metavar="NAME", help="For one file.  [default: from the file's id]")
def import_(run: Invocation, paths: tuple[Path, ...], session: str | None) -> None:
    """Import your coding agents' history.

    With no PATH it reads the agents' own folders, and leaves out the sessions that you have
    removed. A folder is searched to any depth for their kinds of file. The files are only read,
    and a bad one does not stop the rest. Importing a file again adds what it has gained.
    """
    if session is not None and not paths:
        raise click.UsageError("--session names one file's session, so give that file.")
    report = _import_paths(run.socket, paths, session) if paths else import_history(run.socket)
    if run.wants_json:
        run.out.json(report)
    elif paths:
        _draw_files(run.out, report)
    else:
        draw_summary(run.out, report)
    if report.failed:
        end(Exit.PARTLY_DONE if report.imported else Exit.REFUSED)


def import_history(socket: Path | None, agents: Container[str] | None = None) -> ImportReport:
    """Import the folders of these agents, or of all, with a progress bar on a terminal."""
    from sessionmemd.integration.backlog import note_imported
    from sessionmemd.sources.finding import Finder

    report, began = ImportReport(), time.time()
    finder = Finder(report.fail)
    with Client(socket, retry_seconds=RETRY_SECONDS) as client:
        works = {os.getcwd(), *(row.project for row in all_sessions(client) if row.project)}
    finder.search_histories(agents, map(Path, sorted(works)))
    _import_all(socket, [_Source(found, None, automatic=True) for found in finder.found], report)
    if not report.failed:
        note_imported({found.agent for found in finder.found if found.agent}, began)
    return report


def _import_paths(socket: Path | None, paths: Sequence[Path], session: str | None) -> ImportReport:
    from sessionmemd.sources.finding import Finder, stored_name

    report = ImportReport()
    finder = Finder(report.fail)
    for path in paths:
        finder.search_path(absolute_path(path))
    if session is not None and (count := len(finder.found)) > 1:
        raise click.UsageError(f"--session names one file's session, and these are {count}.")
    sources = [
        _Source(found, stored_name(found.file) if session is None else session, automatic=False)
        for found in finder.found
    ]
    _import_all(socket, sources, report)
    return report


def _import_all(socket: Path | None, sources: Sequence[_Source], report: ImportReport) -> None:
    """The requests go out in order, which the daemon keeps for a session and its subagents."""
    import asyncio

    from sessionmem import AsyncClient
    from sessionmemd.sources.hosts import list_recorded_guests

    list_recorded_guests()
    outcomes: dict[int, _Imported | _Skipped | _Failed] = {}
    waiting = enumerate(sources)

    async def work_off(client: AsyncClient, advance: Callable[[], None]) -> None:
        for number, source in waiting:
            outcomes[number] = await _import_one(client, source)
            advance()

    async def work_side_by_side(advance: Callable[[], None]) -> None:
        async with AsyncClient(socket, retry_seconds=RETRY_SECONDS) as client:
            await asyncio.gather(*(work_off(client, advance) for _ in range(_AT_ONCE)))

    with Terminal(sys.stderr).progress() as progress:
        bar = progress.add_task("Importing", total=len(sources))
        asyncio.run(work_side_by_side(lambda: progress.advance(bar)))
    for number in range(len(sources)):
        report.add(outcomes[number])


async def _import_one(client: "AsyncClient", source: _Source) -> _Imported | _Skipped | _Failed:
    file, agent, conversation = source.found.file, source.found.agent, source.found.conversation
    try:
        reply = await client.import_file(
            file, source.session, automatic=source.automatic, agent=agent, conversation=conversation
        )
    except DaemonUnavailable:
        raise
    except SessionMemError as error:
        if error.details.get("empty"):
            return _Skipped(str(file), error.message.removeprefix(f"{file}: "))
        return _Failed(str(file), error.code, error.message)
    if reply.outcome == "skipped":
        return _Skipped(str(file), reply.reason or "")
    return _Imported(**structs.asdict(reply), file=str(file))


def draw_summary(out: Terminal, report: ImportReport, agents: Container[str] | None = None) -> None:
    from sessionmemd.sources.history import histories

    _draw_failures(report)
    if not (report.imported or report.skipped or report.failed):
        out.line("No history was found in these folders:")
        for agent, history in histories().items():
            for folder in history.folders() if agents is None or agent in agents else ():
                out.line(f"  {folder}")
        return
    rows = _tally(report)
    width = max(len(f"{count:,}") for count, _, _ in rows)
    for count, word, details in rows:
        out.line((f"{count:>{width},} {word}", "bold" if count else "dim"), (details, "dim"))
    if damaged := sum(bool(done.damage) for done in report.imported):
        remark(f"{counted(damaged, 'file')} had damaged lines; --json lists them.", "yellow")


def _tally(report: ImportReport) -> list[tuple[int, str, str]]:
    rows = []
    for outcome in ("new", "grown", "unchanged"):
        agents = Counter(done.agent for done in report.imported if done.outcome == outcome)
        details = ", ".join(f"{count:,} of {agent}" for agent, count in agents.most_common())
        rows.append((agents.total(), outcome, f"  ({details})" if details else ""))
    reasons = Counter(skipped.reason for skipped in report.skipped)
    details = "; ".join(f"{count:,} as {reason}" for reason, count in reasons.most_common())
    rows.append((reasons.total(), "skipped", f"  ({details})" if details else ""))
    return [*rows, (len(report.failed), "failed", "")]


def _draw_files(out: Terminal, report: ImportReport) -> None:
    for done in report.imported:
        entries = counted(done.entry_count, "entry")
        out.line((done.session, "bold"), f"  {entries}  ", (done.file, "dim"))
        for damage in done.damage:
            out.line((f"  mended line {damage.line}: {damage.message}", "yellow"))
        if done.unknown:
            out.line((f"  kept {counted(done.unknown, 'record')} of an unknown type", "dim"))
    for skipped in report.skipped:
        remark(f"Skipped {skipped.file}: {skipped.reason}.")
    _draw_failures(report)
    if len(report.imported) + len(report.skipped) + len(report.failed) > 1:
        skips = f"; {len(report.skipped):,} skipped" if report.skipped else ""
        failures = f"; {len(report.failed):,} failed" if report.failed else ""
        remark(f"Imported {counted(len(report.imported), 'file')}{skips}{failures}.", "bold")


def _draw_failures(report: ImportReport) -> None:
    for failed in report.failed:
        names_file = failed.file in failed.message
        complain(failed.message if names_file else f"{failed.file}: {failed.message}")
