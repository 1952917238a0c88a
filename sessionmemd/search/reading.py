"""What one search reads of the index, each part once. Use it with the index locked."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable

from sessionmemd.search.index import SHARDS, Index
from sessionmemd.search.piece import KEY_SHIFT, LAST_TURN, Passage, Piece, speech_id
from sessionmemd.search.shard import Only, Shard, Spoilt
from sessionmemd.search.snippet import Text

# Of a run of turns. Only pasted text has more.
_MOST_PIECES = 512
_PIECES_OF_A_STRETCH = 8


class Reading:
    def __init__(self, index: Index, only: Only, all_branches: bool) -> None:
        self.only = only
        self._index = index
        self._all_branches = all_branches
        self._blocks: dict[int, dict[int, Passage]] = {}
        self._texts: dict[int, Text] = {}

    def name_of(self, piece: Piece) -> str:
        return self._index.by_key[piece.key].name

    def pieces(self, ids: Iterable[int]) -> dict[int, Piece]:
        """Return those on the searched branches."""
        by_shard: dict[Shard, list[int]] = defaultdict(list)
        for piece_id in ids:
            by_shard[self._shard(piece_id)].append(piece_id)
        found = (piece for shard, wanted in by_shard.items() for piece in shard.pieces(wanted))
        return {piece.id: piece for piece in found if self._is_on_branch(piece)}

    def turns(self, key: int, first: int, stop: int) -> list[Piece]:
        """Return the speech of these turns on the searched branches, in order."""
        ids = speech_id(key, first), speech_id(key, min(stop, LAST_TURN))
        found = self._shard(ids[0]).pieces_between(*ids, _MOST_PIECES)
        return list(filter(self._is_on_branch, found))

    def prompts(
        self, key: int, most: int, before: int | None = None, until: float | None = None
    ) -> list[Piece]:
        """Return how the last prompts before a position or a time begin, latest first."""
        return self._shard(key << KEY_SHIFT).prompts(key, most, before, until)

    def passage(self, piece: Piece) -> Passage:
        shard = self._shard(piece.id)
        if piece.block not in self._blocks:
            self._blocks[piece.block] = shard.block(piece.block)
        if piece.id not in self._blocks[piece.block]:
            raise Spoilt(shard)
        return self._blocks[piece.block][piece.id]

    def text(self, piece: Piece) -> Text:
        if piece.id not in self._texts:
            self._texts[piece.id] = Text(self.passage(piece).text)
        return self._texts[piece.id]

    def stretch_with(self, piece: Piece) -> list[Piece]:
        """Return the pieces in a row that a snippet may be cut from: of speech, several."""
        if not piece.is_speech:
            return [piece]
        first = piece.id - piece.id % _PIECES_OF_A_STRETCH
        pieces = self._shard(first).pieces_between(
            first, first + _PIECES_OF_A_STRETCH, _MOST_PIECES
        )
        # One entry may hold several messages, and each starts at 0.
        stretch: list[Piece] = []
        for each in pieces:
            if not self.passage(each).start:
                if piece in stretch:
                    break
                stretch = []
            stretch.append(each)
        return stretch

    def joined(self, stretch: list[Piece]) -> Passage:
        """Pieces overlap."""
        first, *others = map(self.passage, stretch)
        text = first.text
        for each in others:
            text = text[: each.start - first.start] + each.text
        return Passage(first.entry_id, first.start, text)

    def before(self, piece: Piece, chars: int) -> str:
        """Return the text before the piece's, as far as `chars`."""
        text, start, earlier = "", self.passage(piece).start, piece.id
        while start and len(text) < chars:
            earlier -= 1
            previous = self.passage(self.pieces([earlier])[earlier])
            text, start = previous.text[: start - previous.start] + text, previous.start
        return text

    def after(self, piece: Piece) -> str:
        """Return what the next piece adds to this one's text."""
        passage, later = self.passage(piece), self.pieces([piece.id + 1]).get(piece.id + 1)
        following = later and self.passage(later)
        if not following or not following.start:
            return ""
        return following.text[passage.start + len(passage.text) - following.start :]

    def _is_on_branch(self, piece: Piece) -> bool:
        """An odd number of edges lies before a position in one of the branch's runs."""
        edges = self._index.by_key[piece.key].edges
        return self._all_branches or bisect_right(edges, piece.position) % 2 == 1

    def _shard(self, piece_id: int) -> Shard:
        return self._index.shards[(piece_id >> KEY_SHIFT) % SHARDS]
