"""Random conversations, compacted again and again at any point and at random sizes."""

import json
import random
import typing
from collections import Counter

import pytest
from anthropic.types.beta import BetaContentBlockParam
from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses import ResponseInputItemParam

from sessionmem import CannotCompact
from sessionmem.openai_agents import DaemonSession
from sessionmemd.notes.tokens import ESTIMATE
from tests.support.conversations import (
    REQUEST,
    WORD,
    AnthropicWriter,
    ChatWriter,
    PiWriter,
    ResponsesWriter,
)
from tests.support.daemon import Daemon

TURNS = 25
MAX_KEEP = 5000
RUNS = [
    *((ResponsesWriter, seed) for seed in range(6)),
    *((writer, seed) for writer in (AnthropicWriter, ChatWriter, PiWriter) for seed in range(2)),
]


@pytest.fixture(scope="module")
def daemon():
    compact = {"keep_tokens": 1000, "keep_messages": 1, "max_keep_tokens": MAX_KEEP}
    settings = {"compact": compact, "notes": {"max_tokens": 1000}, "storage": {"fsync": False}}
    small = Daemon(settings).start()
    yield small
    small.close()


def as_request(context):
    """What an agent makes of the two messages that a compaction adds in pi's dialect."""
    return [
        {"role": "user", "content": m["summary"]} if m.get("role") == "compactionSummary" else m
        for m in context
    ]


def least_size(context):
    """A floor under the context's tokens that owes nothing to the daemon's weighing."""
    summaries = [m["summary"] for m in context if m.get("role") == "compactionSummary"]
    rest = json.dumps([m for m in context if m.get("role") != "compactionSummary"])
    return ESTIMATE.count(WORD * rest.count(WORD)) + sum(map(ESTIMATE.count, summaries))


def in_force(messages):
    """Replay all that notes can't stand in for."""
    state = {"standing": set(), "tools": {}, "async": set()}
    for message in messages:
        kind, content = message.get("type"), message.get("content")
        blocks = content if isinstance(content, list) else []
        if message.get("role") == "system" and isinstance(content, str):
            if content and "clear_at" not in message:
                state["standing"] |= {("system", text) for text in content.split("\n\n")}
        elif message.get("role") == "developer" or kind == "item_reference" or "speaker" in message:
            state["standing"].add(json.dumps(message))
        elif kind in ("compaction", "reasoning_deadline", "mcp_list_tools"):
            state[kind, message.get("server_label")] = message
        elif kind == "configuration_update":
            state |= {name: message[name] for name in ("reasoning", "text") if name in message}
            for change, tools in message.get("tools", {}).items():
                earlier = {} if change == "replace" else state["tools"]
                state["tools"] = earlier | {tool["name"]: change for tool in tools}
        elif message.get("async"):
            state["async"].add(message["call_id"])
        elif kind == "function_call_output":
            state["async"].discard(message["call_id"])
        if "output_config" in message:
            state["effort"] = message["output_config"]
        for block in blocks:
            if block["type"] in ("tool_addition", "tool_removal"):
                state["tools"][block["tool"]["name"]] = block["type"]
            elif block["type"] == "compaction":
                state["compaction"] = block
    return state


def compact_at_random(chat, chance):
    """Return what came of it, having checked the size and that the notes reach the leaf."""
    leaf, before = chat.describe().leaf, chat.context()
    sizes = {"keep_tokens": chance.choice([None, 0, 100, 3000, 50_000])}
    if chance.random() < 0.7:
        sizes |= {
            "max_tokens": chance.choice([400, 1500, 3000, 8000]),
            "headroom": chance.choice([0, 0.5, 1]),
            "keep_unanswered": chance.random() < 0.3,
        }
    try:
        done = chat.compact(**sizes)
    except CannotCompact as refusal:
        assert chat.context() == before
        if refusal.details["reason"] != "too_large":
            return refusal.details["reason"]
        sizes["max_tokens"] = refusal.details["needed_tokens"]
        done = chat.compact(**sizes)
    if limit := sizes.get("max_tokens"):
        assert least_size(chat.context()) <= done.tokens_after <= limit
    if done.id is None:
        return "nothing to drop"
    assert chat.read_notes().through == leaf
    return "compacted"


@pytest.mark.slow
@pytest.mark.parametrize(("dialect", "seed"), RUNS)
async def test_every_request_is_valid_fits_and_keeps_what_binds(daemon, chat, dialect, seed):
    writer, chance = dialect(random.Random(seed)), random.Random(f"sizes {seed}")
    session = DaemonSession(chat.name, daemon.socket)
    history, outcomes = [], Counter()
    for message in (message for _ in range(TURNS) for message in writer.turn()):
        if message is not REQUEST:
            history.append(message)
            chat.append({"type": "message", "dialect": "openai", "message": message})
            if chance.random() < 0.1:
                outcomes[compact_at_random(chat, chance)] += 1
            continue
        requests = [as_request(chat.context())]
        if dialect is ResponsesWriter:
            requests.append(await session.get_items())
        for request in requests:
            writer.rules.check(request)
            assert in_force(request) == in_force(history)

    assert outcomes["compacted"] >= 5


def literals(union, field):
    """Return the values that the members of one of an SDK's unions allow for `field`."""
    members = (member for member in typing.get_args(union) if isinstance(member, type))
    hints = (typing.get_type_hints(member).get(field) for member in members)
    return {value for hint in hints for value in typing.get_args(hint) if isinstance(value, str)}


def written_by(dialect):
    writers = [dialect(random.Random(seed)) for writer, seed in RUNS if writer is dialect]
    steps = (step for writer in writers for _ in range(TURNS) for step in writer.turn())
    return [step for step in steps if step is not REQUEST]


def test_the_conversations_have_every_kind_of_item_that_the_sdks_know():
    items = {item.get("type") for item in written_by(ResponsesWriter)}
    # A trigger is the last item of one request, and no part of a history.
    assert literals(ResponseInputItemParam, "type") - items == {"compaction_trigger"}

    contents = (message.get("content") for message in written_by(AnthropicWriter))
    blocks = {block["type"] for each in contents if isinstance(each, list) for block in each}
    assert {"tool_use", "compaction"} < literals(BetaContentBlockParam, "type") <= blocks

    roles = {message["role"] for message in written_by(ChatWriter)}
    assert literals(ChatCompletionMessageParam, "role") == roles
