"""Chooses what a brief says, from a project's pins and the takeaways of its sessions.

Sessions take turns at each section, so that none takes all the room. Rules and facts do not fade
with age. All else comes from the latest sessions.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import TypeAlias

from sessionmem.protocol.replies import Brief, Memory
from sessionmemd.extract.sentences import clip
from sessionmemd.memory.listing import Line, PastSession
from sessionmemd.memory.page import SESSIONS, BriefLine, Listing, Page, Room, one_line
from sessionmemd.memory.quote import Quote
from sessionmemd.memory.stance import LaterWords, Stance
from sessionmemd.notes.tokens import TokenCounter

_PINNED = "Pinned by the user"
_RULES = "The user's standing rules"
_FACTS = "What the user has told"
_PINNED_BY_AGENTS = "Pinned by an agent, not by the user"
_ENDING = "Where work stopped"
_COMMANDS = "Commands that worked"
_SECTIONS = (_PINNED, _RULES, _FACTS, _PINNED_BY_AGENTS, _ENDING, _COMMANDS, SESSIONS)

_PREFACE = (
    "This is a record of earlier conversations in this project, not a new request. Each line held "
    "on its date; of two that disagree, the later holds. [S1 id] names a session below and an "
    "entry in it, which can be fetched."
)
_STOPPED_SHORT = " It stops short: some sessions are still being read."
_LEFT_OUT = " Pinned texts and rules that did not fit: {}."

# The most of the room that each takes before the next has its turn.
_PINS_SHARE, _RULES_SHARE, _ENDING_SHARE, _SMALL_SHARE = 0.4, 0.35, 0.2, 0.1
_COMPARED = 400
_RECENT = 40
_ALWAYS_LISTED = 3
_SHOWN_COMMANDS = 5
_TITLE_BYTES = 80
# A session's next highlight is worth as much as the first of one that is so much older.
_SESSIONS_PER_HIGHLIGHT = 3
_PROGRAM = re.compile(
    r"(?:\w+=\S* )*(?:\S+ exec -- )?(\S+(?: run| exec| -m)?(?: [a-z][\w:-]*(?!\S))?)"
)


_Said: TypeAlias = tuple[PastSession, Quote]


def compose(
    lines: Sequence[Line],
    conversations: Sequence[PastSession],
    room: Room,
    counter: TokenCounter,
    *,
    complete: bool,
) -> Brief:
    """`conversations` are given newest first."""
    pins = [line.memory for line in reversed(lines) if line.quote is None]
    if complete and not (pins or conversations):
        return Brief("", [])
    by_name = {each.name: each for each in conversations}
    page = Page(_SECTIONS, lambda name: _listing(by_name[name]), room, counter)
    preface = _PREFACE + ("" if complete else _STOPPED_SHORT)
    page.reserve(preface + _LEFT_OUT)
    recent = conversations[:_RECENT]
    pinned = [_pin_line(_PINNED, pin) for pin in reversed(pins) if pin.by == "user"]
    noted = [_pin_line(_PINNED_BY_AGENTS, pin) for pin in reversed(pins) if pin.by != "user"]
    rules, facts, replaced = _settle(conversations)
    page.fill(pinned, _PINS_SHARE)
    page.fill(rules, _RULES_SHARE)
    endings = list(_endings(conversations, replaced))
    page.fill(endings, _ENDING_SHARE)
    page.fill(facts, _SMALL_SHARE)
    page.fill(noted, _SMALL_SHARE)
    page.fill(pinned + rules)
    page.fill(_commands(recent), 2 * _SMALL_SHARE)
    for each in recent[:_ALWAYS_LISTED]:
        page.list_session(each.name)
    page.fill(facts, 3 * _SMALL_SHARE)
    page.fill(noted, 2 * _SMALL_SHARE)
    page.fill(endings)
    told = " ".join(line.text for line in endings)
    page.fill(line for line in _highlights(recent, replaced) if _quoted(line.text) not in told)
    page.fill(facts + noted)
    for each in recent[: 3 * _ALWAYS_LISTED]:
        page.list_session(each.name)
    if left_out := sum(line not in page for line in pinned + rules + noted):
        preface += _LEFT_OUT.format(left_out)
    text, sessions = page.finish(preface)
    shown = [line.memory.id for line in lines if line.memory.text in text]
    return Brief(text, sessions, complete, shown)


def _settle(
    conversations: Sequence[PastSession],
) -> tuple[list[BriefLine], list[BriefLine], set[str]]:
    """Return the rules and the facts that nothing later has replaced, and texts to show no more."""
    rules = _in_turns(conversations, [each.takeaways.rules for each in conversations])
    facts = _in_turns(conversations, [each.takeaways.facts for each in conversations])
    turns = _in_turns(conversations, [each.takeaways.turns for each in conversations])
    said = rules + facts + turns
    sections: dict[int, str] = dict.fromkeys(range(len(rules)), _RULES)
    sections |= dict.fromkeys(range(len(rules), len(rules) + len(facts)), _FACTS)
    later, gone, successors = LaterWords(), set[int](), []
    for number in sorted(range(len(said)), key=lambda n: _newest_first(*said[n])):
        stance = Stance.of(said[number][1].text)
        for key, other in sorted(later.near(stance).items()):
            is_as_strong = key < len(rules) or (key in sections and number >= len(rules))
            if other.reverses(stance) or (is_as_strong and other.repeats(stance)):
                gone.add(number)
                # What ended a rule stands in its place.
                if number in sections and key not in sections and key not in gone:
                    sections[key] = sections[number]
                    successors.append(key)
        later.add(stance, number)
    standing = [n for n in dict.fromkeys([*successors, *sections]) if n not in gone]
    lines = [_line(sections[n], *said[n], text=f"“{said[n][1].text}”") for n in standing]
    return (
        [line for line in lines if line.section == _RULES],
        [line for line in lines if line.section == _FACTS],
        {said[n][1].text for n in (*gone, *successors)},
    )


def _in_turns(conversations: Sequence[PastSession], quotes: list[list[Quote]]) -> list[_Said]:
    """Take the first quote of each session, then the second, and so on. A text counts once."""
    pairs = zip(conversations, quotes, strict=True)
    columns = [[(each, quote) for quote in own] for each, own in pairs if own]
    newest: dict[str, _Said] = {}
    for said in (said for row in zip_longest(*columns) for said in row if said):
        known = newest.get(said[1].text, said)
        newest[said[1].text] = min(known, said, key=lambda each: _newest_first(*each))
    return list(islice(newest.values(), _COMPARED))


def _endings(sessions: Sequence[PastSession], replaced: set[str]) -> Iterator[BriefLine]:
    """A passing question must not hide the work before it. Earlier work may since be done."""
    told = [each for each in sessions if each.place is not None]
    worked = [each for each in told[:_RECENT] if each.takeaways.did_work][:1]
    for each in {each.name: each for each in worked + told[:1]}.values():
        where = f"{one_line(each.place)}. " if each.place else ""
        for place, quote in enumerate(each.takeaways.ending):
            if each is told[0] or _quoted(quote.text) not in replaced:
                yield _line(_ENDING, each, quote, where + quote.text, (-each.updated, place))
                where = ""


def _commands(recent: Sequence[PastSession]) -> Iterator[BriefLine]:
    """Yield the commands that most sessions used, one of each kind, unless they failed since."""
    uses: Counter[str] = Counter()
    latest: dict[str, _Said] = {}
    failing: set[str] = set()
    for age, each in enumerate(recent):
        for quote in each.takeaways.commands:
            if quote.text in latest or quote.text not in failing:
                latest.setdefault(quote.text, (each, quote))
                uses[quote.text] += _RECENT - age
        failing.update(each.takeaways.failing)
    kinds: dict[str, str] = {}
    for command in sorted(uses, key=lambda text: -uses[text] / (len(text) + 20)):
        program = _PROGRAM.match(command)
        kinds.setdefault(program[1] if program else command, command)
    for place, command in enumerate(islice(kinds.values(), _SHOWN_COMMANDS)):
        yield _line(_COMMANDS, *latest[command], text=f"`{command}`", order=(place,))


def _highlights(recent: Sequence[PastSession], replaced: set[str]) -> list[BriefLine]:
    ranked: dict[str, tuple[int, BriefLine]] = {}
    told = (each for each in recent if each.takeaways.highlights)
    for age, each in enumerate(told):
        quotes = (q for q in each.takeaways.highlights if _quoted(q.text) not in replaced)
        for place, quote in enumerate(quotes):
            line = _line(SESSIONS, each, quote, order=(quote.clock,))
            # A fork has its parent's.
            ranked.setdefault(quote.text, (age + place * _SESSIONS_PER_HIGHLIGHT, line))
    return [line for _, line in sorted(ranked.values(), key=lambda pair: pair[0])]


def _quoted(text: str) -> str:
    """Return `text` without the label that says whose words it quotes."""
    return text.partition("“")[2].removesuffix("”") or text


def _listing(each: PastSession) -> Listing:
    """A title that is only the user's first words would keep showing a rule that has ended."""
    title, takeaways = one_line(each.title or ""), each.takeaways
    lasting = (quote.text[:30] for quote in takeaways.rules + takeaways.facts)
    words = [one_line(each.name)]
    if each.agent and not each.name.startswith(f"{each.agent}/"):
        words.append(f"({one_line(each.agent)})")
    if title and not any(text in title for text in lasting):
        words.append(f"“{clip(title, _TITLE_BYTES)}”")
    return Listing(each.name, each.updated, " ".join(words))


def _pin_line(section: str, pin: Memory) -> BriefLine:
    return BriefLine(section, (-pin.time,), pin.time, one_line(pin.text), f"pin {pin.id}")


def _line(
    section: str, each: PastSession, quote: Quote, text: str = "", order: tuple[float, ...] = ()
) -> BriefLine:
    order = order or _newest_first(each, quote)
    return BriefLine(
        section, order, quote.time, text or quote.text, ", ".join(quote.sources), each.name
    )


def _newest_first(each: PastSession, quote: Quote) -> tuple[float, ...]:
    return -(each.updated if quote.time is None else quote.time), -each.updated, -quote.clock
