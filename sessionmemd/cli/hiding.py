"""Masking for the commands that read stored entries themselves: `show`, `tree` and `export`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from sessionmem import Client
from sessionmemd.cli.views.entry import Entry, read_entry
from sessionmemd.masking import EXACT, MASK, Masker
from sessionmemd.transcript.secrets import secrets_of


@dataclass(frozen=True)
class CountingMasker(Masker):
    """`masked` gathers each value that a mask stands for."""

    masked: set[str] = field(default_factory=set)

    def find(self, text: str) -> list[tuple[int, int]]:
        spans = super().find(text)
        self.masked.update(text[start:end] for start, end in spans)
        return spans

    def member(self, name: str, value: object, depth: int) -> object:
        shown = super().member(name, value, depth)
        if shown == MASK and MASK not in self.text(str(value)):
            self.masked.add(str(value))
        return shown


def fetch_secrets(client: Client, session: str) -> frozenset[str]:
    """Return what a masker must know, to mask the session's entries as the daemon does."""
    return frozenset(client.session(session).secrets())


def mask_entries(
    client: Client, session: str, stored: Iterable[bytes], coming: Iterable[bytes]
) -> Iterator[Entry]:
    """Yield the entries, masked. Each of those that are `coming` may bring a new secret."""
    masker = Masker(fetch_secrets(client, session))
    for text in stored:
        yield read_entry(text, masker)
    for text in coming:
        masker = Masker(masker.known | secrets_of(read_entry(text, EXACT).said))
        yield read_entry(text, masker)
