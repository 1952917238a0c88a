"""Search hits: grouped by session for a person, and two lines each for a script."""

import re
from collections.abc import Sequence
from itertools import groupby

from sessionmem.protocol.replies import Hit
from sessionmemd.cli.names import short_project
from sessionmemd.cli.periods import format_day, format_time
from sessionmemd.cli.terminal import Span, Terminal

_ROLE_STYLES = (("user", "bold green"), ("assistant", "bold blue"), ("tool", "cyan"))


def draw_hits(out: Terminal, hits: Sequence[Hit], query: str) -> None:
    """A session comes where its best hit does."""
    if out.width is None:
        for hit in hits:
            facts = " · ".join(filter(None, (format_day(hit.time), hit.role, hit.title)))
            out.line(hit.session, " ", hit.id)
            out.line("  ", f"[{facts}] " if facts else "", " ".join(hit.snippet.split()))
        return
    sessions: dict[str, list[Hit]] = {}
    for hit in hits:
        sessions.setdefault(hit.session, []).append(hit)
    for number, group in enumerate(sessions.values()):
        if number:
            out.line()
        _draw_session(out, group[0])
        for hit in group:
            role = hit.role or ""
            speaker = (role, dict(_ROLE_STYLES).get(role, "magenta"))
            out.line("  ", (hit.id, "yellow"), "  ", (format_time(hit.time), "dim"), "  ", speaker)
            out.wrapped("    ", *_marked(hit.snippet, query))


def _draw_session(out: Terminal, hit: Hit) -> None:
    out.clipped((hit.title or hit.session, "bold"))
    name: list[Span] = [(hit.session, "yellow")]
    # An imported session's name starts with its agent's.
    if hit.agent and not hit.session.startswith(f"{hit.agent}/"):
        name += ["  ", (hit.agent, "cyan")]
    if hit.project:
        name += ["  ", (short_project(hit.project), "green")]
    out.line(*name)


def _marked(snippet: str, query: str) -> list[Span]:
    """Mark what the search took for the query's words: their other forms too, and no filler."""
    from sessionmemd.search.query import parse_query
    from sessionmemd.search.terms import UNSPACED, index_terms

    text, words = " ".join(snippet.split()), parse_query(query).words
    unspaced = [word.text for word in words if UNSPACED.match(word.text)]
    wanted = {term for word in words for each in word.spellings for term in each.terms.split()}
    forms = [word.forms for word in words if word.forms]
    found = [match for part in unspaced for match in re.finditer(re.escape(part), text)]
    spaced = UNSPACED.sub(lambda run: " " * len(run[0]), text)
    for match in re.finditer(r"[^\W_]+(?:\+\+|#)?", spaced):
        terms = index_terms(match[0]).decode().split()
        if any(term in wanted or any(each.weigh(term) for each in forms) for term in terms):
            found.append(match)
    marked = {index for match in found for index in range(*match.span())}
    return [
        ("".join(character for _, character in run), "bold red" if is_marked else "")
        for is_marked, run in groupby(enumerate(text), key=lambda pair: pair[0] in marked)
    ]
