"""Sorts a state's items into the sections of the notes, and ranks them across all sections."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain

from sessionmemd.extract import cues
from sessionmemd.extract.dialogue import ACKNOWLEDGEMENT_BYTES, OPENING_WEIGHT
from sessionmemd.extract.item import AGENT_KINDS, USER_KINDS, Item
from sessionmemd.extract.rank import best_within, by_worth, without_repeats
from sessionmemd.extract.sentences import size_of
from sessionmemd.extract.state import ExtractorState
from sessionmemd.extract.tools import LASTING_WEIGHT
from sessionmemd.notes.layout import Draft, Part, rank_by_share
from sessionmemd.notes.now import is_fresh, tell_now
from sessionmemd.notes.title import choose_title, name_topics

# How the room is shared while every stream of items has more to show.
_NOW, _STANDING, _SAID = 1.5, 0.45, 0.7
_FILES, _SYMBOLS, _COMMANDS = 0.035, 0.2, 0.011
_FRESH_PROBLEMS, _OLD_PROBLEMS, _PAST_PROBLEMS = 0.2, 0.05, 0.008

_EARLY_ITEMS = 120
_GOAL_BYTES = 450
_PROMPT_BYTES = 160
_TERSE_BYTES = 100
_SHOWN_COMMANDS = 12
_WHOLE_MESSAGE_BYTES = 300
_SLIGHT_REMARK_BYTES = 80

_SECTIONS = {
    "rule": "asked",
    "fact": "asked",
    "request": "asked",
    "correction": "asked",
    "decision": "decisions",
    "plan": "decisions",
    "finding": "findings",
    "report": "results",
    "result": "results",
    "remark": "log",
    "effect": "log",
}
_DETAIL = re.compile(r"[\d`]|: ")


def draft(state: ExtractorState) -> Draft:
    said, clock = state.pool.items, state.clock
    current = without_repeats(_without_spent(said, state.turn))
    worthy = list(by_worth(current))
    answers = _answers(worthy)
    best = _with_partners(worthy, current, answers)
    now = list(tell_now(state, best))
    goal = best_within(state.goal(), best, _GOAL_BYTES)
    standing = _with_partners(_standing(goal, best), current, answers)
    lasting = {item.clock for item, _ in now if item.kind in ("rule", "fact", "decision")}
    in_now = {id(item) for item, _ in now if item.clock not in lasting}
    in_now.difference_update(map(id, goal))
    taken = in_now.union(map(id, standing))
    ranks = _ranks(standing, _STANDING) | _ranks((i for i in best if id(i) not in taken), _SAID)
    shown = [item for item in said if id(item) in ranks and id(item) not in in_now]
    needs = {key: item for key, item in answers.items() if id(item) in ranks and key not in taken}
    sections = _place(shown, ranks, needs, goal[0].clock if goal else 0, _Turns(said))

    now_ranks = _ranks((item for item, _ in now), _NOW)
    sections["now"] = [
        Part(item, now_ranks[id(item)], label or item.text, label) for item, label in now
    ]
    if state.todo and not is_fresh(state.todo[0], state):
        stale = "Open in the to-do list when it was last written:"
        sections["log"] += [Part(item, 2000, stale, stale) for item in state.todo]
    commands, names = state.activity.commands, state.activity.names
    working = [item for item in commands.working_items(clock) if id(item) not in in_now]
    sections["commands"] = _lines(working[:_SHOWN_COMMANDS], _COMMANDS)
    sections["problems"] = _problems(commands.problem_items(clock))
    sections["files"] = _lists(names.file_items(clock), _FILES)
    sections["system"] = _lists(names.symbol_items(clock), _SYMBOLS)
    title = choose_title(_without_spent(said[:_EARLY_ITEMS], state.turn)) + name_topics(state)
    return Draft(title, dict(sections))


def _without_spent(said: list[Item], now: int) -> list[Item]:
    """Leave out the agent's earlier announcements, slight remarks and nods to a rule."""
    replies: Counter[int] = Counter()
    for item in said:
        replies[item.turn] += size_of(item.text) if item.kind in AGENT_KINDS else 0
    told = {item.turn for item in said if item.kind == "rule"}

    def is_spent(item: Item) -> bool:
        if item.kind == "remark":
            is_slight = size_of(item.text) < _SLIGHT_REMARK_BYTES and not _DETAIL.search(
                item.statement()
            )
            return is_slight or bool(cues.NARRATION.match(cues.plain(item.text[:40])))
        is_short = replies[item.turn] <= ACKNOWLEDGEMENT_BYTES
        return item.kind == "finding" and item.turn in told and is_short

    return [item for item in said if item.turn == now or not is_spent(item)]


def _standing(goal: list[Item], best: list[Item]) -> list[Item]:
    """Return what outlasts the rest. Of two rules, the later is never the one to go."""
    rules = sorted((item for item in best if item.kind == "rule"), key=lambda item: -item.clock)
    # A rule deep in a long message may have been pasted, and waits its turn.
    rules.sort(key=lambda item: item.weight < 3)
    done = sorted((item for item in best if item.kind == "effect"), key=lambda item: item.clock)
    others = (
        item
        for item in best
        if item.kind in ("correction", "fact") or item.weight == LASTING_WEIGHT
    )
    return list(
        {id(item): item for item in chain(goal[:1], rules, goal, done[-2:], others)}.values()
    )


def _answers(best: list[Item]) -> dict[int, Item]:
    """Return, by the `id` of each question, the gist of its last reply or else the best of that."""
    replies: dict[int, Item] = {}
    told = [item for item in best if item.kind in ("finding", "report")]
    gists = sorted((i for i in told if i.weight >= OPENING_WEIGHT), key=lambda item: -item.clock)
    for item in gists + told:
        replies.setdefault(item.turn, item)
    asked = (item for item in best if item.turn in replies)
    return {id(i): replies[i.turn] for i in asked if _needs_reply(i, replies[i.turn])}


