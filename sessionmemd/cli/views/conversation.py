"""Entries as a conversation to read. What was said is indented, so it cannot pass for a heading."""

import contextlib
from collections.abc import Container, Sequence
from datetime import datetime

from sessionmemd.cli.quantities import counted
from sessionmemd.cli.terminal import Span, Terminal, split_lines
from sessionmemd.cli.views.entry import (
    BOOKKEEPING,
    Entry,
    call_arguments,
    call_gist,
    call_name,
    shortened,
)
from sessionmemd.formats import Message
from sessionmemd.formats.tools import ToolCall, was_declined

_INDENT = "  "
_OPENING_LINES = 4


def find_unanswered(entries: Sequence[Entry], is_whole: bool) -> set[tuple[str, str]]:
    """Return the ids of each entry and call that got no result.

    Unless the entries reach the branch's end, one may yet come for a call of the last turn.
    """
    waiting: dict[str, str] = {}
    unanswered: set[tuple[str, str]] = set()
    overdue: set[tuple[str, str]] = set()
    for entry in entries:
        for call in entry.said.calls:
            if not call.is_hosted:
                waiting[call.id] = entry.id
                unanswered.add((entry.id, call.id))
        for result in entry.said.results:
            unanswered.discard((waiting.pop(result.call_id, ""), result.call_id))
        if entry.kind == "user":
            overdue = set(unanswered)
    return unanswered if is_whole else unanswered & overdue


def draw_briefly(out: Terminal, entry: Entry, unanswered: Container[tuple[str, str]]) -> None:
    """Print what the user and the model said whole, and only the start of the rest."""
    said = entry.said
    is_empty = said.is_silent and not said.broke_off
    if entry.kind == BOOKKEEPING or (is_empty and entry.kind in ("assistant", "system")):
        return
    _draw_heading(out, entry)
    if said.thinking:
        _draw_opening(out, said.thinking, "dim italic")
    if entry.kind in ("user", "assistant", "command"):
        _draw_whole(out, said.slash_command or said.text)
    elif not said.broke_off:
        _draw_opening(out, said.text, "dim")
    for call in said.calls:
        lead = _announce(said, call, (entry.id, call.id) in unanswered)
        if call.files:
            out.wrapped(_INDENT, *lead, " ", " ".join(use.path for use in call.files))
        else:
            out.clipped(_INDENT, *lead, " ", call_gist(call))
    for result in said.results:
        _draw_opening(out, result.text, "red" if result.is_error else "dim")
    _draw_whole(out, said.error, "red")
    out.line()


def draw_fully(out: Terminal, entry: Entry, unanswered: Container[tuple[str, str]]) -> None:
    said = entry.said
    _draw_heading(out, entry)
    _draw_whole(out, said.thinking, "dim italic")
    _draw_whole(out, said.slash_command)
    _draw_whole(out, said.text, "dim" if said.slash_command else "")
    _draw_whole(out, said.injected, "dim")
    for call in said.calls:
        out.line(_INDENT, *_announce(said, call, (entry.id, call.id) in unanswered))
        _draw_whole(out, call.command or call_arguments(call))
    for result in said.results:
        _draw_whole(out, result.text, "red" if result.is_error else "")
    if said.error != said.text:
        _draw_whole(out, said.error, "red")
    out.line()


def _announce(said: Message, call: ToolCall, is_unanswered: bool) -> list[Span]:
    fault = " (never ran)" if said.broke_off else " (no result)" * is_unanswered
    return [(f"→ {call_name(call)}", "cyan"), (fault, "bold red")]


def _fault_of(said: Message) -> str:
    if any(map(was_declined, said.results)):
        return " declined"
    if said.error or any(result.is_error for result in said.results):
        return " failed"
    return " interrupted" if said.is_interrupted else ""


def _draw_heading(out: Terminal, entry: Entry) -> None:
    said = entry.said
    facts = [entry.id, _local_time(entry.timestamp)]
    if entry.kind == "compaction":
        facts.append(entry.gist())
    if entry.kind == "compaction" and said.is_own:
        facts.append("(its own times are in UTC)")
    if said.images:
        facts.append(counted(said.images, "image"))
    out.line(
        (entry.kind, entry.style),
        (_fault_of(said), "bold red"),
        ("  " + "  ".join(filter(None, facts)), "dim"),
    )


def _draw_whole(out: Terminal, text: str, style: str = "") -> None:
    for line in split_lines(text) if text else ():
        code = line.lstrip(" ")
        out.wrapped(_INDENT + line.removesuffix(code) if code else "", (code, style))


def _draw_opening(out: Terminal, text: str, style: str) -> None:
    lines = split_lines(text) if text else []
    shown = lines if len(lines) <= _OPENING_LINES + 1 else lines[:_OPENING_LINES]
    for line in shown:
        out.clipped(_INDENT, (shortened(line), style))
    if len(shown) < len(lines):
        out.line(_INDENT, (f"… {len(lines) - len(shown):,} more lines", "dim"))


def _local_time(timestamp: str) -> str:
    with contextlib.suppress(ValueError, OverflowError):
        return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M:%S}"
    return ""
