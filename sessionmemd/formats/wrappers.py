"""Telling a person's words from what a harness wrapped around them. All of it takes linear time.

A *wrapper* is an element such as `<system-reminder>…</system-reminder>`, or a labelled block of
metadata. It counts only if it is closed and stands apart from the person's sentences: at the start
or the end of the text, or, if its name is known, on lines of its own. People paste markup too, so
an unknown element counts only if its name reads like a harness's.
"""

import re

_ATTRIBUTES = r"(?:\s[^<>]{0,1000})?"
_OPENING = re.compile(rf"\s*<([A-Za-z][\w-]{{0,60}}){_ATTRIBUTES}>")
_CLOSING = re.compile(r"</([A-Za-z][\w-]{0,60})>\Z")
_KNOWN_NAMES = (
    r"system-reminder|environment_(?:context|details)|user_instructions|INSTRUCTIONS|ide_\w{1,20}"
    r"|local-command-\w{1,10}|bash-(?:input|stdout|stderr)|[\w-]{1,30}-hook|turn_aborted"
    r"|(?:task|subagent)[_-]notification|teammate-message|sessionmemd[\w-]{0,20}"
)
_KNOWN = re.compile(_KNOWN_NAMES)
_KNOWN_AT_LINE_START = re.compile(rf"(?m)^[ \t]*<({_KNOWN_NAMES}){_ATTRIBUTES}>")
_LIKELY = re.compile(
    r"[a-z]+(?:[_-][a-z0-9]+)+|[A-Z]+(?:_[A-Z]+)+|(?i:context|memory|memories|instructions|system"
    r"|reminder|metadata|notification|skill|file|attachments?|documents|environment|heartbeat)"
)
# These hold the request itself.
_REQUEST = re.compile(r"(?i)task|user[_-](?:query|message|input|request|prompt)|pasted[_-]\w+")
_METADATA_BLOCK = re.compile(
    r"\s*[^\n]{0,80}\((?:untrusted|trusted)[^\n)]{0,80}\):[ \t]*\r?\n"
    r"(?:```.*?\n```|\{[^\n]*\}(?=\r?\n|\Z)|\{.*?\n\})",
    re.DOTALL,
)
_WHOLLY_INJECTED = re.compile(
    r"\s*(?:\[Request interrupted by user[ \w]{0,40}\]\s*\Z|# AGENTS\.md instructions\b)"
)
_INTERRUPTION = re.compile(r"\s*(?:\[Request interrupted by user|<turn_aborted>)")
# Editors put the open files and the selection before this heading.
_REQUEST_HEADING = re.compile(r"(?m)^## My request(?: for \w+)?:")
_OWN_TAG = re.compile(r"(?:<|\\u003c)sessionmemd[\w-]{0,20}(?:[ >]|\\u003e)")
# An agent may put a few lines of its own before a tool's or a hook's output.
_OWN_TAG_REACH = 400
_MOST_WRAPPERS = 64


def is_own_output(text: str) -> bool:
    """Tell whether `text` is a brief, notes or a tool's answer that sessionmemd gave an agent."""
    return _OWN_TAG.search(text, 0, _OWN_TAG_REACH) is not None


def is_interruption(injected: str) -> bool:
    """Tell whether a harness's text is its notice that the person stopped the agent."""
    return _INTERRUPTION.match(injected) is not None


def split_wrappers(text: str, names: re.Pattern[str] = _LIKELY) -> tuple[str, list[str]]:
    """Return the person's words, and the wrappers. `names` says which unknown elements count."""
    if _WHOLLY_INJECTED.match(text):
        return "", [text]
    wrappers: list[str] = []
    words = _take_leading(text, names, wrappers)
    if words.lstrip().startswith("#") and (heading := _REQUEST_HEADING.search(words)):
        wrappers.append(words[: heading.end()])
        words = words[heading.end() :]
    if "</" in words:
        words = _take_known(_take_trailing(words, names, wrappers), wrappers)
    return (words.strip(), wrappers) if wrappers else (words, wrappers)


def split_known_wrappers(text: str) -> tuple[str, list[str]]:
    """As `split_wrappers`, where the agent has recorded that a person typed the text."""
    return split_wrappers(text, _KNOWN)


def _is_wrapper(name: str, names: re.Pattern[str]) -> bool:
    return bool(_KNOWN.fullmatch(name) or (names.fullmatch(name) and not _REQUEST.fullmatch(name)))


def _take_leading(text: str, names: re.Pattern[str], wrappers: list[str]) -> str:
    start = 0
    while True:
        if block := _METADATA_BLOCK.match(text, start):
            stop = block.end()
        elif (opening := _OPENING.match(text, start)) and _is_wrapper(opening[1], names):
            closing = f"</{opening[1]}>"
            if (found := text.find(closing, opening.end())) < 0:
                break
            stop = found + len(closing)
        else:
            break
        wrappers.append(text[start:stop].strip())
        start = stop
    return text[start:]


def _take_trailing(text: str, names: re.Pattern[str], wrappers: list[str]) -> str:
    found: list[str] = []
    while len(found) < _MOST_WRAPPERS:
        closing = _CLOSING.search(text.rstrip()[-100:])
        if closing is None or not _is_wrapper(closing[1], names):
            break
        name = closing[1]
        start = max(text.rfind(f"<{name}>"), text.rfind(f"<{name} "))
        if start < 0 or not (_KNOWN.fullmatch(name) or _follows_a_paragraph(text[:start])):
            break
        found.append(text[start:].strip())
        text = text[:start]
    wrappers += reversed(found)
    return text


def _follows_a_paragraph(before: str) -> bool:
    """Markup after a colon, or in the middle of a line, is something that the person shows."""
    return before.endswith("\n") and not before.rstrip().endswith((":", "\uff1a"))


def _take_known(text: str, wrappers: list[str]) -> str:
    kept, position = [], 0
    while opening := _KNOWN_AT_LINE_START.search(text, position):
        closing = f"</{opening[1]}>"
        found = text.find(closing, opening.end())
        is_quoted = text.count("```", position, opening.start()) % 2
        if found < 0 or is_quoted:
            break
        kept.append(text[position : opening.start()])
        position = found + len(closing)
        wrappers.append(text[opening.start() : position].strip())
    return "".join(kept) + text[position:]


def is_conductors(cwd: str, prompt: str = "") -> bool:
    """Conductor is an app that people type into, although it runs the agents as a script would."""
    folder = cwd.replace("\\", "/")
    is_its_folder = "/conductor/workspaces/" in folder or "/.conductor/" in folder
    return is_its_folder or "You are working inside Conductor" in prompt
