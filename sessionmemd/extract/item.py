"""An item: one thing worth remembering, with its kind, its time and the entry that it came from.

A session's notes and a project's brief are two selections from items. An item's text is masked, on
one line, and either a quotation or a fixed wording around quotations.
"""

from typing import Literal

from msgspec import Struct

Kind = Literal[
    # A person's own words.
    "rule",  # Surely meant to last: "Always use pnpm."
    "order",  # May be meant to last, or only for the task: "Don't restart the server."
    "correction",  # Steers the task at hand: "No, keep the old name."
    "fact",  # About themselves, or a value: "We moved to Leeds."
    "request",  # Anything else that they said.
    # What a person settled with the agent.
    "decision",  # Their answer. The agent's question is its `lead`.
    "plan",  # A sentence of a plan that they approved.
    # The agent's words.
    "finding",  # A diagnosis, or an answer in a turn that changed nothing.
    "report",  # From the last message of a turn that changed something.
    "remark",  # Said while at work.
    # What the tools show.
    "commit",  # Its `subject` is the commit's, if that is known.
    "push",  # Its `subject` is the address of the pull request, if it opened one.
    "effect",  # Anything else that a command created or changed for good.
    "pointer",  # Where to read more: a skill that was loaded, or the session before this one.
    "result",  # What a tool other than the shell and the file tools returned.
    "receipt",  # Such a result that has a reference for something done, such as a booking.
    "command",  # One that built, tested or ran something, and worked.
    "problem",  # One that failed.
    "todo",  # An open step of the agent's to-do list.
    "name",  # A file or a symbol.
]

# What a sentence does, whoever says it.
Form = Literal[
    "",
    "question",
    "narration",  # Announces the next step: "Let me look."
    "advice",  # Recommends, or is one of several options.
    "cause",  # Explains: "The test fails because …"
    "refusal",  # Turns down what the agent has just said or done.
    "pasted",  # Stands in the user's message, and is probably not their own wording.
]

USER_KINDS = frozenset({"rule", "order", "correction", "fact", "request", "decision"})
AGENT_KINDS = frozenset({"finding", "report", "remark"})
REPLY_KINDS = frozenset({"finding", "report"})
EFFECT_KINDS = frozenset({"commit", "push", "effect"})


class Item(Struct, array_like=True, omit_defaults=True, gc=False, eq=False):
    """An item equals only itself, so sets and dicts of items tell repeated words apart."""

    kind: Kind
    text: str
    source: str = ""
    time: float | None = None
    # What `text` must not be shown without: its question, or the line that introduces its list.
    lead: str = ""
    # A second entry that is quoted, such as that of the question or of the tool's call.
    second_source: str = ""
    # How much more it matters than a sentence that the agent said in passing.
    weight: float = 1.0
    # Its place in the conversation, counted in the user's turns, in messages, and in its message.
    turn: int = 0
    clock: int = 0
    place: int = 0
    form: Form = ""
    # It is not the first under its lead.
    continues: bool = False
    # Its message is long.
    is_wordy: bool = False
    # It opens a reply of the agent's, and so probably sums it up.
    is_gist: bool = False
    # The user said it while an earlier message of theirs still waited for its reply.
    interrupts: bool = False
    # It is from a prompt that a script sent.
    by_script: bool = False
    subject: str = ""

    def statement(self) -> str:
        """Return the text in a form that can stand alone."""
        if self.kind == "decision":
            return f"Agent: “{self.lead}” User: “{self.text}”"
        gap = " …" if self.continues else ""
        return f"{self.lead}{gap} {self.text}" if self.lead else self.text

    def quotes_any(self, entry_ids: frozenset[str]) -> bool:
        return self.source in entry_ids or self.second_source in entry_ids


class Moment(Struct, frozen=True, gc=False):
    """Where a message stands in the conversation."""

    source: str
    time: float | None
    turn: int
    clock: int
    # For a tool's result, the entry of its call.
    call_source: str = ""
    by_script: bool = False

    def item(
        self,
        kind: Kind,
        text: str,
        weight: float = 1.0,
        lead: str = "",
        place: int = 0,
        form: Form = "",
        subject: str = "",
    ) -> Item:
        quoted = (kind, text, self.source, self.time, lead, self.call_source)
        placed = (float(weight), self.turn, self.clock, place, form)
        return Item(*quoted, *placed, by_script=self.by_script, subject=subject)
