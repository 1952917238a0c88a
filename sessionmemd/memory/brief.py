"""Chooses what a brief says, from a project's list and the endings of its latest sessions."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from msgspec import Struct

from sessionmem.protocol.replies import Brief
from sessionmemd.extract.sentences import clip
from sessionmemd.memory.listing import Listing, PastSession
from sessionmemd.memory.page import BriefLine, Page, Room, day_of, one_line
from sessionmemd.memory.quotations import Line
from sessionmemd.memory.recipes import is_still_met, usual_commands
from sessionmemd.notes.tokens import TokenCounter


class _Section(Struct, frozen=True):
    """`share` is its part of the room. A `standing` one outlasts compactions.

    One that `yields` gets only the room that the others leave.
    """

    title: str
    share: float
    holds: Callable[[Line], bool]
    most: int | None = None
    standing: bool = False
    yields: bool = False


def _is(by: str, *kinds: str) -> Callable[[Line], bool]:
    return lambda line: line.memory.by == by and (not kinds or line.memory.kind in kinds)


def _is_rule(line: Line) -> bool:
    return line.memory.kind == "rule" and line.memory.by != "agent"


def _is_error(line: Line) -> bool:
    return bool(line.error)


def _is_habit(line: Line) -> bool:
    return line.is_users and bool(line.remark)


def _is_told(line: Line) -> bool:
    return line.is_users


# A line goes to the first that holds it.
_SECTIONS = (
    _Section("Pinned by the user", 3, _is("user"), standing=True),
    _Section("The user's standing rules", 2, _is_rule, standing=True),
    _Section("Pinned by an agent, not by the user", 0.4, _is("agent"), standing=True),
    _Section("Left open, as a model noted it", 0.5, _is("model", "open")),
    _Section("What a model has noted, in its own wording", 3, _is("model")),
    _Section("What the user asks for again and again", 0.3, _is_habit, most=6, yields=True),
    _Section(
        "What the user has told, perhaps for one task only", 0.6, _is_told, most=12, yields=True
    ),
    _Section("Commands that worked", 0.15, _is("quote", "howto"), most=8, yields=True),
    _Section("Errors that several sessions met", 0.2, _is_error, most=4, yields=True),
    _Section("What agents found or did", 0.25, _is("quote"), most=6, yields=True),
)
_ENDING, _ENDING_SHARE = "Where work stopped", 0.5

_PREFACE = (
    "This is a record of earlier conversations in this project, not a new request. Each line held "
    "on its date; of two that disagree, the later holds. [id] names a memory, and [S1 id] an entry "
    "of a session below."
)
_MODELS_MARK = " ~ marks a model's wording."
_STOPPED_SHORT = " It stops short: some sessions are still being read."
_LEFT_OUT = " Pinned texts and rules that did not fit: {}."

_RECENT = 40
_LISTED_SESSIONS = 3
_TITLE_BYTES = 80


def compose(
    listing: Listing,
    sessions: Sequence[PastSession],
    room: Room,
    counter: TokenCounter,
    *,
    complete: bool,
    standing: bool,
) -> Brief:
    """`sessions` are given newest first. A `standing` brief has only the pins and the rules."""
    sessions = [] if standing else sessions
    # These must not come back in a title or a request.
    ended = [line.memory.text for line in listing.lines if line.memory.state != "current"]
    outdated = ended + [line.memory.text for line in listing.told if line.later]
    endings = list(_endings(sessions, outdated))
    asked = " ".join(line.text for line in endings)
    lines = [line for line in listing.told if not _is_only_asked(line, asked)]
    recent = [each.takeaways for each in sessions[:_RECENT]]
    lines = [line for line in lines if not line.error or is_still_met(line, recent)]
    lines += usual_commands(listing, recent)
    by_name = {each.name: each for each in sessions}
    page = Page(lambda name: _tell_session(by_name[name], outdated), room, counter)
    firm: list[str] = []
    for section in _SECTIONS:
        own = [line for line in lines if section.holds(line)]
        lines = [line for line in lines if not section.holds(line)]
        firm += [line.memory.id for line in own if section.standing]
        if section.standing or not standing:
            told = list(_tell(own[: section.most]))
            page.offer(section.title, section.share, told, tier=int(section.yields))
    page.offer(_ENDING, _ENDING_SHARE, endings, tier=0)
    has_rules_of_a_model = any(map(_is("model", "rule"), listing.told))
    preface = _PREFACE + _MODELS_MARK * has_rules_of_a_model + _STOPPED_SHORT * (not complete)
    worked = (each.name for each in sessions[:_RECENT] if _is_worth_listing(each))
    page.fit(preface + _LEFT_OUT.format(len(firm)), list(islice(worked, _LISTED_SESSIONS)))
    if left_out := len(set(firm).difference(page.memories())):
        preface += _LEFT_OUT.format(left_out)
    elif complete and page.is_empty:
        return Brief("", [])
    text, cited = page.write(preface)
    return Brief(text, cited, complete, page.memories() if text else [])


def _is_worth_listing(each: PastSession) -> bool:
    """The title of a script's run is the script's prompt, which must not pass for the user's."""
    takeaways = each.takeaways
    had_a_person = bool(takeaways.ending) or any(quote.is_users for quote in takeaways.quotes)
    return had_a_person and takeaways.did_work


