"""Whether a text bears out what a model says of it. Only spelling is compared, never meaning."""

import re
from collections.abc import Iterator

from sessionmemd.memory.learning.passages import GAP

_LETTERS = re.compile(r"[^\W_]+")
# Scripts that put no space between words, and Korean, whose words take many endings.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(
    rf"([{_UNSPACED}]+)|(?:(?![{_UNSPACED}])[^\W_]|[\u0900-\u0963\u0966-\u0dff]){{3,}}"
)
_STEM_CHARS = 4
_COMMON = "the and for not you are its with this that from when always never should must please use"
_COMMON_STEMS = frozenset(word[:_STEM_CHARS] for word in _COMMON.split())

_CODE = re.compile(r"`([^`]+)`")
_TOKEN = re.compile(r"[\w~./@:=+-]+", re.ASCII)
_PATH_OR_OPTION = re.compile(
    r"--?[A-Za-z].*|[~.]*/.+|.+/.*/.*|.*\w{2}\.[A-Za-z].*|\.\w+|.*\w[_=]\w.*"
)
_COMMAND = re.compile(
    r"\b[Rr]un ((?:npm|npx|pnpm|yarn|bunx?|make|just|cargo|go|git|docker|kubectl|curl|sudo|rm|pip"
    r"|uv)(?: run)? (?!(?:before|after|first|to|in|with|and|for|on|from)\b)[\w:-]+)"
)
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)*")
_THOUSANDS = re.compile(r"(?<=[0-9])[,_](?=[0-9]{3}(?![0-9]))")


def locate(quote: str, text: str) -> tuple[int, int] | None:
    """Return where the words of `quote` stand in a row, whatever their case and punctuation."""
    words = _LETTERS.findall(quote)
    if not words:
        return None
    # No quotation spans a gap, and none starts or ends inside a Latin word or a number.
    between = rf"(?:(?!{re.escape(GAP.strip())})[\W_])++"
    pattern = f"(?<![a-z0-9]){between.join(map(re.escape, words))}(?![a-z0-9])"
    if not (words[0][0].isascii() and words[-1][-1].isascii()):
        pattern = between.join(map(re.escape, words))
    found = re.search(pattern, text, re.IGNORECASE)
    return found.span() if found else None


def stems(text: str) -> set[str]:
    """Return what is compared of each word: its start, or each pair of its characters."""
    found: set[str] = set()
    for word in _WORD.finditer(text.casefold()):
        if word[1]:
            found.update(word[1][at : at + 2] for at in range(len(word[1]) - 1))
        else:
            found.add(word[0][:_STEM_CHARS])
    return found - _COMMON_STEMS


def share_in(text: str, other: str) -> float:
    """Return how much of `text`'s words `other` has, from 0 to 1."""
    own = stems(text)
    return len(own & stems(other)) / len(own) if own else 0


def numbers(text: str) -> set[str]:
    return set(_NUMBER.findall(_THOUSANDS.sub("", text)))


def bears_out(evidence: str, text: str) -> bool:
    """Tell whether each command, path and number of `text` stands in `evidence`."""
    spelled = " ".join(evidence.replace("`", "").split())
    literals = (" ".join(literal.split()) for literal in _literals(text))
    return numbers(text) <= numbers(evidence) and all(each in spelled for each in literals)


def _literals(text: str) -> Iterator[str]:
    yield from _CODE.findall(text)
    prose = _CODE.sub(" ", text)
    yield from _COMMAND.findall(prose)
    for token in (each.rstrip(".:") for each in _TOKEN.findall(prose)):
        if _PATH_OR_OPTION.fullmatch(token):
            yield token
        elif "/" in token and token != "and/or":
            yield from token.split("/")  # It may be a path, or two words.
