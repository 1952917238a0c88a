"""The demo on a session file of the user's own: replay it, then take notes, compact and search."""

import re
import sys
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import median

from sessionmem import Client, InvalidEntry, Session, TooLarge
from sessionmem.protocol import jsontext
from sessionmem.protocol.replies import Hits
from sessionmemd.cli.demo.steps import announce, show_compaction
from sessionmemd.cli.extraction import update_notes
from sessionmemd.cli.quantities import counted, format_latency
from sessionmemd.cli.snapshot import Snapshot
from sessionmemd.cli.terminal import Terminal
from sessionmemd.cli.views.entry import Entry, read_entry
from sessionmemd.cli.views.hits import draw_hits
from sessionmemd.cli.views.notes import draw_notes
from sessionmemd.formats import read_message
from sessionmemd.masking import EXACT

_HITS = 3
_WORD = re.compile(r"\b[^\W\d]\w{0,39}\b")
_SYMBOL = re.compile(r"[a-z][A-Z_][A-Za-z]")


def replay_transcript(client: Client, transcript: Path, out: Terminal) -> None:
    entries = _read_transcript(client, transcript, out)
    chat = client.session("demo")

    announce(out, f"1. Replay {transcript.name}, as its agent would")
    _replay(chat, entries, out)

    announce(out, "2. The notes, written meanwhile with no model")
    update_notes(chat)
    draw_notes(out, chat.notes() or "There was nothing to take notes on.")

    announce(out, "3. Compact")
    show_compaction(chat, out)

    announce(out, "4. Search")
    _search(chat, entries, out)


def _read_transcript(client: Client, transcript: Path, out: Terminal) -> list[bytes]:
    """Return the current branch. The daemon reads the file, in whichever version and state."""
    imported = client.import_file(transcript.resolve(), "source")
    for damage in imported.damage:
        out.line((f"Mended in our copy: line {damage.line}: {damage.message}", "yellow"))
    snapshot = Snapshot.take(client, imported.session)
    entries = snapshot.branch()
    client.session(imported.session).delete(purge=True)
    return entries


def _replay(chat: Session, entries: list[bytes], out: Terminal) -> None:
    chat.create()
    appends: list[float] = []
    extractions = 0
    with Terminal(sys.stderr).progress() as progress:
        for text in progress.track(entries, description="Replaying"):
            entry = jsontext.decode(text)
            del entry["parentId"]
            started = time.perf_counter()
            try:
                chat.append(entry)
            except (InvalidEntry, TooLarge):
                continue  # Such as a label on an entry of another branch.
            appends.append(time.perf_counter() - started)
            if (
                read_entry(text, EXACT).kind == "assistant"
                and chat.notify_sample().decision != "skipped"
            ):
                extractions += chat.wait_for_extraction().outcome == "done"
    pace = f", each on disk in {format_latency(median(appends))} (median)" if appends else ""
    out.wrapped("", (counted(len(appends), "entry"), "bold"), f" appended one by one{pace}.")
    if refused := len(entries) - len(appends):
        out.wrapped("", f"{counted(refused, 'entry')} could not stand on this branch alone.")
    out.wrapped("", (counted(extractions, "update"), "bold"), " of the notes in the background.")


def _search(chat: Session, entries: list[bytes], out: Terminal) -> None:
    context = "\n".join(read_message("", message).full_text() for message in chat.context())
    texts = _searchable_texts([read_entry(text, EXACT) for text in entries])
    if query := _choose_query(texts, context):
        lead = " is no longer in the context. A search"
    elif query := _choose_query(texts, ""):
        lead = " is still in the context, which lost no word to look for. A search"
    else:
        out.line("There is no word to search for.")
        return
    started = time.perf_counter()
    hits = chat.search(query, limit=_HITS)
    elapsed = format_latency(time.perf_counter() - started)
    out.wrapped(
        "", (query, "bold yellow"), f"{lead} gave {counted(len(hits), 'hit')} in {elapsed}."
    )
    out.line()
    draw_hits(out, Hits(hits), query)


def _choose_query(texts: Iterable[str], known: str) -> str | None:
    """Return a word of `texts` that `known` lacks: by choice a symbol, and one much used."""
    uses = Counter(word for text in texts for word in set(_WORD.findall(text)))

    def preference(word: str) -> tuple[bool, int, int, str]:
        return not _SYMBOL.search(word), -min(uses[word], _HITS), -len(word), word

    known = known.lower()
    return next((word for word in sorted(uses, key=preference) if word.lower() not in known), None)


def _searchable_texts(entries: list[Entry]) -> list[str]:
    """What a `context_edit` took out was meant to go, and a search does not bring it back."""
    edited = {entry.target for entry in entries if entry.kind == "edit"}
    spoken = (entry for entry in entries if entry.kind in ("user", "assistant", "tool"))
    return [entry.said.full_text() for entry in spoken if entry.id not in edited]
