"""Sorts a state's items into the sections of the notes, and ranks them across all sections."""

import re
from collections import Counter, defaultdict
from itertools import chain, groupby

from sessionmemd.extract.dialogue import ACKNOWLEDGEMENT_BYTES
from sessionmemd.extract.fit import rank_by_share
from sessionmemd.extract.item import AGENT_KINDS, EFFECT_KINDS, REPLY_KINDS, USER_KINDS, Item
from sessionmemd.extract.rank import best_within, by_worth, without_repeats
from sessionmemd.extract.sentences import size_of
from sessionmemd.extract.state import ExtractorState
from sessionmemd.notes.layout import Draft, Part
from sessionmemd.notes.now import is_fresh, tell_now
from sessionmemd.notes.title import choose_title, name_topics

# How the room is shared while every stream of items has more to show.
_NOW, _STANDING, _SAID = 1.5, 0.45, 0.7
_FILES, _SYMBOLS, _COMMANDS = 0.035, 0.2, 0.011

_SECTIONS = {
    kind: section
    for section, kinds in {
        "asked": ("rule", "order", "fact", "request", "correction"),
        "decisions": ("decision", "plan"),
        "findings": ("finding",),
        "results": ("report", "result", "receipt"),
        "log": ("remark", "pointer", *EFFECT_KINDS),
    }.items()
    for kind in kinds
}
# A message with one of these stays in Asked, whatever came of it.
_LASTING = ("rule", "order", "fact")
_ON_A_LINE_OF_THEIR_OWN = {"decision", "result", "receipt", "pointer", *EFFECT_KINDS}

_EARLY_ITEMS = 120
_GOAL_BYTES = 450
_PROMPT_BYTES = 160
_TERSE_BYTES = 100
_SHOWN_COMMANDS = 12
_WHOLE_MESSAGE_BYTES = 300
_SLIGHT_REMARK_BYTES = 80
_DETAIL = re.compile(r"[\d`]|: ")


def draft(state: ExtractorState, section_bytes: int) -> Draft:
    """No section has room for more than `section_bytes`, so the agent's lesser words stay out."""
    said, clock = state.pool.items, state.clock
    unspent = _without_spent(said, state.turn)
    current = without_repeats(unspent)
    worthy = list(by_worth(current, section_bytes))
    partners = _Partners(current, worthy)
    best = partners.following(worthy)
    now = dict(tell_now(state, best))
    goal = best_within(state.goal(), best, _GOAL_BYTES)
    standing = partners.following(_standing(goal, best))
    lasting = {item.clock for item in now if item.kind in (*_LASTING, "decision")}
    only_in_now = {item for item in now if item.clock not in lasting}.difference(goal)
    taken = only_in_now.union(standing)
    ranks = rank_by_share(standing, _STANDING)
    ranks |= rank_by_share([item for item in best if item not in taken], _SAID)
    shown = [item for item in current if item in ranks and item not in only_in_now]
    needs = {i: reply for i, reply in partners.replies.items() if reply in ranks and i not in taken}
    sections = _place(shown, ranks, needs, goal[0].clock if goal else 0, _Turns(said))

    ranked = rank_by_share(list(now), _NOW).items()
    sections["now"] = [Part(item, rank, now[item] or item.text, now[item]) for item, rank in ranked]
    if (steps := state.open_steps()) and not is_fresh(steps[0], state):
        stale = "Open in the to-do list when it was last written:"
        sections["log"] += [Part(item, 2000, stale, stale) for item in steps]
    commands, names = state.activity.commands, state.activity.names
    working = [item for item in commands.working_items(clock) if item not in only_in_now]
    sections["commands"] = _lines(working[:_SHOWN_COMMANDS], _COMMANDS)
    problems = sorted(commands.problem_items(clock), key=lambda item: -item.weight)
    for share, alike in groupby(problems, lambda item: item.weight):
        sections["problems"] += _lines(list(alike), share)
    sections["files"] = _lists(names.file_items(clock), _FILES)
    sections["system"] = _lists(names.symbol_items(clock), _SYMBOLS)
    title = choose_title(unspent[:_EARLY_ITEMS]) + name_topics(state)
    return Draft(title, dict(sections), sum(len(i.text) for i in current if i not in ranks))


def _without_spent(said: list[Item], now: int) -> list[Item]:
    """Leave out the agent's earlier announcements, slight remarks and nods to an instruction."""
    told = {item.turn for item in said if item.kind in ("rule", "order")}
    replies: Counter[int] = Counter()
    for item in said:
        if item.turn in told and item.kind in AGENT_KINDS:
            replies[item.turn] += size_of(item.text)

    def is_spent(item: Item) -> bool:
        if item.kind != "remark":
            return item.kind == "finding" and 0 < replies[item.turn] <= ACKNOWLEDGEMENT_BYTES
        is_short = size_of(item.text) < _SLIGHT_REMARK_BYTES
        return item.form == "narration" or (is_short and not _DETAIL.search(item.statement()))

    return [item for item in said if item.turn == now or not is_spent(item)]


def _standing(goal: list[Item], best: list[Item]) -> list[Item]:
    """Return what outlasts the rest. Of two instructions, the later is never the one to go."""
    rules = [item for item in best if item.kind in ("rule", "order")]
    rules.sort(key=lambda item: (item.form == "pasted", -item.clock))
    done = sorted((item for item in best if item.kind in EFFECT_KINDS), key=lambda item: item.clock)
    others = (item for item in best if item.kind in ("correction", "fact", "pointer"))
    return list(dict.fromkeys(chain(goal[:1], rules, goal, done[-2:], others)))


