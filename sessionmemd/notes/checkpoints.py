"""Committed notes. Each extraction adds one immutable file, so notes and `through` cannot part.

    notes/<serial>_<position of through>_<its digest>_<digest of the edits applied>.json

The name alone tells which leaves a checkpoint is good for: those whose ancestry holds `through`,
byte for byte, and whose `context_edit` entries change it in the same way. Later edits of tool
results, by which agents make room, leave it good: what quotes those results is withdrawn.
"""

import contextlib
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec import Raw, Struct, structs

from sessionmem.protocol.errors import Busy
from sessionmemd.masking import EXACT
from sessionmemd.sessions.view import View
from sessionmemd.storage.scratch import scratch_path, write_synced
from sessionmemd.transcript.context import find_edits
from sessionmemd.transcript.conversation import said_at
from sessionmemd.transcript.envelope import Kind
from sessionmemd.transcript.tree import NO_ENTRY, Mark, Tree

NOTES = "notes"
_VERSION = 1
_KEPT = 32
_NEWEST_KEPT = 8
_NAME = re.compile(r"(\d+)_(\d+)_([0-9a-f]{8})_([0-9a-f]{8})\.json")


class Outdated(Busy):
    def __init__(self) -> None:
        super().__init__("the transcript was replaced while notes were being made; try again")


class ModelNotes(Struct, frozen=True):
    """The model's sections, and the last entry that it has seen."""

    sections: dict[str, list[str]] = {}
    through: str | None = None


class Checkpoint(Struct, frozen=True, kw_only=True):
    version: int = _VERSION
    through: str | None = None
    notes: str = ""
    model: ModelNotes = msgspec.field(default_factory=ModelNotes)
    # The latest compaction whose summary someone else wrote.
    foreign_summary: str | None = None
    state: Raw = msgspec.field(default=Raw(b"null"), name="memory")
    # While the state is made again under the old notes, the last entry that it has absorbed.
    rebuilt_through: str | None = None
    # Entries that the notes and the state may still quote, and must not show.
    withdrawn: tuple[str, ...] = ()
    # The forgotten entries that were left out when it was made.
    forgotten: tuple[str, ...] = ()
    # How many secrets the conversation was known to have when it was made.
    secret_count: int = 0


class Stamp(Struct, frozen=True):
    """What a checkpoint's file name says, and which of its tool results were edited since."""

    serial: int
    mark: Mark
    edits: int
    withdrawn: tuple[str, ...] = ()

    @property
    def position(self) -> int:
        return self.mark.position

    @property
    def file_name(self) -> str:
        return f"{self.serial:06}_{self.position}_{self.mark.digest:08x}_{self.edits:08x}.json"


def digest_edits(tree: Tree, edits: Mapping[int, int], through: int) -> int:
    applied = sorted(tree.digests[edit] for target, edit in edits.items() if target <= through)
    return zlib.crc32(repr(applied).encode())


def find_stamps(view: View, leaf: int) -> Iterator[Stamp]:
    """Yield the checkpoints that are good for `leaf`, newest first."""
    tree = view.tree
    ancestry = tree.ancestry(leaf)
    edits = find_edits(tree, ancestry)
    for stamp in sorted(_list_stamps(view), key=lambda s: (s.position, s.serial), reverse=True):
        through = stamp.position
        if not (stamp.mark.stands_in(tree) and any(through in run for run in reversed(ancestry))):
            continue
        if stamp.edits == digest_edits(tree, edits, through):
            yield stamp
        elif stamp.edits == digest_edits(tree, find_edits(tree, tree.ancestry(through)), through):
            edited = [target for target, edit in edits.items() if target <= through < edit]
            if all(_is_tool_result(view, target) for target in edited):
                yield structs.replace(stamp, withdrawn=tuple(tree.ids[n] for n in edited))


def newest_stamp(view: View, leaf: int) -> Stamp | None:
    return next(find_stamps(view, leaf), None)


async def load_checkpoint(view: View, leaf: int) -> tuple[int, Checkpoint]:
    """Return the leaf's notes and the position of their `through`; empty ones if it has none."""
    for stamp in find_stamps(view, leaf):
        path = f"{view.session.folder}/{NOTES}/{stamp.file_name}"
        try:
            stored = await view.session.disk.read_file(path)
            checkpoint = msgspec.json.decode(stored, type=Checkpoint)
        except (FileNotFoundError, ValueError):
            continue
        if checkpoint.version == _VERSION and not await _quotes_a_secret(view, checkpoint, stored):
            since = set(forgotten_ids(view, stamp.position)).difference(checkpoint.forgotten)
            withdrawn = (*checkpoint.withdrawn, *stamp.withdrawn, *sorted(since))
            return stamp.position, structs.replace(checkpoint, withdrawn=withdrawn)
    return NO_ENTRY, Checkpoint()


async def _quotes_a_secret(view: View, checkpoint: Checkpoint, stored: bytes) -> bool:
    """A word may have gone into the notes before a later message showed it to be a password."""
    masker = await view.masker()
    knew_all = checkpoint.secret_count == len(masker.known)
    return not knew_all and bool(masker.find_echoes(stored.decode()))


