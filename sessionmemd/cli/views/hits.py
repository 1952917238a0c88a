"""Search hits and changes: grouped by session for a person, and two lines each for a script."""

import re
from collections.abc import Sequence
from itertools import groupby

from sessionmem.protocol.replies import Change, Hit, Hits
from sessionmemd.cli.names import short_project
from sessionmemd.cli.periods import format_day, format_time
from sessionmemd.cli.terminal import Span, Terminal

_ROLE_STYLES = (("user", "bold green"), ("assistant", "bold blue"), ("tool", "cyan"))


def draw_hits(out: Terminal, found: Hits, query: str) -> None:
    """Memories come first. A session comes where its best hit does."""
    if out.width is None:
        _list_hits(out, found)
        return
    marker = _Marker(query)
    if found.memories:
        out.line(("Memories", "bold"))
    for memory in found.memories:
        place = (short_project(memory.project) or "everywhere", "green")
        out.line("  ", (memory.id, "yellow"), "  ", (format_day(memory.time), "dim"), "  ", place)
        out.wrapped("    ", *marker.spans(memory.text))
    sessions: dict[str, list[Hit]] = {}
    for hit in found.hits:
        sessions.setdefault(hit.session, []).append(hit)
    shown = {(hit.session, hit.snippet) for hit in found.hits}
    for number, group in enumerate(sessions.values()):
        if number or found.memories:
            out.line()
        _draw_session(out, group[0])
        for hit in group:
            role = hit.role or ""
            speaker = (role, dict(_ROLE_STYLES).get(role, "magenta"))
            out.line("  ", (hit.id, "yellow"), "  ", (format_time(hit.time), "dim"), "  ", speaker)
            out.wrapped("    ", *marker.spans(hit.snippet))
            if hit.answer and (hit.session, hit.answer.snippet) not in shown:
                shown.add((hit.session, hit.answer.snippet))
                answer = marker.spans(hit.answer.snippet)
                out.wrapped("    → ", (hit.answer.id, "yellow"), " ", *answer)


def draw_changes(out: Terminal, changes: Sequence[Change]) -> None:
    for number, change in enumerate(changes):
        request = change.request or ""
        if out.width is None:
            _list_entry(
                out, change.session, change.id, (format_day(change.time), change.title), request
            )
            continue
        if number:
            out.line()
        _draw_session(out, change)
        count = f"  the last of {change.count:,} changes" if change.count > 1 else ""
        out.line("  ", (change.id, "yellow"), "  ", (format_time(change.time) + count, "dim"))
        out.wrapped("    ", request)


def _list_hits(out: Terminal, found: Hits) -> None:
    """Each takes two lines, and the first is the best hit's, which scripts pass to `show`."""
    for hit in found.hits:
        answer = f" → [answer {hit.answer.id}] {hit.answer.snippet}" if hit.answer else ""
        facts = format_day(hit.time), hit.role, hit.title
        _list_entry(out, hit.session, hit.id, facts, hit.snippet + answer)
    for memory in found.memories:
        _list_entry(out, "memory", memory.id, (format_day(memory.time), memory.kind), memory.text)


def _list_entry(
    out: Terminal, place: str, key: str, facts: Sequence[str | None], text: str
) -> None:
    known = " · ".join(filter(None, facts))
    out.line(place, " ", key)
    out.line("  ", f"[{known}] " if known else "", " ".join(text.split()))


def _draw_session(out: Terminal, hit: Hit | Change) -> None:
    out.clipped((hit.title or hit.session, "bold"))
    name: list[Span] = [(hit.session, "yellow")]
    # An imported session's name starts with its agent's.
    if hit.agent and not hit.session.startswith(f"{hit.agent}/"):
        name += ["  ", (hit.agent, "cyan")]
    if hit.project:
        name += ["  ", (short_project(hit.project), "green")]
    out.line(*name)


class _Marker:
    """Marks what the search took for the query's words: their other forms too, and no filler."""

    def __init__(self, query: str) -> None:
        from sessionmemd.search import terms
        from sessionmemd.search.query import parse_query

        words = parse_query(query).words
        spellings = [spelling for word in words for spelling in word.spellings]
        self._unspaced = [word.text for word in words if terms.UNSPACED.match(word.text)]
        self._wanted = {term for spelling in spellings for term in spelling.terms.split()}
        self._forms = [word.forms for word in words if word.forms]
        self._terms = terms

    def spans(self, snippet: str) -> list[Span]:
        text = " ".join(snippet.split())
        found = [match for part in self._unspaced for match in re.finditer(re.escape(part), text)]
        spaced = self._terms.UNSPACED.sub(lambda run: " " * len(run[0]), text)
        found += filter(self._is_wanted, re.finditer(r"[^\W_]+(?:\+\+|#)?", spaced))
        marked = {index for match in found for index in range(*match.span())}
        return [
            ("".join(character for _, character in run), "bold red" if is_marked else "")
            for is_marked, run in groupby(enumerate(text), key=lambda pair: pair[0] in marked)
        ]

    def _is_wanted(self, word: re.Match[str]) -> bool:
        return any(
            term in self._wanted or any(forms.weigh(term) for forms in self._forms)
            for term in self._terms.index_terms(word[0]).decode().split()
        )
