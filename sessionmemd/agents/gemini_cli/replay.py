"""From the lines of a Gemini CLI file, which revise each other, to records that only grow.

    {"sessionId":…}    the header. In the older form it is the whole file, and has `messages`
    {"id":…}           a message. It is written again as its tool calls go on
    {"$set":…}         the title, or a new list of `messages`
    {"$patch":…}       takes messages out of the model's context, or shortens them
    {"$rewindTo":ID}   undoes that message and all after it

Whenever it rebuilds its context, as in a compression, it writes the messages that stay once more,
under new ids, and then removes the old ones. We keep the old ones, and leave out those *copies*.

Each record has its kind in `gemini`: header, message, summary, call, result, rewind or title.
"""

from collections.abc import Container, Iterable, Iterator

from sessionmemd.formats.fields import Fields, as_fields, as_list, text_field

# The model's scripted reply to a summary, which is the only sure sign of a compression.
ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"
_FINISHED = ("success", "error", "cancelled")
_HEADER_FIELDS = ("sessionId", "projectHash", "startTime", "kind")


def parts_of(content: object) -> list[Fields]:
    parts = as_list(content)
    return [{"text": part} if isinstance(part, str) else as_fields(part) for part in parts]


def texts_of(content: object) -> list[str]:
    """Return its prose, without the model's thoughts."""
    return [
        text
        for part in parts_of(content)
        if (text := text_field(part, "text")) and not part.get("thought")
    ]


def key_of(record: Fields) -> str:
    """Some versions number the calls of each response anew, so a call's key has its message's."""
    fields = ("gemini", "sessionId", "message", "id", "summary")
    return " ".join(text_field(record, name) for name in fields)


def replay(lines: Iterable[Fields]) -> Iterator[Fields]:
    chat = _Chat()
    for line in lines:
        chat.take(line)
    return chat.records()


class _Chat:
    def __init__(self) -> None:
        self._header: Fields = {}
        self._title = ""
        # Each message as it was last written, and each rewind, in the order of their first lines.
        self._steps: dict[str, Fields] = {}
        # The ids of the messages that Gemini CLI still has, in order.
        self._context: dict[str, None] = {}
        self._originals: dict[str, str] = {}
        # For each summary, the messages that stayed in the context after it.
        self._kept: dict[str, list[Fields]] = {}

    def take(self, line: Fields) -> None:
        settings = as_fields(line.get("$set")) or line
        self._title = text_field(settings, "summary") or self._title
        if target := text_field(line, "$rewindTo"):
            self._rewind(target)
        elif "$patch" in line:
            removed = as_list(as_fields(line["$patch"]).get("removeIds"))
            self._remove({each for each in removed if isinstance(each, str)})
        elif message_id := text_field(line, "id"):
            self._steps[message_id], self._context[message_id] = line, None
        elif "projectHash" in line:
            self._header = self._header or line
            for message in map(as_fields, as_list(line.get("messages"))):
                self.take({**message, "id": text_field(message, "id") or f"#{len(self._steps)}"})
        elif "messages" in settings:
            self._replace_all([as_fields(each) for each in as_list(settings["messages"])])

    def _rewind(self, target: str) -> None:
        while target in self._context:
            self._context.popitem()
        while target in self._originals:
            target = self._originals[target]
        self._steps[f"rewind {len(self._steps)}"] = {"$rewindTo": target}

    def _replace_all(self, messages: list[Fields]) -> None:
        listed = {text_field(message, "id"): message for message in messages}
        for message_id, message in listed.items():
            self._steps.setdefault(message_id, message)
            self._context[message_id] = None
        self._remove(self._context.keys() - listed.keys())

    def _remove(self, removed: Container[str]) -> None:
        gone = [each for each in self._context if each in removed]
        if not gone:
            return
        order = list(self._context)
        later = order[order.index(gone[-1]) + 1 :]
        for message_id in gone:
            del self._context[message_id]
        if any(self._steps[each].get("model") for each in later):
            return  # These were really said: it has only dropped what it cannot resume.
        originals = {_gist(self._steps[each]): each for each in gone}
        for position, message_id in enumerate(later):
            gist = _gist(self._steps[message_id])
            if position and gist == ("gemini", ACKNOWLEDGEMENT):
                summary = later[position - 1]
                self._originals.pop(summary, None)
                self._kept[summary] = [self._steps[each] for each in later[position:]]
            elif gist in originals:
                self._originals[message_id] = originals[gist]

    def records(self) -> Iterator[Fields]:
        fields = {name: self._header[name] for name in _HEADER_FIELDS if name in self._header}
        header = {"gemini": "header", **fields}
        yield header
        # The branch: for each message on it, the key of the record before it.
        anchors: dict[str, str] = {}
        tip = key_of(header)
        for record in self._said():
            if record["gemini"] == "rewind":
                target = text_field(record, "id")
                if target not in anchors:
                    continue
                record = {**record, "after": anchors[target]}
                while target in anchors:
                    anchors.popitem()
            elif record["gemini"] in ("message", "summary", "unsaid"):
                anchors[text_field(record, "id")] = tip
            if record["gemini"] != "unsaid":
                tip = key_of(record)
                yield record
        if self._title:
            yield {"gemini": "title", "summary": self._title}

    def _said(self) -> Iterator[Fields]:
        """A message that says nothing new is `unsaid`. A rewind may still go back to it."""
        left_out = self._originals.keys() | {
            text_field(each, "id") for kept in self._kept.values() for each in kept
        }
        answered: set[str] = set()
        steps = [(key, step) for key, step in self._steps.items() if key not in left_out]
        for number, (key, step) in enumerate(steps, start=1):
            if "$rewindTo" in step:
                yield {"gemini": "rewind", "id": step["$rewindTo"]}
            elif kept := self._kept.get(key) or step.get("kept"):
                yield {**step, "gemini": "summary", "kept": kept}
            else:
                yield _message(step, answered)
                for call in map(as_fields, as_list(step.get("toolCalls"))):
                    if number == len(steps) and call.get("status") not in _FINISHED:
                        return
                    yield from _call_and_result(step, call)
                    if call.get("result"):
                        answered.add(text_field(call, "id"))