def forgotten_ids(view: View, through: int) -> tuple[str, ...]:
    return tuple(view.tree.ids[n] for n in sorted(view.find_forgotten()) if n <= through)


def has_checkpoints(view: View) -> bool:
    return bool(_list_stamps(view))


async def remove_erased(view: View) -> None:
    """Remove the checkpoints, of any branch, made from an entry since forgotten or changed."""
    disk, folder = view.session.disk, f"{view.session.folder}/{NOTES}"
    stamps = _list_stamps(view)
    for stamp in stamps:
        path = f"{folder}/{stamp.file_name}"
        with contextlib.suppress(FileNotFoundError, ValueError):
            stored = msgspec.json.decode(await disk.read_file(path), type=Checkpoint)
            unheeded = set(forgotten_ids(view, stamp.position)).difference(stored.forgotten)
            if unheeded or not stamp.mark.stands_in(view.tree):
                disk.remove(path)
    if stamps:
        await disk.sync_folder(folder)


async def commit_checkpoint(view: View, leaf: int, through: int, checkpoint: Checkpoint) -> None:
    """Store notes that were made from `view` for `leaf`. Raises Outdated if those are gone."""
    session, disk, tree = view.session, view.session.disk, view.tree
    folder = f"{session.folder}/{NOTES}"
    edits = digest_edits(tree, find_edits(tree, tree.ancestry(leaf)), through)
    mark = Mark.at(tree, through)
    with scratch_path(disk) as scratch:
        await write_synced(disk, scratch, msgspec.json.encode(checkpoint))
        # Nothing may be awaited between this look and the rename, or a purged session's notes
        # could land in the folder of a new one.
        with await session.read() as current:
            stands = mark.stands_in(current.tree)
        if not stands:
            raise Outdated
        stamps = _list_stamps(view)
        stamp = Stamp(1 + max((stamp.serial for stamp in stamps), default=0), mark, edits)
        disk.make_folder(folder)
        disk.rename(scratch, f"{folder}/{stamp.file_name}")
    await disk.sync_folder(folder)
    if not stamps:
        await disk.sync_folder(session.folder)
    for surplus in choose_surplus(current.tree, stamps, stamp):
        with contextlib.suppress(OSError):
            disk.remove(f"{folder}/{surplus.file_name}")


async def inherit_notes(source: View, leaf: int, fork: View) -> None:
    """Give a fork the notes of the leaf that it was made from."""
    _, checkpoint = await load_checkpoint(source, leaf)
    through = _surviving(source.tree, fork.tree, checkpoint.through)
    if through is None:
        return
    seen = _surviving(source.tree, fork.tree, checkpoint.model.through)
    inherited = structs.replace(
        checkpoint, through=through, model=structs.replace(checkpoint.model, through=seen)
    )
    if fork.tree.descends(fork.find(through), fork.leaf):
        await commit_checkpoint(fork, fork.leaf, fork.find(through), inherited)


def choose_surplus(tree: Tree, older: Sequence[Stamp], newest: Stamp) -> list[Stamp]:
    """Choose what to remove, so that checkpoints lie ever further apart with age.

    A leaf whose checkpoint went gets an earlier one, and its next extraction makes up the rest.
    """
    surplus = [
        stamp
        for stamp in older
        if not stamp.mark.stands_in(tree)
        or (stamp.mark, stamp.edits) == (newest.mark, newest.edits)
    ]
    kept = sorted(set(older) - set(surplus), key=lambda stamp: stamp.serial)
    if len(kept) < _KEPT:
        return surplus

    def worth(number: int) -> float:
        stamp, following = kept[number], kept[number + 1]
        gap = following.serial - (kept[number - 1].serial if number else 0)
        ends_a_branch = not tree.descends(stamp.position, following.position)
        return gap / (newest.serial - stamp.serial) * (8 if ends_a_branch else 1)

    return [*surplus, kept[min(range(len(kept) - _NEWEST_KEPT), key=worth)]]


def _surviving(source: Tree, fork: Tree, entry_id: str | None) -> str | None:
    """A fork drops entries that only point at another branch. Return the nearest that it kept."""
    position = source.positions.get(entry_id or "", NO_ENTRY)
    while position != NO_ENTRY and source.ids[position] not in fork.positions:
        position = source.parents[position]
    return source.id_at(position)


def _is_tool_result(view: View, position: int) -> bool:
    if view.tree.kinds[position] == Kind.TOOL_RESULT:
        return True
    message = said_at(view.reader, position, {}, EXACT)
    return message is not None and message.role == "tool"


def _list_stamps(view: View) -> list[Stamp]:
    try:
        names = view.session.disk.list_folder(f"{view.session.folder}/{NOTES}")
    except FileNotFoundError:
        return []
    return [
        Stamp(int(match[1]), Mark(int(match[2]), int(match[3], 16)), int(match[4], 16))
        for match in map(_NAME.fullmatch, names)
        if match
    ]
