"""Tells from its wording whether a sentence is still worth reading once its session has ended.

Notes take any "don't" for a rule, which is right within one conversation. A brief hands a sentence
to every later one, without its context, so it asks for more. The patterns are for English, German
and Chinese, and are matched against `cues.unquoted(text)`.
"""

import re

from sessionmemd.extract import cues
from sessionmemd.extract.item import Item
from sessionmemd.extract.sentences import GAP, size_of

# A person's sentence with less weight stood deep in a long message, and was probably pasted.
_TYPED_WEIGHT = 3.0
_PLAIN_ORDER_WORDS = 16
_STATEMENT_BYTES = 280
# A shorter question, such as "Which one?", says nothing alone.
_QUESTION_BYTES = 24

# The speaker says outright that it is meant to last.
_LASTING = re.compile(
    r"\b(?:always|never|ever|from now on|going forward|in (?:the )?future|at all times|remember"
    r"|under no circumstances|whenever|every time|i prefer|any ?more|no longer|rules?:|immer|nie"
    r"|niemals|ab (?:jetzt|sofort)|künftig|merk dir|toujours|jamais|désormais|siempre|nunca|sempre"
    r"|всегда|никогда)(?!\w)|始终|总是|永远|禁止|记住|一律|以后|[要别]再|必ず|絶対|常に|항상|절대"
)
_HEADS_RULES = re.compile(
    r"rule|convention|guideline|preference|remember|always|from now on|regel|vorgabe|规则|约定|记住"
)
# It is bound to one piece of work, or only thought aloud.
_ONE_TASK = re.compile(
    r"\b(?:(?:for|in|during|on) (?:this|the current) (?:task|pr|branch|session|chat|run|change|fix"
    r"|review|bug|issue|ticket|refactor\w*|migration)|until|for the moment|maybe|perhaps|what if"
    r"|i wonder|für diese\w*|vielleicht|solange|bis (?:ich|wir|du))\b|本次|这个任务|也许"
)
# Without a word that makes it last, any of these ties an order to what is going on.
_AT_HAND = re.compile(
    r"^(?:yes|yeah|ja)\b|\b(?:it|this|that|these|those|them|anything|any (?:code|changes|files)"
    r"|just|first|now|then|phase|step|das|dies\w*|nichts|erst|jetzt)\b|://|#\d|这|那|先"
)
# The user settles how something is to be.
_CHOICE = re.compile(
    r"\b(?:(?:let'?s|we(?:'ll| will| should)?|i(?:'d| would|'ll)) (?:just )?"
    r"(?:use|go with|keep|take|stick (?:to|with)|switch|drop)|switch to|go with"
    r"|change (?:in|of) plan|(?:we|i)(?:'ve| have)? (?:decided|chose|renamed|switched|agreed)"
    r"|instead of|rather than|should(?: not|n'?t)|must|wir (?:nehmen|bleiben|verwenden|haben uns)"
    r"|i (?:only want|don'?t want|want \S+ (?:to not|not to|to never|to only))"
    r"|entschieden|(?:an)?statt)\b|决定|改[用成为]|还是用|就用|必须"
)
# The user lifts a rule.
_PERMISSION = re.compile(
    r"\b(?:you (?:can|may)|(?:fine|ok|okay|allowed) (?:to|now|again)|no need|no longer|any ?more"
    r"|forget|du (?:kannst|darfst)|nicht mehr)\b|可以|不用|不再"
)
_RETRACTION = re.compile(
    r"(?:(?:or|oh|hmm+|ok),? )?(?:no|nope|actually|wait|scratch that|never ?mind|undo|revert|nein"
    r"|doch|lieber)\b|不对|算了|等等"
)
# Something is given a value: "The port is 6543."
_VALUE = re.compile(
    r"(?:(?:btw|fyi|also|and|note|übrigens),?:? )?"
    r"((?:the|our|my|der|die|das|unsere?|meine?) [^,]{2,50}?) (?:is|are|runs on|lives in|ist|sind) "
    r"|([\u4e00-\u9fff\w ]{2,16}?)(?:改?[是为])"
)
_SPECIFIC = re.compile(r"\d|\w[./_:@]\w|`| [A-Z]")
_TROUBLE = re.compile(
    r"error|fail|broken|wrong|issue|problem|bug\b|\bstill\b|\bnot\b|n't\b|going to|fehler|kaputt"
    r"|\bnicht\b|错|失败|问题"
)
_CAUSE = re.compile(
    r"\b(?:(?:issue|problem|cause|bug|reason) (?:is|was)(?! not)|root cause(?=:)|caused by"
    r"|turn(?:s|ed) out|limitation|gotcha|ursache|liegt daran|lag daran)\b|原因|问题[是在出]"
)
_REASON = re.compile(r"\b(?:because|due to|weil)\b|因为")
# It leans on the sentence before it or on a label ("Q5"), is a guess, or holds only for now.
_DEPENDENT = re.compile(
    r"^(?:[^\w`]|(?:that|this|these|those|it|its|they|so|same|but|and|or|also|both|here|there|then"
    r"|because|otherwise|either|das|dies\w*|es)\b|[这它那])"
    r"|\b(?:i'll|i'm|let me|if|likely|probably|presumably|might|maybe|may|could|would|seems?"
    r"|appears?|current(?:ly)?|still|yet|right now|above|below|vielleicht|vermutlich|wohl|falls)\b"
    r"|\b[a-uw-z]\d\b|可能|也许|如果|[:?\uff1a\uff1f]$"
)
_OPEN = re.compile(
    r"\b(?:follow-up|remain\w*|not yet|still|left to|next steps?|to-?do|open|pending|blocked"
    r"|offen|noch|nächste\w*)\b|还[没需有]|尚未|下一步|待"
)
# The agent asks for leave to go on, and "yes" decides nothing that lasts.
_OFFER = re.compile(
    r"\b(?:me to|shall i|should i|i can|if you want|go ahead|proceed|soll ich)\b|要我|需要我"
)


