"""A session that was set aside gets another try once text has left it."""

from sessionmemd.sessions.commits import Change, Commit
from sessionmemd.sessions.erasures import Erasure
from sessionmemd.workers.pool import Workers


class Pardons:
    """It subscribes first, since the others work on the session again as they erase."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers

    def on_commit(self, commit: Commit) -> None:
        if commit.change is Change.REMOVED:
            self._workers.pardon(commit.session)

    async def erase(self, erasure: Erasure) -> None:
        for session in erasure.sessions:
            self._workers.pardon(session)
        self._workers.end_all_idle()  # Their heaps still hold what they last read.
