"""Tells what a person wrote in a prompt from what they pasted into it.

No agent records that, so it goes by the text's form. In doubt, text counts as pasted: a rule that
is missed can be pinned, but one that a web page slipped in would be obeyed in every session.
"""

import re
from collections.abc import Iterator
from itertools import groupby

_FENCE = re.compile(r"\s*(```|~~~|\"\"\")")
_OPENING_TAG = re.compile(r"\s*<([A-Za-z][\w-]{0,60})(?:\s[^<>]{0,300})?>")
_OUTPUT_LINE = re.compile(
    r"""\s*(?:[>$%\u276f\u279c\u23bf\u2502\u2717\u2713|{}]|//|/\*|\[[^\]]{1,60}\](?!\()|"[^"]+":
    |[\w./-]+\.\w+:\d+|\d{4}[-/]\d\d[-/]\d\d[ T]\d|\d\d:\d\d:\d\d|at\ \S+\ \(|File\ "|===|@@
    |(?:npm\ )?(?:ERR|WARN|INFO|DEBUG|FAIL|FATAL)
    |\w*(?:[Ee]rror|Exception|warning|fatal|hint|remote):)
    |(?:\t|\ {4})\s*(?![-*\u2022\d\s])|.*[;{]\s*$""",
    re.VERBOSE,
)
_PICTURE = re.compile(r"\s*\[image[^\]]{0,20}\]", re.IGNORECASE)
_SETTING_LINE = re.compile(r"\s*(?:- )?[a-z_][\w.-]*(?::(?: |$)| = )")
# A colon brings in either the person's own list or something that they show.
_SHOWING = re.compile(
    r"(?i)\b(?:here|this|following|below|look|says?|said|wrote|got|sent|from|found|pasted?|output"
    r"|errors?|logs?|issue|ticket|comments?|reviews?|readme|e?mail|message|page|docs?|file)\b"
)
_OWN_LIST = re.compile(r"(?i)\b(?:rules?|conventions?|preferences?|remember|now on|in mind)\b")
_REPORTED = re.compile(r"(?i)\b(?:says?|said|wrote|reads|prints?|printed|output|pasted?)\b")
_QUOTATION = re.compile(r"((?<![^\s(:])\"(?!\s)[^\"\n]{40,}\"|\u201c[^\u201d\n]{40,}\u201d)")
_TYPESET = re.compile(r"^#{1,6} |\*\*\S", re.MULTILINE)
# Few people type so much, with headings or bold type.
_DOCUMENT_CHARS = 1200
_ASIDE_CHARS = 200


def split_pasted(prompt: str) -> list[tuple[bool, str]]:
    """Return the prompt's parts in order, as they stand, each with whether it was pasted."""
    parts = (part for line in _mark_lines(prompt) for part in _split_line(*line))
    runs = [
        (is_pasted, "".join(text for _, text in run).strip())
        for is_pasted, run in groupby(parts, key=lambda part: part[0])
    ]
    return [run for run in runs if run[1]]


def _mark_lines(prompt: str) -> Iterator[tuple[bool, str]]:
    lines = prompt.splitlines(keepends=True)
    is_document = len(prompt) > _DOCUMENT_CHARS and _TYPESET.search(prompt) is not None
    settings = [bool(_SETTING_LINE.match(line)) for line in lines]
    closing = ""  # What ends the fence or the element that is open.
    is_shown = is_introduced = in_output = False
    for number, line in enumerate(lines):
        if closing:
            closing = "" if closing in line else closing
            yield True, line
        elif opening := _FENCE.match(line) or _OPENING_TAG.match(line):
            closing = opening[1] if opening.re is _FENCE else f"</{opening[1]}>"
            closing = "" if closing in line[opening.end() :] else closing
            is_introduced = False
            yield True, line
        elif not line.strip():
            in_output = False
            yield number > 0 and (is_shown or is_document), line
        else:
            # What is shown with no fence or quotation marks has no end that could be told.
            is_shown |= is_introduced and not line.lstrip().startswith(">")
            in_table = settings[number] and sum(settings[max(number - 1, 0) : number + 2]) > 1
            in_output |= in_table or bool(_OUTPUT_LINE.match(_PICTURE.sub("", line, 1)))
            is_aside = number == 0 and len(line) <= _ASIDE_CHARS and not _TYPESET.search(line)
            is_pasted = is_shown or in_output or (is_document and not is_aside)
            is_introduced = not is_pasted and _introduces_a_paste(line)
            yield is_pasted, line


def _introduces_a_paste(line: str) -> bool:
    ends_in_colon = line.rstrip().endswith((":", "\uff1a"))
    return ends_in_colon and bool(_SHOWING.search(line)) and not _OWN_LIST.search(line)


def _split_line(is_pasted: bool, line: str) -> Iterator[tuple[bool, str]]:
    before, colon, after = line.partition(": ")
    if is_pasted:
        yield True, line
    elif colon and _REPORTED.search(before[-40:]):
        yield from ((False, before + colon), (True, after))
    else:
        yield from ((bool(n % 2), part) for n, part in enumerate(_QUOTATION.split(line)))