def is_standing(item: Item) -> bool:
    """Say whether a person meant this for later conversations too."""
    text = cues.unquoted(item.text)
    if item.kind != "rule" or _ONE_TASK.search(text):
        return False
    if item.lead and _HEADS_RULES.search(cues.plain(item.lead)):
        return True
    # In any other list, a sentence is a rule only if it opens as one.
    if item.weight < _TYPED_WEIGHT or (item.lead and not _LASTING.match(text)):
        return False
    if _LASTING.search(text):
        return True
    return len(text.split()) <= _PLAIN_ORDER_WORDS and not _AT_HAND.search(text)


def is_choice(item: Item) -> bool:
    """Say whether a person settled something here, in words that make sense alone."""
    text = cues.unquoted(item.text)
    if item.kind == "decision":
        question = cues.plain(item.lead)
        is_real = size_of(question) >= _QUESTION_BYTES and not _OFFER.search(question)
        has_content = len(text.strip(" ,.!")) > 1 and not re.fullmatch(r"(?:i )?do \w\W*", text)
        return is_real and has_content and not question.endswith(":") and not _is_for_now(text)
    return _is_statement(item) and bool(_CHOICE.search(text))


def may_end_a_rule(item: Item) -> bool:
    is_turn = item.kind != "request" or _PERMISSION.search(cues.unquoted(item.text))
    return _is_statement(item) and bool(is_turn or is_choice(item))


def is_retraction(item: Item) -> bool:
    return bool(_RETRACTION.match(cues.plain(item.text)))


def is_fact(item: Item, *, at_work: bool) -> bool:
    """`at_work` says that files were worked on, so "I" and "we" mostly tell of that work."""
    text = cues.unquoted(item.text)
    if not _is_statement(item) or item.kind == "rule":
        return False
    if item.kind == "fact" and not at_work:
        return True
    value = _VALUE.match(cues.plain(item.text))
    is_value = value and _SPECIFIC.search(item.text, value.end() - 1)
    is_own = item.kind == "fact" and (cues.POSSESSION.match(text) or cues.VALUE.search(text))
    return bool(is_value or is_own) and not _TROUBLE.search(text)


def subject_of(text: str) -> str:
    """Return what `text` gives a value to, or ""."""
    match = _VALUE.match(cues.plain(text))
    return (match[1] or match[2]).strip() if match else ""


def is_cause(item: Item) -> bool:
    return bool(_CAUSE.search(cues.plain(item.statement())))


def gives_a_reason(item: Item) -> bool:
    return bool(_REASON.search(cues.plain(item.text)))


def stands_alone(item: Item) -> bool:
    is_whole = GAP not in item.text and 40 <= size_of(item.text) <= _STATEMENT_BYTES
    texts = (item.text, item.lead.rstrip(":"))
    return is_whole and not any(_DEPENDENT.search(cues.unquoted(text)) for text in texts)


def tells_what_is_open(item: Item) -> bool:
    return cues.is_question(item.text) or bool(_OPEN.search(cues.unquoted(item.statement())))


def _is_statement(item: Item) -> bool:
    """Say whether a person typed it, as neither a question nor an order for the moment."""
    text = cues.unquoted(item.text)
    is_typed = item.weight >= _TYPED_WEIGHT and not item.lead and item.kind != "decision"
    asks = cues.is_question(text) or text.startswith(("can ", "could ", "kannst "))
    return is_typed and size_of(text) <= _STATEMENT_BYTES and not asks and not _is_for_now(text)


def _is_for_now(text: str) -> bool:
    return bool(cues.FOR_NOW.search(text) or _ONE_TASK.search(text))
