"""Bringing a session's notes up to its latest entry, however long that takes."""

from sessionmem import Session, SessionMemError


def update_notes(chat: Session) -> None:
    chat.extract()
    while (extraction := chat.wait_for_extraction()).outcome == "timeout":
        pass
    if extraction.outcome in ("failed", "stale"):
        raise SessionMemError(f"the notes could not be made: {extraction.last_error}")
