"""Reading the index for a request, once it has caught up with the transcripts."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol, TypeVar

import anyio

from sessionmem.protocol.errors import StorageError
from sessionmemd.search.indexer import Indexer
from sessionmemd.search.shard import Spoilt

_CATCH_UP_SECONDS = 3.0
_ATTEMPTS = 4


class _OfASession(Protocol):
    @property
    def session(self) -> str: ...


_FoundT = TypeVar("_FoundT", bound=_OfASession)


async def consult(
    indexer: Indexer,
    names: set[str] | None,
    look_up: Callable[[], Awaitable[Sequence[_FoundT]]],
    only_session: str | None = None,
) -> tuple[list[_FoundT], bool]:
    """Return what `look_up` finds with the index locked, and whether all of `names` were indexed.

    None stands for all sessions. What is found in a session that another program has changed since
    is looked up again, or else left out. For `only_session` it waits as long as that takes.
    """
    deadline = anyio.current_time() + _CATCH_UP_SECONDS
    for attempts_left in reversed(range(_ATTEMPTS)):
        await indexer.notice_changes(only_session)
        with anyio.CancelScope() as catching_up:
            if only_session is None:
                catching_up.deadline = deadline
                await indexer.catch_up(names)
            else:
                await indexer.catch_up_with(only_session)
        try:
            async with indexer.index.reading(only_session):
                has_lost = indexer.has_lost(names)
                found = await look_up()
        except Spoilt as spoilt:
            await indexer.discard(spoilt)
            continue
        stale = {name for name in {each.session for each in found} if not indexer.is_current(name)}
        is_complete = not (has_lost or stale or catching_up.cancelled_caught)
        if is_complete or catching_up.cancelled_caught or not attempts_left:
            return [each for each in found if each.session not in stale], is_complete
    raise StorageError("the search index keeps getting lost; check the disk, and try again")
