"""Masks credentials of the well-known shapes, and drops the characters that could hide one.

Whole transcripts pass through here. Each pattern therefore starts with a literal, which `re`
finds many times faster than a class or a case-blind word, and none can take more than linear time.
"""

import re
from collections.abc import Iterator

# The names of a tool's arguments whose values are secret, whatever their shape.
SECRET_FIELD = re.compile(r"passw|secret|token|api[_-]?key|authorization|cookie", re.IGNORECASE)

MASK = "[masked]"
# The prefixes by which issuers mark their keys, and what follows them.
_ISSUED = (
    ("sk-", r"(?=[\w-]{0,60}[0-9A-Z])[\w-]{20,}"),
    ("sk_live_ sk_test_ rk_live_ rk_test_ whsec_", r"\w{16,}"),
    ("gh", r"[pousr]_\w{20,}"),
    ("github_pat_ glpat- AIza ya29. GOCSPX- pypi-AgE", r"[\w-]{20,}"),
    ("xox", r"[a-z]-[\w-]{10,}"),
    ("xapp-", r"\d-[\w-]{10,}"),
    ("AKIA ASIA", r"[0-9A-Z]{16}"),
    ("hf_ npm_ gsk_ xai- dop_v1_ shpat_", r"[A-Za-z0-9]{30,}"),
    ("SG.", r"[\w-]{16,64}+\.[\w-]{16,}"),
    ("eyJ", r"(?<![_-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
)
_KEYS = tuple(
    re.compile(rf"{prefix}(?:(?<![A-Za-z0-9]{prefix})|(?<=\\n{prefix})){rest}", re.ASCII)
    for prefixes, rest in _ISSUED
    for prefix in map(re.escape, prefixes.split())
)
# With no end line, as in a cut message, everything after the start line goes.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z ]{1,50}-----|\Z)",
    re.DOTALL,
)
# In the patterns below, the group that matches is the secret, and the words around it stay.
_VARIABLE = re.compile(
    r"=(?:(?<=PASSWORD=)|(?<=PASSWD=)|(?<=SECRET=)|(?<=TOKEN=)|(?<=_KEY=)|(?<=_PASS=)"
    r"|(?<=--password=))"
    r"(?![$<{=])([^\s`\"'&;]{4,})"
)
_VALUE = (
    r"(?:[\"']? ?[:=] ?[\"'](?![$<{])([^\"'\n]{6,200}+)[\"']"
    # Unquoted, only a digit tells a secret from code such as `token = next_token`.
    r"|\*{0,2}(?: ?[:=]\*{0,2}\s{0,9}| is | (?=[\w+/=-]{20}))`?(?=[\w+/=!@#%*-]{0,40}\d)"
    r"([\w+/!@#%*-][\w+/=!@#$%^*~-]{6,200}+)(?![(\[]))"
)
_LABELS = ("pass(?:word|wd|phrase)", "secret(?:[_-]?key)?", "token", "api[_ -]?key", "access_key")
_IN_LOWER_CASE = tuple(
    re.compile(pattern)
    for pattern in (
        *(label + _VALUE for label in _LABELS),
        r"://[^\s/:@]{0,100}+:([^\s/]{1,200})@",
        r"hooks\.slack\.com/services/([\w/-]{20,})",
        r"discord\.com/api/webhooks/([\w/-]{20,})",
        r"authorization[\"']?: ?[\"']?(?:bearer|basic|token) ([\w.~+/=-]{8,})",
        r"bearer (?=[\w.~+/=-]{0,40}\d)([\w.~+/=-]{16,})",
        r"curl [^\n|;]{0,200}?(?:-u|--user) [\"']?[^\s:]{1,100}+:(?!\$)([^\s\"']+)",
    )
)
_ESCAPE_CODE = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_UNSEEN = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069\ufeff]")


def scrub(text: str) -> str:
    """Return `text` visible and masked. In this order, no colour code can split a credential."""
    return mask(visible(text))


def visible(text: str) -> str:
    """Return `text` without terminal escape codes and invisible control characters."""
    return _UNSEEN.sub("", _ESCAPE_CODE.sub("", text))


def mask(text: str) -> str:
    """Return `text` with each credential replaced by "[masked]"."""
    pieces = []
    shown_from = 0
    for start, end in sorted(_secrets(text)):
        if start >= shown_from:
            pieces += [text[shown_from:start], MASK]
        shown_from = max(shown_from, end)
    return "".join([*pieces, text[shown_from:]])


def _secrets(text: str) -> Iterator[tuple[int, int]]:
    for pattern in (_PRIVATE_KEY, _VARIABLE, *_KEYS):
        for match in pattern.finditer(text):
            yield match.span(match.lastindex or 0)
    # Unlike `str.lower`, this keeps every character in its place.
    lowered = text.encode("ascii", "replace").lower().decode()
    for pattern in _IN_LOWER_CASE:
        for match in pattern.finditer(lowered):
            yield match.span(match.lastindex or 0)
