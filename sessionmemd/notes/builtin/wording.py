"""What a user typed: which words are their own, and how long each sentence binds the agent."""

import re
from enum import IntEnum

from msgspec import Struct

from sessionmemd.notes.builtin.prose import (
    GAP,
    SENTENCE_BYTES,
    clip,
    is_question,
    prose_lines,
    sentences,
    size_of,
    straighten,
)

_RULE_BYTES = 1500

_HARNESS_TAG = re.compile(
    r"<(system-reminder|environment_(?:context|details)|user_instructions|INSTRUCTIONS|ide_\w{1,20}"
    r"|local-command-\w{1,10}|command-(?:name|message)|bash-(?:input|stdout|stderr)|turn_aborted"
    r"|session-start-hook|task-notification|(?:skill|file)(?= name=))(?: [^>\n]{0,400})?>"
    r".*?(?:</\1>|\Z)|</?(?:command-args|user_query|task)>"
    r"|\[Request interrupted by user[ \w]{0,40}\]|\A# AGENTS\.md instructions[^\n]*",
    re.DOTALL,
)
_SMALL_TALK = re.compile(
    r"/[\w-]*|(?:(?:ok|okay|k|yes|yeah|yep|sure|please|thanks|thank you|continue|go on|go ahead"
    r"|proceed|do it|good|great|nice|cool|wow|hi|hello|hey|there|yo|lgtm"
    r"|ja|bitte|danke|weiter|hallo|oui|merci|bonjour|sí|gracias|hola|да|спасибо|привет"
    r"|继续|好的|谢谢|你好|はい|ありがとう|こんにちは)\b\W*)+",
    re.IGNORECASE,
)
# Pasted terminal output, code and data, in which "must" and "never" are not the user's.
_PASTED = re.compile(
    r"[\[{}+$>\u2500-\u257f\u2800-\u28ff➜]|at .*:\d|Traceback "
    r"|File \"|[\w.]*(?:Error|Exception|error|warning)\b\S*:|//"
)
_LONG_PATH = re.compile(r"(?<![\w:/.~])/(?:[\w.@-]{1,80}/){6,30}")
_CLAUSE = r"(?:^|[,;:(] ?|[-*] |\b(?:please|and|but|also|so) )"
_RULE = re.compile(
    rf"(?:{_CLAUSE}|\b(?:should|must|to|you|we) )(?:always|never)\b"
    r"|\b(?:from now on|going forward|in (?:the )?future,|at all times|under no circumstances"
    r"|standing (?:instruction|rule|order)|(?:do not|don't) ever|remember(?: that| to| this|:)"
    r"|keep in mind|whenever you|every time you|(?:before|after) (?:each|every)|mustn't"
    r"|immer|niemals|ab jetzt|toujours|jamais|désormais|siempre|nunca|sempre|всегда|никогда)(?!\w)"
    r"|^(?:rule|important|constraint)s?:|(?<!\bit )(?<!that )(?<!there )\bmust\b(?! have)"
    r"|^(?:[-*] |\d\. )?(?:also,? |please )?(?:do not|don't|avoid|only use|prefer)\b"
    r"(?! (?:worry|know|think|understand|care|bother|see))"
    r"|始终|总是|永远|务必|禁止|记住|一律|必ず|絶対|常に|今後|항상|절대|반드시",
    re.IGNORECASE,
)
_CONSTRAINT = re.compile(
    rf"{_CLAUSE}(?:do not|don'?t|avoid|only|keep|stop|prefer|make sure|use|no \w+)\b"
    r"|^(?:no|nope|actually|wait|wrong|correction|nein|non|нет)\b"
    r"|\b(?:must|instead|rather than|not allowed|i (?:would |actually )?(?:only )?(?:want|prefer)"
    r"|i meant|i said|that'?s (?:not|wrong))\b|不要|必须|不对|不是|ないで|ではなく|지 마",
    re.IGNORECASE,
)
# What users tell about themselves, which stays true when the talk has moved on.
_PERSONAL = re.compile(
    r"\b(?:i(?:'m| am) (?:an?|\d+|from|allergic|vegan|vegetarian|based)|call me"
    r"|i (?:don't |do not |can't )?(?:live|work|like|love|hate|eat|own|speak|have (?:an?|two|\d+))"
    r"|(?:my|our) (?:\w+ ){1,2}(?:is|are|has)|ich (?:bin|habe|mag|wohne|heiße|arbeite|esse)"
    r"|meine? (?:\w+ ){1,2}(?:ist|sind|hat|heißt)|je (?:suis|m'appelle)|j'(?:ai|aime|habite)"
    r"|soy|tengo|me (?:llamo|gusta)|меня)\b"
    r"|我们?(?:是|有|叫|住|在|对|今年|的|家|不?喜欢|不能|不吃)|私[はの]|저는",
    re.IGNORECASE,
)


