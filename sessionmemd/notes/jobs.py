"""How extractions run: one job at a time for each session."""

from collections.abc import Awaitable, Callable

from anyio.abc import TaskGroup

from sessionmemd.notes.status import NotesStatus
from sessionmemd.sessions.registry import Registry
from sessionmemd.sessions.session import Session
from sessionmemd.sessions.wakeup import Wakeup


class SessionJobQueue:
    """Requests that come during a session's job become one follow-up.

    `job` must handle its own errors: one that escaped would end the whole task group.
    """

    def __init__(
        self,
        tasks: TaskGroup,
        registry: Registry,
        job: Callable[[Session, NotesStatus], Awaitable[None]],
    ) -> None:
        self._tasks = tasks
        self._registry = registry
        self._job = job
        self._busy: dict[str, Wakeup] = {}
        self._due: dict[str, NotesStatus] = {}

    def __len__(self) -> int:
        return len(self._busy)

    def __contains__(self, name: str) -> bool:
        return name in self._busy

    def request(self, name: str, status: NotesStatus) -> None:
        self._due[name] = status
        if name not in self._busy:
            self._busy[name] = Wakeup()
            self._tasks.start_soon(self._run, self._registry.acquire(name))

    async def wait_idle(self, name: str) -> None:
        if name in self._busy:
            await self._busy[name].wait()

    async def _run(self, session: Session) -> None:
        try:
            while status := self._due.pop(session.name, None):
                await self._job(session, status)
        finally:
            self._busy.pop(session.name).fire()
            self._registry.release(session)
