"""Turns what the user and the agent said into items, a sentence or so each."""

import re
from collections.abc import Iterator
from itertools import takewhile

from msgspec import Struct

from sessionmemd.extract import answers, cues, output
from sessionmemd.extract.item import Item, Kind, Moment
from sessionmemd.extract.rank import Pool
from sessionmemd.extract.sentences import (
    Sentence,
    clip,
    code,
    safe,
    size_of,
    split_markdown,
)
from sessionmemd.formats import Message

_PROSE_CHARS = 24_000
_ANSWER_BYTES = 400
_SHORT_MESSAGE_BYTES = 400
ACKNOWLEDGEMENT_BYTES = 100
_GIST_BYTES = 40
_VALUE_CHARS = 120
_JOINED_BYTES = 260
_LONG_REMARK_CHARS = 700
_ECHO_LETTERS = 40

_USER_WEIGHTS: dict[Kind, float] = {"rule": 6.0, "fact": 6.0, "correction": 5.0, "request": 3.0}
_DECISION = 5
_PLAN = 1.3
_CLOSING = 1.7
OPENING_WEIGHT = 2.6
_DIAGNOSIS = 1.25
_OPTION = 0.5
_NARRATION = 0.4
_TABLE_ROW = 0.6
_PASTE = 0.7
_INTERRUPTION = 1.3
_ACKNOWLEDGED = 1.7
_QUESTION = 0.65

# Terminal output, code, data and quotations, in which "never" is not the user's word.
_PASTED = re.compile(
    r"[\[{}+$>#<=@\u2500-\u257f\u2800-\u28ff➜\u276f]|--|at .*:\d|Traceback |File \"|//|\d+[:|→]"
    r"|[\w.]*(?:Error|Exception|error|warning|fatal)\b\S*:|\S+\.\w+:\d+"
    r"|'?/\S{60}|.*(?:[{}\\]|\);)$"
)
# The mark of a quotation, and a directive to the agent's own screen, such as `::open{file="x"}`.
_NOT_PROSE = re.compile(r"^(?:> ?|::[\w-]+\{.*\}$)", re.MULTILINE)
# The rest of a sentence that began before a code block.
_RUNS_ON = re.compile(r"(?:and|but|or|rather|instead|which|because|so) ")
_PROMPT = re.compile(r"^(?:[$➜\u276f] |\S+@\S+.*[$%#] )", re.MULTILINE)
_TYPED_WORD = re.compile(r"(?<!\S)[^\W\d_]+(?:['\u2019]\w+)?[,.?!]?(?!\S)|[\u3040-\u9fff]")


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
            is_last = sentence is sentences[-1]
            plain = cues.plain(sentence.text)
            start = filler.end() if (filler := cues.PLEASANTRY.match(plain)) else 0
            # A short introduction says nothing by itself, and comes back as the lead of its list.
            if len(plain) - start > (_GIST_BYTES if plain.endswith(":") and not is_last else 0):
                weight = _CLOSING * _agent_weight(sentence, plain[start:])
                items.append(moment.item(kind, sentence.text[start:], weight, sentence.lead, place))
                items[-1].continues = place > 0 and sentences[place - 1].lead == sentence.lead
        # A reply tends to open with its gist.
        whole = (item for item in items[:4] if item.weight >= _CLOSING)
        if opening := next((item for item in whole if size_of(item.text) > _GIST_BYTES), None):
            opening.weight = OPENING_WEIGHT
        for item in items:
            pool.add(item)

    def see_call(self, pool: Pool) -> None:
        """The agent works on, so its last message was no closing one after all."""
        if self.is_closing and len(self.reply) < _LONG_REMARK_CHARS:
            for item in pool.latest_from(self.reply_source):
                if self.is_first and item.weight == OPENING_WEIGHT:
                    continue
                explains = item.weight > _CLOSING and cues.FINDING.search(cues.plain(item.text))
                item.kind = "finding" if explains else "remark"
                item.weight = min(item.weight / _CLOSING, _DIAGNOSIS)
        self.is_closing = False

    def hear_user(self, pool: Pool, moment: Moment, message: Message, *, at_work: bool) -> None:
        """`at_work` says that files are being worked on, so "I" and "we" tell of that work."""
        if self.is_first and self.is_closing and size_of(self.reply) <= ACKNOWLEDGEMENT_BYTES:
            _favour_statements(pool.items[-4:], moment.turn - 1)
        pairs, text = self._answers(message)
        said = list(_own_words(moment, text, self.reply))
        for item in said:
            if at_work and item.kind == "fact" and not _is_plain_fact(cues.plain(item.text)):
                item.kind, item.weight = "request", _USER_WEIGHTS["request"]
        if not (self.is_answered or self.is_closing) and len(text) < _SHORT_MESSAGE_BYTES:
            for item in said:
                item.weight *= _INTERRUPTION
        for item in said:
            item.interrupts = moment.turn > 1 and not self.is_closing
        if message.images and said:
            said[-1].text += " (image attached)"
        overrules = any(item.kind in ("correction", "rule") for item in said)
        overrules |= answers.names_another(self.reply, text)
        if pairs or (overrules and not self.is_answered):
            self._withdraw(pool, [question for question, _ in pairs])
        for question, answer in pairs:
            item = moment.item("decision", clip(answer, _ANSWER_BYTES), _DECISION)
            item.lead, item.second_source = clip(question, _ANSWER_BYTES), self.reply_source
            pool.add(item)
        for item in said:
            pool.add(item)
        self.is_answered, self.is_closing, self.has_changes = True, False, False

    def approve_plan(self, pool: Pool, moment: Moment, plan: str) -> None:
        for place, sentence in enumerate(split_markdown(safe(plan, _PROSE_CHARS))):
            weight = _DECISION if place < 2 else _PLAN
            pool.add(moment.item("plan", sentence.text, weight, sentence.lead, place))

    def _answers(self, message: Message) -> tuple[list[tuple[str, str]], str]:
        """Return each answer in `message` after its question, and the rest of its text."""
        if message.answers:
            self.reply = self.reply_source = ""
            return [
                (safe(a.question, 1000), safe(a.answer, 2000)) for a in message.answers[:40]
            ], ""
        whole = safe(message.text, _PROSE_CHARS)
        pairs, rest = answers.pair_numbered(self.reply, whole)
        if pairs:
            return pairs, rest
        question = answers.chosen_option(self.reply, whole)
        if not question and not self.is_answered:
            question = answers.question_for(self.reply, whole)
        if not question:
            return [], whole
        return [(question, whole)], whole if _is_rule(cues.unquoted(whole)) else ""

    def _withdraw(self, pool: Pool, questions: list[str]) -> None:
        """Drop what the user has just settled or overruled from the agent's last message."""
        asked = " ".join(questions)
        pool.remove(
            item
            for item in pool.latest_from(self.reply_source)
            if item.text in asked or answers.is_recommendation(item.statement())
        )


