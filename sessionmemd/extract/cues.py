"""The words that tell what a sentence does, in English, German, Chinese and a few more languages.

They decide an item's kind, and weigh it. A sentence in any other language has no cue, and is still
chosen by its words (`selection.py`). Patterns are matched against `plain(sentence)`.
"""

import re

_CLAUSE = r"(?:^|[,;:(] ?|(?:please|pls|and|but|also|so|just|bitte) )"


def _cue(words: str, unspaced: str) -> re.Pattern[str]:
    """`words` is tried only where a word starts or ends, which is several times faster."""
    return re.compile(rf"\b(?:{words})|(?=[^\0-~])(?:{unspaced})")


# An instruction that is meant to last.
RULE = _cue(
    rf"(?:{_CLAUSE}|(?:should|must|you to) |^we )(?:always|never)\b(?! mind| \w\w+(?:ed|[^s]s)\b)"
    r"|(?:^|, |please )(?:stop|quit) \w+ing\b|^(?:(?:rule|important)s?:"
    r"|(?:you must|avoid|only use|prefer) |use \S+(?:,? not|,? instead of) "
    r"|(?:(?:no|and|also|please),? )*(?:do not|don'?t) "
    r"(?!worry|know|think|understand|care|bother|see|get|we|you|i\b|.*\bjust\b)"
    r"|.{0,40}\b(?:(?:before|after) (?:each|every)|must not|mustn't)\b)"
    r"|(?:from now on|going forward|in (?:the )?future(?=,)|at all times|under no circumstances"
    r"|do(?: not|n'?t) ever|remember(?: that| to|(?=:))|whenever you|every time you|i prefer"
    r"|immer(?<!noch immer)(?! noch| wieder)|niemals|nie|ab (?:jetzt|sofort)|künftig|hör auf"
    r"|merk dir|toujours|jamais|désormais|siempre|nunca|sempre|всегда|никогда)\b",
    "始终|总是[用使先要]|永远|务必|禁止|记住|一律|以后[都请不别]|[要别]再|必ず|絶対|常に|항상|절대",
)
# What limits an instruction to the task at hand.
FOR_NOW = re.compile(
    r"\b(?:for now|yet|this time|right now|today|here|for this|(?:it|this|that)\W*$|erstmal"
    r"|never happen|vorerst|diesmal|heute)|暂时|这次|先不"
)
# The user turns the agent another way, or makes a choice.
CORRECTION = _cue(
    r"^(?:no|nope|nah|not|actually|wait|wrong|stop|nein|doch|lieber|non|нет)\b"
    rf"|{_CLAUSE}(?:do not|don'?t|only|keep(?! in mind)|use|switch to|go with|nimm|verwende)\b"
    r"|\b(?:instead|rather|always|never|must|shouldn't|should not"
    r"|i (?:would )?(?:only|don'?t|actually) want|i meant|i said|i told you"
    r"|that'?s (?:not|wrong)|(?:we'll|we will|let'?s) (?:use|go with|keep|take)"
    r"|statt|stattdessen|sondern|wir nehmen)\b",
    "不要|必须|不对|不是|不用|改[用成为]|还是用|ないで|ではなく",
)
# The user turns down what the agent has just said or done.
REFUSAL = re.compile(
    r"(?:no|nope|nein|wrong|that'?s (?:not|wrong))[,.!](?! ?(?:thank|danke|that.s (?:all|it|fine)))"
    r"|.{0,30}\b(?:revert|undo) (?:it|that|this)"
    r"|不对"
)
# What users tell about themselves, as opposed to what they want or think.
FACT = re.compile(
    r"(?:^|[,:] )(?:(?:btw|by the way|also|oh|and|fyi|übrigens|und) )?"
    r"(?:my|our|i'm|i've|we're|we've|i|we|meine?|unsere?|ich|wir|mon|ma|je|mi|я)\b"
    r"(?! (?:want|would|think|guess|feel|need|should|could|can|mean|see|wonder|hope|don'?t|do"
    r"|did|get|got|still|not|möchte|will|brauche|denke|glaube|hätte|sollten|können)\b|'d)"
    r"|(?:^|[\uff0c\u3002])我们?(?![想要觉需])|^私[はの]"
)
POSSESSION = re.compile(r"(?:my|our|meine?|unsere?|i(?:'m| am) an?|i (?:use|live))\b|我们?的")
# "The port is 6543."
VALUE = re.compile(r"(?:\b(?:is|are|ist|sind|lautet)\b|[是为])[^.!?]{0,40}\d{3}")
# A reply that accepts what the agent proposed.
ASSENT = re.compile(
    r"(?:yes|yeah|yep|yup|y|ok|okay|sure|agreed?|fine|correct|right|lgtm|approved|default"
    r"|(?:(?:as|your|the|go with|use|take|do) )*rec+om+end\w*|rec|go ahead|go for it|proceed"
    r"|do (?:it|this|that)(?=\W*$|,| please)"
    r"|(?:sounds|looks) (?:good|great)|let'?s do (?:it|this|that)|please do|ja|genau|gerne?|passt"
    r"|einverstanden|(?:wie )?empfohlen|oui|sí|да)\b|好的?|是的?|可以|同意|行|按?推荐的?|はい"
)
OFFER = re.compile(r"if you (?:want|like)|\b(?:i|we) (?:can|could)\b|let me know|wenn du|我可以")
RECOMMENDATION = re.compile(
    r"recommend|\bsuggest|\bpropos|\bi(?:'d| would) (?:go|use|pick|choose|keep|lean)|\bmy pick"
    r"|empfehl|empfohlen|vorschlag|\bschlage|推荐|建议|おすすめ"
)
OPTIONS = re.compile(
    r"option|alternativ|possib|\bcould\b|want me|example|scenario|beispiel|方案|选项"
)
# The agent explains a cause, or states a choice.
FINDING = re.compile(
    r"\b(?:(?:issue|problem|cause|bug|reason|fix) (?:is|was)|because|root cause|caused by|due to"
    r"|turns out|limitation|decided|weil|ursache|liegt daran)\b|原因|因为|问题[是在出]"
)
# The agent announces its next step.
NARRATION = re.compile(
    r"(?:(?:now|next|first|then|so|also),? )*(?:let me|let's|i'll|i will|i need to|i'm going to"
    r"|i(?:'m| am) (?:now |also )?[\w-]+ing|lass mich|ich werde)\b|now (?:add|update|run)"
    r"|让我|我来|我先"
)
EMPTY_HEADING = re.compile(r"(?:summary|analysis|overview|details|zusammenfassung|总结)[:\uff1a]")
# A sentence that leans on the one before it.
SEQUEL = re.compile(
    r"(?:its?|this|that|these|those|they|so|otherwise|but|dies|damit|aber)\b|[这它]"
)
# Words that say nothing, at the start of a sentence or as all of it.
PLEASANTRY = re.compile(
    r"/[\w-]+$|(?:(?:perfect|great|excellent|good|ok|okay|alright|done|sure|ah|oh|hm+|i see|got it"
    r"|nice|(?:good|great|excellent) \w+|you're (?:absolutely )?right|sorry|thanks|thank you"
    r"|cool|of course|noted|hi|hello|hey|continue|go on|please|gerne?|alles klar|danke|hallo|weiter"
    r"|好的|明白了|谢谢|你好|继续)(?:[.!,:\u3002\uff01\uff0c]+| -|$) ?)+"
)
# A question that was typed without its mark.
_ASKING = re.compile(
    r"(?i)(?:why|what|how|where|when|who|warum|wie|wo|wann) (?:is|are|was|do|does|did|can|would"
    r"|should|ist|sind|kann)(?:n'?t)? (?!.*[.:]$)"
)
_QUOTED = re.compile(r'`[^`]*`|"[^"]*"|“[^”]*”|^[^"]*"$')


def plain(sentence: str) -> str:
    """Return `sentence` as the patterns spell it, with every character in its place."""
    return sentence.replace("\u2019", "'").replace("İ", "i").lower()


def unquoted(sentence: str) -> str:
    """Return `plain(sentence)` without what it quotes, which is not the speaker's word."""
    return _QUOTED.sub("_", plain(sentence))


def is_question(sentence: str) -> bool:
    is_marked = sentence.rstrip(' )"”').endswith(("?", "\uff1f"))
    return is_marked or bool(_ASKING.match(sentence))
