"""One client of the soak: an agent that works on random sessions and checks what it is told."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TypeVar

from msgspec import UNSET, Struct

from benchmarks.soak.ledger import Ledger
from benchmarks.soak.subject import Faults
from sessionmem import (
    AsyncClient,
    AsyncSession,
    Busy,
    DaemonUnavailable,
    LeaseLost,
    Locked,
    SessionMemError,
)
from sessionmem.protocol.replies import JsonObject

T = TypeVar("T")

PATIENCE_SECONDS = 180
_THINKING_SECONDS = 0.4
_HOT_SESSIONS = 20
_HOT_SHARE = 0.1
_WORDS = ("rename", "parser", "src/app.py", "failed", "naïve", "😀", '"', "\\", "\n", "\u2028")


class World(Struct):
    """What the agents share."""

    sessions: list[str]
    ledger: Ledger
    faults: Faults
    steps: Counter[str]


class Agent:
    def __init__(self, world: World, client: AsyncClient, seed: str) -> None:
        self._world = world
        self._client = client
        self._random = random.Random(seed)

    async def work_until(self, end: float) -> None:
        weights = {self.append: 10, self.branch: 2, self.compact: 1, self.search: 2, self.lease: 4}
        while time.monotonic() < end:
            await asyncio.sleep(self._random.uniform(0, _THINKING_SECONDS))
            await self._take(self._random.choices(list(weights), list(weights.values()))[0])
        # A lease closes its connection. After an append, every agent rests with just one.
        await self._take(self.append)

    async def _take(self, step: Callable[[AsyncSession], Awaitable[None]]) -> None:
        is_hot = self._random.random() < _HOT_SHARE
        name = self._random.choice(self._world.sessions[: _HOT_SESSIONS if is_hot else None])
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await step(self._client.session(name))
        except SessionMemError as error:
            self._world.faults.add(error.code, f"{step.__name__} in {name}: {error}")
        except TimeoutError:
            self._world.faults.add("hang", f"{step.__name__} in {name}")
        self._world.steps[step.__name__] += 1

    async def append(self, chat: AsyncSession) -> None:
        await self._write(chat, [self._message() for _ in range(self._random.randint(1, 3))])
        await chat.notify_sample()

    async def branch(self, chat: AsyncSession) -> None:
        stem, abandoned = self._message(), self._message()
        await self._write(chat, [stem, abandoned])
        move = {"type": "leaf", "id": self._new_id(), "targetId": stem["id"]}
        self._world.ledger.note_sent(chat.name, move)
        await _insist(
            lambda: self._client.call("set-leaf", session=chat.name, leaf=stem["id"], id=move["id"])
        )
        self._world.ledger.note_acknowledged(chat.name, move, stem["id"])
        await self._write(chat, [self._message() | {"parentId": stem["id"]}])

    async def compact(self, chat: AsyncSession) -> None:
        await self._write(chat, [self._message()])
        entry_id = self._new_id()
        reply = await _insist(lambda: self._client.call("compact", session=chat.name, id=entry_id))
        if reply["id"] is not None:
            entry = {"type": "compaction", "id": entry_id, "summary": reply["summary"]}
            entry["firstKeptEntryId"] = reply["first_kept"]
            self._world.ledger.note_acknowledged(chat.name, entry, None)
        await chat.context()

    async def search(self, chat: AsyncSession) -> None:
        message = self._message()
        await self._write(chat, [message])
        hits = await chat.search(f"w{message['id']}", all_branches=True)
        if message["id"] not in [hit.id for hit in hits]:
            self._world.faults.add("not searchable", f"{message['id']} in {chat.name}")

    async def lease(self, chat: AsyncSession) -> None:
        """Under a lease nobody else moves the leaf, so any conflict is a fault."""
        ledger, turn = self._world.ledger, [self._message() for _ in range(3)]
        try:
            async with chat.lock(timeout=PATIENCE_SECONDS):
                leaf = None
                for entry in turn:
                    ledger.note_sent(chat.name, entry)
                    await chat.append(entry, expect_leaf=leaf or UNSET)
                    ledger.note_acknowledged(chat.name, entry, leaf)
                    leaf = entry["id"]
                path = await chat.path()
        except LeaseLost:
            self._world.steps["lease (cut short by a kill)"] += 1
            return
        if [entry["id"] for entry in path[-len(turn) :]] != [entry["id"] for entry in turn]:
            self._world.faults.add("turn interleaved", f"{leaf} in {chat.name}")

    async def _write(self, chat: AsyncSession, entries: list[JsonObject]) -> None:
        for entry in entries:
            self._world.ledger.note_sent(chat.name, entry)
        await _insist(lambda: chat.append_many(entries))
        for entry in entries:
            self._world.ledger.note_acknowledged(chat.name, entry, entry.get("parentId"))

    def _message(self) -> JsonObject:
        entry_id = self._new_id()
        # A few span many pages, so that a kill can land inside their write.
        length = 10_000 if self._random.random() < 0.002 else self._random.randint(1, 100)
        text = " ".join([f"w{entry_id}", *self._random.choices(_WORDS, k=length)])
        role = self._random.choice(["user", "assistant"])
        message = {"role": role, "content": [{"type": "text", "text": text}]}
        return {"type": "message", "id": entry_id, "message": message}

    def _new_id(self) -> str:
        return self._random.randbytes(8).hex()


async def _insist(write: Callable[[], Awaitable[T]]) -> T:
    """Send a write again, with the same ids, until it is acknowledged."""
    while True:
        try:
            return await write()
        except (Busy, DaemonUnavailable, Locked):
            await asyncio.sleep(0.05)
