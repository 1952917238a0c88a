"""Which of a conversation's secrets are masked wherever they stand, with no label or shape.

Masking every "postgres" because it was once a password would ruin the conversation, and the gaps
would give the password away. So a value counts only if it is unlike the words around it.
"""

import re
from collections.abc import Iterator

from sessionmemd.masking.filters import WithoutPrivate, is_secret_member, visible
from sessionmemd.masking.private import find_private, without_tags
from sessionmemd.masking.secrets import encodable, find_secrets

_UNLIKE_WORDS = re.compile(r"(?=.*[\d!@#$%^&*+=~])\S{6,4096}|[a-z]+(?:[ -][a-z]+){2,20}")
_UNCOMMON_WORD = re.compile(r"\S{8,4096}|.{12,200}")
# What installers and examples use for a password.
_STOCK = re.compile(
    r"(?i)postgres(?:ql)?|change_?(?:me|it)|(?:minio)?admin|rabbitmq|keycloak|redacted|required"
    r"|example|default|test|root|user|pass|none|null|true|false|\[masked\]|\$\{?\w+\}?"
    r"|(?:[a-z]+[_-]){0,5}(?:password|secret|token)|\W*"
)
_WORD = re.compile(r"\w[^\s\"'`()\[\]<>]*\w")
_SHORTEST_PRIVATE_LINE = 12
_SHORTEST_PASSWORD = 4


class ForIndex(WithoutPrivate):
    """Also leaves out each secret argument that would not be masked as an echo.

    The index holds a tool's arguments without their names, so nothing would give those away.
    """

    def member(self, name: str, value: object, depth: int) -> object:
        if not is_secret_member(name, value):
            return super().member(name, value, depth)
        if isinstance(value, str) and value in secrets_in({name: value}):
            return self.text(value)
        return ""


FOR_INDEX = ForIndex()


def secrets_in(value: object) -> set[str]:
    """Return the secrets to look out for, of a text or of decoded JSON."""
    found: set[str] = set()
    stack = [("", value)]
    while stack:
        name, top = stack.pop()
        if isinstance(top, dict):
            stack += top.items()
        elif isinstance(top, list):
            stack += ((name, item) for item in top)
        elif isinstance(top, str | int):
            text = visible(str(top))
            found.update(filter(is_unlike_words, _values_in(text)))
            if name and is_secret_member(name, top) and _is_worth_seeking(name, text):
                found.add(encodable(text))
    return {each for each in found if not _STOCK.fullmatch(each)}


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


def _is_worth_seeking(name: str, argument: str) -> bool:
    """A tool's argument named "password" is one for certain. A "token" may be a coin, or a word."""
    if "pass" in name.lower():
        return len(argument) >= _SHORTEST_PASSWORD
    return is_unlike_words(argument) or _UNCOMMON_WORD.fullmatch(argument) is not None


def _values_in(text: str) -> Iterator[str]:
    return (encodable(text[start:end]) for start, end in find_secrets(text))
