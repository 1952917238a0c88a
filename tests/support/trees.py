"""Seeded random session trees with every kind of entry that pi 1.10 writes, and `leaf` entries."""

import random

from tests.support.entries import TIME, assistant, compaction, result, user

_TEXTS = ["plain", "", "two\nlines\u2028", "cut \ud83d", '{"type":"message"}', "naïve 你好"]


def random_tree(seed, size):
    """Return entries with all their links filled in."""
    rng, entries, leaf = random.Random(seed), {}, None
    for number in range(size):
        entry_id = f"e{number}"
        nodes = [node for node, entry in entries.items() if entry["type"] != "leaf"]
        if nodes and rng.random() < 0.1:
            leaf = rng.choice([*nodes, None])
        entry = _random_entry(rng, entry_id, nodes, ancestry(entries, leaf))
        moves = entry["type"] == "leaf"
        parent = entry["targetId"] if moves else leaf
        entries[entry_id] = entry | {"id": entry_id, "parentId": parent, "timestamp": TIME}
        leaf = parent if moves else entry_id
    return list(entries.values())


def ancestry(entries, leaf):
    """The ids from the root to `leaf`, given the entries by id."""
    ids = []
    while leaf is not None:
        ids.insert(0, leaf)
        leaf = entries[leaf]["parentId"]
    return ids


def _random_entry(rng, entry_id, nodes, ancestors):
    text = rng.choice(_TEXTS)
    role = rng.choice(["user", "assistant", "toolResult", "system", "bashExecution", "custom"])
    choices = [
        user(text),
        user(f"question {entry_id}"),
        assistant(text, tokens=rng.randrange(100)),
        assistant(calls=[(entry_id, "read", {"path": text})]),
        result(entry_id, text),
        _system(rng, text),
        {"type": "message", "message": {"role": role, "content": None, "timestamp": 1}},
        {"type": "message", "message": {"role": "custom", "customType": "x", "content": text}},
        {"type": "custom_message", "customType": "x", "display": True, "content": text or None},
        {"type": "custom", "customType": "x", "data": {"text": text}},
        {"type": "model_change", "provider": "q", "modelId": entry_id},
        {"type": "thinking_level_change", "thinkingLevel": rng.choice(["low", "high"])},
        {"type": "session_info", "name": rng.choice([" named ", " ", entry_id])},
        {"type": "from_the_future", "text": text},
    ]
    if nodes:
        target = rng.choice(ancestors if ancestors and rng.random() < 0.8 else nodes)
        replacement = rng.choice([None, {"content": text}, {"content": [{"type": "image"}]}])
        checkpoint = rng.choice([{}, {"systemMessage": _system(rng, text)["message"]}])
        choices += 2 * [
            compaction(rng.choice([target, target, target, entry_id]), text, **checkpoint),
            {"type": "context_edit", "targetId": target, "replacement": replacement},
        ]
        choices += [
            {"type": "branch_summary", "fromId": rng.choice(nodes), "summary": text},
            {"type": "label", "targetId": target, "label": rng.choice([" kept ", "", None])},
            {"type": "label", "targetId": rng.choice(nodes), "label": entry_id},
            {"type": "leaf", "targetId": rng.choice([*nodes, None])},
        ]
    return rng.choice(choices)


def _system(rng, text):
    tools = [{"name": name, "description": text} for name in ("read", "bash", "edit")]
    message = {
        "role": "system",
        "content": rng.choice([text, [{"type": "text", "text": text}] * 2]),
        "sections": {name: rng.choice([text, None]) for name in rng.sample("abc", 2)},
        "toolsAdded": rng.sample(tools, rng.randrange(3)),
        "toolsRemoved": rng.sample(tools, rng.randrange(2)),
        "timestamp": 1,
    }
    return {"type": "message", "message": message}
