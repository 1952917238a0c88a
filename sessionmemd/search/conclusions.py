"""Of two statements on the query's subject that disagree, the later one comes first."""

import re
from collections.abc import Callable

from sessionmemd.search.piece import Piece, Voice
from sessionmemd.search.scoring import NAME, Match

# Among so many of the best hits, each may overtake one that it revises.
_RIVALS = 8
# It must have this share of the other's score, and be about the same words of the query.
_LEAST_SHARE = 0.5
_REVISES = re.compile(
    r"\b(?:instead|no longer|not any ?more|after all|(?:is|are) now|now uses?|from now on"
    r"|(?:switch|chang|revert|mov|rais|lower|bump)(?:e?d|e)? (?:\S+ ){0,3}?to)\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"(?:(\w+):? )?(?<![\w.])v?(\d+(?:\.\d+)*)(?![\w-])(?=(?: (\w+))?)")


def put_conclusions_first(hits: list[Match], snippet_of: Callable[[Piece], str]) -> list[Match]:
    ordered: list[Match] = []
    for later in hits[:_RIVALS]:
        revised = (
            place for place, earlier in enumerate(ordered) if _revises(later, earlier, snippet_of)
        )
        ordered.insert(next(revised, len(ordered)), later)
    return ordered + hits[_RIVALS:]


def _revises(later: Match, earlier: Match, snippet_of: Callable[[Piece], str]) -> bool:
    if not (
        later.piece.voice == earlier.piece.voice == Voice.STATEMENT
        and _moment(later.piece) > _moment(earlier.piece)
        and earlier.words & ~later.words == 0
        and earlier.before & ~(later.words | later.around) == 0
        and later.tier // NAME == earlier.tier // NAME
        and later.score >= _LEAST_SHARE * earlier.score
    ):
        return False
    new, old = snippet_of(later.piece), snippet_of(earlier.piece)
    return _has_other_value(new, old) or bool(_REVISES.search(new))


def _moment(piece: Piece) -> tuple[float, int, int]:
    return piece.time or 0, piece.key, piece.position


def _has_other_value(new: str, old: str) -> bool:
    """Two numbers are values of one thing if they have as many dots, or a word beside them."""
    olds = _NUMBER.findall(old)
    known = {number for _, number, _ in olds}
    return any(
        number.count(".") == other.count(".")
        and ("." in number or (before and before == its_before) or (after and after == its_after))
        for before, number, after in _NUMBER.findall(new)
        if number not in known
        for its_before, other, its_after in olds
    )
