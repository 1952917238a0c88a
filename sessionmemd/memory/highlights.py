"""What a session came to, in a few lines.

Most of what an agent says holds only for the moment. What lasts is what the user settled, what
caused a fault, and what was committed or booked. Whatever the user overruled later is left out.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from sessionmemd.extract.dialogue import OPENING_WEIGHT
from sessionmemd.extract.item import AGENT_KINDS, USER_KINDS, Item
from sessionmemd.extract.rank import words_of
from sessionmemd.extract.sentences import clip, size_of
from sessionmemd.memory import wording
from sessionmemd.memory.quote import Quote

_CHOICES, _COMMITS, _RECEIPTS = 4, 3, 3
# So many of the best sentences, and of the user's latest, are checked against what came after.
_TRIED, _TRIED_CHOICES = 8, 200
# What the agent said to the user at the end of a turn weighs more than this.
_IN_PASSING = 1.45
# So much weighs the result of a tool that did something and gave a reference for it.
_RECEIPT_WEIGHT = 6
_SECOND_THOUGHT_TURNS = 3
_TITLE_BYTES = 90

_COMMIT = re.compile(r"Committed (?:\w+ on (\S+): )?“(.*)”")
_LINK = re.compile(r"Ran `\w+ (pr|mr|issue|release) create\b.* which printed `(https://[^`\s]+)`")
_ABOUT_COMMITS = re.compile(r"(?i)commit|push|\b[PM]R\b|pull request|提交")
_ROUTINE = re.compile(r"(?i)fmt|format|lint|typo|simplif|\breview|\btests?\b|\bwip\b|changelog")


def choose_highlights(items: list[Item], *, at_work: bool) -> list[Quote]:
    """Return them best first. `at_work` says that files were worked on."""
    topic = _Topic(items)
    said = [item for item in items if item.kind in USER_KINDS]
    steering = [item for item in said if item.kind != "request" or wording.is_choice(item)]
    told = [item for item in items if item.kind in AGENT_KINDS and item.weight > _IN_PASSING]
    told = topic.best_first([item for item in told if wording.stands_alone(item)])
    outcomes = list(_outcomes(items, topic))
    choices = [Quote.of(item, _as_choice(item)) for item in _choices(items, said, steering)]
    answers = [i for i in told if said and i.turn == said[0].turn and i.weight >= OPENING_WEIGHT]
    causes = [*filter(wording.is_cause, told), *filter(wording.gives_a_reason, answers)]
    causes = [item for item in causes[:_TRIED] if _still_holds(item, steering)][:1]
    gists = [item for item in _gists(items, told, at_work=at_work) if item not in causes]
    gists = [item for item in gists[:_TRIED] if _still_holds(item, said)]
    if outcomes:  # Commits tell better what was done, so only the very last word adds to them.
        gists = [item for item in gists if item.turn == items[-1].turn]
        gists = [item for item in gists if not _ABOUT_COMMITS.search(item.statement())]
    last_change = max((i.clock for i in items if i.kind == "report" or is_outcome(i)), default=0)
    plans = [item for item in items if item.kind == "plan" and item.place == 0][-1:]
    return [
        *outcomes[:1],
        *choices[:1],
        *(Quote.of(item, _as_cause(item, last_change)) for item in causes),
        *(Quote.of(item, f"Approved plan: {clip(item.text, 240)}") for item in plans),
        *choices[1:2],
        *(Quote.of(item, f"Agent: “{item.statement()}”") for item in gists[:1]),
        *choices[2:],
        *outcomes[1:],
    ]


class _Topic:
    """Weighs an item by how many of the session's messages share its words."""

    def __init__(self, items: Sequence[Item]) -> None:
        uses = {(word, item.clock) for item in items for word in _long_words(item.text)}
        self._messages = Counter(word for word, _ in uses)

    def worth(self, text: str) -> float:
        words = _long_words(text)
        shared = sum(math.log(1 + self._messages[word]) for word in words)
        return shared / math.pow(len(words) + 4, 0.7)

    def best_first(self, items: Sequence[Item]) -> list[Item]:
        return sorted(items, key=lambda item: -self.worth(item.text) * item.weight)


