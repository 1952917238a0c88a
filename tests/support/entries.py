"""Small entries and transcripts in pi's dialect."""

import json
from pathlib import Path

# An invented coding session, from the first request to a failing test after a commit.
WEBHOOKS = Path(__file__).with_name("webhooks.jsonl")
TIME = "2026-01-05T09:00:00.000Z"
HEADER = {"type": "session", "version": 3, "id": "case", "timestamp": TIME, "cwd": "/app"}


def user(text, **fields):
    return {"type": "message", "message": {"role": "user", "content": text}, **fields}


def assistant(text="", calls=(), tokens=None, **fields):
    """`calls` holds (id, tool, arguments); `tokens` is the context size that it reports."""
    content = [{"type": "text", "text": text}] if text else []
    content += [{"type": "toolCall", "id": i, "name": n, "arguments": a} for i, n, a in calls]
    message = {"role": "assistant", "content": content, "provider": "p", "model": "m"}
    if tokens is not None:
        amounts = {"input": tokens, "output": 0, "cacheRead": 0, "cacheWrite": 0}
        message["usage"] = amounts | {"totalTokens": tokens, "cost": {"total": 0}}
    return {"type": "message", "message": message, **fields}


def aborted(text="", calls=(), **fields):
    entry = assistant(text, calls, **fields)
    entry["message"] |= {"stopReason": "aborted", "errorMessage": "Request was aborted."}
    return entry


def result(call_id, text="ok", is_error=False, **fields):
    content = [{"type": "text", "text": text}]
    message = {"role": "toolResult", "toolCallId": call_id, "content": content, "isError": is_error}
    return {"type": "message", "message": message, **fields}


def compaction(first_kept, summary="earlier", **fields):
    return {
        "type": "compaction",
        "summary": summary,
        "firstKeptEntryId": first_kept,
        "tokensBefore": 1,
        **fields,
    }


def stored(entry_id, parent, text=None):
    return user(text or entry_id, id=entry_id, parentId=parent, timestamp=TIME)


def jsonl(*records):
    return b"".join(json.dumps(r, separators=(",", ":")).encode() + b"\n" for r in records)


def ids(entries):
    return [entry["id"] for entry in entries]
