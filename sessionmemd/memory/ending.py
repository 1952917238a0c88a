"""Where a session's work stood when it ended: the last exchange, and what was left open."""

from collections.abc import Iterator

from sessionmemd.extract.item import AGENT_KINDS, USER_KINDS, Item
from sessionmemd.extract.lasting import tells_what_is_open
from sessionmemd.extract.sentences import GAP, clip, size_of
from sessionmemd.extract.state import ExtractorState
from sessionmemd.memory.quote import Quote

_REQUEST_BYTES = 300
_REPLY_BYTES = 420
_OPENING_BYTES = 240
_OPEN_STEPS = 6
# A to-do list that was last written so many turns ago has been abandoned.
_FRESH_TURNS = 2


def tell_ending(state: ExtractorState) -> list[Quote]:
    return [
        Quote(text, item.source, item.time, item.clock, is_users=item.kind in USER_KINDS)
        for item, text in _ending(state)
        if item.source
    ]


def _ending(state: ExtractorState) -> Iterator[tuple[Item, str]]:
    turn = [item for item in state.pool.items if item.turn == state.turn]
    said = [item for item in turn if item.kind in USER_KINDS]
    since = said[-1].clock if said else 0
    # Rules and facts have sections of their own. A reply to nothing else only repeats them.
    asked = [item for item in said if item.clock == since and item.kind not in ("rule", "fact")]
    if asked:
        yield asked[0], _tell_request(asked)
    told = [item for item in turn if item.kind in AGENT_KINDS and item.clock > since]
    if told and (asked or not said):
        reply = [item for item in told if item.clock == told[-1].clock]
        yield reply[0], f"Agent: “{_abridge(reply)}”"
    if state.activity.last_call and (step := state.unfinished_step()):
        yield step, f"The record ends in mid-turn. {step.statement()}"
    if steps := [item for item in state.open_steps() if item.turn >= state.turn - _FRESH_TURNS]:
        listed = "; ".join(clip(item.text, 100) for item in steps[:_OPEN_STEPS])
        more = f"; and {len(steps) - _OPEN_STEPS} more" if len(steps) > _OPEN_STEPS else ""
        yield steps[0], f"Not ticked off in the agent's to-do list: {listed}{more}"
    # After any other command that worked, the agent may have got round it.
    for failure in state.activity.commands.failures[-1:]:
        if failure.item.turn == state.turn and not failure.is_bypassed:
            text = clip(failure.item.text, _REQUEST_BYTES)
            yield failure.item, f"{text}, and did not pass later."


def _tell_request(asked: list[Item]) -> str:
    if asked[0].kind == "decision":
        question, answer = clip(asked[0].lead, _REQUEST_BYTES), clip(asked[0].text, _REQUEST_BYTES)
        return f"Asked “{question}”, the user said: “{answer}”"
    return f"Last request: “{clip(' '.join(item.text for item in asked), _REQUEST_BYTES)}”"


def _abridge(reply: list[Item]) -> str:
    """Keep the reply's opening, and what it says is still open."""
    kept, size = {0}, size_of(reply[0].statement())
    open_ends = [n for n, item in enumerate(reply) if tells_what_is_open(item)][::-1]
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
        shares_lead = follows and reply[number - 1].lead == item.lead
        parts.append(item.text if shares_lead else item.statement())
    return " ".join(parts + ([] if len(reply) - 1 in kept else [GAP]))
