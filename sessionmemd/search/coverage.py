"""What of a transcript can be found: each entry's text in pieces, and the current branch."""

import contextlib
import math
import re
from bisect import bisect_left
from collections.abc import Iterator
from enum import IntEnum

from msgspec import Struct

from sessionmem.protocol.replies import Role
from sessionmemd.formats import Message
from sessionmemd.masking import WITHOUT_PRIVATE
from sessionmemd.transcript.context import find_edits
from sessionmemd.transcript.conversation import interpret, messages_at, said_at, said_only_in_tail
from sessionmemd.transcript.envelope import Kind
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.tree import NeedsRepair, Tree

_OUTPUT_PIECE_CHARS = 3800
# Speech is cut finer, so that words score more where they stand together.
_SPEECH_PIECE_CHARS = 800
# Pieces overlap, so a phrase that is cut off one is whole in the next.
_OVERLAP_CHARS = 64
_REACH_CHARS = 96
_SPACE = re.compile(r"\s")
_PUNCTUATION = re.compile(r"[^\w\\]")
_QUESTION_MARKS = ("?", "\uff1f", "\u061f")


class Voice(IntEnum):
    """How a text came into the conversation. The last two are speech, by a person or an agent."""

    OUTPUT = 0  # Tools' arguments and results, and whatever a harness put in.
    SUMMARY = 1
    STATEMENT = 2
    QUESTION = 3


class Passage(Struct, frozen=True, array_like=True, gc=False):
    """A piece's text, and where it starts in the text that it was cut from."""

    entry_id: str
    start: int
    text: str


class Piece(Struct, frozen=True, gc=False):
    """What the index ranks.

    `turn` counts the entries with speech so far, and `time` may be NaN. `size` is the bit length
    of the length of the text that the piece was cut from.
    """

    position: int
    turn: int
    time: float
    role: Role
    voice: Voice
    size: int
    passage: Passage


def read_entries(
    reader: Reader, positions: range, forgotten: frozenset[int]
) -> Iterator[tuple[int, list[Message]]]:
    """Yield each position with the messages that it brings, which may be none."""
    tree = reader.tree
    said = messages_at(reader, positions, {}, WITHOUT_PRIVATE)
    next_position, message = -1, None
    for position in positions:
        if next_position < position:
            next_position, message = next(said, (positions.stop, None))
        messages = [message] if message and next_position == position else []
        if tree.kinds[position] == Kind.COMPACTION:
            with contextlib.suppress(NeedsRepair):
                messages += [
                    interpret("", text, WITHOUT_PRIVATE)
                    for text in said_only_in_tail(reader, position)
                ]
        elif tree.kinds[position] == Kind.CONTEXT_EDIT and position in tree.links:
            target = tree.links[position]
            messages += filter(None, [said_at(reader, target, {target: position}, WITHOUT_PRIVATE)])
        # An edit is another wording of its target.
        edited = tree.links.get(position) if tree.kinds[position] == Kind.CONTEXT_EDIT else None
        yield position, [] if position in forgotten or edited in forgotten else messages


def cut_pieces(entry_id: str, position: int, turns: int, said: list[Message]) -> Iterator[Piece]:
    """Yield the pieces of an entry that comes after so many turns, those of its speech first."""
    texts = [text for message in said for text in _split_by_voice(message) if text[1]]
    if not texts:
        return
    if len(said) > 1:
        texts.sort(key=lambda text: text[0] < Voice.STATEMENT)
    turn = turns + (texts[0][0] >= Voice.STATEMENT)
    role, time = said[0].role, math.nan if said[0].time is None else said[0].time
    for voice, text in texts:
        chars = _SPEECH_PIECE_CHARS if voice >= Voice.STATEMENT else _OUTPUT_PIECE_CHARS
        for start, stop in _spans(text, chars):
            passage = Passage(entry_id, start, text[start:stop])
            yield Piece(position, turn, time, role, voice, len(text).bit_length(), passage)


def branch_of(tree: Tree, leaf: int) -> list[tuple[int, int]]:
    """Return the runs of the ancestry, without what edits took out of it. Raises NeedsRepair."""
    ancestry = tree.ancestry(leaf)
    edits = find_edits(tree, ancestry)
    superseded = set(tree.find(Kind.CONTEXT_EDIT, ancestry)) - set(edits.values())
    hidden = sorted(edits.keys() | superseded)
    runs = []
    for run in ancestry:
        start = run.start
        for position in hidden[bisect_left(hidden, run.start) : bisect_left(hidden, run.stop)]:
            runs.append((start, position))
            start = position + 1
        runs.append((start, run.stop))
    return sorted((start, stop) for start, stop in runs if start < stop)


def _split_by_voice(message: Message) -> list[tuple[Voice, str]]:
    """Our own output only repeats other entries, and would crowd them out. It is left out."""
    everything = message.searchable_text()
    if message.role == "summary":
        return [(Voice.SUMMARY, everything)]
    if message.role == "injected" and message.approved_plan:
        return [(Voice.STATEMENT, everything)]
    if message.role not in ("user", "assistant") or message.is_own or not message.text:
        return [(Voice.OUTPUT, everything)]
    prose, rest = message.text, everything.removeprefix(message.text)
    asks = prose[-_REACH_CHARS:].rstrip().endswith(_QUESTION_MARKS)
    return [(Voice.QUESTION if asks else Voice.STATEMENT, prose), (Voice.OUTPUT, rest)]


def _spans(text: str, chars: int) -> Iterator[tuple[int, int]]:
    start = 0
    while len(text) - start > chars + _REACH_CHARS:
        stop = _cut_after(text, start + chars)
        yield start, stop
        start = _cut_after(text, stop - _OVERLAP_CHARS - _REACH_CHARS)
    yield start, len(text)


def _cut_after(text: str, place: int) -> int:
    """Return a place from here on where a cut splits no word, if one is in reach."""
    reach = place + _REACH_CHARS
    cut = _SPACE.search(text, place, reach) or _PUNCTUATION.search(text, place, reach)
    return cut.start() if cut else place
