"""The check at the end: each transcript against the ledger, and the daemon against the file."""

import json
from pathlib import Path

from benchmarks.soak.ledger import Ledger
from benchmarks.soak.subject import Faults
from sessionmem import Client, NotFound, Session
from sessionmem.protocol.replies import JsonObject


def audit(client: Client, ledger: Ledger, faults: Faults) -> None:
    for name in list(ledger.sessions):
        chat = client.session(name)
        try:
            # The daemon might hide a doubled line, so the file is read without it.
            stored = _read_file(Path(chat.describe().file))
            served = _read_through_daemon(chat)
        except NotFound:
            stored = served = []
        for kind, entry_id in ledger.find_faults(name, stored):
            faults.add(kind, f"{entry_id} in {name}")
        if served != stored:
            faults.add("served wrongly", name)


def _read_file(file: Path) -> list[JsonObject]:
    # A kill may leave a torn last line, which was never acknowledged.
    _header, *lines, _torn = file.read_bytes().split(b"\n")
    return [json.loads(line) for line in lines]


def _read_through_daemon(chat: Session) -> list[JsonObject]:
    entries: list[JsonObject] = []
    while page := chat.list_entries(len(entries)).entries:
        entries += page
    return entries
