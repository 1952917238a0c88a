"""Which messages a model's API accepts only together. Every such rule is in this module.

A context is a list of messages, and a *group* is a stretch of it that no cut may part.

- A result needs its call, and a call its result. All APIs.
- What a program called needs that program: `caller`, in Responses items and Anthropic's blocks.
- An MCP approval and the call that it allowed need the approval request. Responses.
- What a model produced after a reasoning item needs that item, which needs its follower. Responses.
- Records with one message id are one message. Claude Code stores each block by itself.

The sources are the request types of the `openai` and `anthropic` packages, the pruning in the
Agents SDK's `run_internal/items.py`, and pi's `transformMessages`.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import accumulate, pairwise

from msgspec import Struct

from sessionmemd.formats.fields import Fields, as_fields, as_list, text_field

# An async result that comes later than this may be parted from its call, which is then carried.
_ASYNC_REACH = 16
# Items that set or note something, and may stand anywhere, even inside a response.
_ASIDES = frozenset(
    {"additional_tools", "attachment", "compaction", "compaction_trigger", "configuration_update"}
    | {"current_time_reminder", "item_reference", "mcp_list_tools", "reasoning_deadline"}
)
_HOSTED_OUTPUTS = frozenset({"program_output", "clock_call_output"})


class Speaker(Enum):
    MODEL = auto()  # Also what a hosted tool adds to a response.
    USER = auto()
    TOOL = auto()
    INSTRUCTION = auto()
    ASIDE = auto()


class Ties(Struct, frozen=True, gc=False):
    """What one message says of others. Each key names a call or an approval."""

    voice: Speaker
    opens: tuple[str, ...] = ()
    closes: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    # The id of the API message of which this is one record.
    response: str = ""
    is_reasoning: bool = False
    # More of the same response normally follows.
    goes_on: bool = False
    # What it opens can still be answered after other turns.
    is_lasting: bool = False
    is_async: bool = False


class Link(Struct, frozen=True, gc=False):
    """The message at `later` is refused without the one at `earlier`."""

    earlier: int
    later: int


class Structure(Struct, frozen=True):
    """How the messages of a context hang together, by their indexes."""

    groups: list[range]
    links: list[Link]
    # For each call that the model may still get an answer to, that answer's index, or the length
    # of the context if none has come. A cut that falls between them must carry the call.
    outstanding: dict[int, int]
    # The first message that the model has yet to answer, or the length of the context.
    unanswered: int
    # The latest response lacks results or items that are about to be added.
    is_incomplete: bool


def read_ties(message: Fields) -> Ties:
    """Read a message as the API gets it."""
    kind = text_field(message, "type")
    if not message or kind in _ASIDES:
        return Ties(Speaker.ASIDE)
    if "role" in message:
        return _read_turn(message)
    if kind == "reasoning":
        return Ties(Speaker.MODEL, is_reasoning=True, goes_on=True)
    if kind.startswith("mcp_"):
        return _read_mcp_item(kind, message)
    return _read_tool_item(kind, message)


def _read_turn(message: Fields) -> Ties:
    role = text_field(message, "role")
    if role in ("system", "developer"):
        return Ties(Speaker.INSTRUCTION)
    if role in ("tool", "function", "toolResult"):
        return Ties(
            Speaker.TOOL, closes=(text_field(message, "toolCallId", "tool_call_id", "name"),)
        )
    listed = as_list(message.get("tool_calls") or message.get("function_call"))
    opens = [text_field(as_fields(call), "id", "name") for call in listed]
    closes: list[str] = []
    needs: list[str] = []
    for block in map(as_fields, as_list(message.get("content"))):
        kind = text_field(block, "type")
        if kind == "toolCall" or kind.endswith("tool_use"):
            opens.append(text_field(block, "id"))
        elif kind.endswith("tool_result"):
            closes.append(text_field(block, "tool_use_id"))
        needs += _callers(block)
    if role != "assistant":
        return Ties(Speaker.TOOL if closes else Speaker.USER, (), tuple(closes), tuple(needs))
    # pi sends no response that broke off, and runs none of its calls.
    if message.get("stopReason") in ("error", "aborted"):
        return Ties(Speaker.MODEL)
    response = text_field(message, "id") if "model" in message else ""
    goes_on = message.get("phase") == "commentary"
    return Ties(Speaker.MODEL, tuple(opens), tuple(closes), tuple(needs), response, goes_on=goes_on)


def _read_mcp_item(kind: str, item: Fields) -> Ties:
    request = text_field(item, "approval_request_id")
    if kind == "mcp_approval_request":
        return Ties(Speaker.MODEL, opens=(text_field(item, "id"),), goes_on=True, is_lasting=True)
    if kind == "mcp_approval_response":
        opens = (f"approved {request}",) if item.get("approve") else ()
        return Ties(Speaker.TOOL, opens, closes=(request,), is_lasting=True)
    if not request:
        return Ties(Speaker.MODEL, needs=_callers(item), goes_on=True)
    needs = (request, *_callers(item))
    return Ties(Speaker.MODEL, closes=(f"approved {request}",), needs=needs, goes_on=True)


def _read_tool_item(kind: str, item: Fields) -> Ties:
    call_id, needs = text_field(item, "call_id"), _callers(item)
    if kind.endswith("_output"):
        if kind == "local_shell_call_output":
            call_id = call_id or text_field(item, "id")
        is_hosted = (
            kind in _HOSTED_OUTPUTS
            or item.get("execution") == "server"
            or (kind == "shell_call_output" and bool(item.get("id")))
        )
        voice = Speaker.MODEL if is_hosted else Speaker.TOOL
        return Ties(voice, closes=(call_id,), needs=needs, goes_on=is_hosted)
    if not kind.endswith("_call") and kind != "program":
        # An item that is new to us is a model's if the API gave it an id.
        return Ties(Speaker.MODEL, goes_on=True) if kind and "id" in item else Ties(Speaker.USER)
    # Most hosted tools have their result in the same item, and so no `call_id`.
    opens = (call_id,) if call_id or kind == "tool_search_call" else ()
    is_async = item.get("async") is True
    is_lasting = is_async or kind == "program"
    return Ties(
        Speaker.MODEL, opens, needs=needs, goes_on=True, is_lasting=is_lasting, is_async=is_async
    )


def _callers(block: Fields) -> tuple[str, ...]:
    caller = text_field(as_fields(block.get("caller")), "caller_id", "tool_id")
    return (caller,) if caller else ()


def find_structure(context: Sequence[Ties], fixed: int = 0) -> Structure:
    """The first `fixed` messages can't stay where they are, so an async call there is carried."""
    calls = _Calls(context)
    outstanding = {index: len(context) for index in calls.open if context[index].is_lasting}
    links = [*_link_reasoning(context), *_link_records(context)]
    for link in calls.links:
        is_far = link.later - link.earlier > _ASYNC_REACH or link.earlier < fixed <= link.later
        if context[link.earlier].is_async and is_far:
            outstanding[link.earlier] = link.later
        else:
            links.append(link)
    spans = [*links, *_link_responses(context), *(Link(i - 1, i) for i in calls.strays if i)]
    unanswered = 1 + max((i for i, t in enumerate(context) if t.voice is Speaker.MODEL), default=-1)
    groups = join_groups(len(context), spans)
    return Structure(
        groups, links, outstanding, unanswered, _is_incomplete(context, groups, calls, unanswered)
    )


