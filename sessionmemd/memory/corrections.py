"""What a user or an agent does to a list: pin a text, correct a line, forget one, bring one back.

Each is safe to repeat. An agent may end only what an agent has pinned.
"""

import secrets
import time

from msgspec import structs

from sessionmem.protocol import requests
from sessionmem.protocol.errors import BadRequest, Conflict, NotFound, TooLarge
from sessionmem.protocol.jsontext import without_surrogates
from sessionmem.protocol.limits import MEMORIES_SECONDS, PIN_BYTES
from sessionmem.protocol.replies import Memory, MemoryKind
from sessionmemd.masking import visible
from sessionmemd.memory.briefing import Briefing
from sessionmemd.memory.lists import Lists
from sessionmemd.memory.stored import EVERYWHERE, StoredList, Verdict, is_pin, pin_kind
from sessionmemd.sessions.redactions import Redactions


class Corrections:
    """A `project` is a name, or EVERYWHERE. `key` says in which of its places a pin is made."""

    def __init__(self, lists: Lists, briefing: Briefing, redactions: Redactions) -> None:
        self._redactions = redactions
        self._lists = lists
        self._briefing = briefing

    async def remember(self, project: str, key: str | None, request: requests.Remember) -> str:
        """Return the pin's id once it is on disk. It holds wherever the line it replaces did."""
        text = _checked(request.text)
        old = None
        if request.replaces is not None:
            old = await self._find(project, request.replaces, request.by)
        home = EVERYWHERE if request.everywhere or (old and old.everywhere) else project
        pin = Memory(
            id=request.id or secrets.token_hex(4),
            text=text,
            kind=_kind_of(request, old),
            by=request.by,
            time=round(time.time(), 3),
            everywhere=home == EVERYWHERE,
        )

        def add(stored: StoredList) -> StoredList:
            nonlocal pin
            pin = structs.replace(pin, text=self._redactions.apply(text))
            if request.id is None and (twin := _twin_of(pin, stored)):
                pin = structs.replace(pin, id=twin.id)
            verdict = stored.verdicts.get(pin.id)
            if verdict and verdict.by == "user" != pin.by and request.id is None:
                raise Conflict(f'the user has ended this very text, as "{pin.id}"; leave it out')
            if old and old.state == "replaced" and old.replaced_by not in (None, pin.id):
                raise Conflict(f'"{old.id}" was replaced by "{old.replaced_by}"; replace that one')
            return stored.with_pin(pin) if old is None else _swap(stored, old, pin)

        await self._lists.change(home, add, key)
        if old and old.everywhere != pin.everywhere:
            await self._judge(project, old, _replaced(old, pin))
        return pin.id

    async def forget(self, project: str, memory_id: str, by: requests.Author) -> None:
        try:
            memory = await self._find(project, memory_id, by)
        except NotFound:
            if memory_id in self._lists.of(project).verdicts:
                return  # It has ended, and its words are gone since.
            raise
        if by == "user" or memory.state == "current":
            await self._judge(project, memory, Verdict("forgotten", _after(memory), by=by))

    async def bring_back(self, project: str, memory_id: str, by: requests.Author) -> None:
        if by != "user":
            raise BadRequest("only the user can bring a memory back")
        await self._judge(project, await self._find(project, memory_id, by), None)

    async def _judge(self, project: str, memory: Memory, verdict: Verdict | None) -> None:
        home = EVERYWHERE if memory.everywhere else project
        await self._lists.change(home, lambda stored: stored.with_verdict(memory.id, verdict))

    async def _find(self, project: str, memory_id: str, by: requests.Author) -> Memory:
        found = self._lists.of(project).get(memory_id)
        if found is None:
            listed = await self._briefing.memories(project, MEMORIES_SECONDS)
            found = next((each for each in listed.memories if each.id == memory_id), None)
        if found is None:
            place = "none of the memories that hold everywhere"
            place = place if project == EVERYWHERE else f'no memory of project "{project}"'
            raise NotFound(f'"{memory_id:.80}" is {place}; see `memories`')
        if by == "agent" and found.by != "agent":
            raise BadRequest(
                f'"{found.id}" was not pinned by an agent, so only the user can change it, with '
                f"`sessionmemd forget {found.id}` "
                f"or `sessionmemd remember TEXT --replaces {found.id}`"
            )
        return found


def _checked(text: str) -> str:
    text = without_surrogates(text)
    if len(text.encode()) > PIN_BYTES:
        raise TooLarge(f"a pinned text has at most {PIN_BYTES} bytes; shorten it or split it")
    if not visible(text).strip():
        raise BadRequest("`text` is empty; say what is to be remembered")
    return text


def _kind_of(request: requests.Remember, old: Memory | None) -> MemoryKind:
    if request.by == "agent" and request.kind == "rule":
        raise BadRequest("only the user's words are a rule; give an agent's another `kind`")
    return request.kind or (old.kind if old else pin_kind(request.by))


def _twin_of(pin: Memory, stored: StoredList) -> Memory | None:
    twins = [m for m in stored.memories if is_pin(m) and (m.text, m.by) == (pin.text, pin.by)]
    return min(twins, key=lambda twin: twin.state != "current", default=None)


def _swap(stored: StoredList, old: Memory, pin: Memory) -> StoredList:
    """The old line ends first, so that a full list can be corrected."""
    if old.everywhere == pin.everywhere:
        stored = stored.with_verdict(old.id, _replaced(old, pin))
    return stored.with_pin(pin)


def _replaced(old: Memory, pin: Memory) -> Verdict:
    return Verdict("replaced", _after(old), pin.id, pin.by)


def _after(memory: Memory) -> float:
    """Return the time of a verdict. An agent's clock may have been ahead of ours."""
    return max(round(time.time(), 3), memory.time)
