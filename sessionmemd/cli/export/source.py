"""All that an export is made from, fetched from the daemon."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sessionmem import DaemonUnavailable, SessionMemError
from sessionmem.protocol.replies import Listed
from sessionmemd.cli.extraction import update_notes
from sessionmemd.cli.snapshot import Snapshot
from sessionmemd.cli.terminal import remark
from sessionmemd.formats import Message
from sessionmemd.formats.fields import Fields, text_field
from sessionmemd.formats.overview import Overview
from sessionmemd.masking import Filter, Masker
from sessionmemd.transcript.context import SPEAKING_KINDS, find_edits
from sessionmemd.transcript.conversation import entry_at, readings_at
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.secrets import filtered
from sessionmemd.transcript.tree import NO_ENTRY, Tree

_MODELS_NAMED = 3


@dataclass(frozen=True)
class ExportSource:
    """Its texts are filtered already.

    `messages` have their positions, and `forks` the position and size of each other branch.
    """

    listed: Listed
    title: str
    cwd: str
    models: list[str]
    notes: str
    messages: list[tuple[int, Message]]
    forks: list[tuple[int, int]]


def fetch_source(snapshot: Snapshot, leaf: str | None, hide: Filter) -> ExportSource:
    """Read the branch that ends at `leaf`, or the current one, without its forgotten entries."""
    client, name, reader = snapshot.client, snapshot.session, snapshot.scan()
    tree = reader.tree
    end = snapshot.position_in(tree, leaf) if leaf else tree.leaf
    runs = tree.ancestry(end)
    branch, edits = {position for run in runs for position in run}, find_edits(tree, runs)
    forgotten = client.session(name).read_messages(limit=1).forgotten
    shown = branch - {tree.positions.get(entry_id) for entry_id in forgotten}
    # The catalog's title may quote a message that is not shown.
    overview = Overview()
    spent = map(overview.add, _entries_for_title(reader, shown, edits))
    uses = Counter(usage.model for usage in spent if usage and usage.model)
    title = overview.title if isinstance(hide, Masker) else overview.exact_title
    rows = client.list_sessions(prefix=name).sessions
    return ExportSource(
        listed=next((row for row in rows if row.session == name), Listed(name, 0, 0)),
        title=hide.text(title or name),
        cwd=hide.text(text_field(snapshot.description.header or {}, "cwd")),
        models=[model for model, _ in uses.most_common(_MODELS_NAMED)],
        notes=hide.text(_fetch_notes(snapshot, tree.id_at(end))),
        messages=[
            (position, filtered(message, hide))
            for position, message in readings_at(reader, sorted(shown), edits)
            if message.role == "summary" or message.broke_off or not message.is_silent
        ],
        forks=_find_forks(tree, branch),
    )


def _entries_for_title(
    reader: Reader, shown: set[int], edits: Mapping[int, int]
) -> Iterator[Fields]:
    """A name that was given to the session holds on every branch."""
    for position, kind in enumerate(reader.tree.kinds):
        if position in shown or kind not in SPEAKING_KINDS:
            text = (
                entry_at(reader, position, edits) if position in edits else reader.entry(position)
            )
            yield read_value(text or b"{}") or {}


def _fetch_notes(snapshot: Snapshot, leaf: str | None) -> str:
    """Notes are made for the current branch only. The export is of use without them."""
    chat = snapshot.client.session(snapshot.session)
    try:
        if leaf == snapshot.description.leaf and chat.read_notes(leaf).through != leaf:
            update_notes(chat)
    except DaemonUnavailable:
        raise
    except SessionMemError as error:
        remark(f"The notes are missing or behind: {error.message}")
    return chat.read_notes(leaf).notes


def _find_forks(tree: Tree, branch: set[int]) -> list[tuple[int, int]]:
    """Return each position after which another branch leaves, with its number of messages."""
    firsts: dict[int, int] = {}
    sizes: Counter[int] = Counter()
    for position, parent in enumerate(tree.parents):
        if position not in branch:
            is_first = parent == NO_ENTRY or parent in branch
            firsts[position] = position if is_first else firsts[parent]
            sizes[firsts[position]] += tree.kinds[position] in SPEAKING_KINDS
    return sorted((tree.parents[first], size) for first, size in sizes.items() if size)
