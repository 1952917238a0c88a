"""Pairs what the user answered with what the agent had asked.

The agent's recommendation is part of the question only if the user accepted it.
"""

import re
from itertools import takewhile

from sessionmemd.extract import classify
from sessionmemd.extract.sentences import GAP, Sentence, clip, size_of, split_markdown

_QUESTION_BYTES = 380
_SHORT_REPLY_BYTES = 200
_VAGUE_QUESTION_BYTES = 60
_CLOSING_SENTENCES = 4
_PROPOSAL_SENTENCES = 16
_OFFERED_BYTES = 230

_NUMBER = r"[#* ]{0,8}(?:Q|Question |Frage )?(\d{1,2})(?:[.):]\**(?=\s)| -|[\u3001\uff0e])"
_LINE_NUMBER = re.compile(rf"^(?! ){_NUMBER}", re.MULTILINE)
_ANY_NUMBER = re.compile(rf"(?:^|(?<=[\s,;/\uff0c\uff1b\u3002])){_NUMBER}")
_DIGIT = re.compile(r"\d")
# "I can do that next" means nothing without what came before it.
_OFFERS_THAT = re.compile(r"\bi (?:can|could) \w+ (?:that|this|it|those|them)\b(?! [a-z]{5})")
_CHOICE = re.compile(
    r"(?:[a-z, ']{0,20}\b(?:with|do|use|take|option|nimm) )?"
    r"\(?([a-e1-9])\)?(?:[.!]?$|[,!] | please)"
)


def pair_numbered(asked: str, reply: str) -> tuple[list[tuple[str, str]], str]:
    """Return each numbered answer in `reply` after its question, and what `reply` says besides."""
    opening, answers = _numbered(_ANY_NUMBER, reply) if _DIGIT.search(reply) else ("", [])
    if not answers:
        return [], reply
    questions = _questions(_LINE_NUMBER, asked)
    if len(questions) < len(answers):
        questions = max(questions, _questions(_ANY_NUMBER, asked), key=len)
    if not any(number in questions for number, _ in answers):
        return [], reply
    pairs, rest = [], [opening]
    for number, text in answers:
        answer, _, more = text.strip().partition("\n\n")
        if number in questions and answer:
            answer = answer.rstrip(" ,;/\uff0c\uff1b")
            pairs.append((_question(questions[number], answer), answer))
            rest.append(more)
        else:
            rest.append(f"{number}. {text}")
    return pairs, "\n".join(rest)


def question_for(asked: str, reply: str) -> str:
    """Return what a short `reply` answers in the agent's message `asked`, or "" if nothing."""
    if size_of(reply) > _SHORT_REPLY_BYTES * (2 if defers(reply) else 1):
        return ""
    accepts = is_assent(reply)
    may_ask = "?" in asked[-600:] or "\uff1f" in asked[-600:]
    if not (accepts or may_ask) or (classify.is_question(reply) and not accepts):
        return ""
    found = split_markdown(asked)
    questions = [s.text for s in found[-_CLOSING_SENTENCES:] if classify.is_question(s.text)][-2:]
    if not accepts:
        question = f" {GAP} ".join(questions)
        return clip(question, _QUESTION_BYTES) if question and _takes_up(question, reply) else ""
    told = [sentence for sentence in found[-_PROPOSAL_SENTENCES:] if sentence.text not in questions]
    proposal = _recommendation(told)
    # "Shall I do that?" means nothing by itself, and "ok" to no question accepts nothing.
    is_vague = size_of(" ".join(questions)) < _VAGUE_QUESTION_BYTES or defers(reply)
    if (
        not proposal
        and is_vague
        and (questions or not classify.PLEASANTRY.match(classify.plain(reply)))
    ):
        block = _last_block(told)
        is_meant = len(reply.split()) <= 4 or defers(reply)
        if questions or is_meant or classify.OFFER.search(classify.plain(block)):
            proposal = block
    kept = [clip(proposal, _QUESTION_BYTES - _VAGUE_QUESTION_BYTES), *questions]
    return clip(f" {GAP} ".join(filter(None, kept)), _QUESTION_BYTES)


def is_assent(reply: str) -> bool:
    """Say whether `reply` accepts, with no "but". "Ok" before an order only clears the throat."""
    text = classify.plain(reply).strip()
    opening = classify.ASSENT.match(text)
    if (deferring := defers(reply)) or not opening:
        return deferring
    rest = text[opening.end() :].lstrip(" ,.!-\uff0c\u3002")
    if opening[0] in ("ok", "okay", "right", "好", "好的") and rest:
        return is_assent(rest[:40])
    return not classify.CORRECTION.search(rest) and " but " not in rest


def defers(reply: str) -> bool:
    """Say whether `reply` takes the agent's suggestion by name, as in "do as you suggest"."""
    text = classify.plain(reply)
    found = classify.DEFERENCE.search(text)
    return found is not None and not re.search(r"\bnot?\b|n't", text[: found.start()][-30:])


