"""The reply that settled a hit: the agent's last words before the person spoke again."""

from itertools import takewhile

from sessionmemd.search.piece import Piece
from sessionmemd.search.reading import Reading

_TURNS_AT_ONCE = 32
_MOST_TURNS = 512


def find_reply(reading: Reading, hit: Piece) -> Piece | None:
    """Return the start of the reply that closed the hit's exchange, unless the hit is that."""
    last = None
    for first in range(hit.turn + 1, hit.turn + _MOST_TURNS, _TURNS_AT_ONCE):
        turns = reading.turns(hit.key, first, first + _TURNS_AT_ONCE)
        replies = list(takewhile(lambda piece: piece.role != "user", turns))
        if spoken := [piece for piece in replies if piece.role == "assistant"]:
            last = next(piece for piece in spoken if piece.turn == spoken[-1].turn)
        if not turns or len(replies) < len(turns):
            break
    return last
