"""Finds what comes up in session after session: requests, findings and errors.

Repetition shows that something lasts, in any language and whatever its wording.
"""

import math
from collections import defaultdict

from msgspec import structs

from sessionmemd.extract.sentences import size_of
from sessionmemd.memory.quotations import Line

# Two sessions are often one piece of work.
_FEWEST_SESSIONS = 3
_LATEST_LINES = 1500
_LINE_BYTES = 200
_TRIES = 10
# The least worth of a habit: one phrase that five sessions have, or two that three have.
_LEAST_WORTH = 0.75
# A line with so much of a habit's phrases can stand for it.
_NEARLY_ALL = 0.8


def habits(newest_first: list[Line]) -> list[Line]:
    """Return one of a speaker's quotations for each thing that they repeat, the strongest first.

    The one that is most made of recurring phrases is taken, and its phrases are spent. So are
    those of a line that the user has ended, or it would come back in other words.
    """
    lines = [line for line in newest_first if size_of(line.memory.text) <= _LINE_BYTES]
    ended = {p for line in lines if line.memory.state != "current" for p in line.subject.phrases}
    lines = [line for line in lines[:_LATEST_LINES] if line.memory.state == "current"]
    sessions: defaultdict[str, set[str]] = defaultdict(set)
    for line in lines:
        names = line.sessions
        for phrase in line.subject.phrases - ended:
            sessions[phrase] |= names
    unspent = {phrase for phrase, names in sessions.items() if len(names) >= _FEWEST_SESSIONS}

    def weight(phrases: frozenset[str]) -> float:
        return math.fsum(math.log(len(sessions[phrase])) for phrase in phrases & unspent)

    def worth(line: Line) -> float:
        return weight(line.subject.phrases) / math.sqrt(len(line.subject.phrases) + 3)

    found: list[Line] = []
    for _ in range(_TRIES):
        lines = [line for line in lines if not unspent.isdisjoint(line.subject.phrases)]
        if not lines or worth(strongest := max(lines, key=worth)) < _LEAST_WORTH:
            break
        habit = strongest.subject.phrases & unspent
        cases = _cases_of(habit, lines)
        least = _NEARLY_ALL * max(weight(line.subject.phrases & habit) for line in cases)
        whole = (line for line in cases if weight(line.subject.phrases & habit) >= least)
        best = max(whole, key=lambda line: (line.odds, worth(line)))
        count = len(set().union(*(line.sessions for line in cases)))
        is_new = not any(best.subject.resembles(other.subject) for other in found)
        if is_new and count >= _FEWEST_SESSIONS:
            found.append(structs.replace(best, remark=f"alike in at least {count} sessions"))
        unspent -= habit | best.subject.phrases
    return found


def _cases_of(habit: frozenset[str], lines: list[Line]) -> list[Line]:
    """Phrases that never come together are only vocabulary, and "don't" is not "do"."""
    alike = [line for line in lines if len(line.subject.phrases & habit) >= min(2, len(habit))]
    sides = ([line for line in alike if line.subject.denies == side] for side in (False, True))
    return max(sides, key=lambda side: sum(len(line.sessions) for line in side))


def recurring_errors(lines: list[Line]) -> list[Line]:
    """Return a line for each error that several sessions met, unless the user has ended one."""
    by_error = defaultdict(list)
    for line in lines:
        by_error[line.error].append(line)
    found = []
    for alike in by_error.values():
        sessions = set().union(*(line.sessions for line in alike))
        if len(sessions) > 1 and all(line.memory.state == "current" for line in alike):
            plainest = min(alike, key=lambda line: len(line.memory.text))
            found.append((len(sessions), plainest))
    found.sort(key=lambda pair: -pair[0])
    return [structs.replace(line, remark=f"in at least {count} sessions") for count, line in found]
