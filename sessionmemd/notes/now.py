"""The section Now: where the work stands at the end of the conversation."""

from collections.abc import Iterator

from msgspec import structs

from sessionmemd.extract.commands import FRESH_MESSAGES
from sessionmemd.extract.item import AGENT_KINDS, EFFECT_KINDS, USER_KINDS, Item
from sessionmemd.extract.rank import best_within
from sessionmemd.extract.state import ExtractorState

_REQUEST_BYTES = 600
_LAST_WORDS_BYTES = 600
_LAST_EFFECTS = 5
_LAST_CHECKS = 2


def tell_now(state: ExtractorState, best: list[Item]) -> Iterator[tuple[Item, str]]:
    """Yield the items that tell where the work stands, each with its label."""
    said, activity = state.pool.items, state.activity
    asked = [item for item in said if item.kind in USER_KINDS]
    latest = [item for item in asked if item.clock == asked[-1].clock]
    # Of a run of answers, which Decisions has in full, the last tells where things stand.
    latest = [item for item in latest if item.kind != "decision" or item is latest[-1]]
    for item in best_within(latest, best, _REQUEST_BYTES):
        yield item, "Latest request:" if item.kind != "decision" else "Latest exchange:"
    since = max(activity.last_heard, state.clock - FRESH_MESSAGES - 1)
    spoken = [item for item in said[-200:] if item.kind in AGENT_KINDS and item.clock > since]
    clocks = sorted({item.clock for item in spoken})[-1 if state.dialogue.is_closing else -3 :]
    recent = [item for item in spoken if item.clock in clocks]
    newest = [item for item in recent if item.clock == clocks[-1]]
    anchors = newest[:1] + [item for item in newest[-1:] if item.form == "question"]
    for item in best_within(recent, anchors + best, _LAST_WORDS_BYTES):
        yield item, "Agent:"
    if activity.changed:
        untried = ", and not built or tested since" if activity.is_untried else ""
        yield _file_names(activity.changed), f"Changed in this turn{untried}:"
    if last_edit := max(activity.edits.values(), default=0):
        for item in activity.commands.checks_since(last_edit)[-_LAST_CHECKS:]:
            yield item, "Passed after the last edit:"
    yield from _last_effects(state)
    if step := state.unfinished_step():
        yield structs.replace(step, lead=""), step.lead
    if (steps := state.open_steps()) and is_fresh(steps[0], state):
        yield from ((structs.replace(item, lead=""), item.lead) for item in steps)


def is_fresh(item: Item, state: ExtractorState) -> bool:
    is_recent = state.clock - item.clock <= FRESH_MESSAGES
    return item.turn == state.turn or (is_recent and item.turn >= state.turn - 2)


def _last_effects(state: ExtractorState) -> Iterator[tuple[Item, str]]:
    """Yield what this turn has done for good, and what is not yet pushed or committed."""
    done = [item for item in state.pool.items if item.kind in EFFECT_KINDS]
    last_shared = [item for item in done if item.kind != "effect"][-1:]
    current = [item for item in done if item.turn == state.turn][-_LAST_EFFECTS:]
    for item in done:
        if item.kind == "commit" and item in last_shared:
            yield item, "No push was seen after this:"
        elif item in current:
            yield item, ""
    commits = [item.clock for item in done if item.kind == "commit"]
    edits, changed = state.activity.edits, state.activity.changed
    if paths := [p for p in edits if commits and edits[p] > commits[-1] and p not in changed]:
        yield _file_names(paths), "Changed earlier, after the last commit seen:"


def _file_names(paths: list[str]) -> Item:
    return Item("effect", ", ".join(dict.fromkeys(path.rpartition("/")[2] for path in paths)))
