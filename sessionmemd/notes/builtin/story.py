"""Now, Decisions, Results and Log: the course of the work, in the agent's own words."""

import re

from msgspec import Struct

from sessionmemd.notes.builtin import ranking
from sessionmemd.notes.builtin.asked import Request
from sessionmemd.notes.builtin.prose import Said, clip, leading, statements
from sessionmemd.notes.layout import Item, Part
from sessionmemd.transcript.dialects import Step

_DECISION_SHARE = 2.2
_RESULT_SHARE = 2.2
_LOG_SHARE = 3
_KEPT = 40
_STEPS = 12
_FILES_PER_STINT = 6
_REPORT_BYTES = 480

_DECISION = re.compile(
    r"\b(?:decided|decision:|(?:i|we) (?:chose|opted|picked)|settled on|going with|i recommend"
    r"|(?:i'll|we'll|let's) go with|the (?:fix|solution) is to|root cause (?:is|was)"
    r"|(?:i|we)(?:'ll| will| should| need to)? (?:used?|keep|kept|store|switch\w*)\b.*"
    r"\b(?:because|since|so that|instead|rather than)"
    r"|the (?:best|right|simplest|cleanest|correct) (?:fix|approach|solution|way|option) is)"
    r"|决定|ことにし",
    re.IGNORECASE,
)
_NEXT = re.compile(
    r"(?:next(?: steps?| up)?|remaining|still to do|todo)\b[^:]{0,24}:|next,? (?:i|we)\b"
    r"|(?:the )?next step is|下一步",
    re.IGNORECASE,
)
# Words that announce content and hold none.
_PREAMBLE = re.compile(
    r"(?:now )?(?:let me|let's|i have a)\b|(?:here(?:'s| is| are)|summary of)\b.*:$", re.IGNORECASE
)
_APPROVAL = re.compile(r"(?:yes|yeah|yep|sure|ok|okay|go ahead|do it|sounds good|no|nope)\b", re.I)
_PROPOSAL = re.compile(r"(?:should|shall) (?:i|we)\b|.{0,20}\b(?:want|like) me to\b", re.I)
_CHECKBOX = re.compile(r"^ {0,8}[-*] \[([ xX])\] (.+)$", re.MULTILINE)
_FINISHED = ("completed", "done", "cancelled")


class Stint(Struct, array_like=True):
    """A run of changes, which a commit or the user's next message ends."""

    source: str
    request: str
    files: list[str] = []
    more: bool = False
    commit: str = ""


