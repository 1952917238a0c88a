"""A message in no dialect: what notes, search, the command line and exports all read."""

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.protocol.replies import Role
from sessionmemd.formats.fields import join_lines
from sessionmemd.formats.tools import ToolCall, ToolResult
from sessionmemd.formats.wrappers import is_own_output


class Answer(Struct, frozen=True):
    """What a person replied to a question that the agent asked through a tool."""

    question: str
    answer: str


class Message(Struct, frozen=True):
    """The role is `user` only if `text` is a person's own words, wherever the agent stored them.

    Text that a harness or another agent put in the user's place has the role `injected`.
    """

    id: str
    role: Role
    text: str = ""
    thinking: str = ""
    calls: tuple[ToolCall, ...] = ()
    results: tuple[ToolResult, ...] = ()
    images: int = 0
    # Unix seconds, by the conversation's clock.
    time: float | None = None
    # What a harness added to the message, beside `text`.
    injected: str = ""
    answers: tuple[Answer, ...] = ()
    # A plan that the model wrote and the person accepted.
    approved_plan: str = ""
    # It summarizes a branch that was left, and not what a compaction dropped.
    left_branch: bool = False
    # No known dialect has this shape, so `text` is a guess: all its readable strings.
    unknown_shape: bool = False
    # sessionmemd itself wrote `text`.
    is_own: bool = False
    # A script sent this prompt. It is the session's request, but no person's word: it sets no rule,
    # and what follows it is not where anyone's work stopped.
    by_script: bool = False
    # A person typed this and no more, such as `/simplify`. `text` is what the harness made of it.
    slash_command: str = ""
    # The person stopped the agent: in this message if it is the model's, and else just before it.
    is_interrupted: bool = False
    # What the model's API answered, if the request failed.
    error: str = ""

    @property
    def is_silent(self) -> bool:
        """Whether it says nothing at all, like an agent's bookkeeping."""
        return not (self.text or self.thinking or self.calls or self.results or self.images)

    @property
    def broke_off(self) -> bool:
        """Whether the agent's turn ended early. The calls of such a message were never run."""
        return self.is_interrupted or bool(self.error)

    def full_text(self) -> str:
        """Return the prose, the string arguments of the calls, and the results."""
        calls = [call.text() for call in self.calls]
        results = [result.text for result in self.results]
        return join_lines([self.text, self.injected, *calls, *results])

    def searchable_text(self) -> str:
        """As `full_text`, without our own output, which only repeats other messages."""
        text = "" if self.is_own else self.text
        injected = "" if is_own_output(self.injected) else self.injected
        calls = [call.text() for call in self.calls if not call.is_own]
        results = [result.text for result in self.results if not result.is_own]
        return join_lines([text, injected, *calls, *results])

    def as_injected(self) -> "Message":
        """Return the message as one that no person wrote, whatever it looks like."""
        if self.role != "user":
            return self
        text = join_lines([self.injected, self.text])
        return replace(self, role="injected", text=text, injected="", is_own=is_own_output(text))
