"""Session names for the ids of other libraries, which may be any string. No two ids share one."""

import hashlib
import re

from sessionmem.protocol.limits import NAME_BYTES, NOT_IN_A_NAME

_DIGESTED = re.compile(r".*~[0-9a-f]{32}", re.DOTALL)
_READABLE_CHARS = 48


def fit_name(text: str, max_bytes: int = NAME_BYTES) -> str:
    """Return `text` if it can be a name, and otherwise its start with a digest of the whole."""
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
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
