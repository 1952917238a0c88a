"""From a piece of the index to the snippet that a hit shows, with or without its secrets."""

from msgspec import Struct

from sessionmemd.masking import MASK, Masker, visible
from sessionmemd.search.matching import Matches
from sessionmemd.search.piece import Piece
from sessionmemd.search.reading import Reading
from sessionmemd.search.snippet import Text

_LONGEST_SECRET = 8192


class Excerpt(Struct, frozen=True):
    """A piece's text, with that around it, which may reveal a secret in it."""

    entry_id: str
    text: str
    before: str = ""
    after: str = ""


def read_excerpt(reading: Reading, piece: Piece, will_be_masked: bool) -> Excerpt:
    passage = reading.passage(piece)
    around = reading.around(piece, _LONGEST_SECRET) if will_be_masked else ()
    return Excerpt(passage.entry_id, passage.text, *around)


def cut_snippet(excerpt: Excerpt, masker: Masker | None, found: Matches) -> str:
    """It is masked before it is cut, as half a key has no shape."""
    text = _masked(excerpt, masker) if masker else excerpt.text
    return Text(text).snippet(found.query.words, found.rarities).text


def _masked(excerpt: Excerpt, masker: Masker) -> str:
    before, text, after = map(visible, (excerpt.before, excerpt.text, excerpt.after))
    parts, shown_from = [], 0
    for start, end in masker.find(before + text + after):
        start, end = max(start - len(before), 0), end - len(before)
        if start < len(text) and end > 0:
            parts += [text[shown_from:start], MASK]
            shown_from = end
    return "".join([*parts, text[shown_from:]])
