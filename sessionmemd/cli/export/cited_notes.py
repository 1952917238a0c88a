"""The notes for a reader who was not there: first what was asked, decided, and how it ended.

The notes were written for a model, with ids and times in UTC. Here each passage starts with the
local time of the message that it cites, which is the link to it.
"""

import re
import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from sessionmemd.cli.export.document import Link, NoteLine, NoteSection, NoteSpan, Passage
from sessionmemd.cli.export.prose import WEB_ADDRESS, is_prose, parser_for_notes
from sessionmemd.cli.periods import format_time

_HEADING = re.compile(r"(#{1,6}) +(.*)")
# A bullet, and the backslash that keeps the text after it from opening a Markdown block.
_LEAD = re.compile(r"\s*(?:[-*+] +)?(?:\\(?=[#<`~=-]))?")
_STAMP = re.compile(r"(?:\((\d{4}-\d\d-\d\d)\) )?(?:(\d\d:\d\d) )?")
_CITATION = re.compile(r"\[([^\[\]]{1,200})\]")
_SHORTEST_PREFIX = 8
# The sections that are open, by their headings in the notes, with their headings here.
_OPEN = {"Asked": "What was asked", "Decisions": "What was decided", "Now": "How it ended"}
# The document has its own list, with links.
_FILES = "Files"
_OPEN_CHARS = 700
_LEAD_CHARS = 220
# Less than this is not worth folding.
_SHORTEST_REST = 60


def read_notes(notes: str, links: Mapping[str, Link], times: Iterable[float]) -> list[NoteSection]:
    """`links` are by the messages' ids, and `times` are when they were said."""
    reader, heading = _LineReader(links, times), "Notes"
    lines: dict[str, list[NoteLine]] = {}
    for line in filter(str.strip, notes.split("\n")):
        if found := _HEADING.fullmatch(line):
            heading = found[2] if len(found[1]) > 1 else "Notes"
        elif heading != _FILES:
            lines.setdefault(heading, []).append(reader.read(_LEAD.sub("", line, count=1)))
    # Notes from a template of the user's own may have none of the usual headings.
    opened = [heading for heading in _OPEN if heading in lines] or list(lines)[:1]
    return [
        *(_open_section(_OPEN.get(heading, heading), lines[heading]) for heading in opened),
        *(NoteSection(heading, [], lines[heading]) for heading in lines if heading not in opened),
    ]


def _open_section(heading: str, lines: list[NoteLine]) -> NoteSection:
    chars = count = 0
    while count < len(lines) and (chars < _OPEN_CHARS or count == len(lines) - 1):
        chars += sum(len(span.text) for passage in lines[count] for span in passage.lead)
        count += 1
    return NoteSection(heading, lines[:count], lines[count:])


class _LineReader:
    def __init__(self, links: Mapping[str, Link], times: Iterable[float]) -> None:
        self._links, self._ids = links, sorted(links)
        self._parser = parser_for_notes()
        moments = (time.gmtime(moment) for moment in times if format_time(moment))
        stamps = (time.strftime("%Y-%m-%d %H:%M", moment) for moment in moments)
        self._days_and_hours = {part for stamp in stamps for part in stamp.split()}

    def read(self, line: str) -> NoteLine:
        """A citation ends a passage."""
        passages: list[tuple[list[Link], list[NoteSpan]]] = [([], [])]
        for piece in self._pieces(self._without_stamp(line)):
            citations, spans = passages[-1]
            if isinstance(piece, Link):
                citations.append(piece)
            elif not citations:
                spans.append(piece)
            elif piece.is_code or piece.text.strip(" .,;"):
                passages.append(([], [piece]))
        return [Passage(citations, *_fold(spans)) for citations, spans in passages]

    def _without_stamp(self, line: str) -> str:
        """A time at which nothing was said is part of a quotation."""
        stamp = _STAMP.match(line)
        if stamp and self._days_and_hours.issuperset(filter(None, stamp.groups())):
            return line[stamp.end() :]
        return line

    def _pieces(self, line: str) -> Iterator[NoteSpan | Link]:
        if not is_prose(line):
            yield from self._text_and_citations(line)
            return
        address = ""
        for token in self._parser.parseInline(line)[0].children or ():
            if token.type in ("link_open", "link_close"):
                target = str(token.attrs.get("href", ""))
                address = target if WEB_ADDRESS.match(target) else ""
            elif token.type == "text" and not address:
                yield from self._text_and_citations(token.content)
            else:
                yield NoteSpan(token.content, token.type == "code_inline", address)

    def _text_and_citations(self, text: str) -> Iterator[NoteSpan | Link]:
        shown_from = 0
        for match in _CITATION.finditer(text):
            cited = [self._find(each.strip()) for each in match[1].split(",")]
            if all(cited):
                yield NoteSpan(text[shown_from : match.start()])
                yield from filter(None, cited)
                shown_from = match.end()
        yield NoteSpan(text[shown_from:])

    def _find(self, cited: str) -> Link | None:
        """A citation is a message's id, or the start of only one."""
        if cited in self._links or len(cited) < _SHORTEST_PREFIX:
            return self._links.get(cited)
        index = bisect_left(self._ids, cited)
        found = [each for each in self._ids[index : index + 2] if each.startswith(cited)]
        return self._links[found[0]] if len(found) == 1 else None


def _fold(spans: list[NoteSpan]) -> tuple[list[NoteSpan], list[NoteSpan]]:
    """Return the start of a passage, up to a space, and the rest."""
    room = _LEAD_CHARS
    if sum(len(span.text) for span in spans) < room + _SHORTEST_REST:
        return spans, []
    for index, span in enumerate(spans):
        if len(span.text) > room:
            space = span.text.rfind(" ", 0, room + 1)
            cut = space if space > 0 else 0 if room < _SHORTEST_REST else room
            start, end = (replace(span, text=text) for text in (span.text[:cut], span.text[cut:]))
            return [*spans[:index], *([start] if cut else [])], [end, *spans[index + 1 :]]
        room -= len(span.text)
    return spans, []
