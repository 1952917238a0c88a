"""Lays items out as Markdown, within the token limits.

Both limits hold for the text as returned. What does not fit goes as a whole item, and "…" marks
the gap. No line can open a Markdown block, so no text from a conversation can forge a heading.
"""

import functools
import re
import time
from collections.abc import Mapping, Sequence
from itertools import groupby

from msgspec import Struct

from sessionmemd.extract.fit import rank_by_share
from sessionmemd.extract.item import Item
from sessionmemd.masking import scrub, visible
from sessionmemd.notes.template import MODEL_PREFIX, SHARED_SECTIONS, TITLE, Template
from sessionmemd.notes.tokens import TokenCounter

# The most items that one section keeps of a model's.
MODEL_ITEMS = 100

_UNTITLED = "Session notes"
_CUT_MARK = " …"
_BULLET = "\n-"
_LISTS = ("files", "system")
_NAMES_SHARE = 0.197
# With room to spare, names take their share of what else there is to say, or of so many tokens.
_SHORT_NOTES = 6500
_MODEL_SHARE = 0.4
_MODEL_ITEM_CHARS = 600
# After so many items in a row that did not fit, the page is full.
_MISSES = 40
_PASSES = 2
# More than two texts can gain by being joined.
_JOINT_TOKENS = 48
# A section with less room than this is full.
_FEWEST_TOKENS = 2
_REMEMBERED_PIECES = 8192
# More characters than any tokenizer packs into a token of prose.
_CHARS_PER_TOKEN = 16
_PROSE_CHARS_PER_TOKEN = 7
# Of two quotations the later holds, so here lines tell the time as well as the day.
_TIMED_SECTIONS = ("asked", "decisions", "findings", "results")
# These have many lines, which tell the time only when so long has passed since the last that did.
_DENSE_SECTIONS, _PAUSE_SECONDS = ("findings", "results"), 20 * 60
_NAME = re.compile(r"[\w-]{4,}+(?:\.[a-z]{1,4}\b)?")
_BLOCK_START = re.compile(r"(?:[ >]|[-+*] |\d{1,9}[.)] )*+(?=#|<|```|~~~|[=-]+$)")


class Part(Struct, frozen=True, gc=False):
    """An item in its section. Neighbours with the same `line` share one; `label` introduces it.

    Parts are taken in order of `rank`, the lowest first, across all sections. One that `needs`
    another item is taken only after that.
    """

    item: Item
    rank: float
    line: str
    label: str = ""
    needs: Item | None = None


class Limits(Struct, frozen=True):
    section_tokens: int
    max_tokens: int


class Draft(Struct, frozen=True):
    """All that the notes could say: each template variable's parts, in reading order."""

    title: str
    sections: Mapping[str, Sequence[Part]]
    # The length of the items that were left out, as no section could have room for them.
    surplus: int = 0

    def adding(self, sections: Mapping[str, Sequence[str]]) -> "Draft":
        """Return this draft with a model's items, given oldest first, ahead of its own.

        Only the shared sections and the model's own can be reached, whatever the names.
        """
        merged = dict(self.sections)
        for name, texts in sections.items():
            variable = name if name in SHARED_SECTIONS else MODEL_PREFIX + name
            merged[variable] = [*_model_parts(texts), *merged.get(variable, ())]
        return Draft(self.title, merged, self.surplus)


def render(draft: Draft, template: Template, limits: Limits, counter: TokenCounter) -> str:
    """Return the notes: the best-ranking items that fit both limits."""
    # A section that a pass leaves as it was need not be counted again.
    counter = TokenCounter(counter.name, functools.cache(counter.count))
    page = _Page(draft, template)
    if counter.count(frame := page.text()) > limits.max_tokens:
        return leading_lines(frame.splitlines(), limits.max_tokens, counter)
    # Items counted one by one come to more than their text does, which leaves room for more.
    for _ in range(_PASSES):
        page.fill(limits, counter)
    # It can also be less, and the real text has the last word.
    for name in page.parts:
        while (excess := counter.count(page.body(name)) - limits.section_tokens) > 0:
            page.give_back(excess, name)
    if page.size(counter) + _JOINT_TOKENS * len(template.variables) <= limits.max_tokens:
        return page.text()
    while (excess := counter.count(text := page.text()) - limits.max_tokens) > 0:
        page.give_back(excess)
    return text


def quote(text: str, tokens: int, counter: TokenCounter) -> str:
    """Return the leading lines of `text` that fit `tokens`, masked, as a block quote."""
    lines = []
    reach = max(tokens, 64) * _CHARS_PER_TOKEN
    for line in scrub(text[: 2 * reach]).strip()[:reach].splitlines():
        lines.append(f"> {_defused(line.expandtabs(2).rstrip())}".rstrip())
    whole = "\n".join(lines)
    if counter.count(whole) <= tokens:
        return whole
    # A summary may be one long line, so the cut falls between words.
    fits, too_long = 0, len(whole)
    while too_long - fits > 1:
        middle = (fits + too_long) // 2
        if counter.count(_cut_at(whole, middle)) <= tokens:
            fits = middle
        else:
            too_long = middle
    return _cut_at(whole, fits)


