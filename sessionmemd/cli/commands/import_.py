"""`import`: the agents' history, from their folders or from given paths."""

import os
import sys
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import Struct, structs

from sessionmem import Client, DaemonUnavailable, SessionMemError
from sessionmem.places import absolute_path
from sessionmem.protocol import replies
from sessionmemd.cli.exits import Exit, complain, end
from sessionmemd.cli.invocation import Invocation, all_sessions, through_socket
from sessionmemd.cli.quantities import counted
from sessionmemd.cli.terminal import Terminal, remark

if TYPE_CHECKING:
    from sessionmemd.sources.finding import Found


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
    report = _import_paths(run.client, paths, session) if paths else import_history(run.client)
    if run.wants_json:
        run.out.json(report)
    elif paths:
        _draw_files(run.out, report)
    else:
        draw_summary(run.out, report)
    if report.failed:
        end(Exit.PARTLY_DONE if report.imported else Exit.REFUSED)


def import_history(client: Client, agents: Container[str] | None = None) -> ImportReport:
    """Import the folders of these agents, or of all, with a progress bar on a terminal."""
    from sessionmemd.sources.finding import Finder

    report = ImportReport()
    finder = Finder(report.fail)
    works = {os.getcwd(), *(row.project for row in all_sessions(client) if row.project)}
    finder.search_histories(agents, map(Path, sorted(works)))
    for found in _tracked(finder.found):
        _import_one(client, found, None, report, automatic=True)
    return report


def _import_paths(client: Client, paths: Sequence[Path], session: str | None) -> ImportReport:
    from sessionmemd.sources.finding import Finder, stored_name

    report = ImportReport()
    finder = Finder(report.fail)
    for path in paths:
        finder.search_path(absolute_path(path))
    if session is not None and (count := len(finder.found)) > 1:
        raise click.UsageError(f"--session names one file's session, and these are {count}.")
    for found in _tracked(finder.found):
        name = stored_name(found.file) if session is None else session
        _import_one(client, found, name, report, automatic=False)
    return report


def _tracked(sources: list["Found"]) -> Iterator["Found"]:
    with Terminal(sys.stderr).progress() as progress:
        yield from progress.track(sources, description="Importing")


def _import_one(
    client: Client, found: "Found", session: str | None, report: ImportReport, *, automatic: bool
) -> None:
    file, agent, conversation = found.file, found.agent, found.conversation
    try:
        reply = client.import_file(
            file, session, automatic=automatic, agent=agent, conversation=conversation
        )
    except DaemonUnavailable:
        raise
    except SessionMemError as error:
        if error.details.get("empty"):
            report.skipped.append(_Skipped(str(file), error.message.removeprefix(f"{file}: ")))
        else:
            report.fail(file, error)
        return
    if reply.outcome == "skipped":
        report.skipped.append(_Skipped(str(file), reply.reason or ""))
    else:
        report.imported.append(_Imported(**structs.asdict(reply), file=str(file)))


def draw_summary(out: Terminal, report: ImportReport) -> None:
    from sessionmemd.sources.history import histories

    _draw_failures(report)
    if not (report.imported or report.skipped or report.failed):
        out.line("No history was found in these folders:")
        for history in histories().values():
            for folder in history.folders():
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
