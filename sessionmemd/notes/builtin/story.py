"""Now: the request in hand, what the agent is doing about it, and what comes next."""

import re

from msgspec import Struct, field

from sessionmemd.notes.builtin import ranking
from sessionmemd.notes.builtin.asked import Asked, Request
from sessionmemd.notes.builtin.conclusions import Conclusions, Result
from sessionmemd.notes.builtin.files import Files
from sessionmemd.notes.builtin.log import Log
from sessionmemd.notes.builtin.prose import (
    Said,
    clip,
    code,
    is_question,
    joined,
    leading,
    straighten,
)
from sessionmemd.notes.layout import Item
from sessionmemd.transcript.tools import Step

_STEPS = 12
_REPORT_BYTES = 480
# This many characters of an answer show as much effort as one message of tool use.
_CHARS_PER_MESSAGE = 400
# After this many messages, what the agent named as next is more likely done or dropped.
_UPCOMING_MESSAGES = 120

_NEXT = re.compile(
    r"(?:next(?: steps?| up)?|remaining|still to do|todo|what's (?:left|next))\b[^:]{0,24}:"
    r"|next,? (?:i|we)\b|(?:the )?next step is|als nächstes|nächste schritte|下一步|接下来",
    re.IGNORECASE,
)
# Words that announce content and hold none.
_PREAMBLE = re.compile(
    r"(?:now )?(?:let me|let's|i have a)\b|(?:here(?:'s| is| are)|summary of)\b.*:$"
    r"|(?:key )?changes(?: made)?:$",
    re.IGNORECASE,
)
# "Ok" may as well open a new request, so it is an answer only when little follows.
_ANSWER = re.compile(
    r"(?:yes|yeah|yep|sure|go ahead|do it|sounds good|no|nope|ja|nein|oui|non|sí|да|нет)\b"
    r"|(?:ok|okay|好|可以|是|不|はい|いいえ).{0,12}$",
    re.IGNORECASE,
)
_CHECKBOX = re.compile(r"^ {0,8}[-*] \[([ xX])\] (.+)$", re.MULTILINE)
_FINISHED = ("completed", "done", "cancelled")


class Story(Struct):
    # When the user last spoke, and what they agreed to or refused then.
    began: int = 0
    consent: Said | None = None
    # What the agent said as it began the changes since the last commit or request.
    intent: Said | None = None
    # The agent's last words. They are also its `report`, unless it has acted since.
    remark: Said | None = None
    report: Result | None = None
    # Whether the agent has spoken since the user did.
    answered: bool = False
    question: Said | None = None
    upcoming: Said | None = None
    upcoming_at: int = 0
    plan: Said | None = None
    # The document in which the agent ticks off its steps.
    checklist: Said | None = None
    action: Said | None = None
    conclusions: Conclusions = field(default_factory=Conclusions)
    log: Log = field(default_factory=Log)

    def hear_user(self, source: str, text: str, at: int) -> None:
        self.consent = None
        if self.question and _ANSWER.match(text):
            answer = f"To “{joined(self.question.sentences)}” the user said “{clip(text, 120)}”"
            self.consent = Said(source, [answer])
            self.conclusions.decide(self.consent)
        if self.report:
            self.conclusions.add(self.report)
        elif self.action:
            # It announced a step that has been taken since.
            self.remark = None
        self.report = self.question = self.action = self.intent = None
        self.answered = False
        self.began = at
        self.log.end_turn()

    def hear_agent(self, said: Said, text: str, request: str, at: int) -> None:
        """Take in the agent's prose. `said` has its `statements`."""
        source, found = said.source, said.sentences
        if boxes := _CHECKBOX.findall(text):
            steps = [Step(line, "pending" if mark == " " else "done") for mark, line in boxes]
            self.set_plan(source, steps)
        if not found:
            return
        telling = [text for text in found if not is_question(text)]
        starts = (index for index, text in enumerate(telling) if _NEXT.match(straighten(text)))
        split = next(starts, len(telling))
        substance = [text for text in telling[:split] if not _PREAMBLE.match(straighten(text))]
        self.remark = Said(source, leading(substance or found, _REPORT_BYTES))
        effort = at - self.began + len(text) // _CHARS_PER_MESSAGE
        self.report = Result(self.remark, at, effort, request) if substance else None
        self.answered = True
        self.question = Said(source, found[-1:]) if is_question(found[-1]) else None
        if telling[split:]:
            self.upcoming, self.upcoming_at = Said(source, leading(telling[split:], 300)), at
        self.conclusions.note_statements(source, telling, at)

    def act(self, source: str, action: str) -> None:
        self.report = self.question = None
        self.action = Said(source, [action])

    def set_plan(self, source: str, steps: list[Step]) -> None:
        open_steps = [step for step in steps if step.text and step.status not in _FINISHED]
        lines = [
            f"{'In progress' if step.status == 'in_progress' else 'To do'}: {clip(step.text, 160)}"
            for step in open_steps[:_STEPS]
        ]
        self.plan = Said(source, lines) if lines else None

    def see_document(self, source: str, path: str, text: str) -> None:
        if _CHECKBOX.search(text):
            self.checklist = Said(source, [path])

    def note_change(self, source: str, name: str, request: str) -> None:
        if self.log.stint is None:
            self.intent = self.remark if self.answered else None
        self.log.note_change(source, name, request)

    def now_items(self, asked: Asked, files: Files, root: str, now: int) -> list[Item]:
        items = []
        if asked.task and asked.task != asked.latest:
            items.append(_quoted(asked.task, 240).item(4, "Earlier request: "))
        if asked.latest:
            items.append(_quoted(asked.latest, 900).item(ranking.NOW, "Latest request: "))
        if self.consent and not (asked.latest and asked.latest.at == self.began):
            items.append(self.consent.item(ranking.NOW / 2))
        items += self.log.progress()
        items += self._doing(root)
        if self.upcoming and now - self.upcoming_at <= _UPCOMING_MESSAGES:
            if self.upcoming_at > self.began:
                items.append(self.upcoming.item(ranking.NOW / 2))
            else:
                items.append(self.upcoming.item(6, "As listed earlier, perhaps done since. "))
        if self.plan:
            for place, step in enumerate(self.plan.sentences, start=1):
                items.append(Item(step, ranking.NOW / place**3, self.plan.source))
        file = files.find(self.checklist.sentences[0]) if self.checklist else None
        if self.checklist and file and not file.fate:
            path = code(self.checklist.sentences[0].removeprefix(root))
            items.append(Item(f"A checklist is kept in {path}", 10, self.checklist.source))
        return items

    def _doing(self, root: str) -> list[Item]:
        items = []
        if self.intent and self.intent != self.remark and self.log.stint and not self.report:
            items.append(self.intent.item(5, "These changes began with: "))
        if self.remark and self.remark not in (self.question, self.upcoming):
            label = "The agent said: " if self.answered else "Before that, the agent said: "
            item = self.remark.item(4, label)
            # Its first sentence is essential, and the others are not.
            items.append(Item(item.text, ranking.NOW / 2, item.source, item.parts))
        if self.action and not (self.report or self.question):
            text = self.action.sentences[0].replace(root, "")
            items.append(Item(f"Last step: {text}", 5, self.action.source))
        if self.question:
            items.append(self.question.item(ranking.NOW / 2, "Waiting for the user: "))
        return items


def _quoted(request: Request, size: int) -> Said:
    return Said(request.source, leading([sentence.text for sentence in request.sentences], size))