class _Page:
    """The parts chosen so far, by section and number, with what each cost, in the order taken."""

    def __init__(self, draft: Draft, template: Template) -> None:
        self.template = template
        self.title = _one_line(draft.title) or _UNTITLED
        self.parts = {
            name: [part for held in template.held_by(name) for part in draft.sections.get(held, ())]
            for name in template.variables
            if name != TITLE
        }
        self.taken: dict[tuple[str, int], int] = {}
        self._queue = sorted(
            (part.rank, name, number)
            for name, parts in self.parts.items()
            for number, part in enumerate(parts)
        )
        others = (parts for name, parts in self.parts.items() if name not in _LISTS)
        drafted = sum(len(part.item.text) for parts in others for part in parts)
        self._others = (drafted + draft.surplus) / 4
        times = [p.item.time for parts in self.parts.values() for p in parts if p.item.time]
        days = {_day_and_hour(moment)[0] for moment in (min(times), max(times))} if times else set()
        # Notes on a single day need not name it in every section.
        self._only_day = days.pop() if len(days) == 1 and "asked" in self.parts else ""
        self._paid: set[tuple[str, str, str]] = set()
        self._bodies: dict[str, str] = {}

    def fill(self, limits: Limits, counter: TokenCounter) -> None:
        """Take parts in order of rank while they fit. Lists of names get a fifth of the room."""
        said = self._drop_said_symbols()
        used = {name: counter.count(self.body(name)) for name in self.parts}
        left_in = {name: limits.section_tokens - used[name] for name in used}
        left = limits.max_tokens - self.size(counter)
        listed = sum(used.get(name, 0) for name in _LISTS)
        size = min(limits.max_tokens, max(_SHORT_NOTES, self._others * (1 + _NAMES_SHARE)))
        for_names = size * _NAMES_SHARE - listed
        misses, shown = 0, {self.parts[name][number].item for name, number in self.taken}
        for _, name, number in self._queue:
            if left_in[name] < _FEWEST_TOKENS or (name, number) in self.taken:
                continue
            part = self.parts[name][number]
            text, is_name = part.item.text, part.item.kind == "name"
            if is_name and name == "system" and text in said:
                continue
            fits = min(left, left_in[name], for_names if is_name else left)
            if fits * _PROSE_CHARS_PER_TOKEN < len(text):
                continue
            if part.needs and part.needs not in shown:
                continue
            # The names on a line share all their trimmings.
            is_paid = is_name and (name, part.line, _BULLET) in self._paid
            trimmings = () if is_paid else _trimmings(name, part)
            unpaid = [x for x in trimmings if (name, part.line, x) not in self._paid]
            tokens = _count_piece(counter, " ".join(["", text if is_name else f"{text};", *unpaid]))
            if (misses := misses + 1 if tokens > left else 0) > _MISSES:
                return
            if tokens <= fits:
                self.taken[name, number] = tokens
                shown.add(part.item)
                self._paid.update([(name, part.line, extra) for extra in unpaid])
                self._bodies.pop(name, None)
                left, left_in[name] = left - tokens, left_in[name] - tokens
                for_names -= tokens if is_name else 0

    def size(self, counter: TokenCounter) -> int:
        """Add up the sections and their frame, which comes close to counting the whole text."""
        # A section's heading may show only once it has a body.
        marks = {name: "-" * bool(self.body(name)) for name in self.parts}
        bodies = (self.body(name) for name in self.template.variables if name != TITLE)
        return sum(map(counter.count, [self.template.fill(marks | {TITLE: self.title}), *bodies]))

    def _drop_said_symbols(self) -> set[str]:
        """A name that another section shows needs no place in System. Return all such names."""
        words = set(" ".join(self.body(n) for n in self.parts if n != "system").split())
        said = set(_NAME.findall(" ".join(words)))
        for number, part in enumerate(self.parts.get("system", ())):
            if part.item.text in said and ("system", number) in self.taken:
                del self.taken["system", number]
                self._bodies.pop("system", None)
        return said

    def give_back(self, tokens: int, section: str | None = None) -> None:
        """Drop the last parts taken, at least one, to free at most about `tokens`."""
        tokens = (tokens + 1) // 2
        for key in reversed(list(self.taken)):
            if tokens > 0 and section in (None, key[0]):
                tokens -= self.taken.pop(key)
                self._bodies.pop(key[0], None)

    def body(self, name: str) -> str:
        if name not in self._bodies:
            self._bodies[name] = self._write_body(name)
        return self._bodies[name]

    def _write_body(self, name: str) -> str:
        lines, day = [], "" if name in ("asked", "decisions") else self._only_day
        timed = 0.0
        shown = (part for n, part in enumerate(self.parts[name]) if (name, n) in self.taken)
        for _, group in groupby(shown, key=lambda part: part.line):
            parts = list(group)
            today, hour = _stamp(name, parts[0].item)
            moment = parts[0].item.time or 0
            if name in _DENSE_SECTIONS and today == day and 0 <= moment - timed < _PAUSE_SECONDS:
                hour = ""
            else:
                timed = moment
            words = [today if today != day else "", hour]
            day = today or day
            passages = [list(run) for _, run in groupby(parts, lambda p: (p.item.source, p.label))]
            label = ""
            for passage in passages:
                # An exchange is found by its reply, and a second id would cost a sentence's room.
                is_answered = passage[0].label == "User:" and passage is not passages[-1]
                words.append(passage[0].label if passage[0].label != label else "")
                words += [_passage(passage), "→" if is_answered else _citation(passage[0].item)]
                label = passage[0].label
            lines.append("- " + _one_line(" ".join(filter(None, words))))
        return "\n".join(lines)

    def text(self) -> str:
        bodies = {name: self.body(name) for name in self.parts}
        return self.template.fill(bodies | {TITLE: self.title})


