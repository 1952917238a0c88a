"""Pages of one session. A page is named by a message's id, so the server keeps no state.

after:ID         the messages that follow ID
before:ID        those that lead up to it
rest:OFFSET:ID   more of a message that was cut
end              the last messages
"""

import contextlib
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from sessionmem import BadRequest, NotFound, Session
from sessionmem.protocol.replies import Message, MessagePage
from sessionmemd.integration import excerpts
from sessionmemd.integration.mcp.tools import BODY_BYTES
from sessionmemd.integration.short_ids import entries_meant

_PAGE_MESSAGES = 12
# How much of a message is shown before the model has to ask for the rest.
_FOCUS_BYTES = 4_000
_PROSE_BYTES = 1_500
_TOOL_BYTES = 400
_HARNESS_BYTES = 120
_CURSOR = re.compile(r"(after|before|rest:(\d{1,12})):(.+)", re.DOTALL)


def read_page(session: Session, around: str, cursor: str) -> str:
    if cursor == "end":
        return _read_end(session)
    if not cursor:
        return _read_around(session, _whole_id(session, around)) if around else _read_start(session)
    match = _CURSOR.fullmatch(cursor)
    if match is None:
        raise BadRequest('`cursor` must be "end", or one that an earlier page gave')
    if match[1] == "after":
        return _read_after(session, match[3])
    if match[1] == "before":
        return _read_before(session, match[3])
    return _read_rest(session, match[3], int(match[2]))


def _whole_id(session: Session, typed: str) -> str:
    """It may be an id's start, and have the brackets that notes put around it."""
    with contextlib.suppress(NotFound):
        session.get_entry(typed)
        return typed
    start = typed.strip("[] ") or typed
    ids = entries_meant(session, start)
    if len(ids) > 1 and start not in ids:
        raise BadRequest(f"{len(ids):,} entries start with that id; give more of it")
    return ids[0] if len(ids) == 1 else start


def _read_masked(session: Session, **where: Any) -> MessagePage:
    return session.read_messages(**where, mask=True)


def _read_start(session: Session) -> str:
    page = _read_masked(session, limit=_PAGE_MESSAGES)
    return _lay_out(page.messages, 0, has_earlier=False, has_later=bool(page.next))


def _read_end(session: Session) -> str:
    leaf = session.describe().leaf
    messages = _leading_up_to(session, leaf) if leaf else []
    if leaf and (last := _message_at(session, leaf)):
        messages.append(last)
    has_earlier = bool(messages) and not _is_first(session, messages[0])
    return _lay_out(messages, len(messages) - 1, has_earlier=has_earlier, has_later=False)


def _read_around(session: Session, entry_id: str) -> str:
    page = _read_masked(session, around=entry_id, limit=_PAGE_MESSAGES)
    ids = [message.id for message in page.messages]
    return _lay_out(
        page.messages,
        ids.index(entry_id) if entry_id in ids else len(ids) // 2,
        has_earlier=bool(ids) and not _is_first(session, page.messages[0]),
        has_later=bool(page.next),
        focus=entry_id,
    )


def _read_after(session: Session, entry_id: str) -> str:
    following = _read_masked(session, around=entry_id, limit=1).next
    if following is None:
        return "Nothing follows that message."
    page = _read_masked(session, cursor=following, limit=_PAGE_MESSAGES)
    return _lay_out(page.messages, 0, has_earlier=True, has_later=bool(page.next))


def _read_before(session: Session, entry_id: str) -> str:
    earlier = _leading_up_to(session, entry_id)
    if not earlier:
        return "Nothing comes before that message."
    has_earlier = not _is_first(session, earlier[0])
    return _lay_out(earlier, len(earlier) - 1, has_earlier=has_earlier, has_later=True)


def _read_rest(session: Session, entry_id: str, offset: int) -> str:
    if message := _message_at(session, entry_id):
        return _show(message, BODY_BYTES, offset)
    raise BadRequest("that entry is no message; use a `cursor` that an earlier page gave")


def _leading_up_to(session: Session, entry_id: str) -> list[Message]:
    """Return some of the messages just before an entry: one at least, if there are any."""
    messages = _read_masked(session, around=entry_id, limit=2 * _PAGE_MESSAGES).messages
    earlier = list(takewhile(lambda message: message.id != entry_id, messages))
    # The daemon doesn't go back over a message that would fill its page.
    ancestor: str | None = entry_id
    while not earlier and ancestor:
        ancestor = session.get_entry(ancestor).entry.get("parentId")
        if ancestor and (message := _message_at(session, ancestor)):
            earlier = [message]
    return earlier


def _message_at(session: Session, entry_id: str) -> Message | None:
    messages = _read_masked(session, around=entry_id, limit=1).messages
    return next((message for message in messages if message.id == entry_id), None)


def _is_first(session: Session, message: Message) -> bool:
    first = _read_masked(session, leaf=message.id, limit=1).messages
    return all(each.id == message.id for each in first)


def _lay_out(
    messages: Sequence[Message], anchor: int, *, has_earlier: bool, has_later: bool, focus: str = ""
) -> str:
    """Show the messages nearest to the one at `anchor`, as many as fit."""
    if not messages:
        return "The session has no messages."
    shown: dict[int, str] = {}
    room = BODY_BYTES
    # What follows a hit, such as the answer to a question, matters more than what led up to it.
    for index in sorted(range(len(messages)), key=lambda index: abs(index - anchor - 0.4)):
        message = messages[index]
        block = _show(message, _FOCUS_BYTES if message.id == focus else _allowance(message))
        room -= excerpts.size(block) + 1
        if shown and room < 0:
            break
        shown[index] = block
    first, last = min(shown), max(shown)
    lines = [shown[index] for index in sorted(shown)]
    if has_earlier or first > 0:
        lines.insert(0, f"Earlier: cursor={excerpts.quote(f'before:{messages[first].id}')}")
    if has_later or last < len(messages) - 1:
        lines.append(f"Later: cursor={excerpts.quote(f'after:{messages[last].id}')}")
    else:
        lines.append("The session ends here.")
    return "\n".join(lines)


def _allowance(message: Message) -> int:
    if message.role in ("injected", "system"):
        return _HARNESS_BYTES
    return _PROSE_BYTES if message.text else _TOOL_BYTES


def _show(message: Message, limit: int, offset: int = 0) -> str:
    whole = excerpts.spell(message)
    body, taken = excerpts.indent_start(whole[offset:], limit)
    lines = [excerpts.heading(message), body]
    if (left := len(whole) - offset - taken) > 0:
        cursor = excerpts.quote(f"rest:{offset + taken}:{message.id}")
        lines.append(f"({left:,} more characters: cursor={cursor})")
    return "\n".join(filter(None, lines))
