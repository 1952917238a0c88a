"""Turns what the user and the agent said into items, a sentence or so each."""

import re
from collections.abc import Iterator
from itertools import takewhile

from msgspec import Struct

from sessionmemd.extract import answers, classify, output
from sessionmemd.extract.item import Form, Item, Kind, Moment
from sessionmemd.extract.rank import Pool
from sessionmemd.extract.sentences import Sentence, clip, code, safe, size_of, split_markdown
from sessionmemd.formats import Message

ACKNOWLEDGEMENT_BYTES = 100
_PROSE_CHARS = 24_000
_ANSWER_BYTES = 400
_SHORT_MESSAGE_BYTES = 400
# The middle of a longer message was probably written by someone else.
_TYPED_BYTES = 1600
_WORDY_BYTES = 600
_GIST_BYTES = 40
_JOINED_BYTES = 260
_LONG_REMARK_CHARS = 700
_ECHO_LETTERS = 40

_USER_WEIGHTS: dict[Kind, float] = {"rule": 6, "order": 6, "fact": 6, "correction": 5, "request": 3}
_DECISION, _PLAN, _PASTE = 5, 1.3, 0.7
_CLOSING, _GIST = 1.7, 2.6
_AGENT_FACTORS: dict[Form, float] = {"cause": 1.25, "advice": 0.5, "narration": 0.4}
_TABLE_ROW, _QUESTION, _ACKNOWLEDGED = 0.6, 0.65, 1.7

# The mark of a quotation, and a directive to the agent's own screen, such as `::open{file="x"}`.
_NOT_PROSE = re.compile(r"^(?:> ?|::[\w-]+\{.*\}$)", re.MULTILINE)
_PROMPT = re.compile(r"^(?:[$➜\u276f] |[^\s@]{1,100}+@\S.{0,300}[$%#] )", re.MULTILINE)
# Two lines in a row that open with a key, as in YAML or a log, and the rest of their paragraph.
_KEYED_LINES = re.compile(r"^(?:[ -]*[a-z][\w.-]*:(?: .*)?(?:\n|\Z)){2}(?:.+\n?)*", re.MULTILINE)
# A name and a time on a line of their own head a message of a chat that was copied.
_CHAT_HEAD = re.compile(
    r"^\w[^\n:]{0,50}(?:\s\[| — (?:\w+ at |[\d/]+,? )?)\d\d?:\d\d(?: ?[AP]M)?\]?$", re.MULTILINE
)
_TYPED_WORD = re.compile(r"(?<!\S)[^\W\d_]+(?:['\u2019]\w+)?[,.?!]?(?!\S)|[\u3040-\u9fff]")
_TITLE = re.compile(r"\s*# +(?:Plan: *)?(?!Plan$)(.+)", re.MULTILINE)


