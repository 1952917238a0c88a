"""When to extract: a pure rule over the size of the context and the tool calls made."""

from collections.abc import Iterable
from itertools import accumulate

from msgspec import Struct, structs

from sessionmemd.formats import Message
from sessionmemd.settings import NotesSettings
from sessionmemd.transcript.tree import Mark


class Progress(Struct, frozen=True):
    """`baseline` is the context's size at the last extraction, and `mark` the leaf then."""

    begun: bool = False
    baseline: int = 0
    mark: Mark = Mark()


class RecentMessages(Struct, frozen=True):
    """What was said, newest first. Both are read only as far as the rule needs."""

    latest: Iterable[Message]
    since_extraction: Iterable[Message]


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


def refuse_by_size(
    progress: Progress, context_tokens: int, limits: NotesSettings
) -> Verdict | None:
    """The rule's first half, which reads no message and decides most samples."""
    if not progress.begun:
        return Verdict(False, f"the context is below start_tokens ({limits.start_tokens})")
    growth = context_tokens - progress.baseline
    if growth < limits.growth_tokens:
        return Verdict(False, f"the context grew by {growth} of {limits.growth_tokens} tokens")
    return None


def decide_by_activity(growth: int, activity: RecentMessages, limits: NotesSettings) -> Verdict:
    answer = next((message for message in activity.latest if message.role == "assistant"), None)
    if answer is None or not answer.calls:
        return Verdict(True, f"the context grew by {growth} tokens and the agent has paused")
    calls = 0
    for calls in accumulate(len(message.calls) for message in activity.since_extraction):
        if calls >= limits.tool_calls:
            break
    if calls < limits.tool_calls:
        return Verdict(False, f"the agent is at work, after {calls} of {limits.tool_calls} calls")
    return Verdict(True, f"the context grew by {growth} tokens and {calls} tool calls were made")
