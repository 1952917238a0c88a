"""Conversation text as a prompt may hold it: masked, clipped, and written as lines of JSON.

A line holds no line break and no "<", so it can neither close a tag of the prompt nor spell a chat
template's `<|...|>`. Masking comes before clipping, because half a key no longer has its shape.
"""

from collections.abc import Iterator, Mapping, Sequence

from sessionmemd.formats import Message
from sessionmemd.formats.tools import ToolCall
from sessionmemd.masking import MASK, SECRET_FIELD, scrub
from sessionmemd.model.json_text import json_line
from sessionmemd.notes.tokens import TokenCounter

_TEXT_CHARS = 12_000
_THINKING_CHARS = 3_000
_TOOL_CHARS = 1_000
_TOOLS_CHARS = 8_000
_GAP = " […] "


def excerpt(messages: Sequence[Message]) -> tuple[str, dict[str, str]]:
    """Return the role and the texts of one entry. A compaction's tail has several messages."""
    if len(messages) == 1:
        return messages[0].role, _texts(messages[0])
    told = [f"{message.role}: {text}" for message in messages for text in _texts(message).values()]
    return "several", {"text": "\n".join(told)} if told else {}


def _texts(message: Message) -> dict[str, str]:
    """Return what is worth sending of a message, which for a system prompt is nothing."""
    if message.role == "system":
        return {}
    calls = [_clip(scrub(_spell(call)), _TOOL_CHARS) for call in message.calls]
    results = [
        ("Failed: " if result.is_error else "") + _clip(scrub(result.text), _TOOL_CHARS)
        for result in message.results
    ]
    texts = {
        "thinking": _clip(scrub(message.thinking), _THINKING_CHARS),
        "text": _clip(scrub(message.text), _TEXT_CHARS),
        "calls": _clip("\n".join(calls), _TOOLS_CHARS),
        "results": _clip("\n".join(results), _TOOLS_CHARS),
    }
    return {name: text for name, text in texts.items() if text.strip()}


def fitted_line(
    labels: Mapping[str, str], texts: Mapping[str, str], tokens: int, counter: TokenCounter
) -> str:
    """Return one line with the labels whole, and the texts clipped until it fits `tokens`."""
    chars = max(map(len, texts.values()))
    while True:
        line = json_line({**labels, **{name: _clip(text, chars) for name, text in texts.items()}})
        size = counter.count(line)
        if size <= tokens or not chars:
            return line
        chars = int(chars * min(0.9, max(tokens, 0) / size))


def _clip(text: str, chars: int) -> str:
    """Keep both ends: an output's verdict tends to come last."""
    if len(text) <= chars:
        return text
    head = chars * 2 // 3
    return text[:head] + _GAP + text[len(text) - (chars - head) :]


def _spell(call: ToolCall) -> str:
    return " ".join([call.name, *_labelled(call.arguments)])


def _labelled(arguments: object) -> Iterator[str]:
    """Yield `name: "value"`, unescaped: masking needs both the label and the text as it was."""
    stack: list[tuple[str, object]] = [("input", arguments)]
    while stack:
        name, value = stack.pop()
        if SECRET_FIELD.search(name):
            yield f'{name}: "{MASK}"'
        elif isinstance(value, dict):
            stack.extend(reversed(value.items()))
        elif isinstance(value, list):
            stack.extend((name, element) for element in reversed(value))
        elif value is not None:
            yield f'{name}: "{value}"'