def _gist(message: Fields) -> tuple[str, ...]:
    """Return what a message and its copy have in common."""
    parts = parts_of(message.get("content"))
    uses = [part.get("functionCall") or part.get("functionResponse") for part in parts]
    uses = list(filter(None, uses)) or as_list(message.get("toolCalls"))
    ids = [text_field(as_fields(use), "id", "name") for use in uses]
    return text_field(message, "type"), *(
        ids or ["".join(texts_of(message.get("content"))).strip()]
    )


def _message(message: Fields, answered: Container[str]) -> Fields:
    """Return it without its calls, and without the results that stand beside those too."""
    record = {name: value for name, value in message.items() if name != "toolCalls"}
    parts = parts_of(message.get("content"))
    responses = [text_field(as_fields(part.get("functionResponse")), "id") for part in parts]
    news = [
        part for part, id_ in zip(parts, responses, strict=True) if id_ not in answered or not id_
    ]
    if len(news) < len(parts):
        record["content"] = news
    is_preamble = "".join(texts_of(news)).startswith("<session_context>")
    is_said = record.get("type") == "gemini" or (
        record.get("type") == "user" and news and not is_preamble
    )
    return record | {"gemini": "message" if is_said else "unsaid"}


def _call_and_result(message: Fields, call: Fields) -> Iterator[Fields]:
    place = {"message": message.get("id"), "timestamp": message.get("timestamp")}
    shared = place | {name: call[name] for name in ("id", "name", "timestamp") if name in call}
    yield shared | {"gemini": "call", "args": call.get("args")}
    if call.get("status") in _FINISHED:
        # Its `resultDisplay` is left out: that is for the screen, and holds whole files.
        outcome = {"status": call["status"], "result": call.get("result")}
        if call.get("name") == "ask_user":
            outcome["args"] = call.get("args")  # The answers name their questions by number.
        yield shared | outcome | {"gemini": "result"}
