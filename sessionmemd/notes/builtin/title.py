"""The title: the sentence of the first request that says what is wanted."""

import re

from sessionmemd.notes.builtin import ranking
from sessionmemd.notes.builtin.asked import Request
from sessionmemd.notes.builtin.prose import clip
from sessionmemd.notes.layout import Item

_BYTES = 100
_SHORTEST = 16
# A title has little room, and a path says as much by its last part.
_FOLDERS = re.compile(r"(?<!\S)[@~]?/?(?:[\w.-]{1,80}/){2,20}")
_FILE = re.compile(r"\b[\w-]{2,40}\.[a-z]{2,4}\b")
_OPENER = re.compile(
    r"\A(?:(?:ok|okay|alright|hi|hey|hello|so)[,!.] |please |i (?:feel like|think|want you to) "
    r"|(?:i|we) (?:still )?need to )+",
    re.IGNORECASE,
)
# Looking at something prepares for the task that another sentence sets.
_PREPARATION = re.compile(
    r"(?:read|open|see|(?:take a |have a )?look at|check out) ", re.IGNORECASE
)


def title_items(request: Request | None) -> list[Item]:
    if request is None:
        return []
    found = [_OPENER.sub("", _FOLDERS.sub("", sentence.text)) for sentence in request.sentences]
    telling = (text for text in found if len(text) >= _SHORTEST and not _PREPARATION.match(text))
    title = clip(next(telling, " ".join(found)), _BYTES)
    subjects = _FILE.findall(found[0]) if _PREPARATION.match(found[0]) else []
    if subjects and not _FILE.search(title):
        title = f"{', '.join(subjects[:3])}: {title}"
    return [Item(title, ranking.NOW)] if title else []
