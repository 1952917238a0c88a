"""An event that can fire again and again, and costs nothing while nobody waits."""

import asyncio


class Wakeup:
    _event: asyncio.Event | None = None

    async def wait(self) -> None:
        if self._event is None:
            self._event = asyncio.Event()
        await self._event.wait()

    def fire(self) -> None:
        if self._event is not None:
            self._event.set()
            self._event = None
