"""What a handler is given besides its request."""

from contextlib import AbstractContextManager, ExitStack

from sessionmemd.server.channel import Channel
from sessionmemd.server.daemon import Daemon
from sessionmemd.sessions.holdings import Holdings
from sessionmemd.sessions.lease import Peer
from sessionmemd.sessions.session import Session, View


class Call(ExitStack):
    """Sessions and views taken through it are held until the reply has been sent."""

    def __init__(self, daemon: Daemon, channel: Channel, peer: Peer, holdings: Holdings) -> None:
        super().__init__()
        self.daemon = daemon
        self.peer = peer
        self.holdings = holdings
        self._channel = channel

    def session(self, name: str) -> Session:
        """Return the owner of this name, whether or not the session exists."""
        session = self.daemon.registry.acquire(name)
        self.callback(self.daemon.registry.release, session)
        return session

    async def view(self, name: str) -> View:
        return self.enter_context(await self.session(name).read())

    def waiting(self) -> AbstractContextManager[None]:
        """Wrap any wait in this, so that it ends when the client leaves or the daemon stops."""
        return self.daemon.waits.waiting(self._channel.socket.fileno())
