"""Bringing a session's notes up to its latest entry, however long that takes."""

from sessionmem import Session, SessionMemError
from sessionmemd.cli.terminal import remark


def update_notes(chat: Session) -> None:
    leaf = chat.describe().leaf
    chat.extract()
    while (extraction := chat.wait_for_extraction()).outcome == "timeout":
        pass
    if extraction.outcome not in ("failed", "stale"):
        return
    if extraction.through != leaf:
        raise SessionMemError(f"the notes could not be made: {extraction.last_error}")
    remark(f"The notes reach the latest entry, but not all went well: {extraction.last_error}")
