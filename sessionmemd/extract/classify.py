"""Tells from its wording what a sentence does: its kind if a person typed it, and its form.

The words are English, German and Chinese, with a few of other languages. A sentence in which none
is found is a plain request, and is still chosen by its words (`rank.py`). Patterns are matched
against `plain(sentence)`. Whether a sentence outlasts its session is weighed in `lasting.py`.
"""

import re

from sessionmemd.extract.item import Form, Kind

_VALUE_CHARS = 120


def _cue(words: str, unspaced: str) -> re.Pattern[str]:
    """`words` is tried only where a word starts or ends, which is several times faster."""
    return re.compile(rf"\b(?:{words})|(?=[^\0-~])(?:{unspaced})")


# Where an order can start. A colon after a single word is no such place: that is YAML or a log.
_CLAUSE = (
    r"(?:^|(?:[,;(.!]| -) |(?:\w \w+|rules?|important|note|also|btw|fyi|reminder|ps): "
    r"|(?:^|(?<=[,.!] ))(?:ok(?:ay)?|oh|btw|so) |(?:please|pls|but|also|bitte)(?<!i also) |^and )"
)
# After "always" or "never", these tell what happened, or are no verb: "Never seen that".
_NO_ORDER = (
    r"(?!(?:\w+[^e]ed(?<!embed)(?<!shred)|\w+[^su]s(?<!alias)|\w{3,}ing(?<!bring)|(?:th|b)ought"
    r"|seen|saw|been|heard|had|got|knew|known|done|did|gone|went|felt|met|said|ran|was|were|came"
    r"|understood|found|made|took|agreed|mind|the|an?|so|too|this|that|true|false|on|off|in|at|or"
    r"|and|good|nice|happy|fun|again|before|ever (?:seen|heard)|would|will|gonna|it|i|fail)\b)"
    r"[a-z_]"
)
_NO_SUBJECT = (
    r"(?!(?:ich|es|das|der|die|er|sie|wie|war|ist|hab\w*|hat|noch|fast|je|j'ai|il|ça|c'est|yo|es"
    r"|eu|я|он|это)\b)"
)
# Says outright that an instruction holds from now on.
_RULE = _cue(
    rf"(?:{_CLAUSE}|(?:you|we) (?:should|must|(?:have|need) to) |must |(?:you|sure|remember) to "
    rf"|(?:^|, |(?:repo|project|here) )we (?!\w+ (?:get|see|have|end|hit|reach)\b))"
    rf"(?:always|never),? {_NO_ORDER}"
    rf"|{_CLAUSE}(?:do(?: not|n'?t) ever|(?:whenever|(?:every|each) time) you|remember(?: that|:))"
    r"|^(?!(?:it|this|that|the|i|we)\b).{0,60}\b(?:before|after) (?:each|every) \w+"
    r"|(?:from now on|going forward|in (?:the )?future(?=, (?!we|i|it|th))|at all times|^rule(?=:)"
    r"|under no circumstances|ab (?:jetzt|sofort)|künftig|merk dir|désormais|a partir de ahora)\b"
    rf"|^(?:bitte )?(?:{_NO_SUBJECT}[\w']+ )?(?:bitte )?"
    r"(?:immer(?! noch| wieder| wenn)|niemals|nie|toujours|jamais|siempre|nunca|sempre|всегда"
    r"|никогда)\b(?! (?:gesehen|gehört|vu|he|había)\b)",
    "始终|总是[用使先要]|永远[不别都要]|务必|禁止|记住|一律|以后[都请不别]|必ず|絶対に|常に|항상|절대",
)
# An instruction that may be meant to last, or only for the task at hand.
_ORDER = _cue(
    rf"(?:{_CLAUSE}|(?:should|and|just) )(?:always|never)\b,? {_NO_ORDER}"
    r"|(?:^|, |please )(?:stop|quit) \w+ing\b"
    r"|^(?:important:|(?:you must|avoid|only use|prefer) |use \S+(?:,? not|,? instead of) "
    r"|(?:(?:no|and|also|please),? )*(?:do not|don'?t) "
    r"(?!worry|know|think|understand|care|bother|see|get|we|you|i\b|.*\bjust\b)"
    r"|.{0,40}\b(?:must not|mustn't)\b)"
    r"|(?:remember to|i prefer|immer(?<!noch immer)(?! noch| wieder)|niemals|nie|hör auf)\b",
    "[要别]再",
)
# Binds an instruction to one piece of work, or shows that it is only thought aloud.
FOR_NOW = re.compile(
    r"\b(?:for (?:now|the moment)|yet|this time|right now|today|until|never happen|maybe|perhaps"
    r"|(?:for|in|during|on) (?:this|the current) (?!repo|project|codebase)\w+|for this(?=,|\W*$)"
    r"|what if|i wonder|erstmal|vorerst|diesmal|heute|für diese\w*|vielleicht|solange)\b"
    r"|暂时|这次|先不|本次|也许"
)
# "Never do that" means nothing without what came before it.
_POINTS_BACK = re.compile(r"^(?:\S+ ){0,4}(?:it|this|that|them)(?: again| here)?\W*$")
_HEADS_RULES = re.compile(r"rule|convention|preference|remember|from now on|regel|规则|约定|记住")
# The user turns the agent another way, or makes a choice.
CORRECTION = _cue(
    r"^(?:no|nope|nah|not|actually|wait|wrong|stop|nein|doch|lieber|non|нет)\b"
    r"|(?:^|[,;:(] ?|(?:please|pls|and|but|also|so|just|bitte) )"
    r"(?:do not|don'?t|only|keep(?! in mind)|use|switch to|go with|nimm|verwende)\b"
    r"|(?:instead|rather|always|never|must|shouldn't|should not"
    r"|i (?:would )?(?:only|don'?t|actually) want|i meant|i said|i told you"
    r"|that'?s (?:not|wrong)|(?:we'll|we will|let'?s) (?:use|go with|keep|take)"
    r"|statt|stattdessen|sondern|wir nehmen)\b",
    "不要|必须|不对|不是|不用|改[用成为]|还是用|ないで|ではなく",
)
_REFUSAL = re.compile(
    r"(?:no|nope|nein|wrong|that'?s (?:not|wrong))[,.!](?! ?(?:thank|danke|that.s (?:all|it|fine)))"
    r"|.{0,30}\b(?:revert|undo) (?:it|that|this)|不对"
)
# What users tell about themselves, as opposed to what they want or think.
_SELF = re.compile(
    r"(?:^|[,:] )(?:(?:btw|by the way|also|oh|and|fyi|übrigens|und) )?"
    r"(?:my|our|i'm|i've|we're|we've|i|we|meine?|unsere?|ich|wir|mon|ma|je|mi|я)\b"
    r"(?! (?:want|would|think|guess|feel|need|should|could|can|mean|see|wonder|hope|don'?t|do"
    r"|did|get|got|still|not|möchte|will|brauche|denke|glaube|hätte|sollten|können)\b|'d)"
    r"|(?:^|[\uff0c\u3002])我们?(?![想要觉需])|^私[はの]"
)
_POSSESSION = re.compile(r"(?:my|our|meine?|unsere?|i(?:'m| am) an?|i (?:use|live))\b|我们?的")
# Something is given a number, or a name: "The port is 6543.", "The landlord is Mr Okafor."
_VALUE = re.compile(
    r"(?:\b(?:is|are|ist|sind|lautet|(?:run|listen)s on|moved to)\b|[是为])[^.!?]{0,40}\d{3}"
    r"|\b(?:is|are|lives?) (?:in|at|under) `?[.~]*/\w"
    r"|^(?:(?i:btw|fyi|also|note),?:? )?(?i:the|der|die|das) [^,]{2,50}? "
    r"(?:is|are|runs on|lives in|ist|sind) (?:(?:now|in|at|on|called) )*(?:[A-Z`\d]|\w+[./_:@]\w)"
)
# Terminal output, code, data and quotations, in which "never" is not the user's word.
_PASTED = re.compile(
    r"[\[{}+$>#<=@\u2500-\u257f\u2800-\u28ff➜\u276f]|--|at .*:\d|Traceback |File \"|//|\d+[:|→]"
    r"|[\w.]*(?:Error|Exception|error|warning|fatal|ERROR|FATAL)\b\S*:|\S+\.\w+:\d+"
    r"|'?/\S{60}|.*(?:[{}\\]|\);)$"
)
# A question that was typed without its mark.
_ASKING = re.compile(
    r"(?i)(?:why|what|how|where|when|who|warum|wie|wo|wann) (?:is|are|was|do|does|did|can|would"
    r"|should|ist|sind|kann)(?:n'?t)? (?!.*[.:]$)"
)
_QUOTED = re.compile(r'`[^`]*`|"[^"]*"|“[^”]*”|^[^"]*"$')

