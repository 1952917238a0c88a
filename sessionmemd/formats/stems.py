"""Finds where each prompt hangs, among records that are linked by `uuid` and `parentUuid`.

A prompt's *stem* is its parent, and that one's ancestors up to the nearest message. Two prompts
whose stems share a `uuid` are a rewind. The parent alone is not enough: on a resume, the output of
hooks comes between a prompt and its place.
"""

from msgspec import Struct

from sessionmemd.formats.fields import Fields, text_field

UUID_CHARS = 64
_REMEMBERED_ASIDES = 32


class Stems(Struct):
    # The parents of the latest attachments and system records.
    asides: dict[str, str] = {}

    def note(self, record: Fields) -> None:
        """Take each record in turn."""
        parent = text_field(record, "parentUuid")[:UUID_CHARS]
        if parent and record.get("type") in ("attachment", "system"):
            self.asides[text_field(record, "uuid")[:UUID_CHARS]] = parent
            if len(self.asides) > _REMEMBERED_ASIDES:
                del self.asides[next(iter(self.asides))]

    def of(self, prompt: Fields) -> list[str]:
        stem = [text_field(prompt, "parentUuid")[:UUID_CHARS]]
        while (above := self.asides.get(stem[-1])) and above not in stem:
            stem.append(above)
        return stem