def names_another(asked: str, reply: str) -> bool:
    """Say whether `reply` is a bare name that the agent did not suggest, such as "Postgres"."""
    words = re.findall(r"\w+", reply.lower()) if len(reply) < 40 else []
    if (
        not 0 < len(words) <= 2
        or is_assent(reply)
        or classify.PLEASANTRY.match(classify.plain(reply))
    ):
        return False
    return not classify.is_question(reply) and max(words, key=len) not in asked.lower()


def is_advice(sentence: str) -> bool:
    return bool(classify.ADVICE.search(classify.plain(sentence)))


def _recommendation(told: list[Sentence]) -> str:
    """Return the last recommendation, with the list that it introduces."""
    for number, sentence in reversed(list(enumerate(told))):
        if is_advice(sentence.text):
            listed = takewhile(lambda after: is_advice(after.lead), told[number + 1 :])
            return " ".join([sentence.text, "; ".join(after.text for after in listed)]).strip()
    return ""


def _last_block(told: list[Sentence]) -> str:
    """Return the last sentence, or the whole list that it ends."""
    if len(told) > 1 and _OFFERS_THAT.search(classify.plain(told[-1].text)):
        return f"{clip(_last_block(told[:-1]), _OFFERED_BYTES)} {GAP} {told[-1].text}"
    if not told or not told[-1].lead:
        return told[-1].text if told else ""
    listed = list(takewhile(lambda sentence: sentence.lead == told[-1].lead, reversed(told)))
    return f"{told[-1].lead} {'; '.join(sentence.text for sentence in reversed(listed))}"


def _takes_up(question: str, reply: str) -> bool:
    """Say whether `reply` answers `question`, and does not just go on to something else."""
    text = classify.plain(reply)
    if re.match(r"(?:no|nope|yes|nein|ja)\b|不", text):
        return True
    if classify.PLEASANTRY.fullmatch(text):
        return False
    is_offer = classify.OFFER.search(classify.plain(question))
    names_a_choice = any(word in question.lower() for word in re.findall(r"\w{5,}", text))
    refers_back = re.search(r"\b(?:it|that|them|both|es|das)\W*$", text)
    return len(text.split()) <= 6 and bool(names_a_choice or refers_back or not is_offer)


def _questions(numbers: re.Pattern[str], asked: str) -> dict[int, str]:
    """Return the entries of numbered lists that ask something or, failing that, recommend."""
    entries = _numbered(numbers, asked)[1]
    recommending = {number: text for number, text in entries if is_advice(text)}
    return recommending | {n: text for n, text in entries if "?" in text or "\uff1f" in text}


def _numbered(numbers: re.Pattern[str], text: str) -> tuple[str, list[tuple[int, str]]]:
    """Split `text` at its list numbers. A number that does not count on is part of the text."""
    marks: list[re.Match[str]] = []
    for mark in numbers.finditer(text):
        starts_line = text[mark.start() - 1 : mark.start()] in ("", "\n")
        step = int(mark[1]) - (int(marks[-1][1]) if marks else 0)
        if step == 1 or numbers is _LINE_NUMBER or (starts_line and (step > 0 or mark[1] == "1")):
            marks.append(mark)
    ends = [*(mark.start() for mark in marks), len(text)]
    entries = zip(marks, ends[1:], strict=True)
    return text[: ends[0]], [(int(mark[1]), text[mark.end() : end]) for mark, end in entries]


def _question(asked: str, answer: str) -> str:
    found = split_markdown(asked.strip().replace("**", ""))
    sentences = [part for sentence in found for part in _around_recommendation(sentence.text)]
    last = next((n for n, text in enumerate(sentences) if classify.is_question(text)), 0)
    question = clip(" ".join(dict.fromkeys(sentences[:1] + sentences[last : last + 1])), 200)
    rest = sentences[last + 1 :]
    if option := chosen_option(asked, answer):
        rest = [option]
    elif is_assent(answer):
        first = next((n for n, text in enumerate(rest) if is_advice(text)), None)
        if first is not None:
            rest = rest[first : first + 1 + rest[first].endswith(":")]
    elif len(answer.split()) > 6:
        rest = []
    else:
        rest = [text for text in rest if not is_advice(text)]
    return clip(" ".join([question, *rest]), _QUESTION_BYTES)


def _around_recommendation(sentence: str) -> list[str]:
    """Part a question from the recommendation that follows it in the same breath."""
    return [part.strip() for part in re.split(r"(?<=[?\uff1f])", sentence) if part.strip()]


def chosen_option(asked: str, reply: str) -> str:
    """Return the agent's words for the option that `reply` names by its letter or number."""
    choice = _CHOICE.match(classify.plain(reply).strip())
    if not choice:
        return ""
    options = rf"(?im)(?:^[-*# ]*|[ (])(?:option {choice[1]}\b|{choice[1]}[.):])\W*([^\n]+)"
    found = re.findall(options, asked)
    if len(found) != 1:
        return ""
    option = re.split(r" \(?[a-e1-9]\) ", found[0].replace("**", ""))[0]
    return f"({choice[1]}) {clip(option, 160)}"
