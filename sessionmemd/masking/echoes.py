"""Which of a conversation's secrets are masked wherever they stand, with no label or shape.

Masking every "postgres" because it was once a password would ruin the conversation, and the gaps
would give the password away. So a value counts only if it is unlike the words around it.
"""

import re
from collections.abc import Iterator

from sessionmemd.masking.filters import is_secret_member, visible
from sessionmemd.masking.private import find_private, without_tags
from sessionmemd.masking.secrets import encodable, find_secrets

_UNLIKE_WORDS = re.compile(r"(?=.*[\d!@#$%^&*+=~])\S{6,4096}|[a-z]+(?:[ -][a-z]+){2,20}")
_UNCOMMON_WORD = re.compile(r"\S{8,4096}|.{12,200}")
# What installers and examples use for a password.
_STOCK = re.compile(
    r"(?i)postgres(?:ql)?|change_?(?:me|it)|(?:minio)?admin|rabbitmq|keycloak|redacted|required"
    r"|example|default|.*(?:password|secret|token)|\W*"
)
_WORD = re.compile(r"\w[^\s\"'`()\[\]<>]*\w")
_SHORTEST_PRIVATE_LINE = 12


def secrets_in(value: object) -> set[str]:
    """Return the secrets to look out for, of a text or of decoded JSON."""
    found: set[str] = set()
    stack = [value]
    while stack:
        top = stack.pop()
        if isinstance(top, str):
            found.update(_values_in(visible(top)))
        elif isinstance(top, list):
            stack += top
        elif isinstance(top, dict):
            stack += top.values()
            named = (top[key] for key in top if is_secret_member(key, top[key]))
            found.update(encodable(str(each)) for each in named if isinstance(each, str | int))
    return {each for each in found if is_unlike_words(each) and not _STOCK.fullmatch(each)}


def secrets_told(text: str) -> set[str]:
    """Return the same of a person's own words, which are taken more seriously.

    A password counts even if it is a word. Of private text, each line counts, and each word that
    is unlike others, such as a number.
    """
    text = visible(text)
    found = set(filter(_UNCOMMON_WORD.fullmatch, _values_in(text)))
    for start, end in find_private(text):
        part = without_tags(encodable(text[start:end]))
        lines = (line.strip().rstrip(".") for line in part.splitlines())
        found.update(line for line in lines if len(line) >= _SHORTEST_PRIVATE_LINE)
        found.update(filter(is_unlike_words, _WORD.findall(part)))
    return {each for each in found if not _STOCK.fullmatch(each)}


def is_unlike_words(value: str) -> bool:
    return _UNLIKE_WORDS.fullmatch(value) is not None


def _values_in(text: str) -> Iterator[str]:
    return (encodable(text[start:end]) for start, end in find_secrets(text))
