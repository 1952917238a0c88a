"""The commands that read a conversation: `show` and `tree`."""

from collections.abc import Iterable
from itertools import chain, islice

import click

from sessionmem import Client, NotFound
from sessionmem.protocol import jsontext, requests
from sessionmemd.cli.exits import Inexact
from sessionmemd.cli.invocation import Invocation, no_mask_option, session_argument, through_socket
from sessionmemd.cli.names import find_session


@click.command()
@through_socket
@session_argument
@click.argument("entry_id", metavar="[ENTRY]", required=False)
@click.option(
    "-C",
    "--context",
    type=click.IntRange(0),
    metavar="N",
    help="With ENTRY: also N turns before it and after it.",
)
@click.option("--leaf", metavar="ID", help="The branch that ends at this entry.")
@click.option("-n", "--tail", type=click.IntRange(0), metavar="N", help="Only the last N entries.")
@click.option("-f", "--follow", is_flag=True, help="Go on to print entries as they are added.")
@click.option("--full", is_flag=True, help="Print tool calls, results and summaries whole.")
@no_mask_option
def show(
    run: Invocation,
    session: str,
    entry_id: str | None,
    context: int | None,
    leaf: str | None,
    tail: int | None,
    follow: bool,
    full: bool,
    no_mask: bool,
) -> None:
    """Print a conversation, or one entry of it.

    It prints the current branch from its start, with all that compactions have dropped. ENTRY is
    an id from the notes, a search or the tree, or its start. A turn is a message in which the user
    or the model speaks. With --json, each line is an entry as it is stored.
    """
    from sessionmemd.cli.following import follow_entries
    from sessionmemd.cli.hiding import mask_entries
    from sessionmemd.cli.snapshot import Snapshot, ask_raw
    from sessionmemd.cli.views.conversation import draw_briefly, draw_fully, find_unanswered
    from sessionmemd.cli.views.entry import read_entry
    from sessionmemd.masking import EXACT

    if entry_id and (leaf or follow or tail is not None):
        raise click.UsageError("ENTRY does not go with --leaf, --tail or --follow.")
    if context is not None and not entry_id:
        raise click.UsageError("--context needs an ENTRY to be around.")
    session = find_session(run.client, session)
    entry_id = entry_id and _find_entry(run.client, session, entry_id)
    news: Iterable[bytes] = ()
    if entry_id and context:
        branch = Snapshot.take(run.client, session).branch_through(entry_id)
        texts = _turns_around(branch, entry_id, context)
    elif entry_id:
        reply = ask_raw(run.client, requests.GetEntry(session, entry_id))
        texts = [jsontext.split_object(reply)["entry"]]
    else:
        snapshot = Snapshot.take(run.client, session)
        texts = [] if tail == 0 else snapshot.branch(leaf)
        if tail:
            texts = texts[-tail:]
        if follow:
            news = follow_entries(run.client, session, snapshot.description.entry_count)
    if run.wants_json:
        for text in chain(texts, news):
            run.out.json_text(text)
        return
    entries = mask_entries(run.client, session, texts, news)
    if no_mask:
        entries = (read_entry(text, EXACT) for text in chain(texts, news))
    just_shown: tuple[str | None, ...] = ()
    stored = list(islice(entries, len(texts)))
    unanswered = find_unanswered(stored, is_whole=not (entry_id or leaf or follow))
    for entry in chain(stored, entries):
        if just_shown and entry.parent not in just_shown:
            run.out.line((f"── a branch from {entry.parent or 'the start'}", "yellow"))
        if context and entry.id == entry_id:
            run.out.line(("── the entry that you asked for", "bold yellow"))
        draw = draw_fully if full or entry.id == entry_id else draw_briefly
        draw(run.out, entry, unanswered)
        just_shown = (entry.id, entry.target) if entry.kind == "leaf" else (entry.id,)


@click.command()
@through_socket
@session_argument
@click.option("-a", "--all", "unfolded", is_flag=True, help="Give every entry a row.")
@no_mask_option
def tree(run: Invocation, session: str, unfolded: bool, no_mask: bool) -> None:
    """Draw a session's branches, labels, compactions and leaf.

    The current branch runs down the left, and the others step in where they left it. The work
    between one request and the next is folded into one row.
    """
    from sessionmemd.cli.hiding import fetch_secrets
    from sessionmemd.cli.snapshot import Snapshot
    from sessionmemd.cli.views.entry import read_entry
    from sessionmemd.cli.views.outline import build_outline, fold, lay_out
    from sessionmemd.cli.views.tree import draw_rows, draw_title, list_nodes
    from sessionmemd.masking import EXACT, Masker

    session = find_session(run.client, session)
    snapshot = Snapshot.take(run.client, session)
    hide = EXACT if no_mask or run.wants_json else Masker(fetch_secrets(run.client, session))
    entries = (read_entry(text, hide) for text in snapshot.entries())
    outline = build_outline(entries, snapshot.description.leaf)
    if run.wants_json:
        run.out.json({"leaf": outline.leaf.id or None, "entries": list_nodes(outline)})
        return
    rows = lay_out(outline)
    name = hide.text(snapshot.description.name or "")
    draw_title(run.out, session, name, snapshot.description.entry_count, outline)
    draw_rows(run.out, outline, rows if unfolded else fold(rows, outline.leaf))


def _find_entry(client: Client, session: str, typed: str) -> str:
    """Return the id that `typed` is, or that it alone starts."""
    from sessionmemd.cli.snapshot import ask_raw
    from sessionmemd.integration.short_ids import entries_meant

    try:
        ask_raw(client, requests.GetEntry(session, typed))
    except NotFound:
        candidates = entries_meant(client.session(session), typed)
        if not candidates:
            raise
        if len(candidates) > 1:
            message = f'"{typed}" could be {len(candidates):,} entries; type more of one of them'
            raise Inexact(message, dict.fromkeys(candidates, "")) from None
        return candidates[0]
    return typed


def _turns_around(branch: list[bytes], entry_id: str, count: int) -> list[bytes]:
    """Return the entries from `count` turns before the given one to `count` turns after it."""
    from sessionmemd.cli.views.entry import read_entry
    from sessionmemd.masking import EXACT

    entries = [read_entry(text, EXACT) for text in branch]
    centre = [entry.id for entry in entries].index(entry_id)
    turns = [
        number
        for number, entry in enumerate(entries)
        if entry.kind in ("user", "assistant") and entry.said.text.strip()
    ]
    before = [0, *(number for number in turns if number < centre)]
    after = [*(number for number in turns if number > centre), len(branch)]
    return branch[before[-count:][0] : after[:count][-1] + 1]