# A reply that accepts what the agent proposed: by its first words, or by any that defer to it.
ASSENT = re.compile(
    r"(?:yes|yeah|yep|yup|y|ok|okay|sure|agreed?|fine|correct|right|lgtm|approved|default"
    r"|(?:(?:as|your|the|go with|use|take|do) )*rec+om+end\w*|rec|go ahead|go for it|proceed"
    r"|do (?:it|this|that)(?=\W*$|,| please)"
    r"|(?:sounds|looks) (?:good|great)|let'?s do (?:it|this|that)|please do|ja|genau|gerne?|passt"
    r"|einverstanden|(?:wie )?empfohlen|oui|sí|да)\b|好的?|是的?|可以|同意|行|按?推荐的?|はい"
)
DEFERENCE = re.compile(
    r"\b(?:(?:as|what(?:ever)?|like) (?:you(?:'ve)? )?|(?:with|follow|take|use|do|^) ?your )"
    r"(?:sugg?est|propos|rec+om+end)|\bwie (?:du )?vor(?:geschlagen|schlägst)|按你的?建议"
)
OFFER = re.compile(
    r"\b(?:if you (?:want|like)|(?:i|we) (?:can|could)|let me know|me to|shall i|should i"
    r"|anything else|wenn du|soll ich)\b|我可以|要我"
)
ADVICE = re.compile(
    r"recommend|\bsuggest|\bpropos|\bi(?:'d| would) (?:go|use|pick|choose|keep|lean)|\bmy pick"
    r"|empfehl|empfohlen|vorschlag|\bschlage|推荐|建议|おすすめ"
)
# These two are for headings: over alternatives, and over what a plan is going to change.
OPTIONS = re.compile(
    r"option|alternativ|possib|\bcould\b|want me|example|scenario|beispiel|方案|选项"
)
BACKGROUND = re.compile(r"context|problem|background|current|why|motivation|root cause|背景|问题")
EMPTY_HEADING = re.compile(r"(?:summary|analysis|overview|details|zusammenfassung|总结)[:\uff1a]")
_CAUSE = _cue(
    r"(?:(?:issue|problem|cause|bug|reason|fix) (?:is|was)|because|root cause|caused by|due to"
    r"|turns out|limitation|decided|weil|ursache|liegt daran)\b",
    "原因|因为|问题[是在出]",
)
_NARRATION = re.compile(
    r"(?:(?:now|next|first|then|so|also),? )*(?:let me|let's|i'll|i will|i need to|i'm going to"
    r"|i(?:'m| am) (?:now |also )?[\w-]+ing|lass mich|ich werde)\b|now (?:add|update|run)"
    r"|让我|我来|我先"
)
# A sentence that leans on the one before it.
SEQUEL = re.compile(
    r"(?:its?|this|that|these|those|they|so|otherwise|but|dies|damit|aber)\b|[这它]"
)
# Words that say nothing, at the start of a sentence or as all of it.
PLEASANTRY = re.compile(
    r"/[\w-]+$|(?:(?:perfect|great|excellent|good|ok|okay|alright|done|sure|ah|oh|hm+|i see|got it"
    r"|nice|(?:good|great|excellent) \w+|you're (?:absolutely )?right|sorry|thanks|thank you|cool"
    r"|looks good|of course|noted|hi|hello|hey|continue|go on|please|gerne?|alles klar|danke|hallo"
    r"|weiter|好的|明白了|谢谢|你好|继续)(?:[.!,:\u3002\uff01\uff0c]+| -|$) ?)+"
)