def _with_partners(best: list[Item], said: list[Item], answers: dict[int, Item]) -> list[Item]:
    """Follow each item with those that it needs.

    A question brings the gist of its reply, and a reply its question if that is short. A short
    message of the user's comes whole, and a rule in a long one with its next sentence.
    """
    messages: defaultdict[int, list[Item]] = defaultdict(list)
    for item in said:
        if item.kind in USER_KINDS and item.kind != "decision":
            messages[item.clock].append(item)
    asked = [i for i in said if i.kind in USER_KINDS and size_of(i.text) <= _PROMPT_BYTES]
    asked.sort(key=lambda item: item.weight)
    prompts = {item.turn: item for item in without_repeats(asked)}
    ordered: dict[int, Item] = {}
    for item in best:
        group = [item]
        if item.kind in ("finding", "report") and item.turn in prompts:
            group.append(prompts[item.turn])
        elif id(item) in answers:
            group.insert(0, answers[id(item)])
        for member in group:
            ordered.setdefault(id(member), member)
            for other in _rest_of(member, messages.get(member.clock, [])):
                ordered.setdefault(id(other), other)
    return list(ordered.values())


def _rest_of(item: Item, message: list[Item]) -> list[Item]:
    if len(message) < 9 and sum(size_of(other.text) for other in message) <= _WHOLE_MESSAGE_BYTES:
        return message
    # After a long paste, a few last words say what to do with it.
    ending = [last for last in message[-1:] if size_of(last.text) <= _TERSE_BYTES]
    return ending + [o for o in message if item.kind == "rule" and o.place == item.place + 1]


def _needs_reply(item: Item, reply: Item) -> bool:
    if item.kind == "correction":
        return size_of(item.text) <= _TERSE_BYTES
    # "Can you explain …" asks for words, if words are all that came of it.
    wants_words = reply.kind == "finding" and cues.plain(item.text).startswith("can you ")
    return item.kind == "request" and (wants_words or cues.is_question(item.text))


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
        openings = (item for item in asked if item.kind != "decision" and item.place == 0)
        self._refused = {i.turn - 1 for i in openings if cues.REFUSAL.match(cues.plain(i.text))}
        # After a question of the agent's, "no" is an answer.
        last_words = {item.turn: item.text for item in said if item.kind in AGENT_KINDS}
        self._refused -= {turn for turn, text in last_words.items() if cues.is_question(text)}

    def label(self, reply: Item) -> str:
        """Warn of words that the rest of their turn, or the user's next message, overtook."""
        if reply.turn in self._refused:
            return "Agent, to which the user objected:"
        is_early = reply.clock < self._last_reports.get(reply.turn, 0)
        return "Agent, at first:" if is_early else "Agent:"


def _place(
    items: list[Item],
    ranks: dict[int, float],
    needs: dict[int, Item],
    goal: int,
    turns: _Turns,
) -> defaultdict[str, list[Part]]:
    """Give each item its section and line. A reply shares a line with what it answers."""
    exchanges = {item.turn: "findings" for item in items if item.kind == "finding"}
    exchanges |= {item.turn: "results" for item in items if item.kind == "report"}
    # The sentences of one message stay together: one may hold the exception to another.
    asked = {goal} | {item.clock for item in items if item.kind in ("rule", "fact")}
    replies = {item.clock for item in items if item.kind in ("finding", "report")}
    corrections = (item for item in items if item.kind == "correction" and item.clock not in asked)
    decided = {item.turn for item in corrections}
    exchanges = dict.fromkeys(turns.worked_on, "results") | exchanges
    sections: defaultdict[str, list[Part]] = defaultdict(list)
    for number, item in enumerate(items):
        section, line, label = _SECTIONS[item.kind], item.source, ""
        exchange = "decisions" if item.turn in decided else exchanges.get(item.turn)
        if item.kind in ("decision", "effect", "result"):
            line = f"{line} {number}"
        elif item.kind == "plan":
            label = "Approved plan:"
        elif item.kind in USER_KINDS and item.clock not in asked and exchange:
            section, line, label = exchange, f"turn {item.turn}", "User:"
        elif item.kind in AGENT_KINDS and item.clock in replies and exchange:
            # Of the reply to a correction, only the gist is a decision.
            section = exchange if item.weight >= OPENING_WEIGHT else exchanges[item.turn]
            line, label = f"turn {item.turn}", turns.label(item)
            # The reply may be to either of two messages, so it shares a line with neither.
            line += " reply" * (item.turn in turns.interrupting)
        sections[section].append(Part(item, ranks[id(item)], line, label, needs.get(id(item))))
    return sections


def _problems(items: list[Item]) -> list[Part]:
    fresh = [item for item in items if item.weight > 2]
    old = [item for item in items if item.weight == 2]
    past = [item for item in items if item.weight < 2]
    return (
        _lines(fresh, _FRESH_PROBLEMS) + _lines(old, _OLD_PROBLEMS) + _lines(past, _PAST_PROBLEMS)
    )


def _ranks(items: Iterable[Item], share: float) -> dict[int, float]:
    return {id(item): rank for item, rank in rank_by_share(items, share)}


def _lines(items: list[Item], share: float) -> list[Part]:
    return [Part(item, rank, item.text) for item, rank in rank_by_share(items, share)]


def _lists(items: list[Item], share: float) -> list[Part]:
    parts = [Part(item, rank, item.lead) for item, rank in rank_by_share(items, share)]
    return sorted(parts, key=lambda part: part.line.rstrip(":"))
