"""The few items of one session that matter after it has ended, each worded to stand alone."""

from collections.abc import Iterator

from msgspec import Struct

from sessionmem.protocol.replies import MemoryKind
from sessionmemd.extract.item import USER_KINDS, Item
from sessionmemd.extract.lasting import MODELS, cues_of, is_plain, is_quotable, stands_alone
from sessionmemd.extract.rank import without_repeats
from sessionmemd.extract.sentences import clip
from sessionmemd.extract.state import ExtractorState
from sessionmemd.extract.subjects import Subject
from sessionmemd.memory.ending import tell_ending
from sessionmemd.memory.quote import Quote

# The most that a session gives of each.
_RULES, _LIKELY, _LATEST, _FINDINGS, _RECEIPTS, _COMMANDS, _COMMITS = 150, 40, 30, 6, 3, 12, 2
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
    last_edit = max(state.activity.edits.values(), default=0)
    said = [_weighed(item, last_edit) for item in items if is_quotable(item)]
    likely = sorted(said, key=lambda quote: (not quote.is_likely, -quote.odds))
    # The user's latest words may revoke something, however little they are worth alone.
    users = [q for q in likely if q.is_users][:_LIKELY] + [q for q in said if q.is_users][:_LATEST]
    findings = [quote for quote in likely if not quote.is_users][:_FINDINGS]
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
        [*rules[:_RULES], *dict.fromkeys(users), *findings, *receipts, *from_tools],
        ending=[] if state.by_script else tell_ending(state),
        outcome=outcome,
        failing=failing,
        gates=sorted({line for line, success in worked if success.is_gate}),
        did_work=bool(state.activity.names.files or state.todo or outcome or receipts),
    )


def _weighed(item: Item, last_edit: int) -> Quote:
    cues, speaker = cues_of(item), "user" if item.kind in USER_KINDS else "agent"
    odds, is_alone = MODELS[speaker].odds(cues), stands_alone(item, last_edit)
    if speaker == "agent":
        return _quote(item, "trap", is_alone and odds >= _LEAST_AGENTS_ODDS, odds)
    is_likely = is_alone and (odds >= _LEAST_USERS_ODDS or is_plain(item, cues))
    return _quote(item, "fact" if item.kind == "fact" else "decision", is_likely, odds)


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
