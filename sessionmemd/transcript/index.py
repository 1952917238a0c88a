"""All that scanning a transcript yields. It holds no conversation text, and can be rebuilt."""

import sys

from msgspec import Struct, field

from sessionmem.protocol.replies import Damage
from sessionmemd.formats.stems import Stems
from sessionmemd.transcript.envelope import read_envelope
from sessionmemd.transcript.totals import Totals
from sessionmemd.transcript.tree import Tree

VERSION = 3

# Measured with tracemalloc on CPython 3.11, just after the dicts have grown, and rounded up.
_EMPTY_BYTES = 2_500
_ENTRY_BYTES = 165
_EXTRA_BYTES = 120  # For an entry's link, label or unknown type.
_DAMAGE_BYTES = 480


class Index(Struct):
    tree: Tree = field(default_factory=Tree)
    totals: Totals = field(default_factory=Totals)
    header: bytes | None = None
    version: int = VERSION

    # What has been scanned: its size, CRC and line count, and whether it ends with a newline.
    size: int = 0
    checksum: int = 0
    lines: int = 0
    terminated: bool = True

    damage: list[Damage] = field(default_factory=list)
    # Start and stop of each stretch of lines that a mend would drop or change.
    damaged_spans: list[tuple[int, int]] = field(default_factory=list)
    has_bom: bool = False
    # The first child of each lost entry, and the latest entry to reuse an id.
    first_orphans: dict[str, int] = field(default_factory=dict)
    reused_ids: dict[str, int] = field(default_factory=dict)
    # For rewinds that a client appends in a line: the places of prompts, and the latest in each.
    stems: Stems = field(default_factory=Stems)
    prompts: dict[str, int] = field(default_factory=dict)
    # Bytes of ids, types and labels, whose length is up to the writer.
    text_bytes: int = 0

    @property
    def header_id(self) -> str | None:
        envelope = read_envelope(self.header) if self.header else None
        return envelope.id if envelope else None

    @property
    def needs_mend(self) -> bool:
        """Whether the file must be rewritten before anything is added to it."""
        outdated = self.version < VERSION or self.has_bom or self.header is None
        return outdated or bool(self.damaged_spans)

    @property
    def weight(self) -> int:
        """The memory that this index takes, in bytes."""
        extras = len(self.tree.links) + len(self.tree.unknown_types) + len(self.totals.labels)
        extras += 2 * (len(self.prompts) + len(self.stems.asides))
        rows = len(self.tree) * _ENTRY_BYTES + extras * _EXTRA_BYTES
        texts = self.text_bytes + len(self.header or b"") + sys.getsizeof(self.totals.name)
        return _EMPTY_BYTES + rows + len(self.damage) * _DAMAGE_BYTES + texts
