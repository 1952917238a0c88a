"""Sessions' next entries, as rows for the index. They are made in a worker process.

Each step is taken for many entries before the next begins, which Python runs a sixth faster.
"""

import zlib

import msgspec
import zstandard
from msgspec import Struct

from sessionmemd.formats import Message
from sessionmemd.search.coverage import cut_passages, read_entries
from sessionmemd.search.deeds import Deed, read_deeds
from sessionmemd.search.piece import Passage, Piece, Voice, output_id, speech_id
from sessionmemd.search.terms import Vocabulary, index_terms
from sessionmemd.transcript.reader import Reader, in_memory
from sessionmemd.transcript.tree import Tree

# Passages are compressed together, up to so many characters. A hit costs reading its whole block.
_SPEECH_BLOCK_CHARS = 8 * 1024
_OUTPUT_BLOCK_CHARS = 32 * 1024
_COMPRESSOR = zstandard.ZstdCompressor(write_checksum=True)


class Counts(Struct, frozen=True, array_like=True, gc=False):
    """How many turns a session has, and how many pieces of speech and of output."""

    turns: int = 0
    spoken: int = 0
    output: int = 0


class Task(Struct, frozen=True, gc=False):
    """Some entries of the session with this `key`. `before` counts those that precede them."""

    key: int
    before: Counts
    positions: range
    forgotten: frozenset[int]


class Whole(Struct, frozen=True, gc=False):
    """A task with all of its transcript, so that a worker need ask for nothing."""

    task: Task
    tree: Tree
    text: bytes


class Rows(Struct, frozen=True):
    """What a batch adds to a shard's tables, in the form that SQLite takes in one call.

    `counts` has those that its sessions have reached, by key. `speech` and `output` are the members
    of a JSON object, from a piece's id to its terms, and `pieces` and `deeds` those of an array.
    `words` has the terms that are no numbers, with spaces between them.
    """

    counts: dict[int, Counts]
    speech: bytes = b""
    output: bytes = b""
    pieces: bytes = b""
    deeds: bytes = b""
    blocks: list[tuple[int, bytes]] = []
    words: bytes = b""


def make_rows(reader: Reader, task: Task) -> Rows:
    batch = _Batch()
    batch.add_session(reader, task)
    return batch.rows()


def make_rows_together(sessions: list[Whole]) -> Rows:
    batch = _Batch()
    for each in sorted(sessions, key=lambda each: each.task.key):
        batch.add_session(Reader(each.tree, in_memory(each.text)), each.task)
    return batch.rows()


class _Texts:
    """The passages of one kind of piece, in blocks."""

    def __init__(self, block_chars: int) -> None:
        self.blocks: dict[int, dict[int, Passage]] = {}
        self._block_chars = block_chars
        self._block = self._room = 0

    def add(self, piece_id: int, passage: Passage) -> int:
        """Return the block, which has the id of its first piece."""
        if self._room <= 0:
            self._block, self._room = piece_id, self._block_chars
        self._room -= len(passage.text)
        self.blocks.setdefault(self._block, {})[piece_id] = passage
        return self._block

    def end_block(self) -> None:
        self._room = 0

    def members(self, vocabulary: Vocabulary) -> bytes:
        """Return each piece's terms, which have nothing that JSON would escape."""
        return b",".join(
            b'"%d":"%b"' % (piece_id, index_terms(passage.text, vocabulary))
            for block in self.blocks.values()
            for piece_id, passage in block.items()
        )


class _Batch:
    def __init__(self) -> None:
        self._counts: dict[int, Counts] = {}
        self._pieces: list[Piece] = []
        self._deeds: list[Deed] = []
        self._speech = _Texts(_SPEECH_BLOCK_CHARS)
        self._output = _Texts(_OUTPUT_BLOCK_CHARS)

    def add_session(self, reader: Reader, task: Task) -> None:
        self._speech.end_block()
        self._output.end_block()
        counts, ids = task.before, reader.tree.ids
        entries = list(read_entries(reader, task.positions, task.forgotten))
        for position, said in entries:
            counts = self._add_pieces(task.key, counts, ids[position], position, said)
        self._deeds += (
            Deed(act, subject, task.key, position, detail, call, ids[position], message.time)
            for position, said in entries
            for message in said
            for act, subject, detail, call in read_deeds(message)
        )
        self._counts[task.key] = counts

    def _add_pieces(
        self, key: int, before: Counts, entry_id: str, position: int, said: list[Message]
    ) -> Counts:
        passages, spoken, output = list(cut_passages(entry_id, said)), 0, 0
        turn = before.turns + any(voice >= Voice.STATEMENT for voice, _, _ in passages)
        for voice, chars, passage in passages:
            if voice >= Voice.STATEMENT:
                texts, piece_id = self._speech, speech_id(key, turn) + spoken
                spoken += 1
            else:
                texts, piece_id = self._output, output_id(key, before.output + output)
                output += 1
            piece = Piece(
                id=piece_id,
                position=position,
                turn=turn,
                time=said[0].time,
                role=said[0].role,
                voice=voice,
                size=chars.bit_length(),
                checksum=zlib.crc32(passage.text.encode()),
                block=texts.add(piece_id, passage),
            )
            self._pieces.append(piece)
        return Counts(turn, before.spoken + spoken, before.output + output)

    def rows(self) -> Rows:
        speech, output, vocabulary = self._speech, self._output, Vocabulary()
        compress = _COMPRESSOR.compress
        blocks = (speech.blocks | output.blocks).items()
        return Rows(
            counts=self._counts,
            speech=speech.members(vocabulary),
            output=output.members(vocabulary),
            pieces=msgspec.json.encode(self._pieces)[1:-1],
            deeds=msgspec.json.encode(self._deeds)[1:-1],
            blocks=[(block, compress(msgspec.msgpack.encode(texts))) for block, texts in blocks],
            words=vocabulary.words(),
        )