class Story(Struct):
    # The agent's last words. They are also its `report`, unless it has acted since.
    remark: Said | None = None
    report: Said | None = None
    # Whether the agent has spoken since the user did.
    answered: bool = False
    question: Said | None = None
    upcoming: Said | None = None
    plan: Said | None = None
    action: Said | None = None
    decisions: list[Said] = []
    results: list[Said] = []
    log: list[Stint] = []
    stint: Stint | None = None
    branches: list[Said] = []

    def hear_user(self, source: str, text: str) -> None:
        asked = self.question.sentences[0] if self.question else ""
        if _PROPOSAL.match(asked) and _APPROVAL.match(text) and len(text) <= 40:
            answer = f"To “{asked}” the user said “{clip(text, 80)}”"
            self.decisions = [*self.decisions, Said(source, [answer])][-_KEPT:]
        if self.report and len(" ".join(self.report.sentences)) >= 30:
            self.results = [*self.results, self.report][-_KEPT:]
        self.report = self.question = None
        self.answered = False
        self.action = None
        self._end_stint()

    def hear_agent(self, source: str, text: str, found: list[str]) -> None:
        """Take in the agent's prose, and its `statements`."""
        if boxes := _CHECKBOX.findall(text):
            steps = [Step(line, "pending" if mark == " " else "done") for mark, line in boxes]
            self.set_plan(source, steps)
        if not found:
            return
        telling = [text for text in found if not text.endswith("?")]
        starts = (index for index, sentence in enumerate(telling) if _NEXT.match(sentence))
        split = next(starts, len(telling))
        substance = [text for text in telling[:split] if not _PREAMBLE.match(text)]
        self.report = Said(source, leading(substance, _REPORT_BYTES)) if substance else None
        self.remark = self.report or Said(source, leading(found, _REPORT_BYTES))
        self.answered = True
        self.question = Said(source, found[-1:]) if found[-1].endswith("?") else None
        self.upcoming = Said(source, leading(telling[split:], 300)) if telling[split:] else None
        self._note_decisions(source, telling)

    def hear_branch(self, source: str, summary: str) -> None:
        if found := statements(summary):
            self.branches = [*self.branches, Said(source, leading(found, 900))][-5:]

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

    def note_change(self, source: str, name: str, request: Request | None) -> None:
        stint = self._current_stint(source, request)
        if name in stint.files:
            return
        if len(stint.files) < _FILES_PER_STINT:
            stint.files.append(name)
        else:
            stint.more = True

    def note_commit(self, source: str, subject: str, request: Request | None) -> None:
        stint = self._current_stint(source, request)
        stint.source, stint.commit = source, subject
        self._end_stint()

    def now_items(self, request: Request | None, root: str) -> list[Item]:
        items = []
        if request:
            texts = [sentence.text for sentence in request.sentences]
            said = Said(request.source, leading(texts, 300))
            items.append(said.item(ranking.NOW, "Latest request: "))
        if self.remark and self.remark not in (self.question, self.upcoming):
            label = "The agent said: " if self.answered else "Earlier, the agent said: "
            items.append(_fading(self.remark, label))
        if self.action and not (self.report or self.question):
            text = self.action.sentences[0].replace(root, "")
            items.append(Item(f"Last step: {text}", 5, self.action.source))
        if self.question:
            items.append(self.question.item(ranking.NOW / 2, "Waiting for the user: "))
        if self.upcoming:
            items.append(self.upcoming.item(ranking.NOW / 2))
        if self.plan:
            for place, step in enumerate(self.plan.sentences, start=1):
                items.append(Item(step, ranking.NOW / place**3, self.plan.source))
        return items

    def decision_items(self) -> list[Item]:
        ranks = ranking.newest_first(len(self.decisions), _DECISION_SHARE)
        return [said.item(rank) for said, rank in zip(self.decisions, ranks, strict=True)]

    def result_items(self) -> list[Item]:
        ranks = ranking.newest_first(len(self.results), _RESULT_SHARE)
        return [said.item(rank) for said, rank in zip(self.results, ranks, strict=True)]

    def log_items(self) -> list[Item]:
        ranks = ranking.newest_first(len(self.branches), 2 * _LOG_SHARE)
        label = "On a branch that was left: "
        items = [said.item(rank, label) for said, rank in zip(self.branches, ranks, strict=True)]
        stints = [stint for stint in (*self.log, self.stint) if stint]
        ranks = ranking.newest_first(len(stints), _LOG_SHARE)
        return items + [_log_item(stint, rank) for stint, rank in zip(stints, ranks, strict=True)]

    def _note_decisions(self, source: str, found: list[str]) -> None:
        known = {said.sentences[0] for said in self.decisions}
        chosen = [index for index, text in enumerate(found) if _DECISION.search(text)]
        for index in chosen[:3]:
            # A sentence that ends in a colon is finished by the next.
            sentences = leading(found[index : index + 1 + found[index].endswith(":")], 400)
            if sentences[0] not in known and len(" ".join(sentences)) >= 30:
                self.decisions = [*self.decisions, Said(source, [" ".join(sentences)])][-_KEPT:]

    def _current_stint(self, source: str, request: Request | None) -> Stint:
        if self.stint is None:
            self.stint = Stint(source, clip(request.text, 70) if request else "")
        return self.stint

    def _end_stint(self) -> None:
        if self.stint:
            self.log = [*self.log, self.stint][-_KEPT:]
        self.stint = None


def _fading(said: Said, label: str) -> Item:
    """Return an item whose first sentence is essential, and whose others are not."""
    item = said.item(4, label)
    return Item(item.text, ranking.NOW / 2, item.source, item.parts)


def _log_item(stint: Stint, rank: float) -> Item:
    files = ", ".join(stint.files) + (" and more" if stint.more else "")
    if stint.commit:
        parts = (Part(f" ({files})", rank / 3),) if files else ()
        return Item(f"Committed “{stint.commit}”", rank, stint.source, parts)
    reason = f" after “{stint.request}”" if stint.request else ""
    return Item(f"Changed {files}{reason}", rank, stint.source)
