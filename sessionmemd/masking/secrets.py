"""Finds the credentials in a text.

A secret is told by its own shape (an issuer's prefix, a private key), by its place (a URL, a
header, a program's flag) or by a label before it. Every rule takes linear time on any input.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Set

from ahocorasick_rs import AhoCorasick

from sessionmemd.masking import issuers

# A value that is not a variable, a placeholder or a mask. It is the last group that matches.
_LITERAL = r"(?![$<{%]|\[masked\]|\*\*\*)"
_ARGUMENT = rf"""(?:"{_LITERAL}([^"\n]+)|'{_LITERAL}([^'\n]+)|{_LITERAL}([^\s"'`;|&-][^\s"'`]*))"""
_PASSWORD_FLAGS = (
    (("mysql", "mariadb", "7z"), "-p"),
    (("mongo",), "-p ?"),
    (("login",), "-p "),
    (("sqlcmd",), "-P ?"),
    (("zip",), "-P "),
    (("redis-cli",), "-a "),
    (("ldap",), "-w "),
    (("curl",), r"""(?:-u ?|--user[ =])["']?[^\s:]{1,100}+:"""),
    (("curl",), "(?:-b|--cookie) "),
    (("smbclient",), r"-U [^\s%]{1,100}+%"),
    (("openssl",), r"-pass\w{0,3} pass:"),
)
# How far before its flag a program's name may stand.
_COMMAND_REACH = 200
_COMMAND_END = re.compile(r"(?<!\\)\n|[|;&]")
_BY_PLACE = (
    # With no end line, as in a cut message, everything after the start line goes.
    (
        "private key",
        r"(?s)-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z ]+-----|\Z)",
    ),
    ("sshpass", rf"sshpass -p ?{_ARGUMENT}"),
    (
        "echo",
        r"""echo ["']?(?!\$)([^\s"'|]{1,99}+)["']? ?\| ?(?:sudo -S|.{0,99}password-stdin)""",
    ),
    ("://", rf"://[^\s/:@]{{0,100}}+:{_LITERAL}([^\s/]{{1,200}})@"),
    ("://", r"://(\w{20,200}+)@"),
    ("@tcp(", rf":{_LITERAL}([^\s:]{{1,100}})@tcp\("),
    ("hooks", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,})"),
    *(
        (f"{name}=", rf"(?i)[?&]{prefix}{name}={_LITERAL}([^\s&#\"'`)]{{6,}})")
        for prefix, name in (("", "key"), ("", "auth"), ("", "sig"), (r"[\w-]{0,20}", "signature"))
    ),
    ("authorization", r"(?i)authorization[\"']?: ?[\"']?(?:[a-z]{3,9} )?([\w.~+/=-]{8,}+)(?! \w)"),
    ("authorization", r"(?i)authorization[\"']?: ?[\"']?(?:bearer|basic|token) ([\w.~+/=-]{8,})"),
    ("bearer ", r"(?i)bearer (?=[\w.~+/=-]{0,40}\d)([\w.~+/=-]{16,})"),
    ("cookie", r"(?i)cookie[\"']?: ?[\"']?([\w.-]{1,100}+=[^\s\"'`]+(?:(?<=;) [^\s\"'`]+)*)"),
    ("identified ", r"(?i)identified (?:with \w{1,40} )?by '([^'\n]+)"),
    ("key-data", r"key-data[\"']?: ?[\"']?([A-Za-z0-9+/=]{16,})"),
    (
        "value",
        r"name[\"']?: ?[\"']?\w{0,60}(?:PASSWORD|SECRET|TOKEN|_KEY)[\"']?,?\s{1,40}"
        rf"[\"']?value[\"']?: ?{_ARGUMENT}",
    ),
    (":aa", r"(?<=\d{8}):AA[\w-]{30,}"),
    ("machine ", r"machine \S{1,200}+\s{1,9}login \S{1,200}+\s{1,9}password (\S+)"),
    ("pin", r"\bPIN(?: is| ist|:| ?=)? ?(\d{4,8})\b"),
)

# Labels, in lower case. The less surely one names a secret, the more its value must look like one.
_PASSWORD_WORDS = (
    "password passwd passphrase passcode pwd passwort kennwort wachtwoord contraseña senha "
    "пароль 密码 密碼 口令 パスワード 비밀번호"
)
_PASSWORD = (*_PASSWORD_WORDS.split(), "mot de passe")
_SECRET_WORDS = "secret token apikey api_key api-key access_key accesskey private_key 密钥 令牌"
_SECRET = (*_SECRET_WORDS.split(), "api key")
_DOUBTFUL = ("key", "auth", "_pass", "_pw", "credential", "credentials", "schlüssel")
_LABELS = (*_PASSWORD, *_SECRET, *_DOUBTFUL)
_ASSIGNED = re.compile(
    r"(?P<suffix>(?:[_-]?key|(?:_[a-z0-9]{1,12}){1,2})?)(?:\\?[\"']\]?|\*\*|`)?"
    r"(?P<link>(?: (?:for|für) [^\s:]{1,40}(?: [^\s:]{1,40})?)?(?: is| ist| lautet):? "
    r"|(?: (?:for|für) [^\s:]{1,40})? {0,9}(?::=|=>|[:=\uff1a是为>])\*{0,2}\s{0,9}| )"
    rf"(?:\\?(?P<quote>[\"'`]){_LITERAL}(?P<quoted>(?:(?!\\?(?P=quote)).)++)"
    rf"|{_LITERAL}(?P<bare>(?:(?![\"'`&;,<(\[)\]}}\\])[!-~À-ž])++))",
    re.IGNORECASE,
)
_RANDOM = re.compile(r"(?=[A-Za-z+/]{0,40}\d)(?=[\d+/]{0,40}[A-Za-z])[A-Za-z0-9+]{16}")
_UNLIKE_A_WORD = re.compile(r"[\d!@#$%^*+]")
_INNER_CAPITAL = re.compile(r"^[A-Z][a-z]+[A-Z]")
# A path, a type, a constant, or a name in code.
_CODE = re.compile(
    r"[~.]{1,2}/.*|/(?:[a-z]+|Users)(?:/.*)?|=.*|(?:[a-z]+:)?//.*|[A-Za-z_]+(?:\??\.[A-Za-z_]+)+"
    r"|(?i:str|string|bytes|text|none|null|nil|true|false|undefined|required|optional"
    r"|[a-z_]*(?:password|secret|token|key))"
)
# No word is as long. Masking such a value unseen keeps labels inside it from being read again.
_LONG_VALUE = 80
# Cues are sought a stretch at a time, since a text may hold millions of them.
_CUE_STEP = 64 * 1024
_LONGEST_CUE = 100

# A text is searched when its session is surveyed, when it is read, and when it is quoted. Only the
# keyed, 64-bit hashes of those with no secret are kept.
_REMEMBERED_TEXTS = 16_384
_clean: set[int] = set()


def find_secrets(text: str) -> list[tuple[int, int]]:
    """Return where each credential starts and ends, in order and with no overlap."""
    if hash(text) in _clean:
        return []
    if not (found := merged(_matches(text))):
        if len(_clean) >= _REMEMBERED_TEXTS:
            _clean.clear()
        _clean.add(hash(text))
    return found


def merged(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(joined[-1][1], end))
        else:
            joined.append((start, end))
    return joined


def encodable(text: str) -> str:
    """A lone surrogate becomes one "?", so that all else keeps its place."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _matches(text: str) -> Iterator[tuple[int, int]]:
    """Each rule has a cue, and runs only on a text that holds it. One pass finds all the cues."""
    # "İ" is the one letter whose lower case is longer, which would shift all that follows it.
    lowered = encodable(text).replace("İ", "i").lower()
    present = set[str]()
    for start in range(0, len(lowered), _CUE_STEP):
        stretch = lowered[start : start + _CUE_STEP + _LONGEST_CUE]
        present.update(_cue_finder().find_matches_as_strings(stretch, overlapping=True))
    if not present:
        return
    yield from issuers.find_keys(text, present)
    yield from _flagged(text, present)
    for cue, pattern in _BY_PLACE:
        if cue in present:
            yield from (match.span(match.lastindex or 0) for match in re.finditer(pattern, text))
    for label in present.intersection(_LABELS):
        yield from _labelled(text, lowered, label)


@functools.cache
def _cue_finder() -> AhoCorasick:
    programs = [program for names, _ in _PASSWORD_FLAGS for program in names]
    cues = {*issuers.cues(), *programs, *(cue for cue, _ in _BY_PLACE), *_LABELS}
    return AhoCorasick(list(cues), store_patterns=True)


def _flagged(text: str, present: Set[str]) -> Iterator[tuple[int, int]]:
    for programs, flag in _PASSWORD_FLAGS:
        if not present.isdisjoint(programs):
            for match in re.finditer(f" {flag}{_ARGUMENT}", text):
                before = text[max(0, match.start() - _COMMAND_REACH) : match.start()]
                command = _COMMAND_END.split(before)[-1]
                if any(program in command for program in programs):
                    yield match.span(match.lastindex or 0)


def _labelled(text: str, lowered: str, label: str) -> Iterator[tuple[int, int]]:
    end = 0
    while (start := lowered.find(label, end)) >= 0:
        end = start + len(label)
        found = _ASSIGNED.match(text, end)
        if found and _is_secret(label, text[max(0, start - 40) : end], found):
            start, end = found.span("quoted" if found["quote"] else "bare")
            yield start, end - (text[end - 1] == "." and not found["quote"])


def _is_secret(label: str, lead: str, found: re.Match[str]) -> bool:
    """Judge the value that was `found` after `label`. `lead` is the text up to the label's end."""
    value, link = found["quoted"] or found["bare"].removesuffix("."), found["link"]
    after = found.string[found.end() : found.end() + 2]
    if found["bare"] and len(value) >= _LONG_VALUE:
        return True
    if len(value) < 4 or _CODE.fullmatch(value) or after.startswith(("(", "[")):
        return False
    is_variable = link == "=" and lead[-len(label) :].isupper()
    is_flag = link == " " and lead.split()[-1].startswith("--") and not value.startswith("-")
    has_other_suffix = found["suffix"].lower().strip("_-") not in ("", "key")
    if has_other_suffix or (label in _DOUBTFUL and not is_variable):
        return bool(_RANDOM.search(value))
    if is_variable:
        return True
    if link == " " and not is_flag:
        return bool(_RANDOM.match(value)) or (label in _PASSWORD and found["quote"] == "'")
    if label in _PASSWORD:
        stands_alone = link.strip()[-1:] in ":=>\uff1a" and not re.match(r" \w", after)
        is_phrase = value.count("-") >= 2
        is_unusual = is_phrase or _UNLIKE_A_WORD.search(value) or _INNER_CAPITAL.search(value)
        return bool(found["quote"] or link == "=" or stands_alone or is_unusual)
    if found["quote"]:
        return len(value) >= 6 and " " not in value
    return len(value) >= 7 and not value.isdigit() and bool(_UNLIKE_A_WORD.search(value))