@functools.lru_cache(_REMEMBERED_PIECES)
def _count_piece(counter: TokenCounter, text: str) -> int:
    """A worker meets most of a session's items again at its next extraction."""
    return counter.count(text)


def _trimmings(section: str, part: Part) -> list[str]:
    """Return what a part's line shows beside its text, each once however many parts share it."""
    item = part.item
    label = "Agent: “” User: “”" if item.kind == "decision" else part.label
    hour = _stamp(section, item)[1] if section in _TIMED_SECTIONS else ""
    return [text for text in (_BULLET, label, item.lead, _citation(item), hour) if text]


def _citation(item: Item) -> str:
    return f"[{item.source}]" if item.source else ""


def _stamp(section: str, item: Item) -> tuple[str, str]:
    """Return the day and the time that a line opens with. Either may be ""."""
    if item.time is None or section == "commands":
        return "", ""
    day, hour = _day_and_hour(item.time)
    return day, hour if section in _TIMED_SECTIONS else ""


@functools.lru_cache(_REMEMBERED_PIECES)
def _day_and_hour(moment: float) -> tuple[str, str]:
    if not 0 <= moment < 2**33:
        return "", ""
    day, hour = time.strftime("(%Y-%m-%d) %H:%M", time.gmtime(moment)).split()
    return day, hour


def _passage(parts: Sequence[Part]) -> str:
    """Return items of one entry as running text."""
    first = parts[0].item
    if first.kind == "name":
        names = [part.item.text for part in parts]
        if first.lead:
            names = [first.lead, *(f'"{name}"' if " " in name else name for name in names)]
        return " ".join(names)
    text, before = first.statement(), first
    for item in (part.item for part in parts[1:]):
        is_introduced = item.lead == before.text.rstrip(":.") + ":"
        is_cut = item.place > before.place + 1 or (text.endswith(":") and not is_introduced)
        if is_cut and not text.endswith("…"):
            text += _CUT_MARK
        elif text[-1].isalnum() or text[-1] in '`)"':
            text += ":" if is_introduced else ";"
        needs_lead = item.kind == "decision" or not (is_introduced or item.lead == before.lead)
        text += " " + (item.statement() if needs_lead else item.text)
        before = item
    return text


def _model_parts(texts: Sequence[str]) -> list[Part]:
    items = []
    for text in dict.fromkeys(texts[-MODEL_ITEMS:]):
        line = " ".join(scrub(text[: 2 * _MODEL_ITEM_CHARS]).split())
        if len(line) > _MODEL_ITEM_CHARS:
            line = _cut_at(line, _MODEL_ITEM_CHARS)
        if line:
            items.append(Item("finding", line))
    ranked = rank_by_share(items[::-1], _MODEL_SHARE).items()
    return [Part(item, rank, item.text) for item, rank in ranked][::-1]


def _one_line(text: str) -> str:
    return _defused(" ".join(visible(text).expandtabs(1).splitlines()).strip())


def _defused(line: str) -> str:
    """Escape what would make `line` a heading, an underline, a code fence or an HTML block."""
    start = _BLOCK_START.match(line)
    return f"{start[0]}\\{line[start.end() :]}" if start else line


def _cut_at(text: str, end: int) -> str:
    space = text.rfind(" ", max(end - 40, 2), end)
    kept = text[: end if space < 0 else space].rstrip("> \n")
    return kept + _CUT_MARK if kept else ""


def leading_lines(lines: list[str], tokens: int, counter: TokenCounter) -> str:
    kept = ""
    for line in lines:
        if counter.count(f"{kept}{line}\n") > tokens:
            break
        kept += f"{line}\n"
    return kept
