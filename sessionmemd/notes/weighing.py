"""How many tokens one message costs: all that the model is sent, whether or not we can read it.

Every string counts unless it is known not to be sent, so a new kind of block errs on the safe side.
"""

from sessionmem.protocol import jsontext
from sessionmemd.formats import read_message
from sessionmemd.formats.fields import Fields, as_fields, count_field, strings_in, text_field
from sessionmemd.formats.reading import format_of
from sessionmemd.notes.tokens import TokenCounter

# The role and the markers around a message.
_FRAME_TOKENS = 3
_IMAGE_TOKENS = 1200
# A guess for PDFs and recordings, whose tokens follow their pages or seconds.
_FILE_CHARACTERS_PER_TOKEN = 40
# Encrypted text is base64, four characters for three bytes, and four bytes make a token.
_ENCRYPTED_CHARACTERS_PER_TOKEN = 16 / 3

_IMAGES = frozenset({"image", "image_url", "input_image", "computer_screenshot"})
_FILES = frozenset({"file", "input_file", "document", "audio", "input_audio", "input_video"})
_LABELS = frozenset(
    {"type", "role", "id", "status", "phase", "call_id", "tool_call_id", "tool_use_id"}
    | {"toolCallId", "textSignature", "cache_control", "logprobs", "provider_data"}
)
# What agents note on a message for themselves.
_NOT_SENT = frozenset(
    {"api", "provider", "model", "usage", "timestamp", "stopReason", "stop_reason", "responseId"}
    | {"errorMessage", "details", "nestedCalls", "customType", "fromId", "diagnostics"}
)
_SENT_AS_JSON = frozenset({"arguments", "input", "tools", "toolsAdded", "action", "actions"})
_ENCRYPTED = frozenset({"encrypted_content", "signature", "thinkingSignature", "thoughtSignature"})
_THINKING = frozenset({"thinking", "redacted_thinking", "reasoning", "compaction"})


def sent_part(message: object) -> Fields:
    """Return what goes to the model's API, out of the record that an agent may wrap it in."""
    record = as_fields(message)
    if (agent_format := format_of(record)) is None:
        return record
    if (sent := agent_format.sent_part(record)) is not None:
        return sent
    text = read_message("", record).full_text()
    return {"type": "attachment", "text": text} if text else {}


def weigh(message: object, counter: TokenCounter) -> int:
    """Weigh a decoded context message of any dialect."""
    sent = sent_part(message)
    if not sent or sent.get("excludeFromContext"):
        return 0
    contents = _Contents(sent)
    tokens = counter.count("\n".join(contents.texts))
    tokens += contents.encrypted_tokens + contents.media_tokens
    if not contents.thinking:
        return tokens + _FRAME_TOKENS
    # The encrypted form holds the readable one, so only the larger counts.
    tokens += sum(max(counter.count(text), encrypted) for text, encrypted in contents.thinking)
    # A summary of the reasoning may be all that we see, while the model gets the whole of it back.
    return max(tokens + _FRAME_TOKENS, count_field(as_fields(sent.get("usage")), "output"))


def holds_media(message: object) -> bool:
    return _Contents(sent_part(message)).media_tokens > 0


class _Contents:
    """A message, sorted by how its parts are counted."""

    def __init__(self, sent: Fields) -> None:
        self.texts: list[str] = []
        # The readable text of each block of reasoning, and the tokens of its encrypted form.
        self.thinking: list[tuple[str, int]] = []
        self.encrypted_tokens = 0
        self.media_tokens = 0
        pending: list[object] = [{key: sent[key] for key in sent if key not in _NOT_SENT}]
        while pending:
            top = pending.pop()
            if isinstance(top, str) and top:
                self.texts.append(top)
            elif isinstance(top, list):
                pending += top
            elif isinstance(top, dict):
                pending += self._open(top)

    def _open(self, block: Fields) -> list[object]:
        """Set aside what is no plain text in a block, and return the rest."""
        kind = text_field(block, "type")
        if kind in _IMAGES or text_field(block, "mimeType", "mime_type").startswith("image/"):
            self.media_tokens += _IMAGE_TOKENS
            return []
        if kind == "image_generation_call":
            self.media_tokens += _IMAGE_TOKENS
            return [block.get("revised_prompt")]
        if kind in _FILES and as_fields(block.get("source")).get("type") not in ("text", "content"):
            characters = len(jsontext.encode(block))
            self.media_tokens += max(_IMAGE_TOKENS, characters // _FILE_CHARACTERS_PER_TOKEN)
            return []
        rest: list[object] = []
        encrypted = 0
        for key, value in block.items():
            if key in _ENCRYPTED or (kind, key) == ("redacted_thinking", "data"):
                encrypted += len(value) if isinstance(value, str) else 0
            elif key in _SENT_AS_JSON and not isinstance(value, str):
                rest.append(jsontext.encode(value).decode())
            elif key not in _LABELS:
                rest.append(value)
        hidden = round(encrypted / _ENCRYPTED_CHARACTERS_PER_TOKEN)
        if kind not in _THINKING:
            self.encrypted_tokens += hidden
            return rest
        self.thinking.append(("\n".join(strings_in(rest)), hidden))
        return []