class Force(IntEnum):
    """How long a sentence binds the agent."""

    PLAIN = 0
    CONSTRAINT = 1
    RULE = 2


class Sentence(Struct, array_like=True):
    text: str
    force: Force


def own_words(text: str) -> str:
    """Return a user message without what the agent's harness added to it."""
    return _HARNESS_TAG.sub("", text).strip()


def is_small_talk(text: str) -> bool:
    return bool(_SMALL_TALK.fullmatch(text[:200]))


def excerpt(text: str, size: int) -> list[Sentence]:
    """Return the opening of a message, its last sentence, and its instructions."""
    found = _sentences(text)
    kept: list[Sentence] = []
    spare = {Force.PLAIN: 0, Force.CONSTRAINT: size // 2, Force.RULE: _RULE_BYTES}
    skipped = False
    for place, sentence in enumerate(found, start=1):
        length = size_of(sentence.text)
        size -= length
        if size < 0 and place < len(found):
            spare[sentence.force] -= length
            if spare[sentence.force] < 0:
                skipped = True
                continue
        kept.append(Sentence(f"{GAP} {sentence.text}", sentence.force) if skipped else sentence)
        skipped = False
    return kept


def _sentences(text: str) -> list[Sentence]:
    found: list[Sentence] = []
    lines = list(prose_lines(text))
    pasting = False
    for line in lines if any(lines) else [clip(text, SENTENCE_BYTES)]:
        # A paste runs to the next blank line, unless the user is heard before that.
        pasting = bool(found and line) and (pasting or _is_pasted(line))
        if not any(map(str.isalnum, line)):
            continue
        if pasting and not _is_spoken(line):
            if not found[-1].text.endswith(GAP):
                found[-1].text += f" {GAP}"
            continue
        if found and found[-1].text[-1].isalnum():
            found[-1].text += " /"
        for sentence in sentences(_LONG_PATH.sub(f"{GAP}/", line)):
            found += [Sentence(piece, _force(piece)) for piece in _pieces(sentence)]
    return found


def _is_pasted(line: str) -> bool:
    return bool(_PASTED.match(line[:SENTENCE_BYTES])) or line.endswith(("{", "}", ");"))


def _is_spoken(line: str) -> bool:
    if _is_pasted(line):
        return bool(_RULE.match(line.lstrip("> ")))
    return is_question(line) or _force(line) is not Force.PLAIN


def _pieces(sentence: str) -> list[str]:
    """Split a sentence that runs on, after a clause if possible, so that all of it can be kept."""
    pieces = []
    limit = SENTENCE_BYTES if sentence.isascii() else SENTENCE_BYTES * 2 // 3
    while len(sentence) > limit:
        end = sentence.rfind(", ", limit // 3, limit) + 1 or sentence.rfind(" ", 1, limit) + 1
        pieces.append(sentence[: end or limit].strip())
        sentence = sentence[end or limit :].strip()
    return [*pieces, sentence]


def _force(sentence: str) -> Force:
    plain = straighten(sentence)
    if _RULE.search(plain) and not is_question(plain):
        return Force.RULE
    return Force.CONSTRAINT if _CONSTRAINT.search(plain) or is_personal(plain) else Force.PLAIN


def is_personal(sentence: str) -> bool:
    return not is_question(sentence) and bool(_PERSONAL.search(straighten(sentence)))
