"""Scripted answers of a model that keeps a project's list.

They are functions of the prompt, as the passages' numbers and the lines' ids are only known there.
"""

import json

from tests.support.briefs import Project
from tests.support.model_server import Says


def for_memory(server, **more):
    """The daemon's settings."""
    return {"model": server.settings("openai", tasks=["memory"], **{"backoff_seconds": 0} | more)}


class Learning(Project):
    """A project whose list the ModelServer `model` keeps."""

    def __init__(self, store, model, name="shop"):
        super().__init__(store, name)
        self.model = model

    def learn(self, *parts):
        """Have the model read what is new, and answer with these lines and endings."""
        if parts:
            self.model.script.append(writes(*parts))
        return self.store.ok("learn", project=self.name)

    def learned(self, **fields):
        return {
            text: each for text, each in self.memories(**fields).items() if each["by"] == "model"
        }

    def preview(self):
        return "\n".join(self.store.ok("learn", project=self.name, dry_run=True)["requests"])


def passages(prompt):
    """Each is [number, speaker, text]."""
    return [json.loads(row) for row in prompt.split("\n") if row.startswith("[")]


def listed(prompt):
    """Return the ids of the list's lines, by their texts."""
    rows = (json.loads(row) for row in prompt.split("\n") if row.startswith("{"))
    return {row["text"]: row["id"] for row in rows}


def line(kind, text, *quotes, replaces=(), merges=()):
    """A quote cites the last passage that holds it, or else the first. Lines go by their texts."""

    def spell(prompt):
        ids = listed(prompt)
        changes = {"replaces": replaces, "merges": merges}
        changes = {name: [ids.get(old, old) for old in olds] for name, olds in changes.items()}
        evidence = _evidence(prompt, quotes)
        return "memories", {"kind": kind, "text": text, "evidence": evidence, **changes}

    return spell


def ending(text, *quotes):
    def spell(prompt):
        return "ended", {
            "id": listed(prompt).get(text, text),
            "evidence": _evidence(prompt, quotes),
        }

    return spell


def answer_to(prompt, *parts):
    answer = {"memories": [], "ended": []}
    for name, value in (part(prompt) for part in parts):
        answer[name].append(value)
    return answer


def writes(*parts, **options):
    """An answer for a ModelServer's script. The options are those of `Says`."""
    return lambda call: Says(json.dumps(answer_to(call.prompt, *parts)), **options)


def _evidence(prompt, quotes):
    def number(quote):
        return max((n for n, _, text in passages(prompt) if quote in text), default=1)

    return [{"passage": number(quote), "quote": quote} for quote in quotes]
