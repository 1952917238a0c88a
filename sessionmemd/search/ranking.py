"""One pass over the index: match the words, score the pieces, and choose the hits with answers."""

import functools

from msgspec import Struct

from sessionmemd.search.answers import find_reply
from sessionmemd.search.conclusions import find_choice, put_conclusions_first
from sessionmemd.search.matching import Matches
from sessionmemd.search.piece import Piece
from sessionmemd.search.reading import Reading
from sessionmemd.search.scoring import Scorer
from sessionmemd.search.selection import choose_hits
from sessionmemd.search.shard import Indexed
from sessionmemd.search.snippet import Sought
from sessionmemd.storage.pacing import Pacer

# So many more matches than there are to be hits have their text read.
_RUNNERS_UP = 20
_OPENING_TURNS = 32


class Ranked(Struct, frozen=True):
    """A hit, and the first piece of the reply that settled it."""

    piece: Piece
    answer: Piece | None = None


async def rank(found: Matches, reading: Reading, limit: int) -> list[Ranked]:
    query, pacer = found.query, Pacer()
    scorer = Scorer(found, reading, limit)
    shortlist = choose_hits(await scorer.score(), limit + _RUNNERS_UP, query.is_question)
    for match in shortlist:
        scorer.refine(match, reading.text(match.piece))
        await pacer.yield_if_due()

    sought = Sought.of(query, found.rarities)

    @functools.cache
    def snippet(piece: Piece) -> str:
        return reading.text(piece).snippet(sought)

    hits = choose_hits(shortlist, limit + _RUNNERS_UP, query.is_question)
    pieces = [match.piece for match in put_conclusions_first(hits, snippet)]
    best = pieces[0] if pieces and query.is_question else None
    if best and (choice := find_choice(best, snippet(best), reading, scorer)):
        pieces = [choice, *(piece for piece in pieces if piece != choice)]
    ranked = []
    for piece in pieces[:limit]:
        ranked.append(Ranked(piece, find_reply(reading, piece, scorer.share_in)))
        await pacer.yield_if_due()
    return ranked


def openings_of(sessions: list[Indexed], reading: Reading) -> list[Ranked]:
    """Return a hit on the first thing that was said in each session."""
    starts = (reading.turns(session.key, 1, _OPENING_TURNS) for session in sessions)
    openings = (next(filter(reading.only.admits, start), None) for start in starts)
    return [Ranked(each, find_reply(reading, each)) for each in openings if each]
