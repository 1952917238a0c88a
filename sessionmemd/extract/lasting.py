"""Weighs how likely a sentence is to be worth telling a later session, whatever its task.

Each cue that a sentence has adds its weight to the log of the odds. The weights are those of a
logistic regression on model-labelled sentences of real sessions. `benchmarks/lasting.py` fits them,
and shows what each cue adds on projects that were held out. The result can rank quotations, and
never makes one a rule.
"""

import re
from collections.abc import Iterable, Mapping

from msgspec import Struct

from sessionmemd.extract import classify
from sessionmemd.extract.item import AGENT_KINDS, USER_KINDS, Item
from sessionmemd.extract.sentences import GAP, size_of

# The cues that tie a sentence to its moment.
_PASSING = ("pointing", "trouble", "errand", "listed", "wordy", "past")
_SHORTEST_BYTES, _LONGEST_BYTES = 12, 320
_SHORTEST_FINDING_BYTES = 45


def _words(alternatives: str, unspaced: str = "") -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-])(?:{alternatives})(?!\w)" + (unspaced and f"|{unspaced}"))


_TOOLING = (
    r"hooks?|pre-\w+ hooks?|pre-commit|ci|sandbox\w*|lint\w*|typecheck\w*|test runner"
    r"|env(?:ironment)?"
    r"|cache|docker|toolchain|lockfile|generated|flaky|workflows?|the (?:repo|project)(?:'s)?"
    r"|this (?:repo|project|machine)|conventions?|installed|network|secrets|locally|cli|default"
    r"|e2e|requires?|cannot|pre-existing"
)
_POINTING = r"this(?! repo| project)|that|these|those|it|them|here|above|again|same"
# So early in a sentence, such a word points at something before it.
_LEANING = re.compile(rf"(?:\S+ ){{0,3}}?(?:{_POINTING})\b")
_CUES = {
    # How things must be, how the user wants them, and what was chosen.
    "norm": _words(
        r"should(?:n'?t)?|must(?:n'?t)?|never|always|make sure|no need|not allowed|ha(?:ve|s) to"
        r"|(?<!i )(?:don'?t|do not)|avoid|stop \w+ing|soll\w*|muss|müssen|immer|nie|keine?"
        r"|(?:i|we)(?:'d| would| only| actually| really| also)? (?:don'?t |do not )?"
        r"(?:(?:want|like)(?! you| to)|prefer|rather|hate)|ich (?:will|möchte|bevorzuge)",
        "必须|应该|不要|别再|我(?:更喜欢|希望)",
    ),
    "choice": _words(
        r"(?:let'?s|we(?:'ll| will)?|i'd) (?:just |also )?(?:use|keep|take|drop)|go(?:ing)? with"
        r"|^(?:\w+, )?use|stick (?:to|with)|(?:switch(?:ed|ing)?|moved|migrated) (?:\w+ ){0,3}to"
        r"|decided|stays|no longer|any ?more|(?:fine|ok|okay) to|wir (?:nehmen|bleiben|verwenden)"
        r"|entschieden",
        "决定|改[用成为]|还是用|就用",
    ),
    "state": _words(
        r"(?:we|i) (?:also |only )?(?:are|use|have (?:an?|no|two)|run|handle|deploy|release|support"
        r"|own|work)|our|my|(?:is|are|lives?|runs?|kept|hosted|stored) "
        r"(?:in|at|on|under|where|called)|keep in mind|fyi|unsere?|meine?|liegt",
        "我们?的",
    ),
    "sequence": _words(r"before|after|first|when(?:ever)?|each|every|as you go|vor|bevor"),
    "pointing": _words(_POINTING),
    "trouble": _words(r"errors?|fail\w*|still|broken|bugs?|issues?|wrong|crash\w*|fix\w*|stuck"),
    "errand": _words(
        r"check|look|read|investigate|explain|show|try|tell me|give me|can you|can we"
    ),
    "past": _words(r"i(?:'ve| have| just)? (?:did|got|ran|had|was|made|\w+ed)|was|were"),
    # What an agent says of the project's tools, as opposed to its code.
    "need": _words(r"requires?|required|needs|must|only|unless|until|cannot|can't|blocks?|blocked"),
    "habit": _words(r"uses|runs|picks up|picked up|expects|enforces|defaults to|by default|gated"),
    "gatekeeper": _words(r"hooks?|sandbox\w*|ci"),
    "progress": _words(r"now|done|added|updated|fixed|changed|remain\w*|already|left"),
}
_VARIABLE = re.compile(r"\b[A-Z]{2,}_[A-Z\d_]+\b")
# It is only part of a sentence, or names a line of code, a temporary file or a ticket.
_TORN = re.compile(rf"{GAP}|[,(:]$|\w\.\w{{1,4}}:\d|/tmp/\S+/|/(?:issues|pull|discussions)/\d|#\d")
_TOOLS = _words(_TOOLING)
# It leans on the sentence before it, is a guess or an intention, or tells how far the work is.
_DEPENDENT = re.compile(
    r"^(?:[^\w`]|(?:that|this|these|those|it|its|they|so|same|but|and|or|also|both|here|there|then"
    r"|because|otherwise|either|now|yes|no|if|all)\b)"
    r"|\b(?:i|let me|pr|earlier|so far|likely|probably|might|maybe|may|could|would|should|seems?"
    r"|appears?|current(?:ly)?|yet|right now|above|below|option|plan|fix)\b"
    r"|\b(?:pass(?:e[sd])?|green|clean|still|pending|in progress|pushed|committed|verified"
    r"|(?:is|are) (?:now )?(?!miss|pre-)\w+ing)\b"
)
_OPEN = _words(
    r"follow-up|remain\w*|not yet|still|left to|next steps?|to-?do|open|pending|blocked|offen|noch",
    "还[没需有]|尚未|下一步|待",
)