class Dialogue(Struct):
    # The agent's last message, which the user's next may answer.
    reply: str = ""
    reply_source: str = ""
    # No tool was called after it, so far.
    is_closing: bool = False
    has_changes: bool = False
    # It is the first since the user spoke, and so takes up what they said.
    is_first: bool = False
    # The user has spoken since.
    is_answered: bool = True

    def hear_agent(self, pool: Pool, moment: Moment, prose: str) -> None:
        self.is_first, self.is_answered = self.is_answered, False
        self.reply, self.reply_source = safe(prose, _PROSE_CHARS), moment.source
        self.is_closing = True
        kind: Kind = "report" if self.has_changes else "finding"
        items = []
        sentences = split_markdown(_NOT_PROSE.sub("", self.reply))
        for place, sentence in enumerate(sentences):
            text = _without_pleasantry(sentence.text)
            # A short introduction says nothing by itself, and comes back as the lead of its list.
            introduces = text.endswith(":") and sentence is not sentences[-1]
            if len(text) > (_GIST_BYTES if introduces else 0):
                form, factor = _weigh_agents(text, sentence)
                items.append(moment.item(kind, text, _CLOSING * factor, sentence.lead, place, form))
                items[-1].continues = place > 0 and sentences[place - 1].lead == sentence.lead
        whole = (item for item in items[:4] if item.weight >= _CLOSING)
        if gist := next((item for item in whole if size_of(item.text) > _GIST_BYTES), None):
            gist.weight, gist.is_gist = _GIST, True
        for item in items:
            item.is_wordy = len(self.reply) > _WORDY_BYTES
        pool.extend(items)

    def see_call(self, pool: Pool) -> None:
        """The agent works on, so its last message was no closing one after all."""
        if self.is_closing and len(self.reply) < _LONG_REMARK_CHARS:
            for item in pool.latest_from(self.reply_source):
                if not (self.is_first and item.is_gist):
                    item.kind = "finding" if item.form == "cause" else "remark"
                    item.weight = min(item.weight / _CLOSING, _AGENT_FACTORS["cause"])
                    item.is_gist = False
        self.is_closing = False

    def hear_user(self, pool: Pool, moment: Moment, message: Message, *, at_work: bool) -> None:
        if self.is_first and self.is_closing and size_of(self.reply) <= ACKNOWLEDGEMENT_BYTES:
            # What the agent only acknowledged was told to it, in whatever language, and not asked.
            for item in pool.items[-4:]:
                if (item.kind, item.turn, item.form) == ("request", moment.turn - 1, ""):
                    item.weight *= _ACKNOWLEDGED
        pairs, text = self._answers(message)
        said = list(_users_items(moment, text, self.reply, at_work=at_work))
        for item in said:
            item.interrupts = moment.turn > 1 and not self.is_closing
        if message.images and said:
            said[-1].text += " (image attached)"
        overrules = any(item.kind in ("correction", "order", "rule") for item in said)
        overrules |= answers.names_another(self.reply, text)
        if pairs or (overrules and not self.is_answered and not answers.defers(text)):
            self._withdraw(pool, " ".join(question for question, _ in pairs))
        for question, answer in pairs:
            item = moment.item("decision", clip(answer, _ANSWER_BYTES), _DECISION)
            item.lead, item.second_source = clip(question, _ANSWER_BYTES), self.reply_source
            item.form = "question" if classify.is_question(answer) else ""
            pool.extend([item])
        pool.extend(said)
        self.is_answered, self.is_closing, self.has_changes = True, False, False

    def _answers(self, message: Message) -> tuple[list[tuple[str, str]], str]:
        """Return each answer in `message` after its question, and the rest of its text."""
        if message.answers:
            self.reply = self.reply_source = ""
            given = message.answers[:40]
            return [(safe(each.question, 1000), safe(each.answer, 2000)) for each in given], ""
        whole = safe(message.text, _PROSE_CHARS)
        pairs, rest = answers.pair_numbered(self.reply, whole)
        if pairs:
            return pairs, rest
        question = answers.chosen_option(self.reply, whole)
        if not question and not self.is_answered:
            question = answers.question_for(self.reply, whole)
        if not question:
            return [], whole
        kind, _ = classify.classify_users(whole, "", at_work=True)
        return [(question, whole)], whole if kind in ("rule", "order") else ""

    def _withdraw(self, pool: Pool, asked: str) -> None:
        """Drop what the user has just settled or overruled from the agent's last message."""
        last = pool.latest_from(self.reply_source)
        pool.remove(i for i in last if i.text in asked or answers.is_advice(i.statement()))


def plan_items(moment: Moment, plan: str) -> Iterator[Item]:
    """A plan tends to open with how things were before it, which must not pass for the plan."""
    plan, leading = safe(plan, _PROSE_CHARS), 2
    if title := _TITLE.match(plan):
        yield moment.item("plan", clip(title[1], _JOINED_BYTES), _DECISION, place=-1)
        plan = plan[title.end() :]
    for place, sentence in enumerate(split_markdown(plan)):
        if classify.BACKGROUND.match(classify.plain(sentence.lead)):
            yield moment.item("plan", sentence.text, _CLOSING, "Its starting point:", place)
        else:
            weight, leading = _DECISION if leading > 0 else _PLAN, leading - 1
            yield moment.item("plan", sentence.text, weight, sentence.lead, place)


def _without_pleasantry(text: str) -> str:
    filler = classify.PLEASANTRY.match(classify.plain(text))
    return text[filler.end() :] if filler else text


