"""`status`: the daemon's figures on one screen, with anything that went wrong in red."""

from collections.abc import Iterator

import click

from sessionmem.protocol import replies
from sessionmemd.cli.invocation import Invocation, through_socket
from sessionmemd.cli.quantities import counted, format_duration, format_latency, format_size
from sessionmemd.cli.terminal import Span, Terminal


@click.command()
@through_socket
def status(run: Invocation) -> None:
    """Say how the daemon is doing.

    Counts are since it started.
    """
    figures = run.client.status()
    if run.wants_json:
        run.out.json(figures)
        return
    run.out.line(
        (f"sessionmemd {figures.version}", "bold"),
        (f"  up {format_duration(figures.uptime)}", "green"),
        (f"  pid {figures.pid}", "dim"),
    )
    for title, *spans in _summarize(figures):
        run.out.line((f"{title:11}", "dim"), *spans)
    if figures.requests:
        run.out.line()
        _draw_requests(run.out, figures.requests)


def _summarize(figures: replies.Status) -> Iterator[tuple[str, *tuple[Span, ...]]]:
    disk, cache, notes = figures.disk, figures.cache, figures.extraction
    yield "data", figures.data_dir
    yield (
        "disk",
        f"{format_size(disk.session_bytes)} sessions, {format_size(disk.search_bytes)} index, ",
        f"{format_size(disk.trash_bytes)} trash; {format_size(disk.free_bytes)} free",
    )
    yield "load", f"{counted(figures.connections, 'connection')}, {counted(figures.tasks, 'task')}"
    lookups = cache.hits + cache.misses
    yield (
        "cache",
        f"{counted(cache.sessions, 'session')}, ",
        f"{format_size(cache.bytes)} of {format_size(cache.max_bytes)}",
        f"; {cache.hits / lookups:.0%} hits, {cache.evictions:,} evicted" if lookups else "",
    )
    yield (
        "notes",
        f"{notes.running:,} running, {notes.queued:,} queued; {notes.done:,} done, ",
        (f"{notes.failed:,} failed, {notes.stale:,} stale", _alarm(notes.failed + notes.stale)),
    )
    for job in figures.set_aside:
        yield "set aside", (f"{job.session}: work on {job.task} {job.reason}", "red")
    yield "model", *_describe_model(figures.model)
    hint = ' ("sessionmemd fetch-tokenizer" makes counts exact)'
    yield "tokenizer", figures.tokenizer, (hint if figures.tokenizer == "estimate" else "", "dim")


def _describe_model(model: replies.ModelFigures | None) -> list[Span]:
    if model is None:
        return ["none: notes and memory quote the conversation"]
    spent = f"{model.tokens_today:,} of {model.daily_tokens:,} tokens today"
    spans: list[Span] = [
        f"{model.name} for {' and '.join(model.tasks) or 'nothing'}, ",
        (spent, _alarm(model.tokens_today >= model.daily_tokens)),
    ]
    if model.last_error:
        spans.append((f"; {model.last_error}", "red"))
    if model.backoff_seconds:
        spans.append((f"; backing off for {format_duration(model.backoff_seconds)}", "red"))
    return spans


def _draw_requests(out: Terminal, requests: dict[str, replies.RequestFigures]) -> None:
    rows: list[list[Span]] = []
    for op, figures in sorted(requests.items(), key=lambda item: -item[1].count):
        latencies = map(format_latency, (figures.p50, figures.p90, figures.p99))
        errors = ", ".join(f"{count:,} {code}" for code, count in figures.errors.items())
        rows.append([op, f"{figures.count:,}", *latencies, (errors, "red")])
    out.table(("OPERATION", "COUNT", "P50", "P90", "P99", "ERRORS"), rows, right=(1, 2, 3, 4))


def _alarm(trouble: int) -> str:
    return "red" if trouble else ""