class Model(Struct, frozen=True):
    bias: float
    weights: Mapping[str, float]

    def odds(self, cues: Iterable[str]) -> float:
        return self.bias + sum(self.weights.get(cue, 0) for cue in sorted(cues))


MODELS = {
    "user": Model(
        -1.7,
        {
            "choice": 1.5,
            "norm": 0.9,
            "state": 0.9,
            "sequence": 0.4,
            "past": -0.8,
            "short": -0.9,
            "wordy": -1.5,
        },
    ),
    "agent": Model(
        -2.4, {"variable": 1.8, "habit": 1.5, "gatekeeper": 1.1, "need": 1.0, "progress": -0.8}
    ),
}


def is_quotable(item: Item) -> bool:
    """Say whether the item is a statement, but no rule, that can be understood alone."""
    size, text = size_of(item.text), classify.unquoted(item.text)
    if item.by_script or not _SHORTEST_BYTES <= size <= _LONGEST_BYTES or _TORN.search(item.text):
        return False
    if item.kind in USER_KINDS:
        is_statement = item.kind != "rule" and item.form not in ("question", "pasted")
        return is_statement and not classify.is_for_now(text)
    is_statement = item.kind in AGENT_KINDS and item.form in ("", "cause") and item.weight >= 1
    is_whole = is_statement and size >= _SHORTEST_FINDING_BYTES and item.text.endswith((".", "`"))
    return is_whole and bool(_TOOLS.search(text)) and not _DEPENDENT.search(text)


def cues_of(item: Item) -> frozenset[str]:
    text = classify.unquoted(item.text)
    found = {name for name, cue in _CUES.items() if cue.search(text)}
    shapes = {
        "listed": item.lead and item.kind != "decision",
        "variable": _VARIABLE.search(item.text),
        "short": len(text.split()) < 6 and text.isascii(),
        "wordy": item.is_wordy,
    }
    return frozenset(found.union(name for name, has in shapes.items() if has))


def leans(item: Item) -> bool:
    """Say whether it points at something that was said before it."""
    return bool(_LEANING.match(classify.unquoted(item.text)))


def is_plain(item: Item, cues: frozenset[str]) -> bool:
    """Say whether a person states an order, a fact or a choice, with no sign that it is passing."""
    is_stated = item.kind in ("order", "fact") or (item.kind in USER_KINDS and "choice" in cues)
    return is_stated and cues.isdisjoint(_PASSING)


def tells_what_is_open(item: Item) -> bool:
    return item.form == "question" or bool(_OPEN.search(classify.unquoted(item.statement())))
