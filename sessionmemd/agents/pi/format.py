"""pi's session files. Our transcripts have their format, so they are stored as they are."""

import hashlib

from sessionmemd.formats.fields import Fields, text_field
from sessionmemd.formats.native import NativeFormat


class Pi(NativeFormat):
    agent = "pi"

    def recognizes(self, record: Fields) -> bool:
        return record.get("type") == "session" or "parentId" in record

    def wrote(self, message: Fields) -> bool:
        # Our clients fill in "unknown", since pi could not resume without a provider.
        return message.get("provider", "unknown") != "unknown" and "model" in message

    def qualified_name(self, header: Fields) -> str:
        """The pi extension computes the same name."""
        origin = f"{text_field(header, 'cwd')}\n{text_field(header, 'timestamp')}"
        return f"{text_field(header, 'id')}@{hashlib.sha256(origin.encode()).hexdigest()[:12]}"
