"""Which Markdown counts as such. HTML never does, and nothing is fetched.

A model writes Markdown. A person mostly does not, and means `__init__` or `*.py` as typed, so in
their words only code is marked up.
"""

import re

from markdown_it import MarkdownIt

# Any other link would lead into the reader's own files, or nowhere.
WEB_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
_MOST_CHARS = 100_000
# At each bracket that opens inside another, the parser searches for a link's end all over again.
_NESTING_BRACKET = re.compile(r"\[[^\[\]]*(?=\[)")
_MOST_NESTING_BRACKETS = 1000


def is_prose(text: str) -> bool:
    """Anything else is shown unparsed: it is pasted data, and some takes the parser minutes."""
    if len(text) > _MOST_CHARS:
        return False
    return len(_NESTING_BRACKET.findall(text)) <= _MOST_NESTING_BRACKETS


def parser_for_models() -> MarkdownIt:
    """A link's definition stays text: otherwise `[note]: careful` would vanish."""
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
    return parser.enable(["table", "strikethrough"]).disable("reference")


def parser_for_notes() -> MarkdownIt:
    """The notes quote both, in pieces."""
    return MarkdownIt("zero").enable(["backticks", "link", "image"])


def parser_for_people() -> MarkdownIt:
    return MarkdownIt("zero").enable(["fence", "backticks"])
