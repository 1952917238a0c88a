"""Where a compaction cuts: a pure choice over the context's messages, read from the newest back.

In order of force: a tool call stays with its result, and a reasoning item with what follows it; at
most `max_keep_tokens` are kept; at least `keep_tokens` and `keep_messages` are.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import count

from msgspec import Struct

from sessionmemd.settings import CompactSettings
from sessionmemd.transcript.dialects import Message

# A result with no call within this many messages before it is taken to have none.
_CALL_SEARCH = 500
_RESPONSE_ITEMS = 16


class Cut(Struct, frozen=True):
    """The first message kept (None: none is), and the size of all that is kept."""

    first_kept: str | None
    kept_tokens: int


class _Backwards:
    """Messages by their distance from the end, each read once and only if needed."""

    def __init__(self, newest_first: Iterable[Message]) -> None:
        self._source = iter(newest_first)
        self._read: list[Message] = []

    def get(self, distance: int) -> Message | None:
        while len(self._read) <= distance and (message := next(self._source, None)):
            self._read.append(message)
        return self._read[distance] if distance < len(self._read) else None


def choose_cut(
    newest_first: Iterable[Message], weigh: Callable[[Message], int], limits: CompactSettings
) -> Cut | None:
    """Return None if there is nothing to drop."""
    cut, kept_messages = Cut(None, 0), 0
    for group in _groups(_Backwards(newest_first)):
        # Its result is yet to come, and would have no call.
        must_keep = not kept_messages and _awaits_result(group)
        is_enough = cut.kept_tokens >= limits.keep_tokens and kept_messages >= limits.keep_messages
        if is_enough and not must_keep:
            return cut
        tokens = cut.kept_tokens + sum(map(weigh, group))
        if tokens > limits.max_keep_tokens and not must_keep:
            return cut
        cut = Cut(group[-1].id, tokens)
        kept_messages += len(group)
    return None


def _groups(messages: _Backwards) -> Iterator[list[Message]]:
    """Yield the stretches that no cut may part, all newest first."""
    group: list[Message] = []
    reach = 0
    for distance in count():
        message = messages.get(distance)
        if message is None:
            return
        group.append(message)
        for result in message.results:
            reach = max(reach, _find_call(messages, result.call_id, distance))
        before = messages.get(distance + 1)
        earlier = map(messages.get, range(distance + 1, distance + _RESPONSE_ITEMS))
        if before is None or (reach <= distance and not _clings(message, before, earlier)):
            yield group
            group = []


def _find_call(messages: _Backwards, call_id: str | None, start: int) -> int:
    for distance in range(start, start + _CALL_SEARCH):
        message = messages.get(distance)
        if message is None:
            break
        if any(call.id == call_id for call in message.calls):
            return distance
    return start


def _clings(message: Message, before: Message, earlier: Iterable[Message | None]) -> bool:
    """Tell whether a message needs the one before it, whatever the ids of calls say."""
    if before.leads or message.role == "tool":
        return True
    if not message.calls:
        return False
    # Some dialects spread one response over several items: reasoning, text, and each call.
    for item in earlier:
        if item is None or item.role != "assistant":
            break
        if item.leads or item.calls:
            return True
    return False


def _awaits_result(group: list[Message]) -> bool:
    answered = {result.call_id for message in group for result in message.results}
    return any(call.id not in answered for message in group for call in message.calls)
