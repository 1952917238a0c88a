"""One session's row in the catalog, and the file `overview.json` that saves making it again.

The file is disposable. It is never synced, any fault in it reads as "none", and it is built on only
while the transcript still starts with the entries that it was made from.
"""

import contextlib
import zlib
from collections.abc import Mapping

import msgspec
from msgspec import Struct, structs

from sessionmem.protocol.errors import InvalidSession, TooLarge
from sessionmemd.formats.fields import text_field
from sessionmemd.formats.overview import Overview, origin_of
from sessionmemd.formats.reading import native_format
from sessionmemd.sessions import folders, ledger, rewrite
from sessionmemd.sessions.session import Session
from sessionmemd.sessions.view import Readable, View
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.fingerprint import Fingerprint
from sessionmemd.storage.scratch import replace_unsynced
from sessionmemd.transcript.context import epoch_milliseconds
from sessionmemd.transcript.envelope import read_value
from sessionmemd.transcript.reader import Reader
from sessionmemd.workers.pool import Overrun

OVERVIEW = "overview.json"
_FORMAT_VERSION = 3


class Row(Struct, frozen=True, gc=False):
    """`started` and `updated` come from the conversation, and `modified` from its file."""

    name: str
    folder: str
    fingerprint: Fingerprint
    started: float
    updated: float
    cwd: str | None = None
    project: str | None = None
    # From `repository.json`. `place` is the key under which its project holds it for good.
    place: str | None = None
    worktree: str | None = None
    branch: str | None = None
    agent: str | None = None
    parent: str | None = None
    # It is masked. `exact_title` is only for a client that has not asked for masking.
    title: str | None = None
    exact_title: str | None = None
    message_count: int = 0
    total_tokens: int = 0
    cost_total: float | None = None
    # By its header. A fork's messages are as old as its source's, but the fork is younger.
    created: float = 0
    ledger_checksum: int = 0
    running_total: str | None = None

    @property
    def modified(self) -> float:
        return self.fingerprint.mtime_ns / 1e9


class SavedRow(Struct):
    """A row, and how far the transcript was read for it."""

    version: int
    row: Row
    overview: Overview
    entries: int
    size: int
    digest: int

    def covers(self, fingerprint: Fingerprint) -> bool:
        return self.row.fingerprint == fingerprint and self.size == fingerprint.size


def load_saved(disk: Disk, folder: str) -> SavedRow | None:
    with contextlib.suppress(OSError, ValueError):
        text = disk.read_small_file(f"{folder}/{OVERVIEW}") or b""
        saved = msgspec.json.decode(text, type=SavedRow)
        if saved.version == _FORMAT_VERSION:
            return saved
    return None


def save(session: Session, saved: SavedRow) -> None:
    """The folder may by now be another session's."""
    with contextlib.suppress(OSError, UnicodeEncodeError):
        in_place = session.disk.stat(session.path)
        if in_place and in_place.is_same_file(saved.row.fingerprint):
            text = msgspec.json.encode(saved)
            replace_unsynced(session.disk, f"{session.folder}/{OVERVIEW}", text)


async def read_on(session: Session, fingerprint: Fingerprint, earlier: SavedRow | None) -> SavedRow:
    """Read what the session has gained since `earlier`. Raises NoSession, Busy or Overrun."""
    try:
        with await session.read() as view:
            return await _read_entries(view, earlier)
    except InvalidSession:
        row = row_from_header(session, fingerprint)
        return SavedRow(_FORMAT_VERSION, row, Overview(), 0, fingerprint.size, 0)


def row_from_header(session: Session, fingerprint: Fingerprint) -> Row:
    """Return the row of a session whose entries cannot be read."""
    header = folders.peek_header(session.disk, session.folder)
    return _make_row(session, fingerprint, header, Overview())


async def remake_ledger(session: Session) -> bytes:
    """Read the whole session for a ledger that was lost. Raises NoSession or FileChanged."""
    try:
        with await session.read() as view:
            _, charges = await _fold_entries(view, 0, Overview(), ledger.EMPTY)
            return charges
    except (InvalidSession, Overrun):
        return ledger.EMPTY


async def _read_entries(view: View, earlier: SavedRow | None) -> SavedRow:
    size, fingerprint = view.index.size, view.loaded.fingerprint
    overview, start, charges = Overview(), 0, ledger.EMPTY
    if earlier and view.digest_of_first(earlier.entries) == earlier.digest:
        kept = await ledger.load(
            view.session.disk, view.session.folder, earlier.row.ledger_checksum
        )
        if kept:
            overview, start, charges = earlier.overview, earlier.entries, kept
    overview, charges = await _fold_entries(view, start, overview, charges)
    header = read_value(view.index.header or b"") or {}
    row = _make_row(view.session, fingerprint, header, overview)
    title = await _without_echoes(view, row.title) if overview.title_may_echo else row.title
    row = structs.replace(row, title=title, ledger_checksum=zlib.crc32(charges))
    return SavedRow(
        _FORMAT_VERSION, row, overview, view.count, size, view.digest_of_first(view.count)
    )


async def _without_echoes(view: View, title: str | None) -> str | None:
    try:
        return title and (await view.masker()).text(title)
    except TooLarge:
        return None  # Its secrets are not known, and one such session must not spoil the list.


async def _fold_entries(
    view: View, start: int, overview: Overview, charges: bytes
) -> tuple[Overview, bytes]:
    """Return `overview` and the ledger with the entries from `start` on. It saves the ledger."""
    positions = range(start, view.count)
    if not positions:
        return overview, charges
    overview, added = await view.work("listing", _fold, positions, view.find_forgotten(), overview)
    if added:
        charges += added
        ledger.save(view.session, view.loaded.fingerprint, charges)
    return overview, charges


def _fold(
    reader: Reader, positions: range, forgotten: frozenset[int], overview: Overview
) -> tuple[Overview, bytes]:
    charges = []
    for position in positions:
        titles = dict(overview.titles) if position in forgotten else overview.titles
        charges.append(ledger.add_entry(overview, read_value(reader.entry(position)) or {}))
        overview.titles = titles  # A forgotten entry is counted, but names nothing.
    return overview, b"".join(charges)


def _make_row(
    session: Readable, fingerprint: Fingerprint, header: Mapping[str, object], overview: Overview
) -> Row:
    origin = origin_of(header)
    created = epoch_milliseconds(text_field(header, "timestamp"))
    without_messages = fingerprint.mtime_ns / 1e9 if created is None else created / 1000
    # The header of a pi file is kept as it is, so only the import's cursor tells where it is from.
    is_imported = session.disk.stat(f"{session.folder}/{folders.IMPORT_CURSOR}") is not None
    cwd = text_field(header, "cwd") or None
    if overview.cwd and cwd == rewrite.default_cwd():
        cwd = overview.cwd  # Nobody told the header, but the agent's records know.
    return Row(
        name=session.name,
        folder=session.folder,
        fingerprint=fingerprint,
        started=overview.started or without_messages,
        updated=overview.updated or without_messages,
        cwd=cwd,
        agent=origin.agent or overview.agent or (native_format().agent if is_imported else None),
        parent=origin.parent,
        title=overview.title,
        exact_title=overview.exact_title,
        message_count=overview.message_count,
        total_tokens=overview.total_tokens,
        cost_total=None if overview.cost_total is None else round(overview.cost_total, 9),
        created=without_messages,
        running_total=overview.running_total,
    )