def _weigh_agents(text: str, sentence: Sentence) -> tuple[Form, float]:
    form = classify.classify_agents(text)
    if form in ("narration", "question") or text.endswith((":", ": …")):
        return "" if form == "cause" else form, _AGENT_FACTORS["narration"]
    # One of several options, quoted alone, reads as if it had been chosen.
    if sentence.lead and classify.OPTIONS.search(sentence.lead.lower()):
        form = "advice"
    elif sentence.is_row:
        return "", _TABLE_ROW
    return form, _AGENT_FACTORS.get(form, 1)


def _users_items(moment: Moment, text: str, reply: str, *, at_work: bool) -> Iterator[Item]:
    """Yield a user's message as items. Neighbouring sentences of one kind make one item."""
    typed, pasted = _part_paste(text)
    error = output.error_line(text) if "\n" in text else ""
    if gist := error or pasted.strip().partition("\n")[0]:
        weight = _USER_WEIGHTS["request"] if error else _PASTE
        yield moment.item("request", f"(pasted) {code(clip(gist, 200))}", weight, "", -2, "pasted")
    sentences = [s for s in split_markdown(typed) if not (error and s.text[:40] in error)]
    size = sum(size_of(sentence.text) for sentence in sentences)
    share = min(1, (_SHORT_MESSAGE_BYTES / max(size, 1)) ** 0.5)
    keyed = " ".join(" ".join(_KEYED_LINES.findall(typed)).split()) if "\n" in typed else ""
    # Beside a question, what repeats the agent's `reply` is asked about, and not ordered.
    asks = len(sentences) > 1 and any(classify.is_question(each.text) for each in sentences)
    heard = _letters(reply) if asks else ""
    is_chat = "\n" in typed and len(_CHAT_HEAD.findall(typed)) > 1
    items: list[Item] = []
    for number, sentence in enumerate(sentences):
        said, is_edge = sentence.text, number in (0, len(sentences) - 1)
        kind, form = classify.classify_users(said, sentence.lead, at_work=at_work)
        if heard and len(opening := _letters(said)[:_ECHO_LETTERS]) == _ECHO_LETTERS:
            said = f"(quoting the agent) {said}" if opening in heard else said
        if said != sentence.text or said in keyed:
            kind, form = "request", "pasted"
        # Further down in a long message, only an instruction stands out.
        if share < 1 and number and kind not in ("rule", "order"):
            kind = "request"
        weight = _PASTE if form == "pasted" else _USER_WEIGHTS[kind] * (1 if is_edge else share)
        weight *= _QUESTION if (kind, form) == ("request", "question") else 1
        if is_chat or (size > _TYPED_BYTES and not is_edge):
            form = "pasted"
        if kind == "rule" and (form == "pasted" or moment.by_script):
            kind = "order"
        said = _without_pleasantry(said) if kind == "rule" else said
        item = moment.item(kind, said, weight, sentence.lead, len(items), form)
        item.is_wordy = size > _WORDY_BYTES
        if items and _continues(items[-1], item):
            items[-1].text += (" " if items[-1].text[-1] in ".!?:,\u3002" else " / ") + said
        elif _without_pleasantry(said):
            items.append(item)
    yield from items


def _letters(text: str) -> str:
    """What is left of a text that was copied from a screen, without its markup and wrapping."""
    return re.sub(r"[\W_]+", "", text)


def _part_paste(text: str) -> tuple[str, str]:
    """Part what the user typed from a terminal session that they pasted, from its prompt on."""
    prompt = _PROMPT.search(text) if "\n" in text and "```" not in text else None
    if not prompt:
        return text, ""
    pasted, *others = re.split(r"\n\s*\n", text[prompt.start() :].strip())
    before = [line for line in text[: prompt.start()].splitlines() if _is_prose(line)]
    after = takewhile(lambda block: "\n" not in block and _is_prose(block), reversed(others))
    return "\n".join([*before, *reversed(list(after))]), pasted


def _is_prose(line: str) -> bool:
    return len(_TYPED_WORD.findall(line)) >= 0.6 * len(line.split())


def _continues(last: Item, item: Item) -> bool:
    """What can be a memory stays apart, so that it can be forgotten or corrected alone."""
    is_alike = (last.kind, last.weight, last.lead) == (item.kind, item.weight, item.lead)
    is_apart = item.kind in ("rule", "order", "fact") or item.form not in ("", last.form)
    return is_alike and not is_apart and size_of(last.text + item.text) <= _JOINED_BYTES