class _Partners:
    """Which items need which.

    A question brings the gist of its reply, and a reply its question if that is short. A short
    message of the user's comes whole, and an instruction in a long one with its next sentence.
    """

    def __init__(self, said: list[Item], best: list[Item]) -> None:
        asked = [item for item in said if item.kind in USER_KINDS]
        short = (item for item in asked if size_of(item.text) <= _PROMPT_BYTES)
        prompts = {item.turn: item for item in sorted(short, key=lambda item: item.weight)}
        told = [item for item in best if item.kind in REPLY_KINDS]
        gists = [item for item in said if item.is_gist and item.kind in REPLY_KINDS]
        replies = {item.turn: item for item in told[::-1] + gists}
        self.replies = {
            item: replies[item.turn]
            for item in asked
            if item.turn in replies and _needs_reply(item)
        }
        self._groups = {item: [item, prompts[item.turn]] for item in told if item.turn in prompts}
        self._groups |= {item: [reply, item] for item, reply in self.replies.items()}
        self._rests: dict[Item, list[Item]] = {}
        typed = (item for item in asked if item.kind != "decision")
        for message in (list(run) for _, run in groupby(typed, lambda item: item.clock)):
            size = sum(size_of(item.text) for item in message)
            # After a long paste, a few last words say what to do with it.
            ending = [last for last in message[-1:] if size_of(last.text) <= _TERSE_BYTES]
            for number, item in enumerate(message, 1):
                sequel = message[number : number + 1] if item.kind in ("rule", "order") else []
                self._rests[item] = message if size <= _WHOLE_MESSAGE_BYTES else ending + sequel

    def following(self, items: list[Item]) -> list[Item]:
        """Return `items`, each followed by those that it needs."""
        ordered = []
        for item in items:
            for member in self._groups.get(item, (item,)):
                ordered.append(member)
                ordered += self._rests.get(member, ())
        return list(dict.fromkeys(ordered))


def _needs_reply(item: Item) -> bool:
    if item.kind == "correction":
        return size_of(item.text) <= _TERSE_BYTES
    return item.kind == "request" and item.form == "question"


class _Turns:
    """What became of each turn."""

    def __init__(self, said: list[Item]) -> None:
        asked = [item for item in said if item.kind in USER_KINDS]
        starts = {item.turn: item.clock for item in asked}
        # Something came between the user's message and their next.
        self.worked_on = {
            turn for turn, clock in starts.items() if starts.get(turn + 1, clock + 2) > clock + 1
        }
        self.interrupting = {item.turn for item in asked if item.interrupts}
        self._last_reports = {item.turn: item.clock for item in said if item.kind == "report"}
        self._refused = {i.turn - 1 for i in asked if i.form == "refusal" and i.place == 0}
        # After a question of the agent's, "no" is an answer.
        last_forms = {item.turn: item.form for item in said if item.kind in AGENT_KINDS}
        self._refused -= {turn for turn, form in last_forms.items() if form == "question"}

    def label(self, reply: Item) -> str:
        """Warn of words that the rest of their turn, or the user's next message, overtook."""
        if reply.turn in self._refused:
            return "Agent, to which the user objected:"
        is_early = reply.clock < self._last_reports.get(reply.turn, 0)
        return "Agent, at first:" if is_early else "Agent:"


def _place(
    items: list[Item], ranks: dict[Item, float], needs: dict[Item, Item], goal: int, turns: _Turns
) -> defaultdict[str, list[Part]]:
    """Give each item its section and line. A reply shares a line with what it answers."""
    exchanges = dict.fromkeys(turns.worked_on, "results")
    exchanges |= {item.turn: "findings" for item in items if item.kind == "finding"}
    exchanges |= {item.turn: "results" for item in items if item.kind == "report"}
    # The sentences of one message stay together: one may hold the exception to another.
    asked = {goal} | {item.clock for item in items if item.kind in _LASTING}
    replies = {item.clock for item in items if item.kind in REPLY_KINDS}
    decided = {item.turn for item in items if item.kind == "correction" and item.clock not in asked}
    sections: defaultdict[str, list[Part]] = defaultdict(list)
    for number, item in enumerate(items):
        section, line, label = _SECTIONS[item.kind], item.source, ""
        exchange = "decisions" if item.turn in decided else exchanges.get(item.turn)
        if item.kind in _ON_A_LINE_OF_THEIR_OWN:
            line = f"{line} {number}"
        elif item.kind == "plan":
            label = "Approved plan:"
        elif item.kind in USER_KINDS and item.clock not in asked and exchange:
            section, line, label = exchange, f"turn {item.turn}", "User:"
        elif item.kind in AGENT_KINDS and item.clock in replies and exchange:
            # Of the reply to a correction, only the gist is a decision.
            section = exchange if item.is_gist else exchanges[item.turn]
            line, label = f"turn {item.turn}", turns.label(item)
            # The reply may be to either of two messages, so it shares a line with neither.
            line += " reply" * (item.turn in turns.interrupting)
        sections[section].append(Part(item, ranks[item], line, label, needs.get(item)))
    return sections


def _lines(items: list[Item], share: float) -> list[Part]:
    return [Part(item, rank, item.text) for item, rank in rank_by_share(items, share).items()]


def _lists(items: list[Item], share: float) -> list[Part]:
    parts = [Part(item, rank, item.lead) for item, rank in rank_by_share(items, share).items()]
    return sorted(parts, key=lambda part: part.line.rstrip(":"))
