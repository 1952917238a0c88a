"""What of a transcript can be found: each entry's text in pieces, and the current branch."""

import contextlib
import re
from bisect import bisect_left
from collections.abc import Iterator

from sessionmemd.formats import Message
from sessionmemd.masking import FOR_INDEX
from sessionmemd.search.piece import PIECES_OF_A_TURN, Passage, Voice
from sessionmemd.transcript.context import find_edits
from sessionmemd.transcript.conversation import (
    interpret,
    messages_among,
    readings_at,
    said_at,
    said_only_in_tail,
)
from sessionmemd.transcript.envelope import Kind
from sessionmemd.transcript.reader import Reader
from sessionmemd.transcript.tree import NeedsRepair, Tree

_OUTPUT_PIECE_CHARS = 3800
# Speech is cut finer, so that words score more where they stand together.
_SPEECH_PIECE_CHARS = 800
# Pieces overlap, so a phrase that is cut off one is whole in the next.
_OVERLAP_CHARS = 64
_REACH_CHARS = 96
_LEAST_STEP_CHARS = _SPEECH_PIECE_CHARS - _OVERLAP_CHARS - _REACH_CHARS
_SPACE = re.compile(r"\s")
_PUNCTUATION = re.compile(r"[^\w\\]")
_QUESTION_MARKS = ("?", "\uff1f", "\u061f")


def read_entries(
    reader: Reader, positions: range, forgotten: frozenset[int]
) -> Iterator[tuple[int, list[Message]]]:
    """Yield each position that brings messages, with those."""
    tree = reader.tree
    said = dict(messages_among(list(readings_at(reader, positions, {})), FOR_INDEX))
    for position in positions:
        messages = [said[position]] if position in said else []
        if tree.kinds[position] == Kind.COMPACTION:
            with contextlib.suppress(NeedsRepair):
                messages += [
                    interpret("", text, FOR_INDEX) for text in said_only_in_tail(reader, position)
                ]
        elif tree.kinds[position] == Kind.CONTEXT_EDIT and position in tree.links:
            target = tree.links[position]
            messages += filter(None, [said_at(reader, target, {target: position}, FOR_INDEX)])
        # An edit is another wording of its target.
        edited = tree.links.get(position) if tree.kinds[position] == Kind.CONTEXT_EDIT else None
        if messages and position not in forgotten and edited not in forgotten:
            yield position, messages


def cut_passages(entry_id: str, said: list[Message]) -> Iterator[tuple[Voice, int, Passage]]:
    """Yield an entry's passages, each with its voice and the length of the text that it is from."""
    texts = [text for message in said for text in _split_by_voice(message) if text[1]]
    spoken = [text for voice, text in texts if voice >= Voice.STATEMENT]
    # Nobody says so much at once. It was pasted.
    is_pasted = sum(len(text) // _LEAST_STEP_CHARS + 1 for text in spoken) > PIECES_OF_A_TURN
    for voice, text in texts:
        if is_pasted:
            voice = min(voice, Voice.SUMMARY)
        chars = _SPEECH_PIECE_CHARS if voice >= Voice.STATEMENT else _OUTPUT_PIECE_CHARS
        for start, stop in _spans(text, chars):
            yield voice, len(text), Passage(entry_id, start, text[start:stop])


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
