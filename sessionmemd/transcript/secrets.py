"""A conversation's secrets: which entries give one away, and how a message is filtered."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec.structs import replace

from sessionmemd.formats import Message
from sessionmemd.formats.message import Answer
from sessionmemd.formats.tools import FileUse, TodoStep, ToolCall, ToolResult
from sessionmemd.masking import EXACT, Filter
from sessionmemd.masking.echoes import secrets_in, secrets_told

_Part = TypeVar("_Part", ToolCall, ToolResult)


def secrets_of(message: Message) -> set[str]:
    """Return the secrets that an unfiltered message gives away."""
    texts = [message.text, message.thinking, message.injected, message.approved_plan, message.error]
    texts += [result.text for result in message.results]
    texts += [call.command for call in message.calls]
    found = secrets_in([*texts, *(call.arguments for call in message.calls)])
    for each in message.answers:
        found |= secrets_told(each.answer)
    return found | secrets_told(message.text) if message.role == "user" else found


def filtered(message: Message, hide: Filter) -> Message:
    """Return the message with every text in it passed through `hide`."""
    if type(hide) is type(EXACT):
        return message
    # A message holds some texts several times.
    shown = {"": ""}

    def text(raw: str) -> str:
        if raw not in shown:
            shown[raw] = hide.text(raw)
        return shown[raw]

    return replace(
        message,
        text=text(message.text),
        thinking=text(message.thinking),
        injected=text(message.injected),
        approved_plan=text(message.approved_plan),
        slash_command=text(message.slash_command),
        error=text(message.error),
        answers=tuple(Answer(text(each.question), text(each.answer)) for each in message.answers),
        calls=tuple(_filtered_call(call, hide, text) for call in message.calls),
        results=tuple(_with(each, text=text(each.text)) for each in message.results),
    )


def _filtered_call(call: ToolCall, hide: Filter, text: Callable[[str], str]) -> ToolCall:
    def step(todo: TodoStep) -> TodoStep:
        return dataclasses.replace(todo, text=text(todo.text))

    files = (
        FileUse(use.action, text(use.path), text(use.text), text(use.added)) for use in call.files
    )
    return _with(
        call,
        arguments=hide.value(call.arguments),
        files=tuple(files),
        command=text(call.command),
        folder=text(call.folder),
        plan=call.plan and tuple(map(step, call.plan)),
        task=call.task and step(call.task),
    )


def _with(part: _Part, **fields: Any) -> _Part:
    """Most parts have nothing to hide, and comparing costs far less than copying."""
    for name, value in fields.items():
        if getattr(part, name) != value:
            return dataclasses.replace(part, **fields)
    return part
