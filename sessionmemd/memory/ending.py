"""Where a session's work stood when it ended: the last exchange, and what was left open."""

from collections.abc import Container, Iterator

from sessionmemd.extract.item import AGENT_KINDS, USER_KINDS, Item
from sessionmemd.extract.sentences import GAP, clip, size_of
from sessionmemd.extract.state import ExtractorState
from sessionmemd.memory import wording

_REQUEST_BYTES = 300
_REPLY_BYTES = 420
_OPENING_BYTES = 240
_OPEN_STEPS = 6
# A to-do list that was last written so many turns ago has been abandoned.
_FRESH_TURNS = 2


def tell_ending(state: ExtractorState, lasting: Container[int]) -> Iterator[tuple[Item, str]]:
    """Yield items with their wording. `lasting` has the `id` of each that is shown elsewhere."""
    turn = [item for item in state.items() if item.turn == state.turn]
    said = [item for item in turn if item.kind in USER_KINDS]
    asked = [item for item in said if item.clock == said[-1].clock and id(item) not in lasting]
    if asked:
        yield asked[0], _tell_request(asked)
    since = said[-1].clock if said else 0
    told = [item for item in turn if item.kind in AGENT_KINDS and item.clock > since]
    # A reply to nothing but a rule only repeats it, and would outlast it.
    if told and (asked or not said):
        reply = [item for item in told if item.clock == told[-1].clock]
        yield reply[0], f"Agent: “{_abridge(reply)}”"
    if step := _unfinished_step(state):
        yield step, f"The record ends in mid-turn. {step.statement()}"
    steps = [item for item in state.todo if item.turn >= state.turn - _FRESH_TURNS]
    if steps:
        listed = "; ".join(clip(item.text, 100) for item in steps[:_OPEN_STEPS])
        more = f"; and {len(steps) - _OPEN_STEPS} more" if len(steps) > _OPEN_STEPS else ""
        yield steps[0], f"Not ticked off in the agent's to-do list: {listed}{more}"
    failures = state.activity.commands.failures
    for failure in [f for f in failures if f.pending and not f.passed][-1:]:
        if failure.item.turn == state.turn:
            yield (
                failure.item,
                f"{clip(failure.item.text, _REQUEST_BYTES)}, and did not pass later.",
            )


def _tell_request(asked: list[Item]) -> str:
    if asked[0].kind == "decision":
        question, answer = clip(asked[0].lead, _REQUEST_BYTES), clip(asked[0].text, _REQUEST_BYTES)
        return f"Asked “{question}”, the user said: “{answer}”"
    return f"Last request: “{clip(' '.join(item.text for item in asked), _REQUEST_BYTES)}”"


def _abridge(reply: list[Item]) -> str:
    """Keep the reply's opening, and what it says is still open."""
    kept, size = {0}, size_of(reply[0].statement())
    open_ends = [n for n, item in enumerate(reply) if wording.tells_what_is_open(item)][::-1]
    for number in [*open_ends, *range(1, len(reply))]:
        room = _REPLY_BYTES if number in open_ends else _OPENING_BYTES
        more = 0 if number in kept else size_of(reply[number].statement())
        if size + more <= room:
            kept.add(number)
            size += more
        elif number not in open_ends:
            break
    parts = []
    for number in sorted(kept):
        item, follows = reply[number], number - 1 in kept
        parts += [] if follows or not number else [GAP]
        parts.append(
            item.text if follows and reply[number - 1].lead == item.lead else item.statement()
        )
    return " ".join(parts + ([] if len(reply) - 1 in kept else [GAP]))


def _unfinished_step(state: ExtractorState) -> Item | None:
    step = state.activity.last_step
    return step if step and step.turn == state.turn and not state.dialogue.is_closing else None
