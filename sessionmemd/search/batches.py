"""A session's next entries, as rows for the index. `make_rows` runs in a worker process."""

import zlib

import msgspec
import zstandard
from msgspec import Struct

from sessionmemd.formats import Message
from sessionmemd.search.coverage import cut_passages, read_entries
from sessionmemd.search.deeds import Deed, read_deeds
from sessionmemd.search.piece import Passage, Piece, Voice, output_id, speech_id
from sessionmemd.search.terms import Vocabulary, index_terms
from sessionmemd.transcript.reader import Reader

# Passages are compressed together, up to so many characters. A hit costs reading its whole block.
_SPEECH_BLOCK_CHARS = 8 * 1024
_OUTPUT_BLOCK_CHARS = 32 * 1024
_COMPRESSOR = zstandard.ZstdCompressor(write_checksum=True)


class Counts(Struct, frozen=True, array_like=True, gc=False):
    """How many turns a session has, and how many pieces of speech and of output."""

    turns: int = 0
    spoken: int = 0
    output: int = 0


class Rows(Struct, frozen=True):
    """What a batch adds to a shard's tables, in the form that SQLite takes in one call.

    `speech` and `output` are the members of a JSON object, from a piece's id to its terms, and
    `pieces` and `deeds` those of an array. `words` has the terms that are no numbers, with spaces
    between them.
    """

    counts: Counts = Counts()
    speech: bytes = b""
    output: bytes = b""
    pieces: bytes = b""
    deeds: bytes = b""
    blocks: list[tuple[int, bytes]] = []
    words: bytes = b""


def make_rows(
    reader: Reader, positions: range, forgotten: frozenset[int], key: int, before: Counts
) -> Rows:
    batch = _Batch(key, before)
    for position, said in read_entries(reader, positions, forgotten):
        if said:
            batch.add_entry(reader.tree.ids[position], position, said)
    return batch.rows()


class _Texts:
    """The terms and the passages of one kind of piece."""

    def __init__(self, block_chars: int, vocabulary: Vocabulary) -> None:
        self.terms: dict[int, bytes] = {}
        self.blocks: dict[int, dict[int, Passage]] = {}
        self._block_chars = block_chars
        self._vocabulary = vocabulary
        self._block = self._room = 0

    def add(self, piece_id: int, passage: Passage) -> int:
        """Return the block, which has the id of its first piece."""
        if self._room <= 0:
            self._block, self._room = piece_id, self._block_chars
        self._room -= len(passage.text)
        self.blocks.setdefault(self._block, {})[piece_id] = passage
        self.terms[piece_id] = index_terms(passage.text, self._vocabulary)
        return self._block

    def members(self) -> bytes:
        """Terms have nothing that JSON would escape."""
        return b",".join(b'"%d":"%b"' % member for member in self.terms.items())


class _Batch:
    def __init__(self, key: int, before: Counts) -> None:
        self._key = key
        self._before = before
        self._turn = before.turns
        self._pieces: list[Piece] = []
        self._deeds: list[Deed] = []
        self._vocabulary = Vocabulary()
        self._speech = _Texts(_SPEECH_BLOCK_CHARS, self._vocabulary)
        self._output = _Texts(_OUTPUT_BLOCK_CHARS, self._vocabulary)

    def add_entry(self, entry_id: str, position: int, said: list[Message]) -> None:
        self._deeds += (
            Deed(act, subject, self._key, position, detail, call, entry_id, message.time)
            for message in said
            for act, subject, detail, call in read_deeds(message)
        )
        passages = list(cut_passages(entry_id, said))
        self._turn += any(voice >= Voice.STATEMENT for voice, _, _ in passages)
        next_spoken = speech_id(self._key, self._turn)
        for voice, chars, passage in passages:
            if voice >= Voice.STATEMENT:
                texts, piece_id = self._speech, next_spoken
                next_spoken += 1
            else:
                texts = self._output
                piece_id = output_id(self._key, self._before.output + len(texts.terms))
            piece = Piece(
                id=piece_id,
                position=position,
                turn=self._turn,
                time=said[0].time,
                role=said[0].role,
                voice=voice,
                size=chars.bit_length(),
                checksum=zlib.crc32(passage.text.encode()),
                block=texts.add(piece_id, passage),
            )
            self._pieces.append(piece)

    def rows(self) -> Rows:
        speech, output, before = self._speech, self._output, self._before
        compress = _COMPRESSOR.compress
        blocks = (speech.blocks | output.blocks).items()
        return Rows(
            counts=Counts(
                self._turn, before.spoken + len(speech.terms), before.output + len(output.terms)
            ),
            speech=speech.members(),
            output=output.members(),
            pieces=msgspec.json.encode(self._pieces)[1:-1],
            deeds=msgspec.json.encode(self._deeds)[1:-1],
            blocks=[(block, compress(msgspec.msgpack.encode(texts))) for block, texts in blocks],
            words=self._vocabulary.words(),
        )
