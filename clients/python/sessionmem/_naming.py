"""Names as the daemon takes them: of projects, and of sessions for other libraries' ids."""

import os
import re
from typing import TypeAlias, overload

from sessionmem.places import absolute_path
from sessionmem.protocol.limits import NAME_BYTES, NOT_IN_A_NAME

Project: TypeAlias = str | os.PathLike[str]

_DIGESTED = re.compile(r".*~[0-9a-f]{32}", re.DOTALL)
_READABLE_CHARS = 48


@overload
def project_field(project: Project) -> str: ...
@overload
def project_field(project: None) -> None: ...
def project_field(project: Project | None) -> str | None:
    """Text is sent as it is. A path is made absolute: the daemon has another working folder."""
    return project if project is None or isinstance(project, str) else str(absolute_path(project))


def fit_name(text: str, max_bytes: int = NAME_BYTES) -> str:
    """Return `text` if it can be a name, or else its start and a digest. No two texts share one."""
    if (
        not NOT_IN_A_NAME.search(text)
        and 0 < len(text.encode()) <= max_bytes
        and not is_digested(text)
    ):
        return text
    return f"{NOT_IN_A_NAME.sub('_', text[:_READABLE_CHARS])}~{digest(text)[:32]}"


def is_digested(name: str) -> bool:
    return _DIGESTED.fullmatch(name) is not None


def digest(text: str) -> str:
    import hashlib  # Loading OpenSSL would slow the start of every command.

    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