def join_groups(length: int, spans: Sequence[Link]) -> list[range]:
    """Return the shortest stretches that hold both ends of each span."""
    steps = [0] * (length + 1)
    for span in spans:
        steps[span.earlier + 1] += 1
        steps[span.later + 1] -= 1
    starts = [index for index, crossing in enumerate(accumulate(steps)) if not crossing]
    return [range(start, stop) for start, stop in pairwise(starts)]


class _Calls:
    """Results matched with their calls. Some providers use an id again, so the newest call wins."""

    def __init__(self, context: Sequence[Ties]) -> None:
        self.links: list[Link] = []
        # Tool results with no call to be found. They stay with what stands before them.
        self.strays: list[int] = []
        latest: dict[str, int] = {}
        waiting: dict[str, list[int]] = {}
        for index, ties in enumerate(context):
            for key in ties.opens:
                latest[key] = index
                waiting.setdefault(key, []).append(index)
            self.links += [Link(latest[key], index) for key in ties.needs if key in latest]
            for key in ties.closes:
                if key in latest:
                    self.links.append(Link((waiting[key] or [latest[key]]).pop(), index))
                elif ties.voice is Speaker.TOOL:
                    self.strays.append(index)
        self.open = {index for indexes in waiting.values() for index in indexes}


def _link_reasoning(context: Sequence[Ties]) -> Iterator[Link]:
    reasoning, previous = None, None
    for index, ties in enumerate(context):
        if ties.voice is Speaker.ASIDE:
            continue
        if ties.voice is not Speaker.MODEL:
            reasoning = None
        elif reasoning is not None and (not ties.is_reasoning or reasoning == previous):
            yield Link(reasoning, index)
        if ties.is_reasoning:
            reasoning = index
        previous = index


def _link_records(context: Sequence[Ties]) -> Iterator[Link]:
    first: dict[str, int] = {}
    for index, ties in enumerate(context):
        if ties.response:
            yield Link(first.setdefault(ties.response, index), index)
        elif ties.voice is Speaker.USER:
            first.clear()  # Gateways and test servers may give every response the same id.


def _link_responses(context: Sequence[Ties]) -> Iterator[Link]:
    """Keep a response whole also where no API is known to insist."""
    spoken = (index for index, ties in enumerate(context) if ties.voice is not Speaker.ASIDE)
    for earlier, later in pairwise(spoken):
        if context[earlier].goes_on and context[later].voice is Speaker.MODEL:
            yield Link(earlier, later)


def _is_incomplete(
    context: Sequence[Ties], groups: list[range], calls: _Calls, unanswered: int
) -> bool:
    since = context[unanswered:]
    if not unanswered or any(ties.voice is Speaker.USER for ties in since):
        return False
    latest = next(group for group in reversed(groups) if group.start < unanswered)
    if any(index >= latest.start and not context[index].is_async for index in calls.open):
        return True
    last = context[unanswered - 1]
    has_reasoning = any(context[index].is_reasoning for index in latest)
    is_streaming = last.goes_on and not last.opens and has_reasoning
    return is_streaming and all(ties.voice is Speaker.ASIDE for ties in since)
