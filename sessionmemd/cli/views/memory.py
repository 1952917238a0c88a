"""Notes, search hits and compactions, for people. Style is added; no character is taken away."""

import re
from collections.abc import Iterable

from sessionmem.protocol import replies
from sessionmemd.cli.terminal import Span, Terminal, split_lines

_BULLET = re.compile(r" *(?:[-*] )?")
_CODE_OR_CITATION = re.compile(r"(`[^`]+`|\[[0-9a-f]{8}[0-9a-f, -]{0,200}\])")


def draw_notes(out: Terminal, notes: str) -> None:
    for line in split_lines(notes):
        if line.startswith("#"):
            out.wrapped("", (line, "bold magenta" if line.startswith("##") else "bold"))
            continue
        text = _BULLET.sub("", line, count=1)
        spans: list[Span] = [
            (part, "cyan" if part[0] == "`" else "dim") if number % 2 else part
            for number, part in enumerate(_CODE_OR_CITATION.split(text))
        ]
        out.wrapped(line.removesuffix(text), *spans)


def draw_hits(out: Terminal, hits: Iterable[replies.Hit], query: str) -> None:
    words = sorted(set(re.findall(r"\w+", query)), key=len, reverse=True)
    wanted = re.compile(f"({'|'.join(words) or '(?!)'})", re.IGNORECASE)
    for hit in hits:
        parts = wanted.split(" ".join(hit.snippet.split()))
        spans = [(part, "bold yellow" if number % 2 else "") for number, part in enumerate(parts)]
        out.line((hit.session, "bold"), " ", (hit.id, "dim"))
        out.wrapped("  ", *spans)


def describe_saving(compaction: replies.Compaction) -> list[Span]:
    before, after = compaction.tokens_before, compaction.tokens_after
    change = f" ({after / before - 1:+.0%})" if before else ""
    return [(f"{before:,} → {after:,} tokens", "bold"), change]
