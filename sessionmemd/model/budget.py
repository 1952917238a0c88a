"""The daily token cap, and its file `model-usage.json`. Days are UTC's.

The most that a call can cost is on disk before the call is made, and is corrected only when the
server reports the real cost. So concurrent calls, failed ones and a crash all count.
"""

import contextlib
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Final, Literal

import anyio
import msgspec
from msgspec import Meta, Struct

from sessionmemd.model.api import ModelError
from sessionmemd.storage.disk import Disk
from sessionmemd.storage.scratch import scratch_path, write_synced

_FILE = "model-usage.json"
_VERSION: Final = 1


class DailyUsage(Struct, frozen=True):
    version: Literal[1]
    day: str
    tokens: Annotated[int, Meta(ge=0)]


class DailyBudget:
    def __init__(self, disk: Disk, daily_tokens: int, clock: Callable[[], float]) -> None:
        self._disk = disk
        self._daily_tokens = daily_tokens
        self._clock = clock
        self._lock = anyio.Lock()

    def spent_today(self) -> int:
        """A count that cannot be read allows no call, and so shows as all spent."""
        try:
            return self._load().tokens
        except (OSError, ModelError):
            return self._daily_tokens

    async def reserve(self, tokens: int) -> DailyUsage:
        """Count `tokens` and return the receipt, or raise ModelError or OSError."""
        async with self._lock:
            usage = self._load()
            if usage.tokens + tokens > self._daily_tokens:
                raise ModelError(
                    f"the model's daily cap is reached: {usage.tokens} of {self._daily_tokens} "
                    f"tokens are spent and the next call may take {tokens}; "
                    "wait for midnight UTC, or raise model.daily_tokens"
                )
            await self._save(DailyUsage(_VERSION, usage.day, usage.tokens + tokens))
        return DailyUsage(_VERSION, usage.day, tokens)

    async def settle(self, receipt: DailyUsage, tokens: int) -> None:
        """Count the real cost in place of the reserved one, which stays if the disk refuses."""
        async with self._lock:
            with contextlib.suppress(OSError, ModelError):
                usage = self._load()
                refund = receipt.tokens if receipt.day == usage.day else 0
                await self._save(
                    DailyUsage(_VERSION, usage.day, max(usage.tokens - refund, 0) + tokens)
                )

    def _load(self) -> DailyUsage:
        today = datetime.fromtimestamp(self._clock(), UTC).date().isoformat()
        stored = self._disk.read_small_file(_FILE)
        if stored is None:
            return DailyUsage(_VERSION, today, 0)
        try:
            usage = msgspec.json.decode(stored.decode("utf-8-sig"), type=DailyUsage)
        except ValueError:
            raise ModelError(
                f"{self._disk.absolute(_FILE)} is damaged or of a newer version, so the model's "
                "spending is unknown; delete it to count from zero"
            ) from None
        return usage if usage.day == today else DailyUsage(_VERSION, today, 0)

    async def _save(self, usage: DailyUsage) -> None:
        with scratch_path(self._disk) as scratch:
            await write_synced(self._disk, scratch, msgspec.json.encode(usage) + b"\n")
            self._disk.rename(scratch, _FILE)
        await self._disk.sync_folder("")
