"""The section Now: where the work stands at the end of the conversation."""

import re
from collections.abc import Iterator

from msgspec import structs

from sessionmemd.extract import cues
from sessionmemd.extract.item import AGENT_KINDS, USER_KINDS, Item
from sessionmemd.extract.rank import best_within
from sessionmemd.extract.state import ExtractorState
from sessionmemd.extract.tools import LASTING_WEIGHT

_REQUEST_BYTES = 600
_LAST_WORDS_BYTES = 600
_FRESH_MESSAGES = 40
_LAST_EFFECTS = 5
_LAST_CHECKS = 2
_COMMIT = re.compile(r"Committed|Ran `+ ?git commit")
_COMMIT_OR_PUSH = re.compile(r"^Committed|\bpush\b|gh pr create")


def tell_now(state: ExtractorState, best: list[Item]) -> Iterator[tuple[Item, str]]:
    """Yield the items that tell where the work stands, each with its label."""
    said, activity = state.pool.items, state.activity
    asked = [item for item in said if item.kind in USER_KINDS]
    latest = [item for item in asked if item.clock == asked[-1].clock]
    # Of a run of answers, which Decisions has in full, the last tells where things stand.
    latest = [item for item in latest if item.kind != "decision" or item is latest[-1]]
    is_current = bool(latest) and latest[0].turn == state.turn
    for item in best_within(latest, best, _REQUEST_BYTES):
        yield item, "Latest request:" if item.kind != "decision" else "Latest exchange:"
    since = latest[0].clock if is_current else 0
    spoken = [
        item
        for item in said[-200:]
        if item.kind in AGENT_KINDS and item.clock > since and item.turn == state.turn
    ]
    clocks = sorted({item.clock for item in spoken})[-1 if state.dialogue.is_closing else -3 :]
    recent = [item for item in spoken if item.clock in clocks and _is_recent(item, state)]
    newest = [item for item in recent if item.clock == clocks[-1]]
    anchors = newest[:1] + [item for item in newest[-1:] if cues.is_question(item.text)]
    for item in best_within(recent, anchors + best, _LAST_WORDS_BYTES):
        yield item, "Agent:"
    if activity.changed:
        untried = ", and not built or tested since" if activity.is_untried else ""
        yield Item("effect", _file_names(activity.changed)), f"Changed in this turn{untried}:"
    yield from _last_checks(state)
    yield from _last_effects(state)
    yield from _uncommitted(state)
    step = activity.last_step
    if step and step.turn == state.turn and not state.dialogue.is_closing:
        yield structs.replace(step, lead=""), step.lead
    if state.todo and is_fresh(state.todo[0], state):
        yield from ((structs.replace(item, lead=""), item.lead) for item in state.todo)


def _last_checks(state: ExtractorState) -> Iterator[tuple[Item, str]]:
    activity = state.activity
    if last_edit := max(activity.edits.values(), default=0):
        for item in activity.commands.checks_since(last_edit)[-_LAST_CHECKS:]:
            yield item, "Passed after the last edit:"


def _last_effects(state: ExtractorState) -> Iterator[tuple[Item, str]]:
    """Yield what this turn has done for good, and the last commit if no push came after it."""
    done = [i for i in state.pool.items if i.kind == "effect" and i.weight != LASTING_WEIGHT]
    shared = [item for item in done if _COMMIT_OR_PUSH.search(item.text[:40])][-1:]
    unpushed = [item for item in shared if item.text.startswith("Committed")]
    current = [item for item in done if item.turn == state.turn][-_LAST_EFFECTS:]
    for item in done:
        if any(item is other for other in unpushed):
            yield item, "No push was seen after this:"
        elif any(item is other for other in current):
            yield item, ""


def _uncommitted(state: ExtractorState) -> Iterator[tuple[Item, str]]:
    """Yield the files that earlier turns edited after the last commit."""
    effects = (item for item in state.pool.items if item.kind == "effect")
    commits = [item.clock for item in effects if _COMMIT.match(item.text)]
    edits, current = state.activity.edits, state.activity.changed
    paths = [p for p in edits if commits and edits[p] > max(commits) and p not in current]
    if paths:
        yield Item("effect", _file_names(paths)), "Changed earlier, after the last commit seen:"


def _file_names(paths: list[str]) -> str:
    return ", ".join(dict.fromkeys(path.rpartition("/")[2] for path in paths))


def _is_recent(item: Item, state: ExtractorState) -> bool:
    return state.clock - item.clock <= _FRESH_MESSAGES


def is_fresh(item: Item, state: ExtractorState) -> bool:
    return item.turn == state.turn or (_is_recent(item, state) and item.turn >= state.turn - 2)
