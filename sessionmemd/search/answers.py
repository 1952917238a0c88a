"""The reply that settled a hit: as a rule, the agent's last words before the person spoke again."""

from collections.abc import Callable
from itertools import takewhile

from sessionmemd.search.piece import Piece
from sessionmemd.search.reading import Reading

_TURNS_AT_ONCE = 32
_MOST_TURNS = 512
# A closing reply that is further from a tool's output, and has less of the query, is on other work.
_NEAR_TURNS = 3
_LEAST_SHARE = 0.3


def find_reply(
    reading: Reading, hit: Piece, share_in: Callable[[list[Piece]], float] = lambda pieces: 1
) -> Piece | None:
    """Return the reply's first piece, or None if the hit is itself the closing reply.

    An error in a long run is mostly dealt with on the spot, so it may get the very next words.
    `share_in` tells how much of the query some pieces have.
    """
    spoken = _replies_to(reading, hit)
    if not spoken:
        return None
    closing = [piece for piece in spoken if piece.turn == spoken[-1].turn]
    is_far = not hit.is_speech and closing[0].turn - hit.turn > _NEAR_TURNS
    return spoken[0] if is_far and share_in(closing) < _LEAST_SHARE else closing[0]


def _replies_to(reading: Reading, hit: Piece) -> list[Piece]:
    """Return what the agent said after the hit, until the person spoke again."""
    spoken: list[Piece] = []
    for first in range(hit.turn + 1, hit.turn + _MOST_TURNS, _TURNS_AT_ONCE):
        turns = reading.turns(hit.key, first, first + _TURNS_AT_ONCE)
        replies = list(takewhile(lambda piece: piece.role != "user", turns))
        spoken += (piece for piece in replies if piece.role == "assistant")
        if not turns or len(replies) < len(turns):
            break
    return spoken
