"""The paginated form of a rollout, which is the only one that Codex can rewind.

Each line has an `ordinal`, and the screen is drawn from events alone. We store none of those that
repeat a message, so they are made anew. A record keeps the ordinal that it had, since a rewind or a
fork names its place by that, and we must find the place among the stored records.
"""

import uuid
from collections.abc import Iterable, Iterator

from sessionmemd.agents.codex.format import Codex
from sessionmemd.formats.fields import Fields, as_fields, count_field, text_field


def paginate(header: Fields, records: Iterable[Fields]) -> Iterator[Fields]:
    """Yield a rollout that needs no other."""
    meta = as_fields(Codex().essence(header)["payload"])
    yield {**header, "ordinal": 0, "payload": {**meta, "history_mode": "paginated"}}
    ordinal = 0
    for record in records:
        ordinal = max(ordinal + 1, count_field(record, "ordinal"))
        yield {**record, "ordinal": ordinal}


class Turns:
    """Makes the events that show a thread's turns."""

    def __init__(self, thread: str) -> None:
        self._thread = thread
        self._turn = ""
        self._used: set[str] = set()

    def around(self, records: Iterable[Fields]) -> Iterator[Fields]:
        """Yield the records, with the events where Codex had them."""
        timestamp = ""
        for record in records:
            is_item = record.get("type") == "response_item"
            message = Codex().read("", record) if is_item else None
            timestamp = text_field(record, "timestamp")
            if message and message.role == "user" and not message.answers:
                item = as_fields(record["payload"])
                facts = as_fields(item.get("internal_chat_message_metadata_passthrough"))
                yield from self.end(timestamp)
                yield self.start(timestamp, text_field(facts, "turn_id"))
                yield record
                yield self.prompt(timestamp, message.text)
                continue
            if message and message.role == "assistant" and message.text and self._turn:
                yield self.answer(timestamp, message.text)
            yield record
        yield from self.end(timestamp)

    def start(self, timestamp: str, turn: str = "") -> Fields:
        """A prompt that was typed in mid-turn gets a turn of its own."""
        self._turn = turn if turn and turn not in self._used else str(uuid.uuid4())
        self._used.add(self._turn)
        return self._event(timestamp, "task_started", model_context_window=None)

    def prompt(self, timestamp: str, text: str) -> Fields:
        return self._item(timestamp, "UserMessage", type="text", text=text, text_elements=[])

    def answer(self, timestamp: str, text: str) -> Fields:
        return self._item(timestamp, "AgentMessage", type="Text", text=text)

    def end(self, timestamp: str) -> Iterator[Fields]:
        if self._turn:
            yield self._event(timestamp, "task_complete", last_agent_message=None)

    def _item(self, timestamp: str, kind: str, **content: object) -> Fields:
        item = {"type": kind, "id": str(uuid.uuid4()), "content": [content]}
        return self._event(timestamp, "item_completed", thread_id=self._thread, item=item)

    def _event(self, timestamp: str, kind: str, **fields: object) -> Fields:
        payload = {"type": kind, "turn_id": self._turn, **fields}
        return {"timestamp": timestamp, "type": "event_msg", "payload": payload}