def classify_users(sentence: str, lead: str, *, at_work: bool) -> tuple[Kind, Form]:
    """`at_work` says that files are being worked on, so "I" and "we" mostly tell of that work."""
    if _PASTED.match(sentence):
        return "request", "pasted"
    text = unquoted(sentence)
    if is_question(text):
        return "fact" if _POSSESSION.match(text) else "request", "question"
    form: Form = "refusal" if _REFUSAL.match(text) else ""
    is_outright = _RULE.search(text)
    if (is_outright or _ORDER.search(text)) and not is_for_now(text):
        # In a list that is not one of rules, "always" is part of the task's specification.
        is_listed = bool(_HEADS_RULES.search(plain(lead)))
        return "rule" if is_listed or (is_outright and not lead) else "order", form
    if CORRECTION.search(text):
        return "correction", form
    is_fact = _POSSESSION.match(text) or (len(text) <= _VALUE_CHARS and _VALUE.search(sentence))
    return "fact" if is_fact or (not at_work and _SELF.search(text)) else "request", form


def classify_agents(sentence: str) -> Form:
    text = plain(sentence)
    if _NARRATION.match(text):
        return "narration"
    if is_question(text):
        return "question"
    return "cause" if _CAUSE.search(text) else ""


def is_for_now(text: str) -> bool:
    return bool(FOR_NOW.search(text) or _POINTS_BACK.match(text))


def is_question(sentence: str) -> bool:
    is_marked = sentence.rstrip(' )"”').endswith(("?", "\uff1f"))
    return is_marked or bool(_ASKING.match(sentence))


def plain(sentence: str) -> str:
    """Return `sentence` as the patterns spell it, with every character in its place."""
    return sentence.replace("\u2019", "'").replace("İ", "i").lower()


def unquoted(sentence: str) -> str:
    """Return `plain(sentence)` without what it quotes, which is not the speaker's word."""
    return _QUOTED.sub("_", plain(sentence))