def _choices(items: list[Item], said: list[Item], steering: list[Item]) -> list[Item]:
    """Return what the user settled and did not take back, the latest first."""
    # A person may quote the agent. The extractor sees that only if it is the agent's last message.
    echoes = {item.text for item in items if item.kind in AGENT_KINDS}
    choices = [i for i in said[-_TRIED_CHOICES:] if wording.is_choice(i) and i.text not in echoes]
    choices = [i for i in choices if _still_holds(i, steering) and not _is_retracted(i, said)]
    return sorted(choices, key=lambda item: -item.clock)[:_CHOICES]


def _gists(items: list[Item], told: list[Item], *, at_work: bool) -> list[Item]:
    """Return the openings of the messages that end a turn. The first request's answer leads."""
    asked = {item.turn for item in items if item.kind in USER_KINDS or item.kind == "plan"}
    closings = {i.turn: i.clock for i in items if i.kind in AGENT_KINDS and i.turn in asked}
    gists = [i for i in told if i.weight >= OPENING_WEIGHT and i.clock == closings.get(i.turn)]
    gists = [item for item in gists if not at_work or (item.kind == "report" and not item.lead)]
    return sorted(gists, key=lambda item: item.turn != min(asked))


def _still_holds(item: Item, said: list[Item]) -> bool:
    return not any(_overrules(later, item) for later in said if later.clock > item.clock)


def _outcomes(items: list[Item], topic: _Topic) -> Iterator[Quote]:
    """Yield the main commits with their pull request, and the receipts of other tools."""
    effects = [item for item in items if item.kind == "effect"]
    commits = {match[2]: (i, match[1]) for i in effects if (match := _COMMIT.fullmatch(i.text))}
    worth = {t: topic.worth(t) * (0.3 if _ROUTINE.search(t) else 1) for t in commits}
    main = sorted(commits, key=worth.__getitem__, reverse=True)[:_COMMITS]
    main = [title for title in commits if title in main and worth[title] > worth[main[0]] / 2]
    links = [(item, match) for item in effects if (match := _LINK.match(item.text))]
    parts, quoted = [], [commits[title][0] for title in main]
    if main:
        branches = {commits[title][1] for title in main}
        where = f" on {branch}" if len(branches) == 1 and (branch := branches.pop()) else ""
        titles = ", ".join(f"“{clip(title, _TITLE_BYTES)}”" for title in main)
        more = f" and {len(commits) - len(main)} more" if len(commits) > len(main) else ""
        parts.append(f"Committed{where}: {titles}{more}.")
    for item, match in links[-1:]:
        parts.append(f"Opened {match[2]}")
        quoted.append(item)
    if quoted:
        last = max(quoted, key=lambda item: item.clock)
        sources = tuple(dict.fromkeys(item.source for item in quoted))
        yield Quote(" ".join(parts), sources, last.time, last.clock)
    receipts = [item for item in reversed(items) if item.kind == "result" and is_outcome(item)]
    yield from (Quote.of(item, item.text) for item in receipts[:_RECEIPTS])


def is_outcome(item: Item) -> bool:
    if item.kind == "result":
        # What an agent pinned is shown as a pin, and must go when that is forgotten.
        return item.weight >= _RECEIPT_WEIGHT and "remember(" not in item.text
    return item.kind == "effect" and bool(_COMMIT.fullmatch(item.text))


def _overrules(later: Item, earlier: Item) -> bool:
    """The user came back to the same matter, to steer or to choose."""
    own, theirs = set(_long_words(later.text)), set(_long_words(earlier.statement()))
    return len(own & theirs) >= max(2, min(len(own), len(theirs)) / 4)


def _is_retracted(choice: Item, said: list[Item]) -> bool:
    soon = choice.turn + _SECOND_THOUGHT_TURNS
    following = (item for item in said if item.clock > choice.clock and item.turn <= soon)
    return any(map(wording.is_retraction, following))


def _as_choice(item: Item) -> str:
    if item.kind == "decision":
        return f"Asked “{clip(item.lead, 200)}”, the user said: “{clip(item.text, 200)}”"
    return f"User: “{item.text}”"


def _as_cause(item: Item, last_change: int) -> str:
    """The fault may have been mended in the same session."""
    when = ", before its later changes" if item.clock < last_change else ""
    return f"Agent found{when}: “{item.statement()}”"


def _long_words(text: str) -> list[str]:
    return [word for word in words_of(text) if size_of(word) > 3]
