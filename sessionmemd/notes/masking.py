"""Masks credentials of the well-known shapes.

Every pattern runs in linear time, and masking masked text changes nothing.
"""

import re

MASK = "[masked]"

_TOKEN_SHAPES = (
    r"sk-(?=[\w-]{0,60}[0-9A-Z])[\w-]{20,}",  # OpenAI, Anthropic
    r"[sr]k_(?:live|test)_\w{16,}|whsec_\w{24,}",  # Stripe
    r"gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}",
    r"xox[a-z]-[\w-]{10,}|xapp-\d-[\w-]{10,}",  # Slack
    r"(?:AKIA|ASIA)[0-9A-Z]{16}",  # AWS
    r"AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}",  # Google
    r"(?:hf|npm|gsk|r8|dop_v1|shpat)_[A-Za-z0-9]{30,}|xai-[A-Za-z0-9]{30,}|pypi-AgE[\w-]{20,}",
    r"SG\.[\w-]{16,}+\.[\w-]{16,}",  # SendGrid
    r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",  # JSON web tokens
)
_TOKEN = re.compile(rf"(?<![A-Za-z0-9-])(?<!\w_)(?:{'|'.join(_TOKEN_SHAPES)})", re.ASCII)
# With no end line, as in a cut message, everything after the start line goes.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z ]{1,50}-----|\Z)",
    re.DOTALL,
)
_SECRET_NAME = r"(?:password|passwd|passphrase|secret|token|(?:api|access|secret|private)[_-]?key)"
# In each of these, the first group says what the secret is, and stays.
_LABELLED = (
    re.compile(r"(://[^\s/:@]{0,100}:)[^\s/]{1,200}(?=@)"),
    re.compile(r"(hooks\.slack\.com/services/|discord\.com/api/webhooks/)[\w/-]{20,}"),
    re.compile(r"(Authorization[\"']?: ?[\"']?(?:Bearer|Basic|token) )[\w.~+/=-]{8,}", re.I),
    re.compile(r"(Bearer )(?=[\w.~+/=-]{0,40}\d)[\w.~+/=-]{16,}"),
    re.compile(r"(curl [^\n|;]{0,300}?(?:-u|--user) [\"']?[^\s:]{1,100}:)(?!\$)[^\s\"']+"),
    re.compile(r"((?:PASSWORD|PASSWD|SECRET|TOKEN|_KEY|--password)=)(?![$\"'`<{])[^\s`\"'&;]{4,}"),
    re.compile(rf"({_SECRET_NAME}[\"']? ?[:=] ?[\"'])(?![$<{{])[^\"'\n]{{6,200}}(?=[\"'])", re.I),
    # Unquoted, only a digit tells a secret from code such as `token = next_token`.
    re.compile(
        rf"({_SECRET_NAME}(?: ?[:=] ?| is | (?=[\w+/=-]{{20}})))(?=[\w+/=!@#%*-]{{0,40}}\d)"
        r"[\w+/=!@#%*-][\w+/=!@#$%^*~-]{6,}+(?![(\[])",
        re.I | re.ASCII,
    ),
)


def mask(text: str) -> str:
    """Return `text` with each credential replaced by "[masked]"."""
    text = _TOKEN.sub(MASK, _PRIVATE_KEY.sub(MASK, text))
    for pattern in _LABELLED:
        text = pattern.sub(lambda match: match[1] + MASK, text)
    return text