def _favour_statements(items: list[Item], turn: int) -> None:
    """What the agent only acknowledged was told to it, in whatever language, and not asked."""
    for item in items:
        if (item.kind, item.turn) == ("request", turn) and not cues.is_question(item.text):
            item.weight *= _ACKNOWLEDGED


def _agent_weight(sentence: Sentence, plain: str) -> float:
    leads_on = cues.NARRATION.match(plain) or plain.endswith((":", ": …", "?"))
    if leads_on or _RUNS_ON.match(sentence.text):
        return _NARRATION
    # One of several options, quoted alone, reads as if it had been chosen.
    if sentence.lead and cues.OPTIONS.search(sentence.lead.lower()):
        return _OPTION
    if sentence.is_row:
        return _TABLE_ROW
    return _DIAGNOSIS if cues.FINDING.search(plain) else 1


def _own_words(moment: Moment, text: str, reply: str) -> Iterator[Item]:
    """Yield a user's message as items. Neighbouring sentences of one kind make one item."""
    typed, pasted = _part_paste(text)
    error = output.error_line(text) if "\n" in text else ""
    if gist := error or pasted.strip().partition("\n")[0]:
        weight = _USER_WEIGHTS["request"] if error else _PASTE
        yield moment.item("request", f"(pasted) {code(clip(gist, 200))}", weight, place=-2)
    sentences = [s for s in split_markdown(typed) if not (error and s.text[:40] in error)]
    size = sum(size_of(sentence.text) for sentence in sentences)
    # The longer a message, the likelier that most of it was written by someone else.
    share = min(1, (_SHORT_MESSAGE_BYTES / max(size, 1)) ** 0.5)
    # Beside a question, what repeats the agent's `reply` is asked about, and not ordered.
    asks = len(sentences) > 1 and any(cues.is_question(sentence.text) for sentence in sentences)
    heard = _letters(reply) if asks else ""
    items: list[Item] = []
    for number, sentence in enumerate(sentences):
        is_edge = share == 1 or number in (0, len(sentences) - 1)
        if is_echo := bool(heard) and _is_echo(sentence.text, heard):
            sentence.text = f"(quoting the agent) {sentence.text}"
        if is_echo or _PASTED.match(sentence.text):
            kind: Kind = "request"
            weight = _PASTE
        else:
            kind = _kind(sentence, share == 1 or number == 0)
            weight = _USER_WEIGHTS[kind] * (1 if is_edge else share)
            weight *= _QUESTION if kind == "request" and cues.is_question(sentence.text) else 1
        if items and _continues(items[-1], kind, weight, sentence):
            joint = " " if items[-1].text[-1] in ".!?:,\u3002" else " / "
            items[-1].text += joint + sentence.text
        elif not cues.PLEASANTRY.fullmatch(cues.plain(sentence.text)):
            items.append(moment.item(kind, sentence.text, weight, sentence.lead, len(items)))
    yield from items


def _is_echo(sentence: str, heard: str) -> bool:
    opening = _letters(sentence)[:_ECHO_LETTERS]
    return len(opening) == _ECHO_LETTERS and opening in heard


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


def _continues(last: Item, kind: Kind, weight: float, sentence: Sentence) -> bool:
    is_alike = (last.kind, last.weight, last.lead) == (kind, weight, sentence.lead)
    return is_alike and kind != "rule" and size_of(last.text + sentence.text) <= _JOINED_BYTES


def _kind(sentence: Sentence, is_early: bool) -> Kind:
    """`is_early` is false further down in a long message, where only a rule stands out."""
    plain = cues.unquoted(sentence.text)
    if cues.is_question(plain):
        return "fact" if cues.POSSESSION.match(plain) else "request"
    if _is_rule(plain):
        return "rule"
    if is_early and cues.CORRECTION.search(plain):
        return "correction"
    return "fact" if is_early and (cues.FACT.search(plain) or _is_plain_fact(plain)) else "request"


def _is_plain_fact(plain: str) -> bool:
    states_value = len(plain) <= _VALUE_CHARS and cues.VALUE.search(plain)
    return bool(states_value or cues.POSSESSION.match(plain))


def _is_rule(plain: str) -> bool:
    return bool(cues.RULE.search(plain)) and not cues.FOR_NOW.search(plain)
