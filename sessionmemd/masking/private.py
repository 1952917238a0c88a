"""Finds the text that a person has put in `<private>…</private>`."""

import re
from collections.abc import Iterator

# In JSON that a tool printed, the brackets and the slash may be escaped.
_TAG = re.compile(r"(?:<|\\u003c)(\\?/)?private ?(?:>|\\u003e)", re.IGNORECASE)


def may_have_tag(text: str) -> bool:
    """This is many times quicker than the search for one."""
    return "<" in text or "003" in text


def find_private(text: str) -> Iterator[tuple[int, int]]:
    """Yield where each private part starts and ends, with its tags.

    Parts may nest. One that is never closed runs to the end of the text, since the person may have
    forgotten the tag, or an agent may have cut it off. A tag alone in backticks is only mentioned.
    """
    start = depth = 0
    for tag in _TAG.finditer(text):
        if tag[1] is None:
            if text.endswith("`", 0, tag.start()) and text.startswith("`", tag.end()):
                continue
            start = start if depth else tag.start()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                yield start, tag.end()
    if depth:
        yield start, len(text)


def without_tags(part: str) -> str:
    return _TAG.sub("\n", part)
