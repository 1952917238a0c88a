"""The few items of one session that matter after it has ended, each worded to stand alone."""

from collections.abc import Iterator

from msgspec import Struct

from sessionmem.protocol.replies import MemoryKind
from sessionmemd.extract.item import USER_KINDS, Item
from sessionmemd.extract.lasting import MODELS, cues_of, is_plain, is_quotable, leans
from sessionmemd.extract.rank import without_repeats
from sessionmemd.extract.sentences import clip
from sessionmemd.extract.state import ExtractorState
from sessionmemd.extract.subjects import Subject
from sessionmemd.memory.ending import tell_ending
from sessionmemd.memory.quote import Quote

# The most that a session gives of each.
_RULES, _TOLD, _GUESSES, _LATEST = 150, 40, 3, 30
_FINDINGS, _RECEIPTS, _COMMANDS, _COMMITS = 6, 3, 12, 2
_SUBJECT_BYTES = 80
# Errors that open alike are the same, whatever path or number follows.
_ERROR_CHARS = 48
# A quotation with lower log odds of being worth it is not in the list, unless it is plain.
_LEAST_USERS_ODDS, _LEAST_AGENTS_ODDS = -1.1, -0.7


class Takeaways(Struct, frozen=True, omit_defaults=True):
    """`quotes` are for the project's list. `outcome` tells what was committed and opened."""

    quotes: list[Quote] = []
    ending: list[Quote] = []
    outcome: str = ""
    # The commands that had failed when it ended.
    failing: list[str] = []
    # Those that passed between an edit and its commit.
    gates: list[str] = []
    did_work: bool = False
    # The git branch on which it ended, if its agent records that.
    branch: str | None = None


def take_away(state: ExtractorState) -> Takeaways:
    items = [item for item in reversed(without_repeats(state.pool.items)) if item.source]
    commands, cwd = state.activity.commands, state.activity.names.cwd
    rules = [_quote(item, "rule") for item in items if item.kind == "rule"]
    quotable = [item for item in items if is_quotable(item)]
    users = _told([item for item in quotable if item.kind in USER_KINDS])
    last_edit = max(state.activity.edits.values(), default=0)
    findings = _found([item for item in quotable if item.kind not in USER_KINDS], last_edit)
    obstacles = [_obstacle(item) for item in commands.obstacles if item.source]
    # What an agent pinned is shown as a pin, and must go when that is forgotten.
    booked = [item for item in items if item.kind == "receipt" and "remember(" not in item.text]
    receipts = [_quote(item, "fact") for item in booked[:_RECEIPTS]]
    failing = commands.failing(cwd)
    worked = list(commands.recipes(cwd))
    recipes = [
        Quote(line, item.source, item.time, item.clock, "howto")
        for line, item in {line: success.item for line, success in reversed(worked)}.items()
        if item.source and line not in failing
    ]
    recipes.sort(key=lambda quote: len(quote.text))
    from_tools = obstacles + recipes[:_COMMANDS]
    outcome = " ".join(_outcome(items))
    return Takeaways(
        [*rules[:_RULES], *users, *findings, *receipts, *from_tools],
        ending=[] if state.by_script else tell_ending(state),
        outcome=outcome,
        failing=failing,
        gates=sorted({line for line, success in worked if success.is_gate}),
        did_work=bool(state.activity.names.files or state.todo or outcome or receipts),
    )


def _told(newest_first: list[Item]) -> list[Quote]:
    """Most of what sounds lasting is the task's own detail, so a session gives few such guesses."""
    cues = {item: cues_of(item) for item in newest_first}
    odds = {item: MODELS["user"].odds(cues[item]) for item in newest_first}
    best = sorted(newest_first, key=lambda item: -odds[item])
    alone = [item for item in best if not leans(item)]
    plain = [item for item in alone if is_plain(item, cues[item])]
    guesses = [i for i in alone if odds[i] >= _LEAST_USERS_ODDS and not is_plain(i, cues[i])]
    likely = dict.fromkeys(plain + guesses[:_GUESSES])
    # The others may be habits, and the latest may revoke something.
    kept = dict.fromkeys([*(likely | dict.fromkeys(best))][:_TOLD] + newest_first[:_LATEST])
    return [
        _quote(item, "fact" if item.kind == "fact" else "decision", item in likely, odds[item])
        for item in kept
    ]


def _found(items: list[Item], last_edit: int) -> list[Quote]:
    """What was found before the session's last edit may since be mended, unless it recurs."""
    quotes = []
    for item in items:
        odds = MODELS["agent"].odds(cues_of(item))
        holds = item.kind == "report" or item.clock > last_edit
        quotes.append(_quote(item, "trap", holds and odds >= _LEAST_AGENTS_ODDS, odds))
    return sorted(quotes, key=lambda quote: (not quote.is_likely, -quote.odds))[:_FINDINGS]


def _obstacle(item: Item) -> Quote:
    said = (item.text, item.source, item.time, item.clock)
    return Quote(*said, "trap", is_likely=False, error=item.subject[:_ERROR_CHARS])


def _quote(item: Item, kind: MemoryKind, is_likely: bool = True, odds: float = 0.0) -> Quote:
    """A line of the list does not say who spoke, so an agent's words say it themselves."""
    text = f"Agent: “{item.text}”" if kind == "trap" else item.text
    said = (text, item.source, item.time, item.clock, kind, is_likely, round(odds, 2))
    return Quote(*said, item.kind in USER_KINDS, Subject.of(item.text))


def _outcome(newest_first: list[Item]) -> Iterator[str]:
    made = (item.subject for item in newest_first if item.kind == "commit" and item.subject)
    if subjects := [f"“{clip(subject, _SUBJECT_BYTES)}”" for subject in dict.fromkeys(made)]:
        more = f", after {len(subjects) - _COMMITS} more" if len(subjects) > _COMMITS else ""
        yield f"Committed {', then '.join(reversed(subjects[:_COMMITS]))}{more}."
    links = [item.subject for item in newest_first if item.kind == "push" and item.subject]
    yield from (f"Opened {link}" for link in links[:1])