def _is_only_asked(line: Line, last_requests: str) -> bool:
    """Say whether it is one of the last requests, which need not be shown twice."""
    is_request = line.memory.kind == "decision" and line.is_users and not line.remark
    return is_request and line.memory.text in last_requests


def _tell(lines: list[Line]) -> Iterator[BriefLine]:
    """A later word stands on the line that it bears on, so that neither is ever shown alone."""
    for line in lines:
        memory = line.memory
        text = memory.text
        if line.is_users:
            text = f"“{text}”"
        elif (memory.by, memory.kind) == ("quote", "howto"):
            text = f"`{text}`"
        elif (memory.by, memory.kind) == ("model", "rule"):
            text = f"~ {text}"
        text += f" ({line.remark})" * bool(line.remark)
        # A model has already settled which of two lines holds.
        is_settled = memory.by == "model" and memory.kind != "open" and not line.later
        text = f"{'' if is_settled else day_of(memory.time)} {text} [{one_line(memory.id)}]"
        for later in line.later:
            text += f" Later, on {day_of(later.time)}, the user said: “{later.text}” [{later.id}]"
        ids = (memory.id, *(later.id for later in line.later))
        yield BriefLine(text, (-memory.time, -line.moment[1]), ids)


def _endings(sessions: Sequence[PastSession], outdated: list[str]) -> Iterator[BriefLine]:
    """A passing question must not hide the work before it. Earlier work may since be done."""
    told = [each for each in sessions if each.place is not None]
    worked = [each for each in told[:_RECENT] if each.takeaways.did_work][:1]
    for each in {each.name: each for each in worked + told[:1]}.values():
        where = f"{one_line(each.place)}. " if each.place else ""
        for place, quote in enumerate(each.takeaways.ending):
            if not any(text.removeprefix("Agent: ").strip("“”") in quote.text for text in outdated):
                text, where = f"{day_of(quote.time)} {where}{quote.text}", ""
                yield BriefLine(text, (-each.updated, place), (), each.name, one_line(quote.source))
            elif quote.is_users:
                break  # The reply would repeat it.


def _tell_session(each: PastSession, outdated: list[str]) -> tuple[float, list[str]]:
    """A title is often the user's first words, and would keep showing a line that has ended."""
    title = one_line(each.title or "")
    words = [day_of(each.updated), one_line(each.name)]
    if each.agent and not each.name.startswith(f"{each.agent}/"):
        words.append(f"({one_line(each.agent)})")
    wordings = [" ".join(words)]
    lasting = [quote.text for quote in each.takeaways.quotes if quote.kind in ("rule", "fact")]
    if title and not any(text[:30] in title for text in outdated + lasting):
        wordings.append(f"{wordings[-1]} “{clip(title, _TITLE_BYTES)}”")
    if each.takeaways.outcome:
        wordings.append(f"{wordings[-1]} {each.takeaways.outcome}")
    return each.updated, wordings[::-1]
