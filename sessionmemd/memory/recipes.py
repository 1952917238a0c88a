"""Chooses the commands for a brief: how a project is usually built and tested, and what fails."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec import structs

from sessionmemd.memory.listing import Listing
from sessionmemd.memory.quotations import Line
from sessionmemd.memory.takeaways import Takeaways

# A command that only one session used is told if it is plain, and there are few others.
_PLAIN = re.compile(r"(?:cd \S+ && )?\S+(?: (?:[^\s/]+|\./\.\.\.|\w+/)){0,5}")
_FEW = 4
# The program with its subcommand or script. Commands that share it are of one kind.
_KIND = re.compile(
    r"(?:cd \S+ && )?(?:\w+=\S* )*(?:\S+ exec -- )?(\S+(?: run| exec| -m)?(?: [a-z][\w:-]*(?!\S))?)"
)


def usual_commands(listing: Listing, newest_first: Sequence[Takeaways]) -> list[Line]:
    """Return the commands that most sessions used, one of each kind, unless they failed since."""
    uses = _uses(newest_first)
    noted = " ".join(line.memory.text for line in listing.told if line.memory.by == "model")
    quoted = (line for line in listing.current() if line.memory.by == "quote")
    lines = {line.memory.text: line for line in quoted if line.memory.kind == "howto"}
    texts = [text for text in lines if text in uses and text not in noted]
    texts.sort(key=lambda text: (not _PLAIN.fullmatch(text), -sum(uses[text]), len(text), text))
    kinds = defaultdict(list)
    for text in texts:
        kinds[kind[1] if (kind := _KIND.match(text)) else text].append(text)
    # One that is given another test each time is as usual as all its forms together.
    used = {forms[0]: set().union(*(uses[text] for text in forms)) for forms in kinds.values()}
    best = sorted(used, key=lambda text: -sum(used[text]))
    usual = [text for text in best if len(used[text]) > 1]
    once = [text for text in best if len(used[text]) == 1 and _PLAIN.fullmatch(text)]
    chosen = usual + once[: max(0, _FEW - len(usual))]
    return [_with_its_use(lines[text], newest_first) for text in chosen]


def is_still_met(line: Line, newest_first: Sequence[Takeaways]) -> bool:
    """An error is past if none of these sessions met it, or its command has since worked in two."""
    worked = 0
    for takeaways in newest_first:
        if any(quote.error == line.error for quote in takeaways.quotes):
            return worked < 2
        recipes = (quote.text for quote in takeaways.quotes if quote.kind == "howto")
        worked += any(line.memory.text.startswith(f"`{text}`") for text in recipes)
    return False


def _uses(newest_first: Sequence[Takeaways]) -> dict[str, set[int]]:
    """Return the sessions in which each command worked, as numbers that grow with their date."""
    uses: dict[str, set[int]] = {}
    failing: set[str] = set()
    for age, takeaways in enumerate(newest_first):
        for text in (quote.text for quote in takeaways.quotes if quote.kind == "howto"):
            if text in uses or text not in failing:
                uses.setdefault(text, set()).add(2 * len(newest_first) - age)
        failing.update(takeaways.failing)
    return uses


def _with_its_use(line: Line, sessions: Sequence[Takeaways]) -> Line:
    count = sum(line.memory.text in takeaways.gates for takeaways in sessions)
    remark = f"run before committing in {count} sessions" if count > 1 else ""
    return structs.replace(line, remark=remark)
