"""Choosing the hits among the scored matches, best first, so that repeats make room for others."""

import heapq
import math
from collections import Counter
from typing import TypeAlias

from sessionmemd.search.scoring import PHRASE, Match

# A session's hits that have the same words count fully twice, and then less and less.
_FREE_REPEATS = 2
_SHARE_OF_A_REPEAT = 0.6
_MOST_STEPS_DOWN = 5
# Forks and subagents copy whole messages.
_SHARE_OF_A_COPY = 0.5
_MOST_COPIES = 2

_Rank: TypeAlias = tuple[int, float, float, int, int]
"""Tier, score, time, position and id. The least is the best."""


def choose_hits(matches: list[Match], limit: int, is_question: bool) -> list[Match]:
    """Return at most one match for each entry."""
    has_rivals = len({match.piece.key for match in matches}) > 1
    repeats: Counter[tuple[int, int]] = Counter()
    shown: Counter[int] = Counter()

    def rank(match: Match) -> _Rank:
        piece = match.piece
        steps = repeats[piece.key, match.words] + 1 - _FREE_REPEATS if has_rivals else 0
        copies = min(shown[piece.checksum], _MOST_COPIES)
        score = match.score * _SHARE_OF_A_REPEAT ** min(max(steps, 0), _MOST_STEPS_DOWN)
        score *= _SHARE_OF_A_COPY**copies
        # To have been asked in these very words is worth one hit, not one for each time.
        tier = match.tier & ~PHRASE if copies and is_question else match.tier
        age = math.inf if piece.time is None else -piece.time
        return -tier, -round(score, 9), age, -piece.position, piece.id

    heap = [(rank(match), match) for match in matches]
    heapq.heapify(heap)
    chosen: dict[tuple[int, int], Match] = {}
    while heap and len(chosen) < limit:
        earlier, match = heapq.heappop(heap)
        if match.entry in chosen:
            continue
        # The hits that were chosen meanwhile may have made it a repeat.
        if (present := rank(match)) > earlier:
            heapq.heappush(heap, (present, match))
            continue
        chosen[match.entry] = match
        repeats[match.piece.key, match.words] += 1
        shown[match.piece.checksum] += 1
    return list(chosen.values())
