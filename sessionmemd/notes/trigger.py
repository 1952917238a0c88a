"""When to extract: a pure rule over the size of the context and the tool calls made."""

from collections.abc import Iterable

from msgspec import Struct, structs

from sessionmemd.settings import NotesSettings
from sessionmemd.transcript.dialects import Message
from sessionmemd.transcript.tree import Mark


class Progress(Struct, frozen=True):
    """`baseline` is the context's size at the last extraction, and `mark` the leaf then."""

    begun: bool = False
    baseline: int = 0
    mark: Mark = Mark()


class Verdict(Struct, frozen=True):
    extract: bool
    reason: str


def observe(progress: Progress, context_tokens: int, limits: NotesSettings) -> Progress:
    # A baseline that stayed up when the context shrank would stop the notes after a compaction.
    return structs.replace(
        progress,
        begun=progress.begun or context_tokens >= limits.start_tokens,
        baseline=min(progress.baseline, context_tokens),
    )


def should_extract(
    progress: Progress, context_tokens: int, recent: Iterable[Message], limits: NotesSettings
) -> Verdict:
    """`recent` is what was said since the last extraction, newest first, and is read lazily."""
    if not progress.begun:
        return Verdict(False, f"the context is below start_tokens ({limits.start_tokens})")
    growth = context_tokens - progress.baseline
    if growth < limits.growth_tokens:
        return Verdict(False, f"the context grew by {growth} of {limits.growth_tokens} tokens")
    calls = 0
    for message in recent:
        calls += len(message.calls)
        if calls >= limits.tool_calls or (message.role == "assistant" and not calls):
            break
    if 0 < calls < limits.tool_calls:
        return Verdict(False, f"the agent is at work, after {calls} of {limits.tool_calls} calls")
    moment = f"{calls} tool calls were made" if calls else "the agent has paused"
    return Verdict(True, f"the context grew by {growth} tokens and {moment}")
