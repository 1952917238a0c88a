"""The little of a conversation that a model is shown: about a hundredth of its transcript.

That is the person's prompts, each turn's closing reply, a few remarks that the agent made on the
way, and the commands that it ran most. No tool's output is shown, nor a turn that a script began.
A passage is its entry's text as it stands, but for gaps, so a quotation from it is in the entry.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, TypeAlias

from msgspec import Struct, structs

from sessionmemd.extract.shell import read_stages
from sessionmemd.formats import Message
from sessionmemd.memory.learning.pasted import split_pasted

GAP = " […] "

Speaker: TypeAlias = Literal["user", "pasted", "plan", "question", "agent", "ran", "failed"]

_CHARS: dict[Speaker, int] = {"user": 4000, "pasted": 240, "plan": 500, "question": 300}
_PARTS_OF_A_PROMPT = 12
# A session's replies share so many characters, within these bounds for each.
_REPLIES_CHARS = 11_000
_REPLY_CHARS = (360, 1100)
# A shorter remark only announces the next step.
_REMARK_CHARS = (130, 320)
_REMARKS = 3
_COMMANDS = 5
_COMMAND_CHARS = 120
_COMMAND_REACH = 4000
_CODE_BLOCK = re.compile(r"```[^`]{160,}+```")


class Passage(Struct, frozen=True, array_like=True):
    session: str
    id: str
    time: float
    speaker: Speaker
    text: str


class Event(Struct, frozen=True, array_like=True):
    """What may become a passage. A `failure` says that the tool call `call` failed."""

    id: str
    time: float
    kind: Speaker | Literal["script", "failure"]
    text: str = ""
    call: str = ""


def events_in(messages: Iterable[Message], time: float) -> list[Event]:
    """The messages must be masked. One that has no time takes the last one's, or else `time`."""
    events: list[Event] = []
    for message in messages:
        time = message.time or time
        events += _events_of(message, time)
    return events


def choose_passages(session: str, events: Sequence[Event], start: int = 0) -> list[Passage]:
    """Choose among the events from `start` on."""
    events = list(_outside_scripts(events, start))
    failed = {event.call for event in events if event.kind == "failure"}
    closing, remarks = _replies(events)
    reply_chars = max(_REPLY_CHARS[0], min(_REPLIES_CHARS // (len(closing) or 1), _REPLY_CHARS[1]))
    chars = dict.fromkeys(remarks, _REMARK_CHARS[1]) | dict.fromkeys(closing, reply_chars)
    commands = _commands(events, failed)
    passages = []
    for index, event in enumerate(events):
        if event.kind == "script" or event.kind == "failure":
            continue
        passage = Passage(session, event.id, event.time, event.kind, event.text)
        if index in chars:
            passages.append(structs.replace(passage, text=clip(event.text, chars[index])))
        elif index in commands and event.call in failed:
            passages.append(structs.replace(passage, speaker="failed"))
        elif index in commands or event.kind in _CHARS:
            passages.append(passage)
    return passages


def clip(text: str, chars: int) -> str:
    """Keep both ends, in whole words: a reply gives its outcome first, and what is left last."""
    if len(text) <= chars:
        return text
    head, tail = text[: chars * 3 // 5], text[-(chars * 2 // 5) :]
    # A number or a path that was cut would pass for another.
    head, tail = re.sub(r"[!-~]{1,80}\Z", "", head), re.sub(r"\A[!-~]{1,80}", "", tail)
    return head.rstrip() + GAP + tail.lstrip()


def _events_of(message: Message, time: float) -> Iterator[Event]:
    def event(speaker: Speaker, text: str) -> Event:
        chars = _CHARS.get(speaker, _REPLY_CHARS[1])
        return Event(message.id, time, speaker, clip(text.strip(), chars))

    if message.role == "user" and message.by_script:
        yield Event(message.id, time, "script")
    elif message.role == "user" and not message.unknown_shape:
        yield from (event("question", each.question) for each in message.answers)
        parts = split_pasted(message.text)
        if len(parts) > _PARTS_OF_A_PROMPT:
            parts[_PARTS_OF_A_PROMPT // 2 : -_PARTS_OF_A_PROMPT // 2] = []
        yield from (event("pasted" if is_pasted else "user", text) for is_pasted, text in parts)
    elif message.role == "assistant" and message.text.strip() and not message.is_own:
        yield event("agent", _CODE_BLOCK.sub(GAP, message.text))
    if message.approved_plan:
        yield event("plan", message.approved_plan[: _CHARS["plan"]].rpartition(" ")[0])
    for call in message.calls:
        for stage in read_stages(call.command) if len(call.command) <= _COMMAND_REACH else ():
            if stage.is_work and len(stage.text) <= _COMMAND_CHARS and not call.is_own:
                yield Event(message.id, time, "ran", stage.text, call.id)
    for result in message.results:
        if result.is_error:
            yield Event(message.id, time, "failure", call=result.call_id)


def _outside_scripts(events: Sequence[Event], start: int) -> Iterator[Event]:
    in_script = False
    for index, event in enumerate(events):
        if event.kind in ("script", "user", "pasted"):
            in_script = event.kind == "script"
        if index >= start and not in_script:
            yield event


def _replies(events: Sequence[Event]) -> tuple[list[int], list[int]]:
    """Return each turn's last reply, and the best remarks: an explained failure is often a trap."""
    closing: list[int] = []
    ranks: dict[int, tuple[bool, int]] = {}
    is_new_turn, has_failed = True, False
    for index, event in enumerate(events):
        if event.kind == "agent":
            closing[len(closing) - (not is_new_turn) :] = [index]
            if len(event.text) >= _REMARK_CHARS[0]:
                ranks[index] = (has_failed, len(event.text))
            is_new_turn = has_failed = False
        elif event.kind == "failure":
            has_failed = True
        elif event.kind != "ran":
            is_new_turn = True
    remarks = sorted(ranks.keys() - closing, key=ranks.__getitem__, reverse=True)
    return closing, remarks[:_REMARKS]


def _commands(events: Sequence[Event], failed: set[str]) -> set[int]:
    """Return the last run of each of the commonest commands, and of one that only ever failed."""
    runs = [(index, event) for index, event in enumerate(events) if event.kind == "ran"]
    last = {event.text: index for index, event in runs}
    worked = {event.text: index for index, event in runs if event.call not in failed}
    counts = Counter(event.text for _, event in runs)
    # Of two that are as common, the shorter is more likely to serve again.
    ranked = sorted(counts, key=lambda text: (-counts[text], len(text)))
    broken = [last[text] for text in ranked if text not in worked]
    return {*[worked[text] for text in ranked if text in worked][:_COMMANDS], *broken[:1]}
