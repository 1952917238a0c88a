"""Of two statements on the query's subject that disagree, the later one comes first."""

import re
from collections.abc import Callable, Iterator

from sessionmemd.search.piece import Piece, Voice
from sessionmemd.search.reading import Reading
from sessionmemd.search.scoring import NAME, Match, Scorer

# Among so many of the best hits, each may overtake one that it revises.
_RIVALS = 8
# It must have this share of the other's score, and be about the same words of the query.
_LEAST_SHARE = 0.5
# A choice is a prompt of under 128 characters, after a turn with so much of the query.
_CHOICE_SIZE, _OFFERS_SHARE = 7, 0.3
_LAST_PROMPTS = 32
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


def find_choice(best: Piece, snippet: str, reading: Reading, scorer: Scorer) -> Piece | None:
    """Return the prompt in which the person later picked another value than the best hit's.

    It need have no word of the query, as in "go with 2.4", if it replies to a turn that has.
    """
    if not _NUMBER.search(snippet):
        return None
    for prompt in reading.prompts(best.key, _LAST_PROMPTS):
        if prompt.turn <= best.turn:
            break
        is_short_order = prompt.voice == Voice.STATEMENT and prompt.size <= _CHOICE_SIZE
        if is_short_order and _picks_another(reading.passage(prompt).text, snippet):
            # These are only of the searched branches, and so may lack the prompt itself.
            turns = reading.turns(best.key, prompt.turn - 1, prompt.turn + 1)
            is_on_subject = prompt in turns and scorer.share_in(turns) >= _OFFERS_SHARE
            if is_on_subject and scorer.may_be_hit(prompt):
                return prompt
    return None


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
    return any(others and number not in others for number, others in _values_beside(new, old))


def _picks_another(new: str, old: str) -> bool:
    """`old` may offer the new value too, but it leads with another."""
    return any(others and number != others[0] for number, others in _values_beside(new, old))


def _values_beside(new: str, old: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each number in `new`, with the values of the same thing in `old`.

    Two numbers are values of one thing if they have as many dots, or a word beside them.
    """
    olds = _NUMBER.findall(old)
    for before, number, after in _NUMBER.findall(new):
        alike = [
            other
            for its_before, other, its_after in olds
            if number.count(".") == other.count(".")
            and (
                "." in number
                or number == other
                or (before and before == its_before)
                or (after and after == its_after)
            )
        ]
        yield number, alike
