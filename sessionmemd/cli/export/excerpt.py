"""Text as a document shows it: with no control codes, and long output without its middle."""

import re

from sessionmemd.cli.quantities import counted
from sessionmemd.masking import visible

_LINE_END = re.compile(r"\r\n?")


def clean(text: str) -> str:
    return _LINE_END.sub("\n", visible(text))


def excerpt(text: str, most_chars: int | None) -> str:
    """Clean the text, and say so where its middle is left out. Cuts fall between lines."""
    text = clean(text)
    if most_chars is None or len(text) <= most_chars:
        return text
    stop, start = most_chars * 2 // 3, len(text) - most_chars // 4
    stop = text.rfind("\n", stop // 2, stop) + 1 or stop
    start = text.find("\n", start, start + most_chars // 8) + 1 or start
    return f"{text[:stop]}\n[… {counted(start - stop, 'character')} left out …]\n\n{text[start:]}"
