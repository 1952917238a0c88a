"""The entries that a session gains from now on, for as long as anybody reads them."""

import select
import sys
import time
from collections.abc import Iterator

from sessionmem import Busy, Client, DaemonUnavailable
from sessionmem.protocol import requests
from sessionmemd.cli.snapshot import fetch_page
from sessionmemd.cli.terminal import remark

_WAIT_SECONDS = 1


def follow_entries(client: Client, session: str, after: int) -> Iterator[bytes]:
    """Outlasts a restart of the daemon. Raises BrokenPipeError once stdout has no reader."""
    is_away = False
    while True:
        _require_reader()
        try:
            page = fetch_page(client, requests.ListEntries(session, after, wait=_WAIT_SECONDS))
        except (Busy, DaemonUnavailable):
            if not is_away:
                remark("Waiting for the daemon.")
            is_away = True
            time.sleep(_WAIT_SECONDS / 4)
            continue
        is_away = False
        after += len(page)
        yield from page


def _require_reader() -> None:
    """Without this, `| head` would keep us until the session's next entry."""
    sys.stdout.flush()
    hangups = select.poll()
    hangups.register(sys.stdout, 0)
    if hangups.poll(0):
        raise BrokenPipeError
