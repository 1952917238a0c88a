"""Fits a brief's lines into its room, as Markdown that no quoted text can add structure to."""

import time
from collections.abc import Callable

from msgspec import Struct

from sessionmem.protocol.tagging import enclose
from sessionmemd.extract.fit import turns
from sessionmemd.extract.sentences import size_of
from sessionmemd.masking import scrub
from sessionmemd.notes.tokens import TokenCounter

_SESSIONS = "Sessions"
_SESSIONS_SHARE = 0.25
# After so many lines that did not fit, the rest are not tried.
_MISSES = 24


class Room(Struct, frozen=True):
    tokens: int
    bytes: int


class BriefLine(Struct, frozen=True, eq=False):
    """It shows `memories`, or else cites an `entry` of a `session`. The low `order` leads."""

    text: str
    order: tuple[float, ...]
    memories: tuple[str, ...] = ()
    session: str | None = None
    entry: str = ""


class Page:
    """Sections are offered in the order of reading, each with its lines, the most needed first.

    `tell_session` gives a session's time, and the ways to put its own line, the fullest first.
    """

    def __init__(
        self,
        tell_session: Callable[[str], tuple[float, list[str]]],
        room: Room,
        counter: TokenCounter,
    ) -> None:
        self._tell_session = tell_session
        self._room = room
        self._counter = counter
        self._titles: list[str] = []
        self._queue: list[tuple[tuple[int, float], str, BriefLine]] = []
        # Each line that was taken, with the title of its section.
        self._taken: dict[BriefLine, str] = {}
        self._sessions: dict[str, tuple[float, str]] = {}

    @property
    def is_empty(self) -> bool:
        return not (self._queue or self._sessions)

    def memories(self) -> list[str]:
        return list(dict.fromkeys(key for line in self._taken for key in line.memories))

    def offer(self, title: str, share: float, lines: list[BriefLine], tier: int) -> None:
        """All lines of a lower `tier` are tried first."""
        self._titles.append(title)
        ranks = turns([size_of(line.text) for line in lines], share)
        self._queue += [
            ((tier, rank), title, line) for rank, line in zip(ranks, lines, strict=True)
        ]

    def fit(self, preface: str, sessions: list[str]) -> None:
        """Take lines in turn while they fit. Then add of `sessions` while those are a quarter."""
        left, misses = 1 - self._share(enclose("brief", preface)), 0
        for _, title, line in sorted(self._queue, key=lambda each: each[0]):
            text = f"- {line.text} [S1 {line.entry}]\n" if line.session else f"- {line.text}\n"
            text += "" if title in self._taken.values() else f"\n## {title}\n"
            if is_new := line.session is not None and line.session not in self._sessions:
                moment, wordings = self._tell_session(line.session or "")
                text += f"\n## {_SESSIONS}\n- S1 {wordings[-1]}"
            if (cost := self._share(text)) <= left:
                self._taken[line], left = title, left - cost
                if is_new:
                    self._sessions[line.session or ""] = (moment, wordings[-1])
            elif (misses := misses + 1) == _MISSES:
                break
        # Lines counted one by one can come to less than their text does.
        while self._taken and self._share(self._write(preface)) > 1:
            self._taken.popitem()
        cited = {line.session for line in self._taken}
        self._sessions = {name: told for name, told in self._sessions.items() if name in cited}
        for name in dict.fromkeys([*self._sessions, *sessions]):
            self._list_session(name, preface)

    def write(self, preface: str) -> tuple[str, list[str]]:
        """Return the text and its sessions, or nothing if not even the preface fits."""
        text = self._write(preface)
        return (text, self._newest_first()) if self._share(text) <= 1 else ("", [])

    def _list_session(self, name: str, preface: str) -> None:
        before, (moment, wordings) = self._sessions, self._tell_session(name)
        for wording in wordings:
            self._sessions = before | {name: (moment, wording)}
            text = self._write(preface)
            listed = text[text.rindex(f"\n## {_SESSIONS}\n") :]
            if self._share(text) <= 1 and size_of(listed) <= _SESSIONS_SHARE * size_of(text):
                return
        self._sessions = before

    def _newest_first(self) -> list[str]:
        return sorted(self._sessions, key=lambda name: -self._sessions[name][0])

    def _write(self, preface: str) -> str:
        labels = {name: f"S{number}" for number, name in enumerate(self._newest_first(), 1)}
        bodies: dict[str, list[str]] = {title: [] for title in self._titles}
        # A later word needs no line of its own further down.
        beside = {
            (lower, key)
            for line, title in self._taken.items()
            for lower in self._titles[self._titles.index(title) :]
            for key in line.memories[1:]
        }
        for line in sorted(self._taken, key=lambda line: line.order):
            title = self._taken[line]
            if line.session is not None:
                bodies[title].append(f"{line.text} [{labels[line.session]} {line.entry}]")
            elif line.memories[1:] or (title, line.memories[0]) not in beside:
                bodies[title].append(line.text)
        bodies[_SESSIONS] = [f"{labels[name]} {self._sessions[name][1]}" for name in labels]
        blocks = [
            "\n- ".join([f"## {title}", *(" ".join(text.split()) for text in body)])
            for title, body in bodies.items()
            if body
        ]
        return enclose("brief", "\n\n".join([preface, *blocks]))

    def _share(self, text: str) -> float:
        return max(self._counter.count(text) / self._room.tokens, size_of(text) / self._room.bytes)


def one_line(text: str) -> str:
    """Return `text` masked, and with nothing that could start another line."""
    return " ".join(scrub(text).split())


def day_of(seconds: float | None) -> str:
    try:
        return "undated" if seconds is None else time.strftime("%Y-%m-%d", time.gmtime(seconds))
    except (OverflowError, OSError, ValueError):
        return "undated"
